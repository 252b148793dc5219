// What the layer keeps about the host's objects, by their handles.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "calls.h"

namespace spirkit {

// A record stays for as long as the host has references to its handle.
template <class Record> class Registry {
  public:
    using Handle = typename Record::Handle;
    using Found = std::shared_ptr<Record>;

    Handle add(Handle handle, Found record) {
        Entry entry{std::move(record), 1};
        Lock lock(tables);
        std::swap(entries_[handle], entry);
        return handle;
    }

    Found find(Handle handle) const {
        Lock lock(tables);
        auto found = entries_.find(handle);
        return found == entries_.end() ? nullptr : found->second.record;
    }

    cl_uint references(Handle handle) const {
        Lock lock(tables);
        auto found = entries_.find(handle);
        return found == entries_.end() ? 0 : found->second.references;
    }

    // These two count, and return whether the handle has a record.
    bool retain(Handle handle) {
        Lock lock(tables);
        auto found = entries_.find(handle);
        if (found == entries_.end()) return false;
        found->second.references++;
        return true;
    }

    bool release(Handle handle) {
        Found last;  // It calls the driver as it goes, and so outlives the lock.
        Lock lock(tables);
        auto found = entries_.find(handle);
        if (found == entries_.end()) return false;
        if (--found->second.references == 0) {
            last = std::move(found->second.record);
            entries_.erase(found);
        }
        return true;
    }

  private:
    struct Entry {
        Found record;
        cl_uint references = 0;
    };
    std::unordered_map<Handle, Entry> entries_;
};

template <class Record> inline auto& known = lasting<Registry<Record>>();

// The hooks for a handle that is the driver's, and whose count follows ours.
template <class Record> cl_int retain_both(typename Record::Handle handle) {
    known<Record>.retain(handle);
    return retain(handle);
}

template <class Record> cl_int release_both(typename Record::Handle handle) {
    known<Record>.release(handle);
    return release(handle);
}

// One object's reference to another, whose handle the host can get back from a query.
template <class Record> class Held {
  public:
    using Handle = typename Record::Handle;

    explicit Held(Handle handle)
        : handle_(retained(handle)), is_counted_(known<Record>.retain(handle)) {}
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() {
        if (is_counted_) known<Record>.release(handle_);
    }

    operator Handle() const { return handle_; }

  private:
    Owned<Handle> handle_;
    bool is_counted_;
};

// A handle for which the driver has no object. A loader follows the first words of any handle to
// the driver's functions, so those are the context's.
template <class Handle> class OwnHandle {
  public:
    explicit OwnHandle(cl_context context) {
        std::memcpy(static_cast<void*>(words_.data()), context, 2 * sizeof(void*));
    }
    Handle get() { return reinterpret_cast<Handle>(words_.data()); }

  private:
    std::array<void*, 32> words_{};
};

// Values that are made once. Threads that come together may each make one, and the first stays.
template <class Key, class Value> class Memo {
  public:
    template <class Make> const Value& get(const Key& key, Make make) {
        {
            Lock lock(tables);
            if (auto found = values_.find(key); found != values_.end()) return found->second;
        }
        Value made = make();
        Lock lock(tables);
        return values_.try_emplace(key, std::move(made)).first->second;
    }

  private:
    std::map<Key, Value> values_;
};

}  // namespace spirkit
