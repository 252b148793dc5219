// The hooks that only a report needs, and the report at exit.
#pragma once

#include "contexts.h"
#include "report_text.h"

namespace spirkit::reporting {

inline Dispatch inner{};  // What the calls would reach without these hooks.
inline size_t joined_at = 0;
inline Account until_a_context;
inline std::atomic<bool> has_looked{false}, has_found_a_device{false}, is_printed{false};
inline auto& device_names = lasting<std::set<Bytes>>();

inline bool choose_alike(const message::Standing& one, const message::Standing& other) {
    return one.widening == other.widening && one.prefers_the_driver == other.prefers_the_driver;
}

// Empty for launches from before a winner took over.
inline Bytes said_of_trials(const Label& label) {
    if (!label.contest)
        return label.why_untried.empty() ? "" : "it gets no trial, because " + label.why_untried;
    auto latest = label.contest->latest();
    if (latest->summary.empty()) return label.contest->excuse();
    if (choose_alike(*latest, *label.followed)) return latest->summary;
    if (choose_alike(*latest, *label.contest->in_force())) return "";
    return "a trial has found a faster build, which takes over in the next run";
}

inline std::vector<Summary::Row> merged(const Report::Rows& rows) {
    std::map<std::array<Bytes, 4>, Summary::Row> alike;
    for (const auto& [label, account] : rows) {
        Bytes trials = said_of_trials(label);
        Summary::Row first{label.kernel, label.strategy, label.width, trials};
        auto& row = alike.try_emplace({label.kernel, label.strategy, label.width, trials}, first)
                        .first->second;
        row.launches += account.count;
        row.nanoseconds += account.nanoseconds;
        accounts.kernels.count += account.count;
        accounts.kernels.nanoseconds += account.nanoseconds;
        auto latest = label.contest ? label.contest->latest() : nullptr;
        if (!latest || !latest->gain || trials != latest->summary) continue;
        auto time = static_cast<double>(account.nanoseconds + 1);
        row.compared += time;
        row.of_the_driver += time * static_cast<double>(latest->gain) / 100;
    }
    std::vector<Summary::Row> all;
    all.reserve(alike.size());
    for (const auto& each : alike) all.push_back(each.second);
    std::sort(all.begin(), all.end(),
              [](auto& one, auto& other) { return one.nanoseconds > other.nanoseconds; });
    return all;
}

inline Summary summarised() {
    Summary summary;
    report.read([&](const Report::Rows& rows) { summary.rows = merged(rows); });
    summary.run = now() - joined_at;
    summary.parts = {
        {"start", until_a_context, "until the first context"},
        {"builds", accounts.builds, "of programs and of their variants"},
        {"cache hits", accounts.hits, "answers"},
        {"cache misses", accounts.misses, "answers, during the start and the builds"},
        {"copies", accounts.copies, "reads, writes, copies, fills and maps"},
        {"kernels", accounts.kernels, "launches"},
        {"trials", accounts.trials, "samples, with the wait for their trials under --tune"}};
    Lock lock(tables);
    summary.devices = device_names;
    if (summary.rows.empty()) summary.problem = "no kernel was launched";
    if (device_names.empty()) summary.problem = "the host made no context";
    if (device_names.empty() && has_looked && !has_found_a_device)
        summary.problem =
            "the host found no device of the type that it asked for, and made no context. "
            "--as-gpu shows a CPU as a GPU";
    return summary;
}

inline void print() {
    if (!report.is_of_this_process() || is_printed.exchange(true)) return;
    status_of([] {
        Summary summary = summarised();
        if (!environment["SPIRKIT_REPORT"].empty())
            os::write_error(printable(report_text::for_people(summary)));
        Bytes path = environment["SPIRKIT_REPORT_JSON"];
        if (!path.empty() && !os::append_to_file(path, report_text::as_json(summary)))
            say("the report could not be written to " + path);
    });
}

inline cl_int find_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                           cl_device_id* devices, cl_uint* count) {
    cl_int status = inner.clGetDeviceIDs(platform, type, room, devices, count);
    has_looked = true;
    if (status == CL_SUCCESS) has_found_a_device = true;
    return status;
}

