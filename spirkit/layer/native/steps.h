// One command of the host's as several of the driver's, in a queue or in a command buffer.
#pragma once

#include "registry.h"

namespace spirkit {

// The handle is the event of the last step.
struct Event {
    using Handle = cl_event;

    cl_command_type command;
    Owned<cl_event> first;
};

// Lets go of something once an event has ended, or once a memory object is gone.
template <class Kept> void keep_until(cl_event event, Kept kept) {
    auto held = std::make_unique<Kept>(std::move(kept));
    auto drop = [](cl_event, cl_int, void* given) { delete static_cast<Kept*>(given); };
    check(below.clSetEventCallback(event, CL_COMPLETE, drop, held.get()));
    static_cast<void>(held.release());
}

template <class Kept> void keep_until(cl_mem memory, Kept kept) {
    auto held = std::make_unique<Kept>(std::move(kept));
    auto drop = [](cl_mem, void* given) { delete static_cast<Kept*>(given); };
    check(below.clSetMemObjectDestructorCallback(memory, drop, held.get()));
    static_cast<void>(held.release());
}

inline bool has_ended(cl_event event) {
    return asked<cl_int>(below.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS) <=
           cl_int{CL_COMPLETE};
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
        if (!first_) first_ = std::move(last_);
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

    // For a handle that no step names, and whose destructor callback has to wait for them.
    void keep(cl_mem memory) { kept_.push_back(retained(memory)); }

    // Gives the host one event or point for all steps.
    cl_int finish(cl_command_type command, cl_bool is_blocking = CL_FALSE) {
        if (is_recording()) {
            write_value(recording_.point, point_);
            return CL_SUCCESS;
        }
        if (!kept_.empty()) keep_until(last(), std::move(kept_));
        if (is_blocking) check(below.clWaitForEvents(1, waits_.data()));
        if (queueing_.event) {
            known<Event>.add(last_, std::make_shared<Event>(Event{command, std::move(first_)}));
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
    Owned<cl_event> first_, last_;
    cl_sync_point_khr point_ = 0;
};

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
    if (event && event->first && name >= CL_PROFILING_COMMAND_QUEUED &&
        name <= CL_PROFILING_COMMAND_START)
        handle = event->first;
    return below.clGetEventProfilingInfo(handle, name, room, value, size);
}

inline void install(Dispatch& hooks) {
    hooks.clGetEventInfo = hook<get_info>;
    hooks.clGetEventProfilingInfo = hook<get_profiling_info>;
    hooks.clRetainEvent = hook<retain_both<Event>>;
    hooks.clReleaseEvent = hook<release_both<Event>>;
}

}  // namespace events
}  // namespace spirkit
