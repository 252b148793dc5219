// Shows CPUs as GPUs, to hosts that take nothing else. The compiler is told the true type.
#pragma once

#include "contexts.h"

namespace spirkit::as_gpu {

// The types that the driver has to be asked for, to give the devices that are shown as `wanted`.
inline cl_device_type true_types(cl_device_type wanted) {
    if (wanted == CL_DEVICE_TYPE_ALL) return wanted;
    require(wanted != CL_DEVICE_TYPE_CPU, CL_DEVICE_NOT_FOUND);
    return wanted & CL_DEVICE_TYPE_GPU ? wanted | CL_DEVICE_TYPE_CPU : wanted & ~CL_DEVICE_TYPE_CPU;
}

inline cl_int find_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                           cl_device_id* devices, cl_uint* count) {
    if (count) *count = 0;  // Hosts read it without a look at the status.
    return below.clGetDeviceIDs(platform, true_types(type), room, devices, count);
}

inline cl_context create_from_type(const cl_context_properties* properties, cl_device_type type,
                                   contexts::Notify notify, void* data, cl_int* status) {
    return contexts::create_from_type(properties, true_types(type), notify, data, status);
}

inline cl_int get_info(cl_device_id device, cl_device_info name, size_t room, void* value,
                       size_t* size) {
    if (name != CL_DEVICE_TYPE) return devices::get_info(device, name, room, value, size);
    auto type = asked<cl_device_type>(below.clGetDeviceInfo, device, name);
    if (type & CL_DEVICE_TYPE_CPU) type = (type & ~CL_DEVICE_TYPE_CPU) | CL_DEVICE_TYPE_GPU;
    return Out{room, value, size}.as<cl_device_type>(type);
}

inline void install(Dispatch& hooks) {
    if (environment["SPIRKIT_AS_GPU"].empty()) return;
    hooks.clGetDeviceIDs = hook<find_devices>;
    hooks.clCreateContextFromType = hook<create_from_type>;
    hooks.clGetDeviceInfo = hook<get_info>;
}

}  // namespace spirkit::as_gpu
