// What the files for each system have in common.
#pragma once

#include <set>

#include "messages.h"

namespace spirkit::os {

constexpr size_t LARGEST_FILE = size_t{1} << 30;
constexpr size_t PAGE = 4096;
constexpr size_t ROOMY_STACK = 8 << 20;

// Writing a file's time takes longer than reading a small file, so one this recent stays.
constexpr int RECENT_SECONDS = 600;

// Those of the names that end so, in order, each followed by a slash.
inline Bytes listed(const std::set<Bytes>& names, std::string_view ending) {
    Bytes all;
    for (const auto& each : names)
        if (each.size() >= ending.size() && each.substr(each.size() - ending.size()) == ending)
            all += each + "/";
    return all;
}

}  // namespace spirkit::os
