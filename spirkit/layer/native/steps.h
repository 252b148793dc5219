// One command of the host's as several of the driver's, in a queue or in a command buffer.
#pragma once

#include "registry.h"

namespace spirkit {

// The handle is the event of the last step.
struct Event {
    using Handle = cl_event;

    cl_command_type command;
    // Those of the steps before it. A driver may crash where one fails that nobody holds.
    std::vector<Owned<cl_event>> earlier;
};

inline bool has_ended(cl_event event) {
    return asked<cl_int>(below.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS) <=
           cl_int{CL_COMPLETE};
}

// What is let go of once an event has ended. Some drivers do not call back for one that fails.
class Waiting {
  public:
    void keep_until(cl_event event, std::shared_ptr<void> kept) {
        Entry entry{retained(event), std::move(kept)};
        {
            Lock lock(tables);
            entries_.emplace(event, std::move(entry));
        }
        auto on_end = [](cl_event ended, cl_int, void* self) {
            static_cast<Waiting*>(self)->drop(ended);
        };
        check(below.clSetEventCallback(event, CL_COMPLETE, on_end, this));
    }

    void drop_failed() {
        std::unique_lock lock(tables);
        std::vector<Entry> all;
        while (!entries_.empty())
            all.push_back(std::move(entries_.extract(entries_.begin()).mapped()));
        lock.unlock();
        for (auto& [event, kept] : all)
            if (!has_ended(event)) keep_until(event, std::move(kept));
    }

  private:
    using Entry = std::pair<Owned<cl_event>, std::shared_ptr<void>>;

    void drop(cl_event event) {
        std::vector<Entry> dropped;  // They call the driver as they go, and so outlive the lock.
        Lock lock(tables);
        while (auto node = entries_.extract(event)) dropped.push_back(std::move(node.mapped()));
    }

    std::multimap<cl_event, Entry> entries_;
};

inline auto& waiting = lasting<Waiting>();

// Lets go of something once a memory object is gone.
template <class Kept> void keep_until(cl_mem memory, Kept kept) {
    auto held = std::make_unique<Kept>(std::move(kept));
    auto drop = [](cl_mem, void* given) { delete static_cast<Kept*>(given); };
    check(below.clSetMemObjectDestructorCallback(memory, drop, held.get()));
    static_cast<void>(held.release());
}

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

namespace events {

inline cl_int get_info(cl_event handle, cl_event_info name, size_t room, void* value,
                       size_t* size) {
    if (name == CL_EVENT_COMMAND_TYPE)
        if (auto event = known<Event>.find(handle))
            return Out{room, value, size}.as<cl_command_type>(event->command);
    return below.clGetEventInfo(handle, name, room, value, size);
}

inline cl_int get_profiling_info(cl_event handle, cl_profiling_info name, size_t room, void* value,
                                 size_t* size) {
    auto event = known<Event>.find(handle);
    if (event && !event->earlier.empty() && name >= CL_PROFILING_COMMAND_QUEUED &&
        name <= CL_PROFILING_COMMAND_START)
        handle = event->earlier[0];
    return below.clGetEventProfilingInfo(handle, name, room, value, size);
}

inline cl_int set_status(cl_event handle, cl_int status) {
    check(below.clSetUserEventStatus(handle, status));
    if (status < 0) waiting.drop_failed();
    return CL_SUCCESS;
}

inline void install(Dispatch& hooks) {
    hooks.clSetUserEventStatus = hook<set_status>;
    hooks.clGetEventInfo = hook<get_info>;
    hooks.clGetEventProfilingInfo = hook<get_profiling_info>;
    hooks.clRetainEvent = hook<retain_both<Event>>;
    hooks.clReleaseEvent = hook<release_both<Event>>;
}

}  // namespace events
}  // namespace spirkit
