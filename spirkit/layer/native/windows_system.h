// Files, memory and threads, as Windows has them. Paths and variables are UTF-8, as in Python.
#pragma once

#define NOMINMAX
#define NOGDI
#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <windows.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <new>
#include <optional>

#include "portable.h"

namespace spirkit::os {

constexpr char LIST_SEPARATOR = ';';
constexpr std::array CACHE_FOLDERS{std::pair{"LOCALAPPDATA", "/spirkit/spirkit/Cache"}};

inline std::wstring wide(std::string_view text) {
    std::wstring made(text.size(), L'\0');
    auto size = static_cast<int>(text.size());
    made.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, made.data(), size));
    return made;
}

inline Bytes narrow(std::wstring_view text) {
    Bytes made(3 * text.size(), '\0');
    auto size = static_cast<int>(text.size());
    made.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, made.data(), 3 * size, nullptr,
                                    nullptr));
    return made;
}

// For a function that fills a buffer with a text, and returns its length.
template <class Fill> Bytes filled_by(Fill fill) {
    constexpr DWORD LONGEST = 1 << 15;
    std::wstring text(LONGEST, L'\0');
    text.resize(std::min(LONGEST, fill(text.data(), LONGEST)));
    return narrow(text);
}

struct Closer {
    void operator()(HANDLE each) const { CloseHandle(each); }
};
using Handle = std::unique_ptr<void, Closer>;

inline Handle owned(HANDLE given) {
    return Handle(given == INVALID_HANDLE_VALUE ? nullptr : given);
}

// Others may read, write, replace or delete the file meanwhile.
inline Handle open_file(const Bytes& path, DWORD access, DWORD disposition, DWORD flags = 0) {
    constexpr DWORD SHARED = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    return owned(
        CreateFileW(wide(path).c_str(), access, SHARED, nullptr, disposition, flags, nullptr));
}

// Repeats `ReadFile` or `WriteFile` until all bytes have moved.
template <class Move, class Byte> bool move_all(Move move, HANDLE file, Byte* data, size_t size) {
    for (size_t done = 0; done < size;) {
        DWORD count = 0;
        auto wanted = static_cast<DWORD>(std::min(size - done, LARGEST_FILE));
        if (!move(file, data + done, wanted, &count, nullptr) || !count) return false;
        done += count;
    }
    return true;
}

inline bool write_all(HANDLE file, std::string_view data) {
    return move_all(WriteFile, file, data.data(), data.size());
}

inline std::optional<Bytes> read_exactly(HANDLE file, size_t size) {
    Bytes data(size, '\0');
    if (move_all(ReadFile, file, data.data(), size)) return data;
    return std::nullopt;
}

inline void write_error(std::string_view text) { write_all(GetStdHandle(STD_ERROR_HANDLE), text); }

inline size_t joined(DWORD high, DWORD low) { return size_t{high} << 32 | low; }

inline message::Stamp stamp_of(HANDLE file) {
    constexpr size_t TICKS_BEFORE_1970 = 116'444'736'000'000'000;
    BY_HANDLE_FILE_INFORMATION facts{};
    if (!GetFileInformationByHandle(file, &facts)) return {};
    FILETIME time = facts.ftLastWriteTime;
    return {"", joined(facts.nFileIndexHigh, facts.nFileIndexLow),
            joined(facts.nFileSizeHigh, facts.nFileSizeLow),
            100 * (joined(time.dwHighDateTime, time.dwLowDateTime) - TICKS_BEFORE_1970)};
}

// The contents of a regular file.
inline std::optional<Bytes> read_file(const Bytes& path) {
    Handle file = open_file(path, GENERIC_READ, OPEN_EXISTING);
    if (!file || GetFileType(file.get()) != FILE_TYPE_DISK) return std::nullopt;
    size_t size = stamp_of(file.get()).size;
    return size <= LARGEST_FILE ? read_exactly(file.get(), size) : std::nullopt;
}

inline size_t process_id() { return GetCurrentProcessId(); }

// No other thread that runs has it.
inline Bytes unique_name() { return "spirkit-" + std::to_string(GetCurrentThreadId()) + "-"; }

// A reader sees the whole file or none. A failure leaves nothing behind.
inline void replace_file(const Bytes& folder, const Bytes& name, std::string_view data) {
    for (size_t end = 0; end != Bytes::npos;) {
        end = folder.find_first_of("/\\", end + 1);
        CreateDirectoryW(wide(folder.substr(0, end)).c_str(), nullptr);
    }
    Bytes partial = folder + "/" + unique_name() + name;
    bool is_whole = write_all(open_file(partial, GENERIC_WRITE, CREATE_ALWAYS).get(), data);
    if (!is_whole || !MoveFileExW(wide(partial).c_str(), wide(folder + "/" + name).c_str(),
                                  MOVEFILE_REPLACE_EXISTING))
        DeleteFileW(wide(partial).c_str());
}

