// What the layer does on some devices, and what they say of themselves under it.
#pragma once

#include "asking.h"
#include "registry.h"

namespace spirkit {

using Devices = std::vector<cl_device_id>;

struct Setup : message::Setup {
    Bytes question, key;
    Bytes drivers_key;  // It stays while the drivers do.

    Subject subject() const { return {question, {}, key}; }
    Subject subject(const Bytes& binary) const { return {question, binary, key, digest(binary)}; }

    const message::Format* find_format(const cl_image_format& wanted) const {
        for (const auto& each : formats)
            if (each.order == wanted.image_channel_order &&
                each.type == wanted.image_channel_data_type)
                return &each;
        return nullptr;
    }

    const message::ImageKind* find_kind(cl_mem_object_type code) const {
        for (const auto& each : kinds)
            if (each.code == code) return &each;
        return nullptr;
    }
};

// Null for a device that is no part of another. Before OpenCL 1.2, none is.
inline cl_device_id parent_of(cl_device_id device) {
    cl_device_id parent = nullptr;
    below.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id),
                          static_cast<void*>(&parent), nullptr);
    return parent;
}

inline cl_platform_id platform_of(cl_device_id device) {
    return asked<cl_platform_id>(below.clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
}

// Where a device is in a list. Some drivers list the whole device for each of its parts.
inline size_t position_in(const Devices& devices, cl_device_id device, cl_int invalid) {
    for (; device; device = parent_of(device))
        if (auto found = std::find(devices.begin(), devices.end(), device); found != devices.end())
            return static_cast<size_t>(found - devices.begin());
    throw Refused{invalid};
}

// A driver may leave anything after a name's end, and the answer is part of a key.
inline void clear_after_names(std::vector<char>& versions) {
    constexpr size_t VERSION = sizeof(cl_uint);
    constexpr size_t NAME = 64;
    for (size_t at = 0; at + VERSION + NAME <= versions.size(); at += VERSION + NAME) {
        char* name = &versions[at + VERSION];
        std::fill(std::find(name, name + NAME, '\0'), name + NAME, '\0');
    }
}

inline message::DeviceFacts facts_of(cl_device_id device) {
    cl_platform_id platform = platform_of(device);
    message::DeviceFacts facts;
    for (const auto& query : message::QUERIES) {
        std::vector<char> answer;
        status_of([&] {
            answer = query.of_platform
                         ? asked_list<char>(below.clGetPlatformInfo, platform, query.name)
                         : asked_list<char>(below.clGetDeviceInfo, device, query.name);
        });
        if (query.lists_versions) clear_after_names(answer);
        facts.answers.emplace_back(answer.begin(), answer.end());
    }
    return facts;
}

inline auto& setups = lasting<Memo<Devices, Setup>>();

// A part of a device has the setup of the whole, whose handle is never given to another.
inline const Setup& setup_for(Devices devices) {
    for (auto& each : devices)
        while (cl_device_id parent = parent_of(each)) each = parent;
    return setups.get(devices, [&] {
        message::SetupQuestion question{{}, os::stack_limit(), environment.keyed()};
        for (cl_device_id each : devices) question.devices.push_back(facts_of(each));
        auto answer = ask({}, question);
        if (!answer || answer->devices.size() != devices.size()) {
            say("the layer is off, and every call goes to the driver");
            return Setup{};
        }
        Bytes encoded = wire::encode(question);
        return Setup{*answer, encoded, digest(encoded + answer->generation),
                     digest(wire::encode(question.devices))};
    });
}

namespace devices {

inline cl_int get_info(cl_device_id device, cl_device_info name, size_t room, void* value,
                       size_t* size) {
    if (contains(message::CHANGEABLE, name)) {
        platform_of(device);  // The driver checks the handle.
        for (const auto& each : setup_for({device}).devices)
            if (const Bytes* data = find_answer(each.answers, name))
                return Out{room, value, size}.bytes(*data);
    }
    return below.clGetDeviceInfo(device, name, room, value, size);
}

inline void install(Dispatch& hooks) { hooks.clGetDeviceInfo = hook<get_info>; }

}  // namespace devices
}  // namespace spirkit
