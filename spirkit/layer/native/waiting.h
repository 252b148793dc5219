// Keeps things for as long as a command or a memory object of the driver's needs them.
#pragma once

#include "registry.h"

namespace spirkit {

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

}  // namespace spirkit
