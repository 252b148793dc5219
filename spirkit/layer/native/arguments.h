// Checks and keeps what a host sets on a lowered kernel.
#pragma once

#include "kernels.h"

namespace spirkit::arguments {

using message::Takes;

// Drivers differ in what they take, and have no variant yet to show it on.
inline Owned<cl_kernel> new_probe(const Kernel& kernel) {
    return kernel.context.new_probe(kernel.first_position());
}

inline void read_image(const Kernel& kernel, const message::Parameter& parameter,
                       Argument& argument) {
    auto image = images::of_either(argument.memory());
    require(image->context->handle == kernel.context.handle, CL_INVALID_MEM_OBJECT);
    const Description& description = image->description;
    bool is_alike = description.kind->code == parameter.image_kind &&
                    description.format->is_depth == parameter.is_depth;
    require(is_alike && !(image->flags & parameter.forbidden_flags), CL_INVALID_ARG_VALUE);
    if (!image->is_the_drivers()) argument.own_image = image;
}

inline void read(const Kernel& kernel, const message::Parameter& parameter, Argument& argument) {
    if (parameter.takes == Takes::LOCAL) {
        require(!argument.value, CL_INVALID_ARG_VALUE);
        if (!argument.size) check(below.clSetKernelArg(new_probe(kernel), 0, 0, nullptr));
        return;
    }
    require(argument.value || parameter.takes == Takes::BUFFER, CL_INVALID_ARG_VALUE);
    require(argument.size == parameter.size, CL_INVALID_ARG_SIZE);
    if (parameter.takes == Takes::BUFFER)
        require(!images::is_ours(argument.memory()), CL_INVALID_MEM_OBJECT);
    if (parameter.takes == Takes::IMAGE) read_image(kernel, parameter, argument);
    if (parameter.takes == Takes::SAMPLER)
        argument.sampler = samplers::modes_of(read_value<cl_sampler>(argument.address()));
}

// The driver has taken the argument already.
inline void note(Kernel& challenger, cl_uint index, size_t size, const void* value) {
    if (index >= challenger.arguments.size()) return;
    const auto& parameter = challenger.signature.parameters[index];
    std::lock_guard lock(challenger.mutex);
    Argument& argument = challenger.arguments[index];
    bool is_the_same =
        size == sizeof(cl_mem) && value && read_value<cl_mem>(value) == argument.memory();
    if (parameter.takes == Takes::BUFFER && !is_the_same) challenger.left = {};
    argument = {++challenger.serial, size};
    bool is_local = parameter.takes == Takes::LOCAL;
    argument.needs_the_driver = is_local ? value || !size : size != parameter.size;
    if (value && !argument.needs_the_driver)
        argument.value.emplace(static_cast<const char*>(value), size);
}

inline cl_int set(cl_kernel handle, cl_uint index, size_t size, const void* value) {
    constexpr size_t LARGEST = 1 << 20;  // A greater size is a mistake, and no value's.
    auto kernel = known<Kernel>.find(handle);
    if (!kernel) {
        auto drivers = known<DriversKernel>.find(handle);
        if (!drivers) return below.clSetKernelArg(handle, index, size, value);
        drivers->set_argument(index, size, value);
        if (drivers->challenger) note(*drivers->challenger, index, size, value);
        return CL_SUCCESS;
    }
    require(index < kernel->arguments.size(), CL_INVALID_ARG_INDEX);
    const auto& parameter = kernel->signature.parameters[index];
    std::lock_guard lock(kernel->mutex);
    Argument argument{++kernel->serial, size};
    if (value)
        argument.value.emplace(static_cast<const char*>(value), size == parameter.size ? size : 0);
    if (cl_int refusal = status_of([&] { read(*kernel, parameter, argument); })) {
        DriversKernel* drivers =
            size <= LARGEST ? kernel->drivers_kernel(kernel->first_position()) : nullptr;
        require(drivers != nullptr, refusal);
        drivers->set_argument(index, size, value);
        if (value) argument.value.emplace(static_cast<const char*>(value), size);
        argument.needs_the_driver = true;
    }
    kernel->arguments[index] = std::move(argument);
    return CL_SUCCESS;
}

// For `clSetKernelArgSVMPointer` and its kin among the extensions.
template <class Setter, class Address>
cl_int set_pointer_by(Setter setter, cl_kernel handle, cl_uint index, Address address) {
    auto kernel = known<Kernel>.find(handle);
    if (!kernel) {
        check(setter(handle, index, address));
        if (auto challenger = kernels::challenger_of(handle)) note(*challenger, index, 0, nullptr);
        return CL_SUCCESS;
    }
    require(index < kernel->arguments.size(), CL_INVALID_ARG_INDEX);
    require(kernel->signature.parameters[index].takes == Takes::BUFFER, CL_INVALID_ARG_VALUE);
    std::lock_guard lock(kernel->mutex);
    Argument& argument = kernel->arguments[index] = {++kernel->serial};
    argument.set_pointer = [=](cl_kernel on, cl_uint at) { return setter(on, at, address); };
    return CL_SUCCESS;
}

inline cl_int set_pointer(cl_kernel handle, cl_uint index, const void* address) {
    return set_pointer_by(below.clSetKernelArgSVMPointer, handle, index, address);
}

template <class Setter>
cl_int set_execution_info_by(Setter setter, cl_kernel handle, cl_uint name, size_t size,
                             const void* value) {
    auto kernel = known<Kernel>.find(handle);
    check(kernel ? setter(new_probe(*kernel), name, size, value)
                 : setter(handle, name, size, value));
    if (!kernel) kernel = kernels::challenger_of(handle);
    if (!kernel) return CL_SUCCESS;
    Bytes data(static_cast<const char*>(value), value ? size : 0);
    std::lock_guard lock(kernel->mutex);
    kernel->settings[name] = [=](cl_kernel on) {
        return setter(on, name, size, value ? data.data() : nullptr);
    };
    for (auto& [key, instance] : kernel->instances) instance.serial = 0;
    return CL_SUCCESS;
}

inline cl_int set_execution_info(cl_kernel handle, cl_kernel_exec_info name, size_t size,
                                 const void* value) {
    return set_execution_info_by(below.clSetKernelExecInfo, handle, name, size, value);
}

inline void install(Dispatch& hooks) {
    hooks.clSetKernelArg = hook<set>;
    hooks.clSetKernelArgSVMPointer = hook<set_pointer>;
    hooks.clSetKernelExecInfo = hook<set_execution_info>;
}

}  // namespace spirkit::arguments
