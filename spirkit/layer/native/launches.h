// Launches. What lowering refuses goes to the driver's own build of the kernel, if that may be.
#pragma once

#include "trials.h"

namespace spirkit::launches {

constexpr std::string_view IS_THE_DRIVERS = "the driver's own build ran";

inline Instance& instance_for(Kernel& kernel, const Target& target,
                              const message::VariantQuestion& question) {
    Bytes key = wire::encode(question);
    if (auto found = kernel.instances.find(key); found != kernel.instances.end())
        return found->second;
    Build& build = kernel.build_at(target.position);
    Instance instance{&build.variants.find(
        question, build.translation.may_fall_back || kernel.is_a_challenger())};
    if (instance.variant->program) {
        instance.kernel = instance.variant->new_kernel();
        instance.numbers.resize(instance.variant->arguments.size());
        instance.largest_group =
            asked<size_t>(below.clGetKernelWorkGroupInfo, cl_kernel{instance.kernel}, target.device,
                          CL_KERNEL_WORK_GROUP_SIZE);
    }
    return kernel.instances[key] = std::move(instance);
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
    auto probe = context.new_probe(target.position);
    check(below.clSetKernelArg(probe, 0, sizeof(cl_int), nullptr));
    return submit(to,
                  {probe, {sizes.axes, nullptr, sizes.global, nullptr}, CL_COMMAND_NDRANGE_KERNEL});
}

// One launch of a kernel that is lowered, or may come to be. The kernel's mutex is held.
class Launch {
  public:
    // It throws where the arguments or the sizes break a rule of lowering's.
    template <class Place>
    Launch(const Place& to, Kernel& kernel, const Target& target, const Sizes& sizes)
        : kernel_(usable(kernel)),
          target_(target),
          asked_(geometry::checked(sizes, kernel.signature_at(target.position), target.facts())),
          binding_(kernel, target, asked_),
          facts_(binding_.question()),
          why_untried_(trials::obstacle(kernel, target, binding_)) {
        if (!why_untried_.empty()) return;
        class_ = &trials::class_of(kernel, target, facts_, asked_);
        trials::hold_if_due(to, *class_->contest, kernel, target, asked_, binding_, facts_);
        auto [standing, stands_for] = class_->contest->note_launch();
        if (standing != class_->followed) *class_ = {class_->contest, standing};
        timed_for_ = stands_for;
    }

    bool is_the_drivers() const {
        if (kernel_.is_a_challenger()) return !class_ || class_->followed->widening.empty();
        return prefers_the_driver();
    }

    // It throws with `refusal` set where there is no variant for the launch.
    void find_variant() {
        instance_ = class_ && class_->instance ? class_->instance : &look_up_instance();
        if (class_) class_->instance = instance_;
        require(instance_->kernel != nullptr, CL_INVALID_OPERATION);
        bool is_even = !asked_.local || asked_.is_divided_by(*asked_.local);
        require(is_even || instance_->variant->takes_uneven_groups, CL_INVALID_WORK_GROUP_SIZE);
        const Variant& variant = *instance_->variant;
        lacks_room_ = !variant.checks.places.empty() &&
                      binding_.local_bytes(variant) + sizeof(cl_int) > target_.facts().local_bytes;
        require(!lacks_room_, CL_OUT_OF_RESOURCES);
    }

    Bytes why_the_drivers() const {
        if (lacks_room_) return "its local memory leaves no room for the checks";
        if (instance_) return instance_->variant->refusal;
        return prefers_the_driver() ? Bytes(IS_THE_DRIVERS) : "";
    }

    bool has_variant() const { return instance_ != nullptr; }

    // The launch has to outlive it.
    Submission lowered(cl_command_type command) {
        // Some drivers end the process where it does not fit.
        if (binding_.local_bytes(*instance_->variant) > target_.facts().local_bytes)
            refuse(CL_OUT_OF_RESOURCES, "kernel '" + kernel_.signature.name +
                                            "' needs more local memory than the device has");
        bool has_other_sizes = !(asked_ == instance_->asked);
        if (has_other_sizes) {
            instance_->for_device =
                geometry::for_device(asked_, *instance_, target_.facts(), kernel_.signature.name);
            instance_->asked = asked_;
        }
        for_device_ = instance_->for_device;  // A callback may launch again before this has gone.
        binding_.set_arguments(*instance_, has_other_sizes);
        Submission ready{instance_->kernel, for_device_.sizes(), command,
                         std::move(binding_.stand_ins), std::move(binding_.views)};
        ready.noted = std::move(binding_.noted);
        if (ready.noted) ready.checks = instance_->variant->shared_checks;
        if (report.is_wanted())
            ready.label = {kernel_.signature.name, target_.setup.strategy,
                           instance_->variant->width};
        watch(ready);
        return ready;
    }

    void watch(Submission& ready) const {
        ready.label.contest = class_ ? class_->contest : nullptr;
        ready.timed_for = timed_for_;
        if (!report.is_wanted()) return;
        ready.label.why_untried = why_untried_;
        if (class_) ready.label.followed = class_->followed;
    }

  private:
    bool prefers_the_driver() const { return class_ && class_->followed->prefers_the_driver; }

