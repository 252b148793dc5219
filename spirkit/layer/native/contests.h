// For each class of launch: which build it gets, and when its next trial is due.
#pragma once

#include "setups.h"
#include "waiting.h"

namespace spirkit {

// The time that kernels of any class have to run before this process holds another trial.
inline std::atomic<size_t> wait_of_the_process{0};

// The launches of all classes, and when the time of one was last noted. `tables` guards them.
inline size_t launches_of_the_process = 0, noted_in_the_process = 0;

// Launches overlap and are timed roughly, so none counts for more than has passed since the last.
inline size_t at_most_since(size_t& noted, size_t nanoseconds) {
    size_t time = now();
    return std::min(nanoseconds, time - std::exchange(noted, time));
}

// It lives for as long as a trial in the background does. `tables` guards it.
inline auto& trial_in_flight = lasting<std::weak_ptr<bool>>();

class Contest {
  public:
    using Standing = std::shared_ptr<const message::Standing>;

    // The rules have to outlive this object.
    Contest(Bytes key, const message::TrialRules& rules, size_t first_wait)
        : key_(std::move(key)), rules_(rules), progress_{first_wait, rules.least_launches} {
        latest_ = in_force_ = std::make_shared<message::Standing>(
            stored<message::Standing>(key_).value_or(message::Standing{}));
    }

    // What this process follows. A launch has to give the same bits each time.
    Standing in_force() {
        Lock lock(tables);
        return in_force_;
    }

    Standing latest() {
        Lock lock(tables);
        return latest_;
    }

    // Returns what the launch follows, and how many launches it stands for if it is to be timed.
    std::pair<Standing, size_t> note_launch() {
        Lock lock(tables);
        bool is_timed = times_the_next();
        count(1);
        return {in_force_, is_timed ? launches_ - std::exchange(timed_, launches_) : 0};
    }

    // The same, if the launch gets the first choice and needs nothing else. That is quicker to ask.
    bool note_plain_launch() {
        Lock lock(tables);
        bool is_plain = in_force_->widening.empty() && !times_the_next() && !is_due();
        count(is_plain);
        return is_plain;
    }

    // So many launches have each taken about this long.
    void note_time(size_t launches, size_t nanoseconds) {
        std::call_once(reading_, [&] {
            auto kept = stored<message::Progress>(progress_key());
            Lock lock(tables);
            progress_ = kept.value_or(progress_);
        });
        std::unique_lock lock(tables);
        size_t taken = at_most_since(noted_, launches * nanoseconds);
        wait_of_the_process -=
            std::min<size_t>(wait_of_the_process, at_most_since(noted_in_the_process, taken));
        progress_.nanoseconds -= std::min(progress_.nanoseconds, taken);
        progress_.launches -= std::min(progress_.launches, launches);
        unkept_ += taken;
        if (unkept_ < rules_.worth_keeping) return;
        unkept_ = 0;
        Bytes data = wire::encode(progress_);
        lock.unlock();
        cache::write(progress_key(), data);
    }

    // Null unless the caller is to hold a trial now, for which it keeps this. Should the trial
    // never end, the next has to wait long.
    std::shared_ptr<bool> claim_trial(bool is_asked_for) {
        std::unique_lock lock(tables);
        if (latest_->is_settled || (is_asked_for ? std::exchange(was_asked_, true) : !is_due()))
            return nullptr;
        auto claim = std::make_shared<bool>();
        trial_in_flight = claim;
        excuse_ = "its trial had not ended when the run did, and --tune waits for one";
        lock.unlock();
        wait_for(rules_.after_a_failure);
        return claim;
    }

    // What the report says while there is no result. It has to be a constant.
    const char* excuse() const { return excuse_; }
    void excuse(const char* text) { excuse_ = text; }

    void note_result(message::Standing standing, size_t wait) {
        cache::write(key_, wire::encode(standing));
        wait_for(wait);
        auto result = std::make_shared<const message::Standing>(std::move(standing));
        Lock lock(tables);
        latest_ = result;
        if (!launches_ || result->is_exact) in_force_ = result;
    }

  private:
    template <class Record> static std::optional<Record> stored(const Bytes& key) {
        auto data = cache::read(key);
        return data ? wire::decode<Record>(*data) : std::nullopt;
    }

    void count(size_t launches) {
        launches_ += launches;
        launches_of_the_process += launches;
    }

    bool times_the_next() const {
        size_t between = std::min(std::max(timed_ / 4, rules_.first_timed), rules_.most_untimed);
        return !latest_->is_settled && launches_ + 1 - timed_ >= between;
    }

    bool is_due() const {
        return !latest_->is_settled && !progress_.nanoseconds && !progress_.launches &&
               !wait_of_the_process && trial_in_flight.expired();
    }

    Bytes progress_key() const { return digest(key_); }

    void wait_for(size_t nanoseconds) {
        cache::write(progress_key(), wire::encode(message::Progress{nanoseconds}));
        Lock lock(tables);
        progress_ = {nanoseconds};
        wait_of_the_process = nanoseconds;
    }

    const Bytes key_;
    const message::TrialRules& rules_;
    Standing in_force_, latest_;
    message::Progress progress_;
    std::once_flag reading_;
    size_t launches_ = 0, timed_ = 0, unkept_ = 0, noted_ = now();
    bool was_asked_ = false;
    std::atomic<const char*> excuse_{
        "it has run too briefly for a trial, and --tune holds one at once"};
};

// They outlast their programs, since a host may build the same one again.
inline auto& contests = lasting<Memo<Bytes, std::unique_ptr<Contest>>>();

// The queue need not have profiling, so the driver's callbacks mark a launch's start and end.
class Timing {
  public:
    Timing(Contest& contest, size_t stands_for) : contest_(contest), stands_for_(stands_for) {}

    // A driver that calls back from a thread of its own may get to that only after the end.
    void note_start(cl_event launch) {
        if (!has_ended(launch)) began_ = now();
    }

    void note_end(cl_event /*launch*/) {
        size_t began = began_;
        contest_.note_time(stands_for_, began ? now() - began : share_of_the_wait());
    }

  private:
    static size_t launches_so_far() {
        Lock lock(tables);
        return launches_of_the_process;
    }

    // By Little's law, about as many launches were ahead of this one as have followed it since.
    size_t share_of_the_wait() const {
        size_t busy = std::min(now() - enqueued_, processor_time() - processor_);
        return busy / (1 + launches_so_far() - launches_);
    }

    Contest& contest_;
    size_t stands_for_;
    size_t enqueued_ = now(), processor_ = processor_time(), launches_ = launches_so_far();
    std::atomic<size_t> began_{0};
};

template <void (Timing::*note)(cl_event)>
void call_at(cl_int state, cl_event launch, const std::shared_ptr<Timing>& timing) {
    using Shared = std::shared_ptr<Timing>;
    auto call = [](cl_event event, cl_int, void* given) {
        std::unique_ptr<Shared> held(static_cast<Shared*>(given));
        status_of([&] { (**held.*note)(event); });
    };
    auto* held = new Shared(timing);
    if (below.clSetEventCallback(launch, state, +call, held)) delete held;
}

inline void time_launch(cl_event launch, Contest& contest, size_t stands_for) {
    auto timing = std::make_shared<Timing>(contest, stands_for);
    call_at<&Timing::note_start>(CL_RUNNING, launch, timing);
    call_at<&Timing::note_end>(CL_COMPLETE, launch, timing);
}

}  // namespace spirkit
