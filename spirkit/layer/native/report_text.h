// The report as a table, and as JSON.
#pragma once

#include <cmath>
#include <functional>

#include "report.h"

namespace spirkit {

struct Summary {
    // The launches of one kernel that ran alike.
    struct Row {
        Bytes kernel, strategy, width, trials;
        size_t launches = 0, nanoseconds = 0;
        double compared = 0,
               of_the_driver = 0;  // The time with a known gain, and the driver's for it.
    };

    struct Part {
        const char* name;
        std::reference_wrapper<const Account> account;
        const char* meaning;
    };

    std::set<Bytes> devices;
    Bytes problem;  // Why no kernel ran.
    size_t run = 0;
    std::vector<Part> parts;
    std::vector<Row> rows;
};

namespace report_text {

// The host's locale must not decide the decimal point.
inline Bytes decimal(size_t number, size_t unit) {
    return std::to_string(number / unit) + "." + std::to_string(unit + number % unit).substr(1);
}

inline Bytes milliseconds(size_t nanoseconds) { return decimal(nanoseconds / 1000, 1000); }

inline Bytes gain(const Summary::Row& row, const char* unknown) {
    if (row.compared <= 0) return unknown;
    return decimal(static_cast<size_t>(std::lround(100 * row.of_the_driver / row.compared)), 100);
}

inline Bytes table(const std::vector<std::vector<Bytes>>& lines) {
    std::vector<size_t> widths(lines.at(0).size() - 1);
    for (const auto& line : lines)
        for (size_t i = 0; i < widths.size(); i++)
            widths[i] = std::max(widths[i], line[i].size() + 2);
    Bytes text;
    for (const auto& line : lines) {
        for (size_t i = 0; i < widths.size(); i++)
            text += line[i] + Bytes(widths[i] - line[i].size(), ' ');
        text += line.back() + "\n";
    }
    return text;
}

inline Bytes for_people(const Summary& summary) {
    Bytes text;
    for (const auto& each : summary.devices) text += "spirkit: the device is " + each + "\n";
    if (!summary.problem.empty()) return text + "spirkit: " + summary.problem + "\n";
    std::vector<std::vector<Bytes>> parts{
        {"Part", "Time (ms)", "Count"},
        {"run", milliseconds(summary.run), "from the first call of OpenCL to the end"}};
    for (const auto& [name, account, meaning] : summary.parts)
        parts.push_back({name, milliseconds(account.get().nanoseconds),
                         std::to_string(account.get().count) + " " + meaning});
    std::vector<std::vector<Bytes>> kernels{
        {"Kernel", "Strategy", "Launches", "Time (ms)", "Gain", "Widened"}};
    std::map<Bytes, std::set<Bytes>> by_trials;
    for (const auto& row : summary.rows) {
        kernels.push_back({row.kernel, row.strategy, std::to_string(row.launches),
                           milliseconds(row.nanoseconds), gain(row, "-"), row.width});
        if (!row.trials.empty()) by_trials[row.trials].insert(row.kernel);
    }
    text += "\n" + table(parts) + "\n" + table(kernels) + (by_trials.empty() ? "" : "\n");
    for (const auto& [trials, names] : by_trials) {
        for (const auto& each : names) text += each + (&each == &*names.rbegin() ? ": " : ", ");
        text += trials + ".\n";
    }
    return text;
}

inline Bytes quoted(const Bytes& text) {
    Bytes all = "\"";
    for (char each : printable(text)) {
        if (each == '"' || each == '\\' || each == '\n') all += '\\';
        all += each == '\n' ? 'n' : each;
    }
    return all + "\"";
}

template <class List, class Write> Bytes joined(const List& list, Write write) {
    Bytes all;
    for (const auto& each : list) all += (all.empty() ? "" : ", ") + write(each);
    return all;
}

using Members = std::vector<std::pair<Bytes, Bytes>>;

inline Bytes object(const Members& members) {
    return "{" +
           joined(members, [](auto& each) { return quoted(each.first) + ": " + each.second; }) +
           "}";
}

inline Bytes as_json(const Summary& summary) {
    Members parts;
    for (const auto& each : summary.parts)
        parts.emplace_back(each.name,
                           object({{"ms", milliseconds(each.account.get().nanoseconds)},
                                   {"count", std::to_string(each.account.get().count)}}));
    auto kernel = [](const Summary::Row& row) {
        return object({{"name", quoted(row.kernel)},
                       {"strategy", quoted(row.strategy)},
                       {"launches", std::to_string(row.launches)},
                       {"ms", milliseconds(row.nanoseconds)},
                       {"gain", gain(row, "null")},
                       {"widened", quoted(row.width)},
                       {"trials", quoted(row.trials)}});
    };
    return object({{"process", std::to_string(os::process_id())},
                   {"devices", "[" + joined(summary.devices, quoted) + "]"},
                   {"problem", summary.problem.empty() ? "null" : quoted(summary.problem)},
                   {"ms", milliseconds(summary.run)},
                   {"parts", object(parts)},
                   {"kernels", "[" + joined(summary.rows, kernel) + "]"}}) +
           "\n";
}

}  // namespace report_text
}  // namespace spirkit
