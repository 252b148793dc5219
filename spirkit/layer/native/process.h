// The compiler process, on a private channel. It starts when it is first needed.
#pragma once

#include "digest.h"
#include "environment.h"
#include "wire.h"

namespace spirkit {

class CompilerProcess {
  public:
    // The reply, or nothing if the process ends or sends nonsense, and a new one does too.
    std::optional<Bytes> exchange(const Bytes& request, const std::vector<Bytes>& attachments) {
        Lock lock(mutex_);
        [[maybe_unused]] os::Uncancellable to_its_end;
        auto reply = attempt(request, attachments);
        return reply ? reply : attempt(request, attachments);
    }

    // The process ends, and the next exchange starts another.
    void hang_up() {
        Lock lock(mutex_);
        child_.hang_up();
    }

    // A forked child leaves the process to its parent, which may be in the middle of an exchange.
    void disown() {
        child_.disown();
        new (&mutex_) std::mutex();
    }

  private:
    std::optional<Bytes> attempt(const Bytes& request, const std::vector<Bytes>& attachments) {
        if (!child_.is_connected()) start();
        std::optional<Bytes> reply;
        try {
            auto send_block = [&](const Bytes& block) {
                return child_.send(wire::encode(block.size())) && child_.send(block);
            };
            if (child_.is_connected() && send_block(request) &&
                std::all_of(attachments.begin(), attachments.end(), send_block))
                reply = receive();
        } catch (const std::bad_alloc&) {
            reply.reset();
        }
        if (!reply) child_.hang_up();
        child_.forward_output();  // What Python or a plugin printed.
        return reply;
    }

    void start() {
        std::vector<Bytes> words{environment["SPIRKIT_PYTHON"]};
        for (auto each : message::COMPILER_ARGUMENTS) words.emplace_back(each);
        child_.start(std::move(words), environment.for_the_compiler());
    }

    // `wire.framed` makes what this reads.
    std::optional<Bytes> receive() const {
        auto head = child_.receive(2 * sizeof(uint64_t));
        if (!head) return std::nullopt;
        auto [size, inverted] = read_value<std::array<uint64_t, 2>>(head->data());
        if (size != ~inverted || size > os::LARGEST_FILE) return std::nullopt;
        auto checksum = child_.receive(DIGEST_BYTES);
        auto reply = checksum ? child_.receive(size) : std::nullopt;
        return reply && digest(*reply) == checksum ? reply : std::nullopt;
    }

    std::mutex mutex_;
    os::Child child_;
};

inline auto& compiler = lasting<CompilerProcess>();

// For the trials that the host does not wait for.
inline auto& second_compiler = lasting<CompilerProcess>();

}  // namespace spirkit
