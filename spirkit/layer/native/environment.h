// The variables of the host, as they were when the loader opened the layer.
#pragma once

#include "calls.h"

namespace spirkit {

class Environment {
  public:
    // ocl-icd cuts the list of layers at its colons, where a second loader or a child reads it.
    static void mend_list_of_layers() {
        Bytes whole = os::variable("SPIRKIT_LAYERS");
        if (starts_with(whole, os::variable("OPENCL_LAYERS") + os::LIST_SEPARATOR))
            os::set_variable("OPENCL_LAYERS", whole);
    }

    void capture() {
        entries_ = os::variables();
        std::sort(entries_.begin(), entries_.end());
    }

    const char* find(std::string_view name) const {
        Bytes start = Bytes(name) + "=";
        for (const auto& each : entries_)
            if (starts_with(each, start)) return &each[start.size()];
        return nullptr;
    }

    Bytes operator[](std::string_view name) const { return text_of(find(name)); }

    // The variables that the compiler's answers depend on.
    std::vector<Bytes> keyed() const { return select(for_the_compiler(), message::KEYED, true); }

    // The host's own Python and libraries are nothing to the compiler process.
    std::vector<Bytes> for_the_compiler() const {
        auto kept = select(entries_, message::WITHHELD, false);
        for (auto [from, to] : message::RENAMED)
            if (Bytes value = (*this)[from]; !value.empty())
                kept.push_back(Bytes(to) + "=" + value);
        return kept;
    }

    // The folder that engine/cache.py chooses, or nothing if there is none.
    Bytes cache_folder() const {
        if (Bytes named = (*this)["SPIRKIT_CACHE_DIR"]; !named.empty()) return named;
        for (auto [name, rest] : os::CACHE_FOLDERS)
            if (Bytes folder = (*this)[name]; !folder.empty()) return folder + rest;
        return "";
    }

  private:
    static bool starts_with(std::string_view text, std::string_view start) {
        return text.substr(0, start.size()) == start;
    }

    template <class Starts>
    static std::vector<Bytes> select(const std::vector<Bytes>& entries, const Starts& starts,
                                     bool matching) {
        std::vector<Bytes> found;
        for (const auto& each : entries) {
            auto matches = [&](std::string_view start) { return starts_with(each, start); };
            if (std::any_of(starts.begin(), starts.end(), matches) == matching)
                found.push_back(each);
        }
        return found;
    }

    std::vector<Bytes> entries_;
};

inline auto& environment = lasting<Environment>();

}  // namespace spirkit
