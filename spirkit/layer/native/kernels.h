// Lowered kernels, which keep their arguments until a launch chooses a variant.
#pragma once

#include "drivers_kernels.h"
#include "programs.h"

namespace spirkit {

// What the host has set. It keeps nothing alive, since OpenCL's kernels do not.
struct Argument {
    size_t serial = 0;  // Later settings have greater ones, and zero is for none.
    size_t size = 0;
    std::optional<Bytes> value;
    std::function<cl_int(cl_kernel, cl_uint)> set_pointer;  // For an address, in the value's place.
    std::optional<std::weak_ptr<Image>> own_image;
    message::SamplerFacts sampler;
    bool needs_the_driver = false;  // It breaks a rule that the driver does not hold to.

    mutable std::optional<Reach> reach;  // A buffer's, once a launch has asked the driver for it.

    cl_mem memory() const {
        return value && value->size() == sizeof(cl_mem) ? read_value<cl_mem>(value->data())
                                                        : nullptr;
    }
    const void* address() const { return value ? value->data() : nullptr; }
};

struct Geometry {
    cl_uint axes = 0;
    Triple global{1, 1, 1};
    std::optional<Triple> local, offset;

    bool operator==(const Geometry& other) const {
        return std::tie(axes, global, local, offset) ==
               std::tie(other.axes, other.global, other.local, other.offset);
    }
    Sizes sizes() const {
        return {axes, offset ? offset->data() : nullptr, global.data(),
                local ? local->data() : nullptr};
    }
    bool is_divided_by(const Triple& group) const {
        return !(global[0] % group[0] || global[1] % group[1] || global[2] % group[2]);
    }
};

// A variant's kernel object, which holds the arguments of the latest launch.
struct Instance {
    const Variant* variant = nullptr;
    Owned<cl_kernel> kernel;  // Null with a refusal.
    size_t largest_group = 0;
    size_t serial = 0;           // It has the settings up to this one.
    std::vector<Bytes> numbers;  // By device argument, where those are the layer's own.
    Geometry asked, for_device;  // The sizes of that launch.
};

// A class of one kernel's launches, with the variant for the standing that it last followed.
struct LaunchClass {
    Contest* contest = nullptr;
    Contest::Standing followed;
    Instance* instance = nullptr;
};

class Kernel {
  public:
    using Handle = cl_kernel;
    using Setting = std::function<cl_int(cl_kernel)>;

    // Every build in the list has a kernel of this name among those signatures.
    Kernel(cl_program owner, std::shared_ptr<Program> record, Builds made,
           const message::Signature& listed, Build::Signatures kind)
        : program_handle(owner),
          program(std::move(record)),
          context(*program->context),
          builds(std::move(made)),
          signature(listed),
          among(kind),
          own(context.handle),
          arguments(signature.parameters.size()) {
        for (const auto& each : builds)
            signatures_.push_back(each ? each->find_kernel(signature.name, among) : &signature);
        program->lowered_kernels++;
    }
    Kernel(const Kernel&) = delete;
    Kernel& operator=(const Kernel&) = delete;
    ~Kernel() { program->lowered_kernels--; }

    // Whether it only stands behind a kernel of the driver's, whose handle the host has.
    bool is_a_challenger() const { return among == &message::Translation::challengers; }

    std::shared_ptr<Kernel> cloned() {
        auto copy = std::make_shared<Kernel>(program_handle, program, builds, signature, among);
        std::lock_guard lock(mutex);
        copy->serial = serial;
        copy->arguments = arguments;
        copy->settings = settings;
        return copy;
    }

    Build& build_at(size_t position) const {
        require(builds.at(position) != nullptr, CL_INVALID_PROGRAM_EXECUTABLE);
        return *builds[position];
    }

    // Devices have the same parameters, but their options may give them other attributes.
    const message::Signature& signature_at(size_t position) const {
        return *signatures_.at(position);
    }

    size_t first_position() const {
        return static_cast<size_t>(
            std::find_if(builds.begin(), builds.end(), [](auto& each) { return each; }) -
            builds.begin());
    }

