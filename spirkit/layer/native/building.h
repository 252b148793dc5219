// Builds, compiles and links. The compiler says whether the driver has to take the step too.
#pragma once

#include "programs.h"

namespace spirkit::building {

using message::Step;
using message::TranslationQuestion;
using Notify = void(CL_CALLBACK*)(cl_program, void*);

inline cl_int wrong_code(Step step) { return message::WRONG_CODE.at(static_cast<size_t>(step)); }

inline Bytes joined(const Bytes& options, const Bytes& added) {
    return added.empty() ? options : options + " " + added;
}

// Without the compiler, the driver gets all that it can be shown.
inline message::Translation translate(const Setup& setup, const TranslationQuestion& question) {
    if (auto answer = ask(setup.subject(), question)) return std::move(*answer);
    message::Translation unaided;
    unaided.goes_below = question.may_go_below;
    unaided.status = wrong_code(question.step);
    unaided.log = "spirkit: " + why_no_reply();
    return unaided;
}

struct Outcome {
    std::shared_ptr<Build> build;
    cl_int status;
};

// `by_the_driver` takes the step with the options that it is given, and returns its status.
template <class Take>
Outcome take_step(const std::shared_ptr<Context>& context, TranslationQuestion question,
                  const Take& by_the_driver) {
    Stopwatch building(accounts.builds);
    question.path = os::variable("PATH");
    auto translation = translate(context->setup(), question);
    cl_int status = translation.status;
    if (translation.goes_below)
        status = by_the_driver(joined(question.options, translation.added_options));
    if (translation.goes_below && status == wrong_code(question.step)) {
        // The driver may lack something that lowering stands in for.
        question.may_go_below = false;
        question.was_refused = true;
        if (auto alone = translate(context->setup(), question); alone.status == CL_SUCCESS) {
            translation = std::move(alone);
            status = CL_SUCCESS;
        }
    }
    auto build = std::make_shared<Build>(context, std::move(translation));
    build->status = status ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
    build->options = question.options;
    return {build, status};
}

inline Devices chosen_devices(const Program& program, cl_uint count, const cl_device_id* listed) {
    program.context->positions(count, listed);
    Devices chosen(listed, listed + count);
    for (cl_device_id each : chosen) position_in(program.devices, each, CL_INVALID_DEVICE);
    return count ? chosen : program.devices;
}

inline TranslationQuestion question_about(cl_program handle, const Program& program, Step step,
                                          const char* options) {
    require(!program.lowered_kernels, CL_INVALID_OPERATION);
    TranslationQuestion question{step, text_of(options), !program.is_placeholder};
    if (program.has_source) question.source = programs::source_of(handle);
    question.il = program.il;
    for (const auto& [id, value] : program.constants) question.constants.push_back({id, value});
    return question;
}

// Devices differ in what there is to build only if the program came from a binary for each.
inline std::map<Bytes, Devices> by_stored_binary(Program& program, const Devices& devices) {
    std::map<Bytes, Devices> groups;
    for (cl_device_id each : devices) {
        auto build = program.has_source || !program.il.empty() ? nullptr : program.build_for(each);
        groups[build ? build->translation.binary : ""].push_back(each);
    }
    return groups;
}

// The driver gets them only with its step, which may come after the host has set others.
inline void set_constants(cl_program handle, const std::vector<message::Constant>& constants) {
    for (const auto& [id, value] : constants)
        check(below.clSetProgramSpecializationConstant(handle, static_cast<cl_uint>(id),
                                                       value.size(), value.data()));
}

inline cl_int build_on(cl_program handle, Program& program, const Devices& devices, bool is_for_all,
                       const TranslationQuestion& question) {
    // A driver may list other devices for a context than the host made it of.
    Devices named = is_for_all ? Devices() : devices;
    auto by_the_driver = [handle, named, constants = question.constants](const Bytes& options) {
        set_constants(handle, constants);
        return build_for(handle, named, options);
    };
    auto [build, status] = take_step(program.context, question, by_the_driver);
    const auto& made = build->translation;
    if (!made.goes_below && made.is_safe_below)
        build->repeat = [=, options = joined(question.options, made.added_options),
                         files = made.included] {
            require(std::all_of(files.begin(), files.end(), is_same), CL_BUILD_PROGRAM_FAILURE);
            check(by_the_driver(options));
            return retained(handle);
        };
    program.replace_build(devices, build);
    return status;
}

inline cl_int build(cl_program handle, cl_uint count, const cl_device_id* listed,
                    const char* options, Notify notify, void* data) {
    auto program = known<Program>.find(handle);
    if (!program) return below.clBuildProgram(handle, count, listed, options, notify, data);
    require(notify || !data, CL_INVALID_VALUE);
    auto groups = by_stored_binary(*program, chosen_devices(*program, count, listed));
    auto question = question_about(handle, *program, Step::BUILD, options);
    cl_int status = CL_SUCCESS;
    for (const auto& [stored, devices] : groups) {
        question.stored = stored;
        if (cl_int failure =
                build_on(handle, *program, devices, !count && groups.size() == 1, question))
            status = failure;
    }
    if (notify) notify(handle, data);
    return status;
}

inline cl_int compile(cl_program handle, cl_uint count, const cl_device_id* listed,
                      const char* options, cl_uint header_count, const cl_program* headers,
                      const char** names, Notify notify, void* data) {
    auto program = known<Program>.find(handle);
    if (!program)
        return below.clCompileProgram(handle, count, listed, options, header_count, headers, names,
                                      notify, data);
    require((notify || !data) && !header_count == !headers && !headers == !names, CL_INVALID_VALUE);
    require(program->has_source || !program->il.empty(), CL_INVALID_OPERATION);
    Devices devices = chosen_devices(*program, count, listed);
    auto question = question_about(handle, *program, Step::COMPILE, options);
    for (cl_uint i = 0; i < header_count; i++)
        question.headers.push_back({text_of(names[i]), programs::source_of(headers[i])});
    auto [compiled, status] = take_step(program->context, question, [&](const Bytes& all) {
        set_constants(handle, question.constants);
        return below.clCompileProgram(handle, count, listed, all.c_str(), header_count, headers,
                                      names, nullptr, nullptr);
    });
    program->replace_build(devices, compiled);
    if (notify) notify(handle, data);
    return status;
}

// One input of a link, as it is at that time.
struct Input {
    Input(cl_program given, const Devices& devices)
        : handle(retained(given)), program(known<Program>.find(given)) {
        if (!program) return;
        builds = program->builds();
        facts.is_the_drivers = !program->is_placeholder;
        std::set<Bytes> binaries;
        for (cl_device_id each : devices) {
            auto build = program->build_for(each);
            binaries.insert(build && build->status != CL_BUILD_ERROR ? build->translation.binary
                                                                     : "");
            facts.is_the_drivers &= !build || build->is_below() || build->status == CL_BUILD_NONE;
            facts.is_from_source |= build && build->translation.is_from_source;
            facts.prefers_the_driver |= build && build->translation.prefers_the_driver;
        }
        if (binaries.size() == 1) facts.binary = *binaries.begin();
    }

