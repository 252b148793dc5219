// The reports of checked launches, from their buffers to standard error.
#pragma once

#include <list>

#include "environment.h"
#include "steps.h"

namespace spirkit {

class Findings {
  public:
    using Checks = std::shared_ptr<const message::Checks>;

    bool are_wanted() const { return are_wanted_; }
    void start() { are_wanted_ = true; }

    // Adds the reading of the report to a launch's steps.
    void read_after(Steps& steps, cl_mem report, const Checks& checks) {
        steps.keep(report);
        if (steps.is_recording())
            return say("a launch in a command buffer survives its mistakes, but cannot tell them");
        auto words = std::make_shared<Words>(checks->places.size() * checks->slots);
        steps.enqueue(below.clEnqueueReadBuffer, report, CL_FALSE, 0,
                      words->size() * sizeof(int64_t), words->data());
        // A later handler runs earlier, so this one runs while the driver still works.
        std::call_once(registering_, [&] {
            process_ = os::process_id();
            static_cast<void>(std::atexit(at_exit));
        });
        Unread entry{retained(steps.last()), words, checks};
        Lock lock(mutex_);
        unread_.push_back(std::move(entry));
    }

    // Tells what the launches that have ended have found.
    void tell() {
        std::list<Unread> taken;
        {
            Lock lock(mutex_);
            taken.swap(unread_);
        }
        taken.remove_if([&](const Unread& each) {
            bool is_read = false;
            status_of([&] { is_read = has_ended(each.read); });
            if (is_read) tell_of(*each.checks, *each.words);
            return is_read;
        });
        Lock lock(mutex_);
        unread_.splice(unread_.begin(), taken);
    }

  private:
    using Words = std::vector<int64_t>;

    struct Unread {
        Owned<cl_event> read;
        std::shared_ptr<Words> words;
        Checks checks;
    };

    static void at_exit();

    static Bytes identity(const message::Wording& place) {
        Bytes all;
        for (const auto& each : place.pieces) all += each.text;
        return all;
    }

    void tell_of(const message::Checks& checks, Words& words) {
        std::map<Bytes, size_t> first;  // An unrolled loop has one place several times.
        std::vector<size_t> failed;
        for (size_t place = 0; place < checks.places.size(); place++) {
            int64_t count = words.at(place * checks.slots);
            if (!count) continue;
            auto [known, is_new] = first.try_emplace(identity(checks.places[place]), place);
            if (is_new)
                failed.push_back(place);
            else
                words.at(known->second * checks.slots) += count;
        }
        for (size_t place : failed) {
            const message::Wording& wording = checks.places[place];
            if (Lock lock(mutex_); !told_.insert(identity(wording)).second) continue;
            Bytes text;
            for (const auto& each : wording.pieces)
                text += each.text +
                        shown(each, words.at(place * checks.slots + each.slot), checks.names);
            say(text);
            Bytes file = environment["SPIRKIT_FINDINGS"];
            if (wording.is_mistake && os::exists(file)) os::append_to_file(file, "\n");
        }
    }

    static Bytes shown(const message::Piece& piece, int64_t value,
                       const std::vector<Bytes>& names) {
        if (!piece.is_name) return piece.has_slot ? std::to_string(value) : "";
        size_t number = piece.first_name + static_cast<size_t>(value);
        return number < names.size() ? names[number] : "?";
    }

    bool are_wanted_ = false;
    size_t process_ = 0;
    std::once_flag registering_;
    std::mutex mutex_;
    std::list<Unread> unread_;
    std::set<Bytes> told_;
};

inline auto& findings = lasting<Findings>();

inline void Findings::at_exit() {
    if (os::process_id() == findings.process_) status_of([] { findings.tell(); });
}

// A host that sees a wrong result may end at once, so it is told as soon as it has waited.
namespace checking {

inline Dispatch inner{};  // What the calls would reach without these hooks.

template <auto Dispatch::* function, class Result, class... Parameters>
Result CL_CALLBACK then_tell(Parameters... given) {
    Result result = (inner.*function)(given...);
    status_of([] { findings.tell(); });
    return result;
}

template <auto Dispatch::* function, class Result, class... Parameters>
void wrap(Result(CL_CALLBACK*& slot)(Parameters...)) {
    inner.*function = slot ? slot : below.*function;
    slot = then_tell<function, Result, Parameters...>;
}

template <auto Dispatch::*... functions> void wrap_all(Dispatch& hooks) {
    (wrap<functions>(hooks.*functions), ...);
}

// It wraps other hooks, so it comes after them.
inline void install(Dispatch& hooks) {
    if (environment["SPIRKIT_CHECK"].empty()) return;
    findings.start();
    wrap_all<&Dispatch::clFinish, &Dispatch::clWaitForEvents, &Dispatch::clEnqueueReadBuffer,
             &Dispatch::clEnqueueReadBufferRect, &Dispatch::clEnqueueMapBuffer,
             &Dispatch::clEnqueueReadImage, &Dispatch::clEnqueueMapImage>(hooks);
}

}  // namespace checking
}  // namespace spirkit
