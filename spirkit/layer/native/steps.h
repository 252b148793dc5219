// One command of the host's as several of the driver's, in a queue or in a command buffer.
#pragma once

#include "events.h"

namespace spirkit {

// Where a command is queued, with the last three arguments that every such command has.
struct Queueing {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event* waits;
    cl_event* event;
};

// The same for a command buffer.
struct Recording {
    const Extensions* driver;
    cl_command_buffer_khr buffer;
    cl_command_queue queue;
    const cl_command_properties_khr* properties;
    cl_uint wait_count;
    const cl_sync_point_khr* waits;
    cl_sync_point_khr* point;
};

// A driver's command buffer need not hold the memory that its commands use, and the host cannot.
inline auto& kept_for_replays =
    lasting<std::multimap<cl_command_buffer_khr, std::vector<Owned<cl_mem>>>>();

// Each step waits for the one before.
class Steps {
  public:
    explicit Steps(const Queueing& given) : queueing_(given) {
        require(given.queue != nullptr, CL_INVALID_COMMAND_QUEUE);
        require(!given.wait_count == !given.waits, CL_INVALID_EVENT_WAIT_LIST);
        waits_.assign(given.waits, given.waits + given.wait_count);
    }
    explicit Steps(const Recording& given) : recording_(given) {}

    bool is_recording() const { return recording_.driver != nullptr; }
    cl_event last() const { return last_; }

    cl_command_queue queue() const {
        if (!is_recording()) return queueing_.queue;
        if (recording_.queue) return recording_.queue;
        return asked_list<cl_command_queue>(recording_.driver->clGetCommandBufferInfoKHR,
                                            recording_.buffer, CL_COMMAND_BUFFER_QUEUES_KHR)
            .at(0);
    }

    // The arguments are those between the queue and the events.
    template <class Enqueue, class... Arguments>
    void enqueue(Enqueue function, Arguments... arguments) {
        cl_event event = nullptr;
        check(function(queueing_.queue, arguments..., static_cast<cl_uint>(waits_.size()),
                       waits_.empty() ? nullptr : waits_.data(), &event));
        if (last_) earlier_.push_back(std::move(last_));
        last_ = Owned(event);
        waits_.assign(1, event);
    }

    // A step that a command buffer can take too.
    template <class Enqueue, class Record, class... Arguments>
    void add(Enqueue function, Record Extensions::* record, Arguments... arguments) {
        if (!is_recording()) return enqueue(function, arguments...);
        Recording& to = recording_;
        cl_sync_point_khr point = 0;
        check((to.driver->*record)(to.buffer, to.queue, to.properties, arguments..., to.wait_count,
                                   to.waits, &point, nullptr));
        point_ = point;
        to.wait_count = 1;
        to.waits = &point_;
    }

    void also_wait_for(Owned<cl_event> event) {
        waits_.push_back(event);
        awaited_.push_back(std::move(event));
    }

    // For memory that the driver may not hold until the steps have run.
    void keep(cl_mem memory) { kept_.push_back(retained(memory)); }

    // Gives the host one event or point for all steps.
    cl_int finish(cl_command_type command, cl_bool is_blocking = CL_FALSE) {
        if (is_recording()) {
            write_value(recording_.point, point_);
            Lock lock(tables);
            if (!kept_.empty()) kept_for_replays.emplace(recording_.buffer, std::move(kept_));
            return CL_SUCCESS;
        }
        if (!kept_.empty())
            waiting.keep_until(last(), std::make_shared<decltype(kept_)>(std::move(kept_)));
        if (is_blocking) check(below.clWaitForEvents(1, waits_.data()));
        if (queueing_.event) {
            known<Event>.add(last_, std::make_shared<Event>(Event{command, std::move(earlier_)}));
            *queueing_.event = last_.give_up();
        }
        return CL_SUCCESS;
    }

  private:
    Queueing queueing_{};
    Recording recording_{};
    std::vector<cl_event> waits_;
    std::vector<Owned<cl_event>> awaited_;
    std::vector<Owned<cl_mem>> kept_;
    std::vector<Owned<cl_event>> earlier_;
    Owned<cl_event> last_;
    cl_sync_point_khr point_ = 0;
};

// The last replay may still be in its queue.
inline cl_int release_commands(const Extensions& driver, cl_command_buffer_khr buffer) {
    auto ended = std::make_shared<std::remove_reference_t<decltype(kept_for_replays)>>();
    if (asked<cl_uint>(driver.clGetCommandBufferInfoKHR, buffer,
                       CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR) == 1) {
        Lock lock(tables);
        while (auto each = kept_for_replays.extract(buffer)) ended->insert(std::move(each));
    }
    if (!ended->empty()) {
        Steps marker(Queueing{Steps(Recording{&driver, buffer}).queue()});
        marker.enqueue(below.clEnqueueMarkerWithWaitList);
        waiting.keep_until(marker.last(), ended);
        check(below.clFlush(marker.queue()));
    }
    return driver.clReleaseCommandBufferKHR(buffer);
}

}  // namespace spirkit
