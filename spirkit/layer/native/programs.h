// The host's programs, and what they say of themselves.
#pragma once

#include <functional>

#include "variants.h"

namespace spirkit {

// What a build, a compilation or a link has made for some of a program's devices.
class Build {
  public:
    // Has the driver take the same step, and returns its program.
    using Repeat = std::function<Owned<cl_program>()>;

    Build(std::shared_ptr<Context> owner, message::Translation answer)
        : context(std::move(owner)),
          translation(std::move(answer)),
          variants(*context, translation.binary) {}

    using Signatures = std::vector<message::Signature> message::Translation::*;

    const message::Signature* find_kernel(const Bytes& name,
                                          Signatures among = &message::Translation::kernels) const {
        for (const auto& each : translation.*among)
            if (each.name == name) return &each;
        return nullptr;
    }

    // Whether the driver has taken the step on the host's handle.
    bool is_below() const { return translation.goes_below; }

    bool is_executable() const {
        return status == CL_BUILD_SUCCESS &&
               translation.binary_type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    }

    // The driver's own program, which is made only when it is needed. Null if there can be none.
    cl_program drivers_program() {
        Lock lock(mutex_);
        if (auto once = std::exchange(repeat, nullptr))
            status_of([&] { where_the_driver_can_build([&] { drivers_ = once(); }); });
        return drivers_;
    }

    const std::shared_ptr<Context> context;
    const message::Translation translation;
    Variants variants;
    cl_int status = CL_BUILD_NONE;
    Bytes options;
    Repeat repeat;
    Memo<size_t, Bytes> saved;  // The program binary, by device.

  private:
    std::mutex mutex_;
    Owned<cl_program> drivers_;
};

using Builds = std::vector<std::shared_ptr<Build>>;

// The handle is the driver's program of the same source, IL or binary, or else a placeholder.
class Program {
  public:
    using Handle = cl_program;

    explicit Program(std::shared_ptr<Context> owner)
        : context(std::move(owner)), devices(context->devices), builds_(devices.size()) {}

    // One for each device of the context, and null before the first step.
    Builds builds() {
        Lock lock(mutex_);
        return builds_;
    }

    std::shared_ptr<Build> build_for(cl_device_id device) {
        return builds().at(position_in(context->devices, device, CL_INVALID_DEVICE));
    }

    void replace_build(const Devices& chosen, const std::shared_ptr<Build>& build) {
        Builds replaced;  // They call the driver as they go, and so outlive the lock.
        auto positions = context->positions(static_cast<cl_uint>(chosen.size()), chosen.data());
        Lock lock(mutex_);
        for (size_t each : positions) replaced.push_back(std::exchange(builds_.at(each), build));
    }

    // Null where the driver knows all kernels, or there are none.
    std::shared_ptr<Build> build_that_only_we_have() {
        for (auto& each : builds())
            if (each && !each->is_below() && each->is_executable()) return each;
        return nullptr;
    }

    const std::shared_ptr<Context> context;
    Devices devices;
    bool is_placeholder = false, has_source = false;
    Bytes il;
    std::vector<message::ConstantSize> constant_sizes;
    std::map<size_t, Bytes> constants;
    std::atomic<size_t> lowered_kernels{0};

