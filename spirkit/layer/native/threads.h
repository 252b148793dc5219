// Finds a thread in which the driver can build. A launch may come from one with a small stack, or
// from a callback, where a driver may report success and build nothing.
#pragma once

#include <memory>

#include "steps.h"

namespace spirkit {

inline thread_local size_t running_callbacks = 0;

// Another thread has to wait for a core, which can take longer than loading a binary does.
template <class Action> void where_the_driver_can_build(Action action) {
    if (!running_callbacks && os::is_on_a_roomy_main_stack()) return action();
    cl_int status = CL_SUCCESS;
    os::run_in_own_thread([&] { status = status_of(action); });
    check(status);
}

namespace callbacks {

// A callback of the host's, which the driver calls once.
template <class... Parameters> struct Counted {
    void(CL_CALLBACK* function)(Parameters..., void*);
    void* data;
    std::shared_ptr<void> kept;  // Until the call has ended.

    static void CL_CALLBACK call(Parameters... arguments, void* given) {
        std::unique_ptr<Counted> self(static_cast<Counted*>(given));
        running_callbacks++;
        self->function(arguments..., self->data);
        running_callbacks--;
    }

    template <class Set, class... Arguments> cl_int set_by(Set set, Arguments... arguments) const {
        auto held = std::make_unique<Counted>(*this);
        check(set(arguments..., function ? call : nullptr, held.get()));
        static_cast<void>(held.release());
        return CL_SUCCESS;
    }
};

inline cl_int on_event(cl_event event, cl_int state,
                       void(CL_CALLBACK* function)(cl_event, cl_int, void*), void* data) {
    auto record = known<Event>.references(event) ? std::make_shared<Held<Event>>(event) : nullptr;
    return Counted<cl_event, cl_int>{function, data, record}.set_by(below.clSetEventCallback, event,
                                                                    state);
}

inline cl_int on_destruction(cl_mem memory, void(CL_CALLBACK* function)(cl_mem, void*),
                             void* data) {
    return Counted<cl_mem>{function, data}.set_by(below.clSetMemObjectDestructorCallback, memory);
}

inline void install(Dispatch& hooks) {
    hooks.clSetEventCallback = hook<on_event>;
    hooks.clSetMemObjectDestructorCallback = hook<on_destruction>;
}

}  // namespace callbacks
}  // namespace spirkit
