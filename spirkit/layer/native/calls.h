// What every hook needs: the driver's functions, its objects, and the way to a status code.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>
#include <mutex>
#include <set>
#include <type_traits>
#include <utility>

#include "messages.h"
#include "system.h"

namespace spirkit {

// The functions of the next layer, or of the driver.
inline Dispatch below{};

// Hosts call OpenCL while they exit, so no global object is ever destroyed.
template <class T> T& lasting() noexcept { return *new T(); }  // NOLINT(*-exception-at-new)

// Guards every global table. It is held only briefly, and never across a call of the driver.
inline std::mutex tables;
using Lock = std::lock_guard<std::mutex>;

// Errors

struct Refused {
    cl_int status;
};

inline void require(bool condition, cl_int status) {
    if (!condition) throw Refused{status};
}

inline void check(cl_int status) { require(status == CL_SUCCESS, status); }

// A name from a module could hold a terminal's control codes.
inline Bytes printable(Bytes text) {
    auto is_control = [](unsigned char each) {
        return (each < ' ' && each != '\n') || each == 127;
    };
    std::replace_if(text.begin(), text.end(), is_control, '?');
    return text;
}

inline auto& said = lasting<std::set<Bytes>>();

// A status code cannot name a cause, so the cause goes to standard error, once.
inline void say(const Bytes& text) {
    {
        Lock lock(tables);
        if (!said.insert(text).second) return;
    }
    os::write_error("spirkit: " + printable(text) + "\n");
}

[[noreturn]] inline void refuse(cl_int status, const Bytes& cause) {
    say(cause);
    throw Refused{status};
}

// Runs an action, and returns the status for what it throws.
template <class Action> cl_int status_of(Action action) {
    try {
        action();
        return CL_SUCCESS;
    } catch (const Refused& refusal) {
        return refusal.status;
    } catch (const std::bad_alloc&) {
        return CL_OUT_OF_HOST_MEMORY;
    } catch (const std::exception& error) {
        os::write_error("spirkit: ");
        os::write_error(error.what());
        os::write_error("\n");
        return CL_OUT_OF_RESOURCES;
    }
}

// A hook has the type of the function that it replaces, and lets no exception out. One that
// returns an object gives its status through its last parameter, which is then never null.
template <auto handler> struct Hook;

template <class Result, class... Parameters, Result (*handler)(Parameters...)>
struct Hook<handler> {
    static Result CL_CALLBACK call(Parameters... given) {
        Result result{};
        std::tuple<Parameters...> arguments(given...);
        auto run = [&] { result = std::apply(handler, arguments); };
        auto& last = std::get<sizeof...(Parameters) - 1>(arguments);
        if constexpr (std::is_same_v<Result, cl_int>) {
            cl_int thrown = status_of(run);
            return thrown ? thrown : result;
        } else if constexpr (std::is_same_v<decltype(last), cl_int*&>) {
            cl_int status = CL_SUCCESS;
            cl_int* hosts = std::exchange(last, &status);
            cl_int thrown = status_of(run);
            if (hosts) *hosts = thrown ? thrown : status;
            return result;
        } else {
            status_of(run);
            return result;
        }
    }
};

template <auto handler> inline constexpr auto hook = &Hook<handler>::call;

// The driver's objects

inline cl_int retain(cl_context each) { return below.clRetainContext(each); }
inline cl_int retain(cl_command_queue each) { return below.clRetainCommandQueue(each); }
inline cl_int retain(cl_mem each) { return below.clRetainMemObject(each); }
inline cl_int retain(cl_sampler each) { return below.clRetainSampler(each); }
inline cl_int retain(cl_program each) { return below.clRetainProgram(each); }
inline cl_int retain(cl_kernel each) { return below.clRetainKernel(each); }
inline cl_int retain(cl_event each) { return below.clRetainEvent(each); }
inline cl_int release(cl_context each) { return below.clReleaseContext(each); }
inline cl_int release(cl_command_queue each) { return below.clReleaseCommandQueue(each); }
inline cl_int release(cl_mem each) { return below.clReleaseMemObject(each); }
inline cl_int release(cl_sampler each) { return below.clReleaseSampler(each); }
inline cl_int release(cl_program each) { return below.clReleaseProgram(each); }
inline cl_int release(cl_kernel each) { return below.clReleaseKernel(each); }
inline cl_int release(cl_event each) { return below.clReleaseEvent(each); }

// One reference to an object of the driver's.
template <class Handle> class Owned {
  public:
    Owned() = default;
    explicit Owned(Handle adopted) : handle_(adopted) {}
    Owned(const Owned& other) : handle_(other.handle_) {
        if (handle_) retain(handle_);
    }
    Owned(Owned&& other) noexcept : handle_(other.give_up()) {}
    Owned& operator=(Owned other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Owned() {
        if (handle_) release(handle_);
    }

    operator Handle() const { return handle_; }
    Handle give_up() { return std::exchange(handle_, nullptr); }

  private:
    Handle handle_ = nullptr;
};

template <class Handle> Owned<Handle> retained(Handle handle) {
    check(retain(handle));
    return Owned<Handle>(handle);
}

// What a function of the driver's creates. Its last argument, the status, is added here.
template <class Create, class... Arguments> auto made(Create create, Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    Owned result(create(arguments..., &status));
    check(status);
    return result;
}

// Queries of the driver. The last three arguments of each are added here.

template <class T, class Query, class... Arguments> T asked(Query query, Arguments... arguments) {
    T value{};
    check(query(arguments..., sizeof(T), static_cast<void*>(&value), nullptr));
    return value;
}

template <class T, class Query, class... Arguments>
std::vector<T> asked_list(Query query, Arguments... arguments) {
    size_t size = 0;
    check(query(arguments..., 0, nullptr, &size));
    std::vector<T> values((size + sizeof(T) - 1) / sizeof(T));
    if (size) check(query(arguments..., size, static_cast<void*>(values.data()), nullptr));
    return values;
}

template <class Query, class... Arguments> Bytes asked_text(Query query, Arguments... arguments) {
    auto letters = asked_list<char>(query, arguments...);
    return {letters.begin(), std::find(letters.begin(), letters.end(), '\0')};
}

// The host's memory

template <class T> std::string_view bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

// The host's values need not be aligned.
template <class T> T read_value(const void* address) {
    T value;
    std::memcpy(static_cast<void*>(&value), address, sizeof(T));
    return value;
}

template <class T, class Value> void write_value(T* address, Value value) {
    if (address) *address = static_cast<T>(value);
}

inline Bytes text_of(const char* text) { return text ? text : ""; }

// Names and values in turn, and the zero that ends them. A null pointer has nothing.
inline std::vector<cl_properties> read_properties(const cl_properties* listed) {
    if (!listed) return {};
    size_t count = 0;
    while (listed[count]) count += 2;
    return {listed, listed + count + 1};
}

// Where a host wants the answer to its query.
struct Out {
    size_t room;
    void* value;
    size_t* size;

    cl_int bytes(std::string_view data) const {
        require(!value || room >= data.size(), CL_INVALID_VALUE);
        if (value && !data.empty()) std::memcpy(value, data.data(), data.size());
        write_value(size, data.size());
        return CL_SUCCESS;
    }
    template <class T> cl_int as(const std::common_type_t<T>& one) const {
        return bytes(bytes_of(one));
    }
    template <class T> cl_int list(const std::vector<T>& many) const {
        return bytes({reinterpret_cast<const char*>(many.data()), many.size() * sizeof(T)});
    }
    cl_int text(const Bytes& text) const { return bytes({text.c_str(), text.size() + 1}); }
};

inline const Bytes* find_answer(const std::vector<message::Answer>& answers, cl_uint name) {
    for (const auto& each : answers)
        if (each.name == name) return &each.data;
    return nullptr;
}

template <class List, class T> bool contains(const List& list, const T& wanted) {
    return std::find(list.begin(), list.end(), wanted) != list.end();
}

}  // namespace spirkit
