// Messages as bytes. wire.py is the other side, and describes the encoding.
#pragma once

#include <cstring>
#include <optional>
#include <type_traits>

#include "messages.h"

namespace spirkit::message {

template <class T, class = decltype(T::members(std::declval<const T&>()))>
bool operator==(const T& one, const T& other) {
    return T::members(one) == T::members(other);
}

}  // namespace spirkit::message

namespace spirkit::wire {

template <class T> inline constexpr bool is_list = false;
template <class T> inline constexpr bool is_list<std::vector<T>> = true;

template <class T> void write(Bytes& out, const T& value) {
    if constexpr (std::is_scalar_v<T>) {
        auto number = static_cast<uint64_t>(value);
        out.append(reinterpret_cast<const char*>(&number), sizeof number);
    } else if constexpr (std::is_same_v<T, Bytes>) {
        write(out, value.size());
        out += value;
    } else if constexpr (is_list<T>) {
        write(out, value.size());
        for (const auto& each : value) write(out, each);
    } else {
        std::apply([&](const auto&... each) { (write(out, each), ...); }, T::members(value));
    }
}

template <class T> Bytes encode(const T& value) {
    constexpr size_t USUAL_BYTES = 256;
    Bytes out;
    out.reserve(USUAL_BYTES);
    write(out, value);
    return out;
}

// Takes a value from the front of the data. No length is believed before its bytes are seen.
template <class T> bool read(std::string_view& data, T& value) {
    uint64_t number = 0;
    if constexpr (std::is_scalar_v<T>) {
        if (data.size() < sizeof number) return false;
        std::memcpy(&number, data.data(), sizeof number);
        data.remove_prefix(sizeof number);
        if constexpr (std::is_enum_v<T>)
            if (number >= static_cast<uint64_t>(T::END)) return false;
        value = static_cast<T>(number);
        return static_cast<uint64_t>(value) == number;
    } else if constexpr (std::is_same_v<T, Bytes>) {
        if (!read(data, number) || number > data.size()) return false;
        value = data.substr(0, number);
        data.remove_prefix(number);
        return true;
    } else if constexpr (is_list<T>) {
        bool is_whole = read(data, number);
        while (is_whole && value.size() < number) is_whole = read(data, value.emplace_back());
        return is_whole;
    } else {
        return std::apply([&](auto&... each) { return (read(data, each) && ...); },
                          T::members(value));
    }
}

template <class T> std::optional<T> decode(std::string_view data) {
    T value{};
    if (read(data, value) && data.empty()) return value;
    return std::nullopt;
}

}  // namespace spirkit::wire
