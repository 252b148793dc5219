// A colour as the bytes of a texel, by the table of its format's channels.
#pragma once

#include <cmath>

#include "calls.h"

namespace spirkit::colours {

// To the nearest, and to even from halfway, whichever way the host has set rounding.
inline double rounded(double value) { return value - std::remainder(value, 1.0); }

inline int64_t quantised(float value, int64_t lowest, int64_t highest) {
    double scaled = std::isnan(value) ? 0 : value * static_cast<float>(highest);
    return static_cast<int64_t>(
        rounded(std::clamp(scaled, static_cast<double>(lowest), static_cast<double>(highest))));
}

inline float as_srgb(float linear) {
    double value = std::isnan(linear) ? 0 : std::clamp<double>(linear, 0, 1);
    return static_cast<float>(value < 0.0031308 ? 12.92 * value
                                                : 1.055 * std::pow(value, 1 / 2.4) - 0.055);
}

inline int64_t as_half(float value) {
    constexpr int FRACTION_BITS = 10;
    constexpr int LEAST_EXPONENT = -14;
    constexpr int64_t SIGN = 0x8000;
    constexpr int64_t AN_INFINITY = 0x7c00;
    constexpr int64_t NOT_A_NUMBER = 0x7e00;
    int64_t sign = std::signbit(value) ? SIGN : 0;
    if (!std::isfinite(value)) return sign | (std::isnan(value) ? NOT_A_NUMBER : AN_INFINITY);
    int exponent = std::max(std::ilogb(value), LEAST_EXPONENT);
    // The leading one of the digits, and any carry out of them, add to the exponent.
    auto digits =
        static_cast<int64_t>(rounded(std::ldexp(std::fabs(value), FRACTION_BITS - exponent)));
    return sign |
           std::min((int64_t{exponent - LEAST_EXPONENT} << FRACTION_BITS) + digits, AN_INFINITY);
}

inline int64_t encoded(const message::Channel& channel, const char* component) {
    using message::Encoding;
    int64_t most = (int64_t{1} << channel.bits) - 1;
    auto real = read_value<float>(component);
    auto whole = read_value<uint32_t>(component);
    switch (channel.encoding) {
        case Encoding::UNORM: return quantised(real, 0, most);
        case Encoding::SNORM: return quantised(real, ~(most / 2), most / 2);
        case Encoding::SRGB: return quantised(as_srgb(real), 0, most);
        case Encoding::FLOAT: return channel.bits == 16 ? as_half(real) : whole;
        case Encoding::SIGNED:
            return std::clamp<int64_t>(read_value<int32_t>(component), ~(most / 2), most / 2);
        default: return std::min<int64_t>(whole, most);
    }
}

inline Bytes texel_of(const message::Format& format, const void* colour) {
    Bytes texel(format.texel, '\0');
    for (const auto& channel : format.channels) {
        auto bits =
            encoded(channel, static_cast<const char*>(colour) + channel.component * sizeof(float));
        for (size_t bit = 0; bit < channel.bits; bit++) {
            char& byte = texel.at((channel.low + bit) / 8);
            byte = static_cast<char>(byte | (bits >> bit & 1) << (channel.low + bit) % 8);
        }
    }
    return texel;
}

}  // namespace spirkit::colours