template <auto Dispatch::* function, class... Parameters>
cl_context create_context(Parameters... given) {
    cl_context handle = (inner.*function)(given...);
    if ((std::is_same_v<Parameters, cl_device_type> || ...)) has_looked = true;
    auto context = known<Context>.find(handle);
    for (cl_device_id each : context ? context->devices : Devices()) {
        Bytes name = asked_text(below.clGetDeviceInfo, each, CL_DEVICE_NAME);
        name.erase(name.find_last_not_of(' ') + 1);
        name +=
            " (" + asked_text(below.clGetPlatformInfo, platform_of(each), CL_PLATFORM_NAME) + ")";
        Lock lock(tables);
        if (device_names.empty()) until_a_context.add(now() - joined_at);
        device_names.insert(name);
    }
    return handle;
}

// The layer needs the command's event, whether or not the host wants it.
template <auto Dispatch::* function, class Result, class... Parameters>
Result copy(Parameters... given) {
    std::tuple<Parameters...> arguments(given...);
    cl_event event = nullptr;
    cl_event* hosts = std::exchange(std::get<cl_event*>(arguments), &event);
    Result result = std::apply(inner.*function, arguments);
    if (!event) return result;
    status_of([&] { report.note_command(accounts.copies, event); });
    if (hosts)
        *hosts = event;
    else
        release_both<Event>(event);
    return result;
}

template <auto Dispatch::* function, class Result, class... Parameters>
void wrap(Result(CL_CALLBACK*& slot)(Parameters...)) {
    inner.*function = slot ? slot : below.*function;
    if constexpr (std::is_same_v<Result, cl_context>)
        slot = hook<create_context<function, Parameters...>>;
    else
        slot = hook<copy<function, Result, Parameters...>>;
}

template <auto Dispatch::*... functions> void wrap_all(Dispatch& hooks) {
    (wrap<functions>(hooks.*functions), ...);
}

inline cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int* status) {
    return below.clCreateCommandQueue(context, device, properties | CL_QUEUE_PROFILING_ENABLE,
                                      status);
}

inline cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties* given,
                                                     cl_int* status) {
    auto listed = read_properties(given);
    if (listed.empty()) listed.push_back(0);
    size_t at = 0;
    while (listed[at] && listed[at] != CL_QUEUE_PROPERTIES) at += 2;
    if (!listed[at]) listed.insert(listed.end() - 1, {CL_QUEUE_PROPERTIES, 0});
    listed[at + 1] |= CL_QUEUE_PROFILING_ENABLE;
    return below.clCreateCommandQueueWithProperties(context, device, listed.data(), status);
}

// It wraps other hooks, so it comes last.
inline void install(Dispatch& hooks) {
    if (environment["SPIRKIT_REPORT"].empty() && environment["SPIRKIT_REPORT_JSON"].empty()) return;
    joined_at = now();
    report.start(print);
    inner.clGetDeviceIDs = hooks.clGetDeviceIDs ? hooks.clGetDeviceIDs : below.clGetDeviceIDs;
    hooks.clGetDeviceIDs = hook<find_devices>;
    hooks.clCreateCommandQueue = hook<create_queue>;
    hooks.clCreateCommandQueueWithProperties = hook<create_queue_with_properties>;
    wrap_all<&Dispatch::clCreateContext, &Dispatch::clCreateContextFromType,
             &Dispatch::clEnqueueReadBuffer, &Dispatch::clEnqueueWriteBuffer,
             &Dispatch::clEnqueueCopyBuffer, &Dispatch::clEnqueueReadBufferRect,
             &Dispatch::clEnqueueWriteBufferRect, &Dispatch::clEnqueueCopyBufferRect,
             &Dispatch::clEnqueueFillBuffer, &Dispatch::clEnqueueMapBuffer,
             &Dispatch::clEnqueueReadImage, &Dispatch::clEnqueueWriteImage,
             &Dispatch::clEnqueueCopyImage, &Dispatch::clEnqueueCopyImageToBuffer,
             &Dispatch::clEnqueueCopyBufferToImage, &Dispatch::clEnqueueFillImage,
             &Dispatch::clEnqueueMapImage>(hooks);
}

}  // namespace spirkit::reporting
