// Every decision is the answer to a question, from the cache or else from the compiler process.
#pragma once

#include "accounts.h"
#include "cache.h"
#include "process.h"

namespace spirkit {

// What a question is about. It travels with the question, and its digests stand for it in the
// cache.
struct Subject {
    std::string_view setup, binary;
    Bytes setup_digest, binary_digest;
    CompilerProcess* process = &compiler;
    Account* misses = &accounts.misses;  // Null where the time is part of another account.
};

template <class Question> using ResultOf = typename message::Exchange<Question>::Result;

inline bool is_same(const message::Contents& file) {
    auto data = os::read_file(file.path);
    return (data ? digest(*data) : "") == file.digest;
}

inline bool is_current(const message::Reply& reply) {
    auto is_listed = [](const message::Listing& each) {
        return os::listed(os::names_in(each.folder), each.ending) == each.names;
    };
    return std::all_of(reply.listings.begin(), reply.listings.end(), is_listed) &&
           std::all_of(reply.stamps.begin(), reply.stamps.end(), os::is_unchanged) &&
           std::all_of(reply.contents.begin(), reply.contents.end(), is_same);
}

inline std::optional<message::Reply> reply_in(const std::optional<Bytes>& data) {
    return data ? wire::decode<message::Reply>(*data) : std::nullopt;
}

inline Bytes why_no_reply() {
    Bytes python = environment["SPIRKIT_PYTHON"];
    if (python.empty()) return "SPIRKIT_PYTHON is not set: see `spirkit exec --env`";
    if (!os::exists(python)) return "this Python is gone: " + python;
    return "the compiler process ended without an answer";
}

// The encoded answer, if `is_sound` accepts it. Otherwise the cause has been said.
inline std::optional<Bytes> ask_encoded(const Subject& subject, size_t kind, const Bytes& question,
                                        const std::vector<Bytes>& attachments,
                                        bool (*is_sound)(const Bytes&)) {
    Bytes key = digest(Bytes(message::SCHEMA) + subject.setup_digest + subject.binary_digest +
                       wire::encode(kind) + question);
    if (auto kept = reply_in(cache::read(key));
        kept && is_current(*kept) && is_sound(kept->answer)) {
        accounts.hits.add();
        return kept->answer;
    }
    std::optional<Stopwatch> missing;
    if (subject.misses) missing.emplace(*subject.misses);
    message::Request request{Bytes(message::SCHEMA),
                             os::working_folder(),
                             Bytes(subject.setup),
                             Bytes(subject.binary),
                             kind,
                             question,
                             attachments.size()};
    auto data = subject.process->exchange(wire::encode(request), attachments);
    auto reply = reply_in(data);
    if (!data || !reply || !reply->failure.empty() || !is_sound(reply->answer)) {
        say(reply && !reply->failure.empty() ? reply->failure : why_no_reply());
        return std::nullopt;
    }
    if (reply->is_lasting) cache::write(key, *data);
    return reply->answer;
}

template <class Question>
std::optional<ResultOf<Question>> ask(const Subject& subject, const Question& question,
                                      const std::vector<Bytes>& attachments = {}) {
    using Result = ResultOf<Question>;
    auto is_sound = [](const Bytes& data) { return wire::decode<Result>(data).has_value(); };
    auto answer = ask_encoded(subject, message::Exchange<Question>::kind, wire::encode(question),
                              attachments, is_sound);
    return answer ? wire::decode<Result>(*answer) : std::nullopt;
}

// For an answer that can be a refusal, and without which the call cannot go on.
template <class Question>
ResultOf<Question> demand(const Subject& subject, const Question& question) {
    auto answer = ask(subject, question);
    if (!answer) throw Refused{CL_OUT_OF_RESOURCES};
    if (!answer->refusal.empty()) refuse(CL_INVALID_OPERATION, answer->refusal);
    return std::move(*answer);
}

}  // namespace spirkit
