// The host's contexts, with the kernels that the layer itself runs in them.
#pragma once

#include <atomic>

#include "code.h"

namespace spirkit {

class Context {
  public:
    using Handle = cl_context;

    explicit Context(cl_context given)
        : handle(given),
          devices(asked_list<cl_device_id>(below.clGetContextInfo, given, CL_CONTEXT_DEVICES)) {}

    const Setup& setup() {
        if (!setup_) setup_ = &setup_for(devices);
        return *setup_;
    }

    Target target(size_t position) { return {handle, devices.at(position), setup(), position}; }

    Target target(cl_command_queue queue) {
        if (devices.size() == 1) return target(size_t{0});  // The driver checks the queue.
        auto* device = asked<cl_device_id>(below.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
        return target(position_in(devices, device, CL_INVALID_CONTEXT));
    }

    // The positions of the devices that a host lists.
    std::vector<size_t> positions(cl_uint count, const cl_device_id* listed) const {
        require(!count == !listed, CL_INVALID_VALUE);
        std::vector<size_t> found;
        for (cl_device_id each : Devices(listed, listed + count))
            found.push_back(position_in(devices, each, CL_INVALID_DEVICE));
        return found;
    }

    // A kernel with one local argument, on which the driver judges what a host does.
    Owned<cl_kernel> new_probe(size_t position) {
        return own_code.new_kernel(target(position), setup().probe);
    }

    // For commands that are part of no command of the host's.
    Owned<cl_command_queue> new_queue(size_t position) const {
        return made(below.clCreateCommandQueue, handle, devices.at(position), 0U);
    }

    cl_context handle;
    Devices devices;
    BuiltCode own_code;
    Memo<Bytes, message::Mover> movers;

  private:
    std::atomic<const Setup*> setup_{nullptr};
};

namespace contexts {

// A host that has released a context may still reach it through a queue.
inline std::shared_ptr<Context> of(cl_context handle) {
    require(handle != nullptr, CL_INVALID_CONTEXT);
    auto found = known<Context>.find(handle);
    return found ? found : std::make_shared<Context>(handle);
}

inline cl_context noted(cl_context handle) {
    if (handle) status_of([&] { known<Context>.add(handle, std::make_shared<Context>(handle)); });
    return handle;
}

using Notify = void(CL_CALLBACK*)(const char*, const void*, size_t, void*);

inline cl_context create(const cl_context_properties* properties, cl_uint count,
                         const cl_device_id* devices, Notify notify, void* data, cl_int* status) {
    return noted(below.clCreateContext(properties, count, devices, notify, data, status));
}

inline cl_context create_from_type(const cl_context_properties* properties, cl_device_type type,
                                   Notify notify, void* data, cl_int* status) {
    return noted(below.clCreateContextFromType(properties, type, notify, data, status));
}

inline void install(Dispatch& hooks) {
    hooks.clCreateContext = hook<create>;
    hooks.clCreateContextFromType = hook<create_from_type>;
    hooks.clRetainContext = hook<retain_both<Context>>;
    hooks.clReleaseContext = hook<release_both<Context>>;
}

}  // namespace contexts
}  // namespace spirkit
