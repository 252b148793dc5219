// What a lowered kernel says of itself. It looks as it was written.
#pragma once

#include "geometry.h"

namespace spirkit::kernel_info {

inline cl_int get_info(cl_kernel handle, cl_kernel_info name, size_t room, void* value,
                       size_t* size) {
    auto kernel = known<Kernel>.find(handle);
    if (!kernel) return below.clGetKernelInfo(handle, name, room, value, size);
    Out out{room, value, size};
    switch (name) {
        case CL_KERNEL_FUNCTION_NAME: return out.text(kernel->signature.name);
        case CL_KERNEL_NUM_ARGS:
            return out.as<cl_uint>(static_cast<cl_uint>(kernel->arguments.size()));
        case CL_KERNEL_REFERENCE_COUNT: return out.as<cl_uint>(known<Kernel>.references(handle));
        case CL_KERNEL_CONTEXT: return out.as<cl_context>(kernel->context.handle);
        case CL_KERNEL_PROGRAM: return out.as<cl_program>(kernel->program_handle);
        case CL_KERNEL_ATTRIBUTES: return out.text(kernel->signature.attributes);
        default: return CL_INVALID_VALUE;
    }
}

inline cl_int get_argument_info(cl_kernel handle, cl_uint index, cl_kernel_arg_info name,
                                size_t room, void* value, size_t* size) {
    auto kernel = known<Kernel>.find(handle);
    if (!kernel) return below.clGetKernelArgInfo(handle, index, name, room, value, size);
    require(index < kernel->arguments.size(), CL_INVALID_ARG_INDEX);
    const Bytes* answer = find_answer(kernel->signature.parameters[index].answers, name);
    return answer ? Out{room, value, size}.bytes(*answer) : CL_INVALID_VALUE;
}

inline size_t local_arguments(Kernel& kernel) {
    std::lock_guard lock(kernel.mutex);
    size_t bytes = 0;
    for (size_t i = 0; i < kernel.arguments.size(); i++)
        if (kernel.signature.parameters[i].takes == message::Takes::LOCAL)
            bytes += kernel.arguments[i].size;
    return bytes;
}

// Answers a query as the compiler does, within what the driver says of the general variant.
inline cl_int describe_groups(Kernel& kernel, size_t position, cl_kernel_work_group_info name,
                              const Out& out) {
    Variants& variants = kernel.build_at(position).variants;
    const auto& facts = variants.facts(kernel.signature.name, position);
    auto limit = [&](size_t known) {
        if (facts.preferred_multiple) return std::min(known, facts.largest_group);
        auto general = variants.general(kernel.signature.name, position).new_kernel();
        return std::min(facts.largest_group,
                        asked<size_t>(below.clGetKernelWorkGroupInfo, cl_kernel{general},
                                      kernel.context.devices.at(position), name));
    };
    switch (name) {
        case CL_KERNEL_WORK_GROUP_SIZE: return out.as<size_t>(limit(facts.largest_group));
        case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
            return out.as<size_t>(limit(facts.preferred_multiple));
        case CL_KERNEL_LOCAL_MEM_SIZE:
            return out.as<cl_ulong>(facts.local_bytes + local_arguments(kernel));
        case CL_KERNEL_PRIVATE_MEM_SIZE: return out.as<cl_ulong>(facts.private_bytes);
        default: return CL_INVALID_VALUE;
    }
}

// Where lowering has no answer, `ask` puts the query to the driver's own build of the kernel.
template <class Describe, class Ask>
cl_int ours_or_the_drivers(Kernel& kernel, size_t position, Describe describe, Ask ask) {
    cl_int status = CL_SUCCESS;
    cl_int thrown = status_of([&] { status = describe(); });
    if (!thrown || thrown == CL_INVALID_VALUE) return thrown ? thrown : status;
    std::lock_guard lock(kernel.mutex);
    DriversKernel* drivers = kernel.drivers_kernel(position);
    return drivers ? ask(drivers->handle()) : thrown;
}

inline cl_int get_group_info(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name,
                             size_t room, void* value, size_t* size) {
    auto ask = [&](cl_kernel drivers) {
        return below.clGetKernelWorkGroupInfo(drivers, device, name, room, value, size);
    };
    auto kernel = known<Kernel>.find(handle);
    if (!kernel) return ask(handle);
    size_t position = kernel->position_of(device);
    Out out{room, value, size};
    const auto& required = kernel->signature_at(position).required_group;
    if (name == CL_KERNEL_COMPILE_WORK_GROUP_SIZE)
        return out.as<Triple>(required.empty() ? START : geometry::triple(required));
    return ours_or_the_drivers(
        *kernel, position, [&] { return describe_groups(*kernel, position, name, out); }, ask);
}

// For sub-groups that are spirkit's. The input is a local size, or a number of sub-groups.
inline cl_int describe_sub_groups(const Variant& variant, size_t largest,
                                  cl_kernel_sub_group_info name, size_t input_size,
                                  const void* input, const Out& out) {
    size_t width = variant.sub_group;
    if (name == CL_KERNEL_MAX_NUM_SUB_GROUPS) return out.as<size_t>(parts_in(largest, width));
    if (name == CL_KERNEL_COMPILE_NUM_SUB_GROUPS) return out.as<size_t>(0);
    if (name == CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL)
        return out.as<size_t>(variant.required_sub_group);
    require(input && input_size && input_size <= sizeof(Triple) && input_size % sizeof(size_t) == 0,
            CL_INVALID_VALUE);
    size_t given = product(
        geometry::triple(static_cast<const size_t*>(input), input_size / sizeof(size_t), 1));
    if (name == CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE) return out.as<size_t>(width);
    if (name == CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE)
        return out.as<size_t>(parts_in(given, width));
    require(name == CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, CL_INVALID_VALUE);
    Triple group = times(given, width) <= largest ? Triple{given * width, 1, 1} : START;
    return out.bytes(
        bytes_of(group).substr(0, out.room < sizeof(size_t) ? sizeof group : out.room));
}

template <class Query>
cl_int get_sub_group_info_by(Query query, cl_kernel handle, cl_device_id device,
                             cl_kernel_sub_group_info name, size_t input_size, const void* input,
                             size_t room, void* value, size_t* size) {
    auto ask = [&](cl_kernel drivers) {
        return query(drivers, device, name, input_size, input, room, value, size);
    };
    auto kernel = known<Kernel>.find(handle);
    if (!kernel) return ask(handle);
    size_t position = kernel->position_of(device);
    if (!device) device = kernel->context.devices.at(position);
    auto describe = [&] {
        const Variant& variant =
            kernel->build_at(position).variants.general(kernel->signature.name, position);
        auto general = variant.new_kernel();
        if (!variant.sub_group) return ask(general);
        auto largest = asked<size_t>(below.clGetKernelWorkGroupInfo, cl_kernel{general}, device,
                                     CL_KERNEL_WORK_GROUP_SIZE);
        return describe_sub_groups(variant, largest, name, input_size, input, {room, value, size});
    };
    return ours_or_the_drivers(*kernel, position, describe, ask);
}

template <auto Dispatch::* query>
cl_int get_sub_group_info(cl_kernel handle, cl_device_id device, cl_kernel_sub_group_info name,
                          size_t input_size, const void* input, size_t room, void* value,
                          size_t* size) {
    return get_sub_group_info_by(below.*query, handle, device, name, input_size, input, room, value,
                                 size);
}

template <class Query>
cl_int suggest_group_by(Query query, cl_command_queue queue, cl_kernel handle, cl_uint axes,
                        const size_t* offset, const size_t* global, size_t* local) {
    auto kernel = known<Kernel>.find(handle);
    if (!kernel) return query(queue, handle, axes, offset, global, local);
    require(axes >= 1 && axes <= 3, CL_INVALID_WORK_DIMENSION);
    require(global && local, CL_INVALID_VALUE);
    Target target = kernel->context.target(queue);
    const auto& required = kernel->signature_at(target.position).required_group;
    Triple group = geometry::triple(required);
    if (required.empty()) group[0] = std::gcd(*global, target.setup.suggested_width);
    std::copy_n(group.begin(), axes, local);
    return CL_SUCCESS;
}

inline cl_int suggest_group(cl_command_queue queue, cl_kernel handle, cl_uint axes,
                            const size_t* offset, const size_t* global, size_t* local) {
    return suggest_group_by(below.clGetKernelSuggestedLocalWorkSize, queue, handle, axes, offset,
                            global, local);
}

inline void install(Dispatch& hooks) {
    hooks.clGetKernelInfo = hook<get_info>;
    hooks.clGetKernelArgInfo = hook<get_argument_info>;
    hooks.clGetKernelWorkGroupInfo = hook<get_group_info>;
    hooks.clGetKernelSubGroupInfo = hook<get_sub_group_info<&Dispatch::clGetKernelSubGroupInfo>>;
    hooks.clGetKernelSubGroupInfoKHR =
        hook<get_sub_group_info<&Dispatch::clGetKernelSubGroupInfoKHR>>;
    hooks.clGetKernelSuggestedLocalWorkSize = hook<suggest_group>;
}

}  // namespace spirkit::kernel_info
