// The layer's entries in the cache. Each is a file of a checksum and data, named by its key.
// The compiler process keeps the folder within its size.
#pragma once

#include "digest.h"
#include "environment.h"

namespace spirkit::cache {

inline Bytes file_name(const Bytes& key) {
    constexpr std::string_view DIGITS = "0123456789abcdef";
    Bytes name;
    for (char each : key) name += {DIGITS[each >> 4 & 15], DIGITS[each & 15]};
    return name + ".spirkit";
}

// The key is part of it, so that an entry under another's name is found out.
inline Bytes checksum(const Bytes& key, std::string_view data) {
    return digest(key + digest(data));
}

inline std::optional<Bytes> read(const Bytes& key) {
    Bytes folder = environment.cache_folder();
    Bytes path = folder + "/" + file_name(key);
    auto stored = folder.empty() ? std::nullopt : os::read_file(path);
    if (!stored || stored->size() < DIGEST_BYTES) return std::nullopt;
    Bytes data = stored->substr(DIGEST_BYTES);
    if (stored->substr(0, DIGEST_BYTES) != checksum(key, data)) return std::nullopt;
    os::touch(path);  // The least recently used go first.
    return data;
}

inline void write(const Bytes& key, const Bytes& data) {
    Bytes folder = environment.cache_folder();
    if (!folder.empty()) os::replace_file(folder, file_name(key), checksum(key, data) + data);
}

}  // namespace spirkit::cache
