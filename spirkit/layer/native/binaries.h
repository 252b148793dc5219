// Program binaries. A host may keep one and later run without the layer, so it gets the driver's
// own with spirkit's inside, wherever the driver can build the program.
#pragma once

#include "building.h"

namespace spirkit::binaries {

// The next process then finds in the cache what it asks when it loads this binary.
inline void prepare_loading(const Build& build, const Bytes& saved, bool has_drivers_part) {
    const Setup& setup = build.context->setup();
    message::TranslationQuestion question{message::Step::BUILD, build.options, has_drivers_part};
    question.path = os::variable("PATH");
    question.stored = build.translation.binary;
    if (ask(setup.subject(), message::OpenQuestion{saved}) && build.is_executable())
        ask(setup.subject(), question);
}

inline Bytes to_save(cl_program handle, Build& build, cl_device_id device) {
    const Bytes& ours = build.translation.binary;
    cl_program below_ours = build.is_below() ? handle : build.drivers_program();
    Bytes drivers = below_ours ? binary_of(below_ours, device) : "";
    if (ours.empty() || build.translation.prefers_the_driver)
        return drivers.empty() ? ours : drivers;
    Bytes saved = ours;
    if (!drivers.empty()) {
        auto both = ask(build.variants.subject(), message::EmbedQuestion{drivers});
        if (!both ||
            status_of([&] { program_from_binary(build.context->handle, {device}, both->saved); }))
            return drivers;
        saved = std::move(both->saved);
    }
    prepare_loading(build, saved, !drivers.empty());
    return saved;
}

inline cl_int answer(cl_program handle, Program& program, cl_program_info name, const Out& out) {
    Devices devices = program.devices;
    if (!program.is_placeholder)
        devices = asked_list<cl_device_id>(below.clGetProgramInfo, handle, CL_PROGRAM_DEVICES);
    std::vector<size_t> sizes(devices.size());
    require(!out.value || out.room >= sizes.size() * sizeof(size_t), CL_INVALID_VALUE);
    for (size_t i = 0; out.value && i < devices.size(); i++) {
        auto build = program.build_for(devices[i]);
        if (!build || build->status == CL_BUILD_ERROR) continue;
        size_t position = position_in(program.context->devices, devices[i], CL_INVALID_DEVICE);
        const Bytes& saved =
            build->saved.get(position, [&] { return to_save(handle, *build, devices[i]); });
        sizes[i] = saved.size();
        if (name != CL_PROGRAM_BINARIES) continue;
        char* place = static_cast<char**>(out.value)[i];
        if (place) saved.copy(place, saved.size());
    }
    return Out{out.room, name == CL_PROGRAM_BINARIES ? nullptr : out.value, out.size}.list(sizes);
}

inline cl_int get_program_info(cl_program handle, cl_program_info name, size_t room, void* value,
                               size_t* size) {
    auto program = known<Program>.find(handle);
    bool is_for_binaries = name == CL_PROGRAM_BINARY_SIZES || name == CL_PROGRAM_BINARIES;
    if (program && !is_for_binaries)
        return programs::describe(handle, *program, name, {room, value, size});
    auto is_ours = [](const auto& build) {
        return build && !(build->is_below() && build->translation.binary.empty());
    };
    Builds builds = program ? program->builds() : Builds();
    if (program && (program->is_placeholder || std::any_of(builds.begin(), builds.end(), is_ours)))
        return answer(handle, *program, name, {room, value, size});
    return below.clGetProgramInfo(handle, name, room, value, size);
}

inline bool holds(std::string_view saved, std::string_view sign) {
    return saved.find(sign) != std::string_view::npos;
}

// Null if the binary is only a driver's.
inline std::shared_ptr<Build> opened(const std::shared_ptr<Context>& context, size_t position,
                                     std::string_view saved) {
    if (!holds(saved, message::MAGIC) && !holds(saved, message::MARK)) return nullptr;
    auto found = ask(context->setup().subject(), message::OpenQuestion{Bytes(saved)});
    if (found && !found->refusal.empty())
        refuse(CL_INVALID_BINARY, "clCreateProgramWithBinary: " + found->refusal);
    if (!found || found->binary.empty()) return nullptr;
    message::Translation stored;
    stored.binary = std::move(found->binary);
    stored.binary_type = found->binary_type;
    auto build = std::make_shared<Build>(context, std::move(stored));
    build->saved.get(position, [&] { return Bytes(saved); });
    return build;
}

inline cl_program create(cl_context context, cl_uint count, const cl_device_id* devices,
                         const size_t* sizes, const unsigned char** starts, cl_int* statuses,
                         cl_int* status) {
    auto by_the_driver = [&] {
        return below.clCreateProgramWithBinary(context, count, devices, sizes, starts, statuses,
                                               status);
    };
    auto program = count && devices && sizes && starts ? programs::new_record(context) : nullptr;
    if (!program || std::count(starts, starts + count, nullptr)) return by_the_driver();
    auto positions = program->context->positions(count, devices);
    program->devices.assign(devices, devices + count);
    if (statuses) std::fill_n(statuses, count, CL_INVALID_BINARY);
    bool has_drivers_parts = true;
    for (cl_uint i = 0; i < count; i++) {
        std::string_view saved(reinterpret_cast<const char*>(starts[i]), sizes[i]);
        auto build = opened(program->context, positions[i], saved);
        // A host can recover from a binary that does not load, and not from one that refuses its
        // images.
        const Bytes& sign = program->context->setup().sign_of_lacking_images;
        if (!build && !sign.empty() && holds(saved, sign))
            refuse(CL_INVALID_BINARY,
                   "a program binary needs images of the driver's, which this one lacks");
        if (!build) return by_the_driver();
        has_drivers_parts &= saved != build->translation.binary;
        program->replace_build({devices[i]}, build);
    }
    cl_program handle =
        programs::add(Owned(has_drivers_parts ? by_the_driver() : nullptr), program);
    if (statuses) std::fill_n(statuses, count, CL_SUCCESS);
    *status = CL_SUCCESS;
    return handle;
}

inline void install(Dispatch& hooks) {
    hooks.clGetProgramInfo = hook<get_program_info>;
    hooks.clCreateProgramWithBinary = hook<create>;
}

}  // namespace spirkit::binaries