// Other processes may add to the file too, and one write keeps the data in one piece.
inline bool append_to_file(const Bytes& path, std::string_view data) {
    return write_all(open_file(path, FILE_APPEND_DATA, OPEN_ALWAYS).get(), data);
}

inline void touch(const Bytes& path) {
    Handle file = open_file(path, FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES, OPEN_EXISTING);
    size_t seconds = stamp_of(file.get()).modified / 1'000'000'000;
    if (seconds + RECENT_SECONDS >= static_cast<size_t>(std::time(nullptr))) return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(file.get(), nullptr, nullptr, &now);
}

inline bool is_unchanged(const message::Stamp& stamp) {
    Handle file = open_file(stamp.path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    message::Stamp found = stamp_of(file.get());
    return stamp.inode == found.inode && stamp.size == found.size &&
           stamp.modified == found.modified;
}

inline bool exists(const Bytes& path) { return open_file(path, 0, OPEN_EXISTING) != nullptr; }

inline std::set<Bytes> names_in(const Bytes& folder) {
    std::set<Bytes> names;
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(wide(folder + "/*").c_str(), &entry);
    if (search == INVALID_HANDLE_VALUE) return names;
    do names.insert(narrow(entry.cFileName));
    while (FindNextFileW(search, &entry));
    FindClose(search);
    return names;
}

inline Bytes working_folder() {
    return filled_by([](wchar_t* text, DWORD room) { return GetCurrentDirectoryW(room, text); });
}

inline Bytes variable(const char* name) {
    return filled_by([&](wchar_t* text, DWORD room) {
        return GetEnvironmentVariableW(wide(name).c_str(), text, room);
    });
}

inline void set_variable(const char* name, const Bytes& value) {
    SetEnvironmentVariableW(wide(name).c_str(), wide(value).c_str());
}

// Each as `NAME=value`. Windows takes a name in any case, and the tables have capitals.
inline std::vector<Bytes> variables() {
    std::vector<Bytes> all;
    wchar_t* block = GetEnvironmentStringsW();
    for (wchar_t* each = block; each && *each; each += std::wcslen(each) + 1) {
        std::wstring entry = each;
        CharUpperBuffW(entry.data(), static_cast<DWORD>(std::min(entry.find(L'='), entry.size())));
        all.push_back(narrow(entry));
    }
    FreeEnvironmentStringsW(block);
    return all;
}

inline size_t stack_limit() { return 0; }

inline HMODULE module_of(void* address, DWORD flag) {
    HMODULE found = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flag,
                       static_cast<const wchar_t*>(address), &found);
    return found;
}

// The path of the library that holds this address, or nothing.
inline Bytes library_of(void* address) {
    HMODULE found = module_of(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
    if (!found) return "";
    return filled_by(
        [&](wchar_t* text, DWORD room) { return GetModuleFileNameW(found, text, room); });
}

// Keeps the library that holds this address loaded, whoever closes it.
inline void pin_library_of(void* address) { module_of(address, GET_MODULE_HANDLE_EX_FLAG_PIN); }

// Memory for `release`. Huge pages need a privilege here.
inline void* allocate(size_t size, size_t alignment, bool /*wants_huge_pages*/) {
    void* memory = _aligned_malloc(size, alignment);
    if (!memory) throw std::bad_alloc();
    return memory;
}

inline void release(void* memory) { _aligned_free(memory); }

// A program's first thread usually has 1 MB.
inline bool is_on_a_roomy_main_stack() { return false; }

// The thread has a stack that a compiler can use.
template <class Action> Handle start_thread(LPTHREAD_START_ROUTINE run, Action* action) {
    return Handle(CreateThread(nullptr, ROOMY_STACK, run, action, STACK_SIZE_PARAM_IS_A_RESERVATION,
                               nullptr));
}

// Runs an action, which throws nothing, in a new thread.
template <class Action> void run_in_own_thread(Action action) {
    auto run = [](void* given) -> DWORD {
        (*static_cast<Action*>(given))();
        return 0;
    };
    if (Handle thread = start_thread(run, &action))
        WaitForSingleObject(thread.get(), INFINITE);
    else
        action();
}

// The same, without waiting for it.
template <class Action> void run_in_the_background(Action action) {
    auto run = [](void* given) -> DWORD {
        (*std::unique_ptr<Action>(static_cast<Action*>(given)))();
        return 0;
    };
    auto held = std::make_unique<Action>(std::move(action));
    if (start_thread(run, held.get())) static_cast<void>(held.release());
}

// Windows has neither forks nor the cancelling of threads.
inline void around_forks(void (*)(), void (*)(), void (*)()) {}
struct Uncancellable {};

}  // namespace spirkit::os