    bool is_unchanged() const { return !program || program->builds() == builds; }

    Owned<cl_program> handle;
    std::shared_ptr<Program> program;
    Builds builds;
    message::LinkInput facts{"", true};
};

struct Link {
    cl_int by_the_driver(const Bytes& options, Owned<cl_program>& linked) const {
        std::vector<cl_program> handles;
        for (const auto& each : inputs) {
            require(each.is_unchanged(), CL_INVALID_OPERATION);
            handles.push_back(each.handle);
        }
        cl_int status = CL_SUCCESS;
        linked = Owned(below.clLinkProgram(context, static_cast<cl_uint>(named.size()),
                                           named.empty() ? nullptr : named.data(), options.c_str(),
                                           static_cast<cl_uint>(handles.size()), handles.data(),
                                           nullptr, nullptr, &status));
        return status;
    }

    cl_context context;
    Devices named;
    std::vector<Input> inputs;
};

inline cl_program link(cl_context context, cl_uint count, const cl_device_id* listed,
                       const char* options, cl_uint input_count, const cl_program* inputs,
                       Notify notify, void* data, cl_int* status) {
    auto is_known = [](cl_program each) { return known<Program>.references(each) > 0; };
    auto program = inputs && std::any_of(inputs, inputs + input_count, is_known)
                       ? programs::new_record(context)
                       : nullptr;
    if (!program)
        return below.clLinkProgram(context, count, listed, options, input_count, inputs, notify,
                                   data, status);
    require(notify || !data, CL_INVALID_VALUE);
    program->devices = chosen_devices(*program, count, listed);
    Link link{context, {listed, listed + count}, {}};
    TranslationQuestion question{Step::LINK, text_of(options), true};
    for (cl_program each : std::vector(inputs, inputs + input_count)) {
        require(each != nullptr, CL_INVALID_PROGRAM);
        question.inputs.push_back(
            std::move(link.inputs.emplace_back(each, program->devices).facts));
        question.may_go_below &= question.inputs.back().is_the_drivers;
    }
    Owned<cl_program> linked;
    auto [build, outcome] = take_step(program->context, question, [&](const Bytes& all) {
        return link.by_the_driver(all, linked);
    });
    if (build->is_below()) require(linked != nullptr, outcome);
    if (!build->is_below()) require(!outcome || outcome == CL_LINK_PROGRAM_FAILURE, outcome);
    if (!build->is_below() && build->translation.is_safe_below)
        build->repeat = [link, all = question.options] {
            Owned<cl_program> drivers;
            check(link.by_the_driver(all, drivers));
            return drivers;
        };
    program->replace_build(program->devices, build);
    cl_program handle =
        programs::add(build->is_below() ? std::move(linked) : Owned<cl_program>(), program);
    *status = outcome;
    if (notify) notify(handle, data);
    return handle;
}

inline void install(Dispatch& hooks) {
    hooks.clBuildProgram = hook<build>;
    hooks.clCompileProgram = hook<compile>;
    hooks.clLinkProgram = hook<link>;
}

}  // namespace spirkit::building
