// A child process with a private socket as its standard input. The host cannot see it: `wait` does
// not find it, it sends no signal, and it has a session of its own. It ends when the socket closes.
#pragma once

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <memory>

#include "linux_system.h"

// glibc's `clone`, under the name that no sanitizer or tracer takes for a fork.
extern "C" int __clone(int (*)(void*), void*, int, void*, ...);  // NOLINT(*-identifier,cert-dcl*)

namespace spirkit::os {

// A host may close every descriptor, and open files of its own under the same numbers.
class Descriptor {
  public:
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { close(); }

    // The new number is none of a standard stream, which the host may have closed.
    void adopt(int opened) {
        close();
        number_ = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        ::close(opened);
        identity_ = identity();
    }

    bool is_open() const { return number_ >= 0 && identity() == identity_; }
    int number() const { return number_; }

    void close() {
        if (is_open()) ::close(number_);
        number_ = -1;
    }

  private:
    std::pair<dev_t, ino_t> identity() const {
        struct stat facts{};
        fstat(number_, &facts);
        return {facts.st_dev, facts.st_ino};
    }

    int number_ = -1;
    std::pair<dev_t, ino_t> identity_;
};

// The steps between the host and `execve` share the host's memory, so they only make system calls.
namespace spawning {

constexpr long CLOSE_RANGE = 436;
constexpr int USUAL_DESCRIPTORS = 1024;
constexpr size_t SIGNAL_SET_BYTES = 8;

struct Stack {
    alignas(16) std::array<char, 16 << 10> bytes;
    void* top() { return bytes.data() + bytes.size(); }
};

struct Orders {
    char** arguments;
    char** variables;
    int channel, output;
    // An orphan returns to a host that is the first process of a container, or a subreaper.
    bool needs_a_parent;
    void* compilers_stack;
};

#define SPIRKIT_UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

SPIRKIT_UNCHECKED inline void close_from(int first) {
    if (syscall(CLOSE_RANGE, first, ~0U, 0) == 0) return;
    for (int each = first; each < USUAL_DESCRIPTORS; each++) syscall(SYS_close, each);
}

inline constexpr std::array<uint64_t, 8> ZEROS{};  // The default action, and no signals.

SPIRKIT_UNCHECKED inline int become_compiler(void* given) {
    const auto* orders = static_cast<Orders*>(given);
    syscall(SYS_dup3, orders->channel, STDIN_FILENO, 0);
    syscall(SYS_dup3, orders->output, STDOUT_FILENO, 0);
    syscall(SYS_dup3, orders->output, STDERR_FILENO, 0);
    close_from(STDERR_FILENO + 1);
    syscall(SYS_setsid);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &ZEROS, nullptr, SIGNAL_SET_BYTES);
    syscall(SYS_execve, orders->arguments[0], orders->arguments, orders->variables);
    return 1;
}

// `execve` would make the host's own child visible, so this one only starts another.
SPIRKIT_UNCHECKED inline int start_compiler(void* given) {
    auto* orders = static_cast<Orders*>(given);
    syscall(SYS_setsid);
    for (int number = 1; number < NSIG; number++) {
        if (number == SIGKILL || number == SIGSTOP) continue;
        syscall(SYS_rt_sigaction, number, &ZEROS, nullptr, SIGNAL_SET_BYTES);
    }
    int compiler =
        __clone(become_compiler, orders->compilers_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, orders);
    close_from(0);
    if (orders->needs_a_parent && compiler > 0) syscall(SYS_wait4, compiler, nullptr, 0, nullptr);
    return 0;
}

// All that those steps use.
class Launch {
  public:
    Launch(std::vector<Bytes> words, std::vector<Bytes> variables, int channel, int output)
        : words_(std::move(words)), variables_(std::move(variables)) {
        for (auto* list : {&words_, &variables_}) {
            for (auto& each : *list) pointers_.push_back(each.data());
            pointers_.push_back(nullptr);
        }
        int is_subreaper = 0;
        prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
        orders_ = {pointers_.data(), &pointers_[words_.size() + 1], channel,
                   output,           is_subreaper || getpid() == 1, stacks_[1].top()};
    }

    // Returns whether the first step stays, and so still needs this object.
    bool run() {
        sigset_t all;
        sigset_t hosts;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &hosts);
        int flags = CLONE_VM | (orders_.needs_a_parent ? 0 : CLONE_VFORK);  // With no exit signal.
        int starter = __clone(start_compiler, stacks_[0].top(), flags, &orders_);
        if (starter < 0 && errno == EINVAL) {  // qemu starts no child without one.
            orders_.needs_a_parent = false;
            starter = __clone(start_compiler, stacks_[0].top(), CLONE_VM | CLONE_VFORK | SIGCHLD,
                              &orders_);
        }
        if (starter > 0 && !orders_.needs_a_parent) waitpid(starter, nullptr, __WALL);
        pthread_sigmask(SIG_SETMASK, &hosts, nullptr);
        return starter > 0 && orders_.needs_a_parent;
    }

  private:
    std::vector<Bytes> words_, variables_;
    std::vector<char*> pointers_;
    Orders orders_{};
    std::array<Stack, 2> stacks_{};
};

}  // namespace spawning

class Child {
  public:
    void start(std::vector<Bytes> words, std::vector<Bytes> variables) {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
        Descriptor childs;
        channel_.adopt(ends[0]);
        childs.adopt(ends[1]);
        // Whoever reads the host's standard error to its end must not wait for the child.
        output_.adopt(static_cast<int>(syscall(SYS_memfd_create, "spirkit", 1)));
        forwarded_ = 0;
        auto launch = std::make_unique<spawning::Launch>(std::move(words), std::move(variables),
                                                         childs.number(), output_.number());
        if (launch->run()) staying_.push_back(std::move(launch));
    }

    bool is_connected() const { return channel_.is_open(); }

    bool send(const Bytes& data) const {
        return move_all(data.size(), [&](size_t at) {
            return ::send(channel_.number(), &data[at], data.size() - at, MSG_NOSIGNAL);
        });
    }

    std::optional<Bytes> receive(size_t size) const {
        return read_exactly(channel_.number(), size);
    }

    void forward_output() {
        Bytes text(PAGE, '\0');
        while (output_.is_open()) {
            ssize_t count = pread(output_.number(), text.data(), text.size(), forwarded_);
            if (count <= 0) return;
            write_error({text.data(), static_cast<size_t>(count)});
            forwarded_ += count;
        }
    }

    void hang_up() { channel_.close(); }

    void disown() {
        channel_.close();
        output_.close();
    }

  private:
    Descriptor channel_, output_;
    off_t forwarded_ = 0;
    std::vector<std::unique_ptr<spawning::Launch>> staying_;
};

}  // namespace spirkit::os