    // A host need not name the only device.
    size_t position_of(cl_device_id device) const {
        require(device || program->devices.size() == 1, CL_INVALID_DEVICE);
        size_t position =
            position_in(context.devices, device ? device : program->devices[0], CL_INVALID_DEVICE);
        require(builds.at(position) != nullptr, CL_INVALID_DEVICE);
        return position;
    }

    // The driver took each once, so one that fails now names memory that has since been freed.
    void apply_settings(cl_kernel to) const {
        for (const auto& [name, setting] : settings) setting(to);
    }

    // The same kernel as the driver builds it. Null if it may not stand for this one.
    DriversKernel* drivers_kernel(size_t position) {
        Build& build = build_at(position);
        if (!build.translation.may_fall_back) return nullptr;
        // A driver builds no program for another device once it has a kernel.
        for (const auto& each : builds)
            if (each) each->drivers_program();
        cl_program drivers =
            build.is_below() ? cl_program{program_handle} : build.drivers_program();
        if (drivers && !fallback_) {
            drivers_ = Owned(below.clCreateKernel(drivers, signature.name.c_str(), nullptr));
            if (drivers_) fallback_.emplace(drivers_);
        }
        return drivers && fallback_ ? &*fallback_ : nullptr;
    }

    const Held<Program> program_handle;
    const std::shared_ptr<Program> program;
    Context& context;
    const Builds builds;
    const message::Signature& signature;
    const Build::Signatures among;
    OwnHandle<cl_kernel> own;

    // A driver may run a callback, and so another launch, in the middle of one.
    std::recursive_mutex mutex;
    size_t serial = 1;
    std::vector<Argument> arguments;
    std::map<cl_uint, Setting> settings;   // From `clSetKernelExecInfo`.
    std::map<Bytes, Instance> instances;   // By their encoded `VariantQuestion`.
    std::map<Bytes, LaunchClass> classes;  // By their facts and sizes.

    // The class of the latest launch. Comparing its facts is quicker than encoding them.
    struct Latest {
        message::VariantQuestion facts;
        Triple global{};
        LaunchClass* found = nullptr;
    } latest;

    // The latest launch that a challenger left to the driver, while its buffers stay the same.
    struct Left {
        Contest* contest = nullptr;
        cl_command_queue queue = nullptr;
        Geometry sizes;
    } left;

