// Files, memory and threads, as Linux has them.
#pragma once

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <new>
#include <optional>

#include "portable.h"

namespace spirkit::os {

constexpr char LIST_SEPARATOR = ':';
constexpr std::array CACHE_FOLDERS{std::pair{"XDG_CACHE_HOME", "/spirkit"},
                                   std::pair{"HOME", "/.cache/spirkit"}};

// Repeats a read or a write until all bytes have moved. It is given those that have.
template <class Move> bool move_all(size_t size, Move move) {
    for (size_t done = 0; done < size;) {
        ssize_t count = move(done);
        if (count > 0)
            done += static_cast<size_t>(count);
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

inline bool write_all(int file, std::string_view data) {
    return move_all(data.size(),
                    [&](size_t at) { return write(file, &data[at], data.size() - at); });
}

inline std::optional<Bytes> read_exactly(int file, size_t size) {
    Bytes data(size, '\0');
    if (move_all(size, [&](size_t at) { return read(file, &data[at], size - at); })) return data;
    return std::nullopt;
}

inline void write_error(std::string_view text) { write_all(STDERR_FILENO, text); }

// The contents of a regular file. Opening anything else must not block.
inline std::optional<Bytes> read_file(const Bytes& path) {
    int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return std::nullopt;
    struct stat facts{};
    std::optional<Bytes> data;
    if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size <= off_t{LARGEST_FILE})
        data = read_exactly(file, static_cast<size_t>(facts.st_size));
    close(file);
    return data;
}

// A reader sees the whole file or none. A failure leaves nothing behind.
inline void replace_file(const Bytes& folder, const Bytes& name, std::string_view data) {
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && data.size() > limit.rlim_cur) return;  // SIGXFSZ.
    for (size_t end = 0; end != Bytes::npos;) {
        end = folder.find('/', end + 1);
        mkdir(folder.substr(0, end).c_str(), S_IRWXU);
    }
    Bytes partial = folder + "/XXXXXX" + name;
    int file = mkostemps(partial.data(), static_cast<int>(name.size()), O_CLOEXEC);
    if (file < 0) return;
    bool is_whole = write_all(file, data);
    is_whole &= close(file) == 0;
    if (!is_whole || std::rename(partial.c_str(), (folder + "/" + name).c_str()) != 0)
        unlink(partial.c_str());
}

// Other processes may add to the file too, and one write keeps the data in one piece.
inline bool append_to_file(const Bytes& path, std::string_view data) {
    int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    bool is_whole = file >= 0 && write_all(file, data);
    return file >= 0 && close(file) == 0 && is_whole;
}

inline void touch(const Bytes& path) {
    struct stat facts{};
    if (stat(path.c_str(), &facts) == 0 && facts.st_mtime < std::time(nullptr) - RECENT_SECONDS)
        utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

inline bool is_unchanged(const message::Stamp& stamp) {
    struct stat facts{};
    if (stat(stamp.path.c_str(), &facts) != 0) facts = {};
    auto modified = static_cast<size_t>(facts.st_mtim.tv_sec) * 1'000'000'000 +
                    static_cast<size_t>(facts.st_mtim.tv_nsec);
    return stamp.inode == facts.st_ino && stamp.size == static_cast<size_t>(facts.st_size) &&
           stamp.modified == modified;
}

inline bool exists(const Bytes& path) { return access(path.c_str(), F_OK) == 0; }

inline std::set<Bytes> names_in(const Bytes& folder) {
    std::set<Bytes> names;
    std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
    while (const dirent* entry = entries ? readdir(entries.get()) : nullptr)
        names.emplace(entry->d_name);
    return names;
}

inline Bytes working_folder() {
    char* path = getcwd(nullptr, 0);
    Bytes folder = path ? path : "";
    std::free(path);
    return folder;
}

// NOLINTBEGIN(concurrency-mt-unsafe): loaders and drivers do the like at these times.
inline Bytes variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

inline void set_variable(const char* name, const Bytes& value) { setenv(name, value.c_str(), 1); }
// NOLINTEND(concurrency-mt-unsafe)

// Each as `NAME=value`.
inline std::vector<Bytes> variables() {
    std::vector<Bytes> all;
    for (char** each = environ; each && *each; each++) all.emplace_back(*each);
    return all;
}

inline size_t process_id() { return static_cast<size_t>(getpid()); }

inline size_t stack_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

// The path of the library that holds this address, or nothing.
inline Bytes library_of(void* address) {
    Dl_info found{};
    return dladdr(address, &found) ? found.dli_fname : "";
}

// Keeps the library that holds this address loaded, whoever closes it.
inline void pin_library_of(void* address) {
    dlopen(library_of(address).c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

// Memory for `release`. Faults on small pages take longer than a simple kernel does.
inline void* allocate(size_t size, size_t alignment, bool wants_huge_pages) {
    void* memory = nullptr;
    if (posix_memalign(&memory, wants_huge_pages ? PAGE : alignment, size)) throw std::bad_alloc();
    if (wants_huge_pages) madvise(memory, size / PAGE * PAGE, MADV_HUGEPAGE);
    return memory;
}

inline void release(void* memory) { std::free(memory); }

// The kernel leaves its random bytes at the top of the first thread's stack.
inline bool is_on_a_roomy_main_stack() {
    size_t used = getauxval(AT_RANDOM) - reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    size_t limit = stack_limit();
    return used < ROOMY_STACK / 8 && (!limit || limit >= ROOMY_STACK);
}

// Runs an action, which throws nothing, in a new thread with a stack that a compiler can use.
template <class Action> void run_in_own_thread(Action action) {
    auto run = [](void* given) -> void* {
        (*static_cast<Action*>(given))();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::max(ROOMY_STACK, stack_limit()));
    pthread_t thread{};
    if (pthread_create(&thread, &attributes, run, &action) == 0)
        pthread_join(thread, nullptr);
    else
        action();
    pthread_attr_destroy(&attributes);
}

// The same, without waiting for it. The host's signals go to its own threads.
template <class Action> void run_in_the_background(Action action) {
    auto run = [](void* given) -> void* {
        (*std::unique_ptr<Action>(static_cast<Action*>(given)))();
        return nullptr;
    };
    auto held = std::make_unique<Action>(std::move(action));
    sigset_t all;
    sigset_t hosts;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &hosts);
    if (pthread_t thread{}; pthread_create(&thread, nullptr, run, held.get()) == 0) {
        static_cast<void>(held.release());
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &hosts, nullptr);
}

inline void around_forks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
    pthread_atfork(before, in_parent, in_child);
}

// While it lives, a request to cancel this thread waits.
class Uncancellable {
  public:
    Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    Uncancellable(const Uncancellable&) = delete;
    Uncancellable& operator=(const Uncancellable&) = delete;
    ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

  private:
    int before_ = 0;
};

}  // namespace spirkit::os
