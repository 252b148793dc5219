// The table of `--report`, from the events of all launches.
#pragma once

#include "environment.h"
#include "steps.h"

namespace spirkit {

class Report {
  public:
    // A kernel's name, its strategy, and how it was widened.
    using Label = std::array<Bytes, 3>;

    bool is_wanted() const { return process_ != 0; }
    void start() { process_ = getpid(); }

    // Returns whether this is the first launch.
    bool note_start(const Label& label, cl_event launch) {
        auto kept = retained(launch);
        Lock lock(mutex_);
        bool is_first = rows_.empty();
        Row& row = rows_[label];
        row.launches++;
        running_[launch] = {&row, std::move(kept)};
        return is_first;
    }

    // A launch that failed, or never ended, adds no time.
    void note_end(cl_event launch) {
        auto time = [&](cl_profiling_info name) {
            return asked<cl_ulong>(below.clGetEventProfilingInfo, launch, name);
        };
        cl_ulong taken = 0;
        status_of(
            [&] { taken = time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_START); });
        Running::node_type ended;
        Lock lock(mutex_);
        ended = running_.extract(launch);
        if (ended) ended.mapped().first->nanoseconds += taken;
    }

    void print() {
        if (getpid() != process_) return;  // A forked child has a copy of the rows.
        std::unique_lock lock(mutex_);
        if (std::exchange(is_printed_, true)) return;
        Running late = running_;  // The driver may call back some time after a launch has ended.
        lock.unlock();
        for (const auto& each : late) note_end(each.first);
        lock.lock();
        os::write_error(rows_.empty() ? "spirkit: no kernel was launched\n" : printable(table()));
    }

  private:
    struct Row {
        size_t launches = 0;
        cl_ulong nanoseconds = 0;
    };
    using Running = std::map<cl_event, std::pair<Row*, Owned<cl_event>>>;
    using Line = std::array<Bytes, 5>;

    // The host's locale must not decide the decimal point.
    static Bytes milliseconds(cl_ulong nanoseconds) {
        cl_ulong microseconds = nanoseconds / 1000;
        return std::to_string(microseconds / 1000) + "." +
               std::to_string(1000 + microseconds % 1000).substr(1);
    }

    Bytes table() const {
        std::multimap<cl_ulong, Line, std::greater<>> lines{
            {UINT64_MAX, {"Kernel", "Strategy", "Launches", "Time (ms)", "Widened"}}};
        for (const auto& [label, row] : rows_)
            lines.emplace(row.nanoseconds, Line{label[0], label[1], std::to_string(row.launches),
                                                milliseconds(row.nanoseconds), label[2]});
        std::array<size_t, 4> widths{};
        for (const auto& [time, line] : lines)
            for (size_t i = 0; i < widths.size(); i++)
                widths[i] = std::max(widths[i], line[i].size() + 2);
        Bytes text;
        for (const auto& [time, line] : lines) {
            for (size_t i = 0; i < widths.size(); i++)
                text += line[i] + Bytes(widths[i] - line[i].size(), ' ');
            text += line.back() + "\n";
        }
        return text;
    }

    pid_t process_ = 0;
    std::mutex mutex_;
    bool is_printed_ = false;
    std::map<Label, Row> rows_;
    Running running_;
};

inline auto& report = lasting<Report>();

namespace reporting {

inline void print_at_exit() {
    static_cast<void>(std::atexit([] { status_of([] { report.print(); }); }));
}

// A later handler runs earlier, so the one from the first launch runs while the driver still works.
inline void note(const Report::Label& label, cl_event launch) {
    if (report.note_start(label, launch)) print_at_exit();
    auto on_end = [](cl_event ended, cl_int, void*) { report.note_end(ended); };
    check(below.clSetEventCallback(launch, CL_COMPLETE, on_end, nullptr));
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

inline void install(Dispatch& hooks) {
    if (environment["SPIRKIT_REPORT"].empty()) return;
    report.start();
    print_at_exit();
    hooks.clCreateCommandQueue = hook<create_queue>;
    hooks.clCreateCommandQueueWithProperties = hook<create_queue_with_properties>;
}

}  // namespace reporting
}  // namespace spirkit
