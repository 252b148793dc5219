// The events of commands that the layer takes in several steps.
#pragma once

#include "waiting.h"

namespace spirkit {

// The handle is the event of the last step.
struct Event {
    using Handle = cl_event;

    cl_command_type command;
    // Those of the steps before it. A driver may crash where one fails that nobody holds.
    std::vector<Owned<cl_event>> earlier;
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