  private:
    std::vector<const message::Signature*> signatures_;
    Owned<cl_kernel> drivers_;
    std::optional<DriversKernel> fallback_;
};

namespace kernels {

inline cl_kernel add(const std::shared_ptr<Kernel>& kernel) {
    return kernel ? known<Kernel>.add(kernel->own.get(), kernel) : nullptr;
}

// Null unless it is among those signatures for all devices for which the program is built.
inline std::shared_ptr<Kernel> new_lowered(
    cl_program handle, const std::shared_ptr<Program>& program, const Bytes& name,
    Build::Signatures among = &message::Translation::kernels) {
    Builds builds = program->builds();
    const message::Signature* first = nullptr;
    for (auto& each : builds) {
        if (each && each->status != CL_BUILD_SUCCESS) each = nullptr;
        if (!each) continue;
        const auto* signature = each->find_kernel(name, among);
        if (!signature) return nullptr;
        if (!first) first = signature;
        require(signature->parameters.size() == first->parameters.size(),
                CL_INVALID_KERNEL_DEFINITION);
    }
    return first ? std::make_shared<Kernel>(handle, program, builds, *first, among) : nullptr;
}

inline cl_kernel add_drivers(cl_kernel handle, cl_program owner,
                             const std::shared_ptr<Program>& program) {
    if (!handle) return nullptr;
    auto kernel = std::make_shared<DriversKernel>(handle);
    if (program)
        status_of([&] {
            for (const auto& each : program->builds())
                if (each && !each->translation.why_left.empty())
                    kernel->why_left = each->translation.why_left;
            Bytes name = asked_text(below.clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME);
            kernel->challenger =
                new_lowered(owner, program, name, &message::Translation::challengers);
        });
    return known<DriversKernel>.add(handle, kernel);
}

inline std::shared_ptr<Kernel> challenger_of(cl_kernel handle) {
    auto drivers = known<DriversKernel>.find(handle);
    return drivers ? drivers->challenger : nullptr;
}

// Before the driver is asked for a kernel, it needs the program for every device.
inline void require_below(Program& program, cl_int lacking) {
    Builds builds = program.builds();
    builds.erase(std::remove(builds.begin(), builds.end(), nullptr), builds.end());
    auto is_below = [](const auto& each) { return each->is_below(); };
    require(builds.empty() || std::any_of(builds.begin(), builds.end(), is_below),
            program.build_that_only_we_have() ? lacking : CL_INVALID_PROGRAM_EXECUTABLE);
    for (const auto& each : builds) each->drivers_program();
}

inline cl_kernel create(cl_program handle, const char* name, cl_int* status) {
    auto program = known<Program>.find(handle);
    if (program) {
        if (cl_kernel lowered = name ? add(new_lowered(handle, program, name)) : nullptr)
            return lowered;
        require_below(*program, name ? CL_INVALID_KERNEL_NAME : CL_INVALID_VALUE);
    }
    return add_drivers(below.clCreateKernel(handle, name, status), handle, program);
}

inline cl_int create_all(cl_program handle, cl_uint room, cl_kernel* kernels, cl_uint* count) {
    auto program = known<Program>.find(handle);
    if (auto build = program ? program->build_that_only_we_have() : nullptr) {
        const auto& listed = build->translation.kernels;
        require(!kernels || room >= listed.size(), CL_INVALID_VALUE);
        for (size_t i = 0; kernels && i < listed.size(); i++) {
            cl_int status = CL_SUCCESS;
            kernels[i] = create(handle, listed[i].name.c_str(), &status);
            check(status);
        }
        write_value(count, listed.size());
        return CL_SUCCESS;
    }
    if (program) require_below(*program, CL_INVALID_PROGRAM_EXECUTABLE);
    cl_uint found = 0;
    check(below.clCreateKernelsInProgram(handle, room, kernels, &found));
    for (cl_uint i = 0; kernels && i < found; i++) {
        Owned drivers(kernels[i]);
        auto name = [&] {
            return asked_text(below.clGetKernelInfo, cl_kernel{drivers}, CL_KERNEL_FUNCTION_NAME);
        };
        cl_kernel lowered = program ? add(new_lowered(handle, program, name())) : nullptr;
        kernels[i] = lowered ? lowered : add_drivers(drivers.give_up(), handle, program);
    }
    write_value(count, found);
    return CL_SUCCESS;
}

inline cl_kernel clone(cl_kernel handle, cl_int* status) {
    if (auto kernel = known<Kernel>.find(handle)) return add(kernel->cloned());
    cl_kernel copy = below.clCloneKernel(handle, status);
    if (auto original = copy ? known<DriversKernel>.find(handle) : nullptr) {
        auto record = std::make_shared<DriversKernel>(copy, *original);
        record->why_left = original->why_left;
        if (original->challenger) record->challenger = original->challenger->cloned();
        known<DriversKernel>.add(copy, record);
    }
    return copy;
}

inline cl_int add_reference(cl_kernel handle) {
    return known<Kernel>.retain(handle) ? CL_SUCCESS : retain_both<DriversKernel>(handle);
}

inline cl_int drop_reference(cl_kernel handle) {
    return known<Kernel>.release(handle) ? CL_SUCCESS : release_both<DriversKernel>(handle);
}

inline void install(Dispatch& hooks) {
    hooks.clCreateKernel = hook<create>;
    hooks.clCreateKernelsInProgram = hook<create_all>;
    hooks.clCloneKernel = hook<clone>;
    hooks.clRetainKernel = hook<add_reference>;
    hooks.clReleaseKernel = hook<drop_reference>;
}

}  // namespace kernels
}  // namespace spirkit
