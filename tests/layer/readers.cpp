// Gives the native readers their input. test_damage.py defines KINDS, and is the other side.
//
// Each case is a position in KINDS and some bytes. The reply has the digest of the bytes, and what
// they decode to, encoded again. That is empty if they are refused, which no encoding is.

#include <iostream>
#include <iterator>

#include "digest.h"
#include "wire.h"

using namespace spirkit;
using namespace spirkit::message;

template <class Kind> Bytes through(std::string_view data) {
    auto value = wire::decode<Kind>(data);
    return value ? wire::encode(*value) : "";
}

template <class... Kinds> constexpr std::array READERS{&through<Kinds>...};

int main() {
    std::ios::sync_with_stdio(false);
    const Bytes input(std::istreambuf_iterator<char>(std::cin), {});
    for (std::string_view rest = input; !rest.empty();) {
        size_t kind = 0;
        Bytes given;
        if (!wire::read(rest, kind) || !wire::read(rest, given)) return 1;
        // A string has room after its end, where a sanitizer would not see a read.
        const std::vector<char> exact(given.begin(), given.end());
        std::string_view data(exact.data(), exact.size());
        std::cout << wire::encode(digest(data)) << wire::encode(READERS<KINDS>.at(kind)(data));
    }
}