  private:
    std::mutex mutex_;
    Builds builds_;
};

namespace programs {

// Null where the layer has nothing to do.
inline std::shared_ptr<Program> new_record(cl_context handle) {
    auto context = contexts::of(handle);
    return context->setup().changes_anything ? std::make_shared<Program>(context) : nullptr;
}

inline cl_program add(Owned<cl_program> handle, const std::shared_ptr<Program>& program) {
    program->is_placeholder = !handle;
    if (!handle)
        handle =
            program_from_source(program->context->handle, "// spirkit has this program's code.");
    known<Program>.add(handle, program);
    return handle.give_up();
}

inline cl_program create_with_source(cl_context context, cl_uint count, const char** texts,
                                     const size_t* sizes, cl_int* /*status*/) {
    auto handle = made(below.clCreateProgramWithSource, context, count, texts, sizes);
    auto program = new_record(context);
    if (!program) return handle.give_up();
    program->has_source = true;
    return add(std::move(handle), program);
}

inline cl_program create_with_il(cl_context context, const void* il, size_t size,
                                 cl_int* /*status*/) {
    auto program = new_record(context);
    require(il && size, CL_INVALID_VALUE);
    Target first = contexts::of(context)->target(size_t{0});
    Bytes code(static_cast<const char*>(il), size);
    auto by_the_driver = [&] {
        bool has_core_il = first.setup.devices.empty() || first.facts().has_core_il;
        return program_from_il(context, first.device, has_core_il, code);
    };
    auto facts = program ? ask(first.setup.subject(), message::ModuleQuestion{code}) : std::nullopt;
    if (!facts) return by_the_driver().give_up();
    Owned<cl_program> handle;
    if (facts->is_for_the_driver) status_of([&] { handle = by_the_driver(); });
    if (!handle && !facts->refusal.empty())
        refuse(CL_INVALID_VALUE, "clCreateProgramWithIL: " + facts->refusal);
    program->il = std::move(code);
    program->constant_sizes = std::move(facts->constants);
    return add(std::move(handle), program);
}

inline cl_int set_constant(cl_program handle, cl_uint id, size_t size, const void* value) {
    auto program = known<Program>.find(handle);
    if (!program) return below.clSetProgramSpecializationConstant(handle, id, size, value);
    require(!program->il.empty(), CL_INVALID_PROGRAM);
    const auto& sizes = program->constant_sizes;
    auto found =
        std::find_if(sizes.begin(), sizes.end(), [&](auto& each) { return each.id == id; });
    if (found == sizes.end() || !value || size != found->size) {
        require(!program->is_placeholder,
                found == sizes.end() ? CL_INVALID_SPEC_ID : CL_INVALID_VALUE);
        return below.clSetProgramSpecializationConstant(handle, id, size, value);
    }
    program->constants[id].assign(static_cast<const char*>(value), size);
    return CL_SUCCESS;
}

inline Bytes source_of(cl_program handle) {
    require(handle != nullptr, CL_INVALID_PROGRAM);
    auto letters = asked_list<char>(below.clGetProgramInfo, handle, CL_PROGRAM_SOURCE);
    while (!letters.empty() && !letters.back()) letters.pop_back();
    return {letters.begin(), letters.end()};
}

inline cl_int get_build_info(cl_program handle, cl_device_id device, cl_program_build_info name,
                             size_t room, void* value, size_t* size) {
    auto program = known<Program>.find(handle);
    auto build = program ? program->build_for(device) : nullptr;
    Out out{room, value, size};
    if (build && build->is_below() && build->status == CL_BUILD_ERROR &&
        name == CL_PROGRAM_BUILD_LOG)
        return out.text(log_of(handle, device) + build->translation.why_below);
    if (!build || build->is_below())
        return below.clGetProgramBuildInfo(handle, device, name, room, value, size);
    switch (name) {
        case CL_PROGRAM_BUILD_STATUS: return out.as<cl_int>(build->status);
        case CL_PROGRAM_BUILD_OPTIONS: return out.text(build->options);
        case CL_PROGRAM_BUILD_LOG: return out.text(build->translation.log);
        case CL_PROGRAM_BINARY_TYPE:
            return out.as<cl_uint>(static_cast<cl_uint>(build->translation.binary_type));
        case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: return out.as<size_t>(0);
        default: return CL_INVALID_VALUE;
    }
}

inline cl_int describe_kernels(const Build& build, cl_program_info name, const Out& out) {
    Bytes names;
    for (const auto& each : build.translation.kernels)
        names += (names.empty() ? "" : ";") + each.name;
    if (name == CL_PROGRAM_KERNEL_NAMES) return out.text(names);
    if (name == CL_PROGRAM_NUM_KERNELS) return out.as<size_t>(build.translation.kernels.size());
    return out.as<cl_bool>(CL_FALSE);
}

// Every query but those for binaries.
inline cl_int describe(cl_program handle, Program& program, cl_program_info name, const Out& out) {
    constexpr std::array OF_KERNELS{CL_PROGRAM_NUM_KERNELS, CL_PROGRAM_KERNEL_NAMES,
                                    CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT,
                                    CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT};
    if (contains(OF_KERNELS, name))
        if (auto build = program.build_that_only_we_have())
            return describe_kernels(*build, name, out);
    if (program.is_placeholder) {
        if (name == CL_PROGRAM_NUM_DEVICES)
            return out.as<cl_uint>(static_cast<cl_uint>(program.devices.size()));
        if (name == CL_PROGRAM_DEVICES) return out.list(program.devices);
        if (name == CL_PROGRAM_SOURCE) return out.text("");
        if (name == CL_PROGRAM_IL) return out.bytes(program.il);
    }
    return below.clGetProgramInfo(handle, name, out.room, out.value, out.size);
}

inline void install(Dispatch& hooks) {
    hooks.clCreateProgramWithSource = hook<create_with_source>;
    hooks.clCreateProgramWithIL = hook<create_with_il>;
    hooks.clSetProgramSpecializationConstant = hook<set_constant>;
    hooks.clRetainProgram = hook<retain_both<Program>>;
    hooks.clReleaseProgram = hook<release_both<Program>>;
    hooks.clGetProgramBuildInfo = hook<get_build_info>;
}

}  // namespace programs
}  // namespace spirkit
