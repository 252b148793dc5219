// BLAKE2b with 32 bytes of output (RFC 7693), which Python's hashlib has too.
#pragma once

#include <algorithm>
#include <cstring>

#include "messages.h"

namespace spirkit {

constexpr size_t DIGEST_BYTES = 32;

namespace blake2b {

using State = std::array<uint64_t, 8>;
using Block = std::array<uint64_t, 16>;

constexpr State START{0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                      0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                      0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
// For each round, the order of the block's words, as hexadecimal digits from the left.
constexpr std::array<uint64_t, 12> ORDERS{
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
    0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
    0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0, 0x0123456789abcdef, 0xea489fd61c02b753};

inline uint64_t rotated(uint64_t word, unsigned by) { return word >> by | word << (64 - by); }

inline void compress(State& state, const Block& block, uint64_t length, bool is_last) {
    Block v{};
    std::copy(state.begin(), state.end(), v.begin());
    std::copy(START.begin(), START.end(), v.begin() + state.size());
    v[12] ^= length;
    if (is_last) v[14] = ~v[14];
#pragma GCC unroll 12  // The orders are then constants.
    for (uint64_t order : ORDERS) {
        auto half = [&](uint64_t& a, uint64_t& b, uint64_t& c, uint64_t& d, unsigned x,
                        unsigned y) {
            a += b + block[order >> 60];
            order <<= 4;
            d = rotated(d ^ a, x);
            c += d;
            b = rotated(b ^ c, y);
        };
        auto mix = [&](size_t a, size_t b, size_t c, size_t d) {
            half(v[a], v[b], v[c], v[d], 32, 24);
            half(v[a], v[b], v[c], v[d], 16, 63);
        };
        mix(0, 4, 8, 12), mix(1, 5, 9, 13), mix(2, 6, 10, 14), mix(3, 7, 11, 15);
        mix(0, 5, 10, 15), mix(1, 6, 11, 12), mix(2, 7, 8, 13), mix(3, 4, 9, 14);
    }
    for (size_t i = 0; i < state.size(); i++) state[i] ^= v[i] ^ v[i + state.size()];
}

}  // namespace blake2b

inline Bytes digest(std::string_view data) {
    blake2b::State state = blake2b::START;
    state[0] ^= 0x01010000 | DIGEST_BYTES;
    size_t done = 0;
    do {
        blake2b::Block block{};
        done += data.copy(reinterpret_cast<char*>(block.data()), sizeof block, done);
        blake2b::compress(state, block, done, done == data.size());
    } while (done < data.size());
    return {reinterpret_cast<const char*>(state.data()), DIGEST_BYTES};
}

}  // namespace spirkit
