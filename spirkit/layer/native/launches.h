// Launches. What lowering refuses goes to the driver's own build of the kernel, if that may be.
#pragma once

#include "binding.h"

namespace spirkit::launches {

constexpr std::string_view LEFT_TO_THE_DRIVER = "its program was left to the driver";

inline Instance& instance_for(Kernel& kernel, const Target& target,
                              const message::VariantQuestion& question) {
    Bytes key = wire::encode(question);
    if (auto found = kernel.instances.find(key); found != kernel.instances.end())
        return found->second;
    Build& build = kernel.build_at(target.position);
    Instance instance{&build.variants.find(question, build.translation.may_fall_back)};
    if (instance.variant->program) {
        instance.kernel = instance.variant->new_kernel();
        instance.numbers.resize(instance.variant->arguments.size());
        instance.largest_group =
            asked<size_t>(below.clGetKernelWorkGroupInfo, cl_kernel{instance.kernel}, target.device,
                          CL_KERNEL_WORK_GROUP_SIZE);
    }
    return kernel.instances[key] = std::move(instance);
}

// Some drivers end the process where it does not fit.
inline void check_local_memory(const Kernel& kernel, const Variant& variant, const Target& target) {
    size_t room = target.facts().local_bytes;
    size_t needed = variant.local_bytes;
    for (size_t i = 0; i < kernel.arguments.size(); i++)
        if (kernel.signature.parameters[i].takes == message::Takes::LOCAL)
            needed += std::min(kernel.arguments[i].size, room + 1);
    if (needed > room)
        refuse(CL_OUT_OF_RESOURCES, "kernel '" + kernel.signature.name +
                                        "' needs more local memory than the device has");
}

inline Submission by_the_driver(const Kernel& kernel, DriversKernel& drivers, const Sizes& sizes,
                                cl_command_type command, const Bytes& why) {
    kernel.apply_settings(drivers.handle());
    cl_uint index = 0;
    for (const auto& each : kernel.arguments) {
        require(!each.own_image || !each.own_image->expired(), CL_INVALID_MEM_OBJECT);
        check(each.set_pointer ? each.set_pointer(drivers.handle(), index)
                               : drivers.set_argument(index, each.size, each.address()));
        index++;
    }
    return drivers.submission(
        sizes, command,
        why.empty() ? "only the driver takes this launch" : why.substr(0, why.find('\n')));
}

inline cl_command_queue queue_of(const Queueing& to) { return to.queue; }
inline cl_command_queue queue_of(const Recording& to) { return Steps(to).queue(); }

// An empty launch is a command with an event, which the driver can make of any kernel.
template <class Place>
cl_int launch_nothing(const Place& to, Context& context, const Target& target, const Sizes& sizes) {
    auto probe = context.own_code.new_kernel(target, target.setup.probe);
    check(below.clSetKernelArg(probe, 0, sizeof(cl_int), nullptr));
    return submit(to,
                  {probe, {sizes.axes, nullptr, sizes.global, nullptr}, CL_COMMAND_NDRANGE_KERNEL});
}

template <class Place>
cl_int launch_lowered(const Place& to, Kernel& kernel, const Sizes& sizes,
                      cl_command_type command) {
    require(queue_of(to) != nullptr, CL_INVALID_COMMAND_QUEUE);
    require(sizes.axes >= 1 && sizes.axes <= 3, CL_INVALID_WORK_DIMENSION);
    Target target = kernel.context.target(queue_of(to));
    std::lock_guard lock(kernel.mutex);
    for (const auto& each : kernel.arguments) require(each.serial, CL_INVALID_KERNEL_ARGS);
    if (geometry::is_empty(sizes)) return launch_nothing(to, kernel.context, target, sizes);
    Geometry asked;
    std::optional<Binding> binding;
    Instance* instance = nullptr;
    cl_int refusal = status_of([&] {
        for (const auto& each : kernel.arguments)
            require(!each.needs_the_driver, CL_INVALID_KERNEL_ARGS);
        asked = geometry::checked(sizes, kernel.signature_at(target.position), target.facts());
        instance = &instance_for(kernel, target, binding.emplace(kernel, target, asked).question());
        require(instance->kernel != nullptr, CL_INVALID_OPERATION);
        bool is_even = !asked.local || asked.is_divided_by(*asked.local);
        require(is_even || instance->variant->takes_uneven_groups, CL_INVALID_WORK_GROUP_SIZE);
    });
    if (refusal || !binding) {
        Bytes why = instance ? instance->variant->refusal : "";
        if (DriversKernel* drivers = kernel.drivers_kernel(target.position))
            return submit(to, by_the_driver(kernel, *drivers, sizes, command, why));
        if (!why.empty()) say(why);
        return refusal;
    }
    check_local_memory(kernel, *instance->variant, target);
    Geometry launch = geometry::for_device(asked, *instance, target.facts(), kernel.signature.name);
    binding->set_arguments(*instance);
    Submission ready{instance->kernel, launch.sizes(), command, std::move(binding->stand_ins),
                     std::move(binding->views)};
    if (report.is_wanted())
        ready.label = {kernel.signature.name, target.setup.strategy, instance->variant->width};
    return submit(to, ready);
}

// `unchanged` makes the host's own call of the driver.
template <class Place, class Call>
cl_int launch(const Place& to, cl_kernel handle, const Sizes& sizes, cl_command_type command,
              Call unchanged) {
    if (auto kernel = known<Kernel>.find(handle))
        return launch_lowered(to, *kernel, sizes, command);
    auto drivers = known<DriversKernel>.find(handle);
    if (!drivers) return unchanged();
    Submission ready = drivers->submission(sizes, command, LEFT_TO_THE_DRIVER);
    return ready.stand_ins.empty() && !report.is_wanted() ? unchanged() : submit(to, ready);
}

inline cl_int enqueue_range(cl_command_queue queue, cl_kernel handle, cl_uint axes,
                            const size_t* offset, const size_t* global, const size_t* local,
                            cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return launch(Queueing{queue, wait_count, waits, event}, handle, {axes, offset, global, local},
                  CL_COMMAND_NDRANGE_KERNEL, [&] {
                      return below.clEnqueueNDRangeKernel(queue, handle, axes, offset, global,
                                                          local, wait_count, waits, event);
                  });
}

inline cl_int enqueue_task(cl_command_queue queue, cl_kernel handle, cl_uint wait_count,
                           const cl_event* waits, cl_event* event) {
    const size_t one = 1;
    return launch(Queueing{queue, wait_count, waits, event}, handle, {1, nullptr, &one, &one},
                  CL_COMMAND_TASK,
                  [&] { return below.clEnqueueTask(queue, handle, wait_count, waits, event); });
}

inline cl_int record_range(const Extensions& driver, cl_command_buffer_khr buffer,
                           cl_command_queue queue, const cl_command_properties_khr* properties,
                           cl_kernel handle, cl_uint axes, const size_t* offset,
                           const size_t* global, const size_t* local, cl_uint wait_count,
                           const cl_sync_point_khr* waits, cl_sync_point_khr* point,
                           cl_mutable_command_khr* command) {
    require(!command || !known<Kernel>.references(handle), CL_INVALID_VALUE);
    return launch(Recording{&driver, buffer, queue, properties, wait_count, waits, point}, handle,
                  {axes, offset, global, local}, CL_COMMAND_NDRANGE_KERNEL, [&] {
                      return driver.clCommandNDRangeKernelKHR(buffer, queue, properties, handle,
                                                              axes, offset, global, local,
                                                              wait_count, waits, point, command);
                  });
}

inline void install(Dispatch& hooks) {
    hooks.clEnqueueNDRangeKernel = hook<enqueue_range>;
    hooks.clEnqueueTask = hook<enqueue_task>;
}

}  // namespace spirkit::launches
