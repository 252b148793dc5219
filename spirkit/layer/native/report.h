// What each kernel's launches have taken, for the report.
#pragma once

#include <deque>

#include "contests.h"
#include "steps.h"

namespace spirkit {

// What the report says of a launch.
struct Label {
    Bytes kernel, strategy, width;
    Bytes why_untried;  // As a clause, if it has no contest.
    Contest* contest = nullptr;
    Contest::Standing followed;  // What that had in force at the launch.

    auto tied() const { return std::tie(kernel, strategy, width, why_untried, contest, followed); }
    bool operator<(const Label& other) const { return tied() < other.tied(); }
};

class Report {
  public:
    using Rows = std::map<Label, Account>;

    bool is_wanted() const { return process_ != 0; }
    bool is_of_this_process() const {
        return os::process_id() == process_;
    }  // A forked child has a copy.

    // `print` then runs at exit, and is registered again at the first command. A later handler runs
    // earlier, so that one runs while the driver still works.
    void start(void (*print)()) {
        process_ = os::process_id();
        print_ = print;
        static_cast<void>(std::atexit(print));
    }

    void note_launch(const Label& label, cl_event launch) {
        std::unique_lock lock(mutex_);
        Account& row = rows_[label];
        lock.unlock();
        note_command(row, launch);
    }

    void note_command(Account& account, cl_event command) {
        std::call_once(registering_, [&] { static_cast<void>(std::atexit(print_)); });
        account.count++;
        auto running = std::make_shared<Running>(account, command);
        {
            Lock lock(mutex_);
            while (!running_.empty() && running_.front().expired()) running_.pop_front();
            running_.push_back(running);
        }
        waiting.keep_until(command, running);
    }

    // The driver may call back some time after a command has ended, so this looks at those itself.
    template <class Read> void read(Read read_rows) {
        std::unique_lock lock(mutex_);
        auto late = running_;
        lock.unlock();
        for (const auto& each : late)
            if (auto running = each.lock()) running->settle();
        lock.lock();
        read_rows(std::as_const(rows_));
    }

  private:
    // A command that failed, or never ended, adds no time.
    class Running {
      public:
        Running(Account& account, cl_event command) : account_(&account), command_(command) {}
        Running(const Running&) = delete;
        Running& operator=(const Running&) = delete;
        ~Running() { settle(); }

        void settle() {
            auto time = [&](cl_profiling_info name) {
                return asked<cl_ulong>(events::get_profiling_info, cl_event{command_}, name);
            };
            if (Account* account = account_.exchange(nullptr))
                status_of([&] {
                    account->nanoseconds +=
                        time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_START);
                });
        }

      private:
        std::atomic<Account*> account_;
        Held<Event> command_;
    };

    size_t process_ = 0;
    void (*print_)() = nullptr;
    std::once_flag registering_;
    std::mutex mutex_;
    Rows rows_;
    std::deque<std::weak_ptr<Running>> running_;
};

inline auto& report = lasting<Report>();

}  // namespace spirkit
