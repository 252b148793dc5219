// What the layer spends its time on, for the report.
#pragma once

#include <atomic>
#include <chrono>
#include <ctime>

#include "calls.h"

namespace spirkit {

inline size_t now() {
    auto since = std::chrono::steady_clock::now().time_since_epoch();
    return static_cast<size_t>(std::chrono::nanoseconds(since).count());
}

// That of all the process's threads.
inline size_t processor_time() {
    return static_cast<size_t>(std::clock()) * (std::nano::den / CLOCKS_PER_SEC);
}

struct Account {
    void add(size_t taken = 0) {
        count++;
        nanoseconds += taken;
    }

    std::atomic<size_t> count{0}, nanoseconds{0};
};

struct Accounts {
    Account builds, hits, misses, copies, kernels, trials;
};

inline Accounts accounts;

// Adds its own lifetime to an account.
class Stopwatch {
  public:
    explicit Stopwatch(Account& account) : account_(account) {}
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() { account_.add(now() - began_); }

  private:
    Account& account_;
    size_t began_ = now();
};

}  // namespace spirkit