    Instance& look_up_instance() {
        if (class_) facts_.widening = class_->followed->widening;
        // The first choice for a kernel without images depends on none of the facts.
        if (facts_.images.empty() && facts_.widening.empty())
            facts_ = {facts_.kernel, facts_.device, false, {}, facts_.samplers};
        return instance_for(kernel_, target_, facts_);
    }

    static Kernel& usable(Kernel& kernel) {
        for (const auto& each : kernel.arguments)
            require(each.serial && !each.needs_the_driver, CL_INVALID_KERNEL_ARGS);
        return kernel;
    }

    Kernel& kernel_;
    const Target& target_;
    Geometry asked_, for_device_;
    Binding binding_;
    message::VariantQuestion facts_;
    std::string_view why_untried_;
    LaunchClass* class_ = nullptr;  // Null if it gets no trials.
    size_t timed_for_ = 0;
    bool lacks_room_ = false;
    Instance* instance_ = nullptr;
};

template <class Place>
cl_int launch_lowered(const Place& to, Kernel& kernel, const Sizes& sizes,
                      cl_command_type command) {
    require(queue_of(to) != nullptr, CL_INVALID_COMMAND_QUEUE);
    require(sizes.axes >= 1 && sizes.axes <= 3, CL_INVALID_WORK_DIMENSION);
    Target target = kernel.context.target(queue_of(to));
    std::lock_guard lock(kernel.mutex);
    for (const auto& each : kernel.arguments) require(each.serial, CL_INVALID_KERNEL_ARGS);
    if (geometry::is_empty(sizes)) return launch_nothing(to, kernel.context, target, sizes);
    std::optional<Launch> launch;
    cl_int refusal = status_of([&] {
        launch.emplace(to, kernel, target, sizes);
        if (!launch->is_the_drivers() || !kernel.drivers_kernel(target.position))
            launch->find_variant();
    });
    if (launch && !refusal && launch->has_variant()) return submit(to, launch->lowered(command));
    Bytes why = launch ? launch->why_the_drivers() : "";
    if (DriversKernel* drivers = kernel.drivers_kernel(target.position)) {
        Submission ready = by_the_driver(kernel, *drivers, sizes, command, why);
        if (launch) launch->watch(ready);
        return submit(to, ready);
    }
    if (!why.empty()) say(why);
    return refusal;
}

// The driver judges every launch that its kernel's challenger does not take.
template <class Place, class Call>
cl_int launch_challenged(const Place& to, DriversKernel& drivers, const Sizes& sizes,
                         cl_command_type command, Call unchanged) {
    Kernel& kernel = *drivers.challenger;
    std::lock_guard lock(kernel.mutex);
    Kernel::Left left{kernel.left.contest, queue_of(to),
                      sizes.global ? geometry::as_given(sizes) : Geometry{}};
    if (left.contest && left.queue == kernel.left.queue && left.sizes == kernel.left.sizes &&
        left.contest->note_plain_launch())
        return unchanged();
    std::optional<Target> target;
    std::optional<Launch> launch;
    std::optional<Submission> ready;
    if (left.queue && !geometry::is_empty(sizes))
        status_of([&] {
            launch.emplace(to, kernel, target.emplace(kernel.context.target(queue_of(to))), sizes);
            if (launch->is_the_drivers()) return;
            launch->find_variant();
            ready = launch->lowered(command);
        });
    if (ready) return submit(to, *ready);
    ready = drivers.submission(sizes, command, IS_THE_DRIVERS);
    if (launch) launch->watch(*ready);
    left.contest = report.is_wanted() ? nullptr : ready->label.contest;
    kernel.left = left;
    return ready->needs_the_layer() ? submit(to, *ready) : unchanged();
}

// `unchanged` makes the host's own call of the driver.
template <class Place, class Call>
cl_int launch(const Place& to, cl_kernel handle, const Sizes& sizes, cl_command_type command,
              Call unchanged, bool may_be_challenged = true) {
    if (auto kernel = known<Kernel>.find(handle))
        return launch_lowered(to, *kernel, sizes, command);
    auto drivers = known<DriversKernel>.find(handle);
    if (!drivers) return unchanged();
    if (drivers->challenger && may_be_challenged && sizes.axes >= 1 && sizes.axes <= 3)
        return launch_challenged(to, *drivers, sizes, command, unchanged);
    Submission ready = drivers->submission(sizes, command, drivers->why_left);
    return ready.needs_the_layer() ? submit(to, ready) : unchanged();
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
    return launch(
        Recording{&driver, buffer, queue, properties, wait_count, waits, point}, handle,
        {axes, offset, global, local}, CL_COMMAND_NDRANGE_KERNEL,
        [&] {
            return driver.clCommandNDRangeKernelKHR(buffer, queue, properties, handle, axes, offset,
                                                    global, local, wait_count, waits, point,
                                                    command);
        },
        !command);
}

inline void install(Dispatch& hooks) {
    hooks.clEnqueueNDRangeKernel = hook<enqueue_range>;
    hooks.clEnqueueTask = hook<enqueue_task>;
}

}  // namespace spirkit::launches
