// The functions of extensions. A host calls those past the loader, and so past every layer, unless
// it is given a wrapper. A wrapper cannot be told its platform, so each platform has its own set.
#pragma once

#include "arguments.h"
#include "image_commands.h"
#include "kernel_info.h"
#include "launches.h"

namespace spirkit::extensions {

constexpr size_t MOST_PLATFORMS = 8;

inline std::array<Extensions, MOST_PLATFORMS> of_drivers{};

// Calls a handler that takes the driver's functions first.
template <auto handler, class Type = decltype(handler)> struct WithAll;
template <auto handler, class... Parameters>
struct WithAll<handler, cl_int (*)(const Extensions&, Parameters...)> {
    template <size_t slot> static cl_int call(Parameters... given) {
        return handler(of_drivers[slot], given...);
    }
};

// Calls a handler that takes first the driver's function which it replaces.
template <class Handler, auto member, class Type = decltype(member)> struct WithOne;
template <class Handler, auto member, class... Parameters>
struct WithOne<Handler, member, cl_int (CL_CALLBACK* Extensions::*)(Parameters...)> {
    template <size_t slot> static cl_int call(Parameters... given) {
        return Handler::call(of_drivers[slot].*member, given...);
    }
};

struct SetPointer {
    template <class... All> static cl_int call(All... all) {
        return arguments::set_pointer_by(all...);
    }
};
struct SetExecutionInfo {
    template <class... All> static cl_int call(All... all) {
        return arguments::set_execution_info_by(all...);
    }
};
struct SuggestGroup {
    template <class... All> static cl_int call(All... all) {
        return kernel_info::suggest_group_by(all...);
    }
};

struct Function {
    const char* name;
    void (*keep)(Extensions&, void* of_the_driver);
    std::array<void*, MOST_PLATFORMS> wrappers;
};

template <auto member, class Wrapper, size_t... slots>
Function function_in(const char* name, std::index_sequence<slots...> /*all*/) {
    using Type = std::remove_reference_t<decltype(Extensions{}.*member)>;
    auto keep = [](Extensions& all, void* address) {
        all.*member = reinterpret_cast<Type>(address);
    };
    if constexpr (std::is_void_v<Wrapper>)
        return {name, keep, {}};
    else
        return {
            name, keep, {reinterpret_cast<void*>(Type{hook<Wrapper::template call<slots>>})...}};
}

// Without a wrapper, it is one that only the layer calls.
template <auto member, class Wrapper = void> Function function(const char* name) {
    return function_in<member, Wrapper>(name, std::make_index_sequence<MOST_PLATFORMS>());
}

template <class Handler, auto member> Function handled_by(const char* name) {
    return function<member, WithOne<Handler, member>>(name);
}

template <class Command> Function image_command(const char* name) {
    return function<Command::record, WithAll<&image_commands::Hooks<Command>::record>>(name);
}

inline std::vector<Function> functions() {
    return {
        handled_by<SetPointer, &Extensions::clSetKernelArgMemPointerINTEL>(
            "clSetKernelArgMemPointerINTEL"),
        handled_by<SetPointer, &Extensions::clSetKernelArgDevicePointerEXT>(
            "clSetKernelArgDevicePointerEXT"),
        handled_by<SetPointer, &Extensions::clSetKernelArgSVMPointerARM>(
            "clSetKernelArgSVMPointerARM"),
        handled_by<SetExecutionInfo, &Extensions::clSetKernelExecInfoARM>("clSetKernelExecInfoARM"),
        handled_by<SuggestGroup, &Extensions::clGetKernelSuggestedLocalWorkSizeKHR>(
            "clGetKernelSuggestedLocalWorkSizeKHR"),
        handled_by<SuggestGroup, &Extensions::clGetKernelSuggestedLocalWorkSizeKHR>(
            "clGetKernelSuggestedLocalWorkSizeINTEL"),
        function<&Extensions::clCommandNDRangeKernelKHR, WithAll<&launches::record_range>>(
            "clCommandNDRangeKernelKHR"),
        function<&Extensions::clReleaseCommandBufferKHR, WithAll<&release_commands>>(
            "clReleaseCommandBufferKHR"),
        image_command<image_commands::Copy>("clCommandCopyImageKHR"),
        image_command<image_commands::CopyToBuffer>("clCommandCopyImageToBufferKHR"),
        image_command<image_commands::CopyFromBuffer>("clCommandCopyBufferToImageKHR"),
        image_command<image_commands::Fill>("clCommandFillImageKHR"),
        function<&Extensions::clCommandCopyBufferKHR>("clCommandCopyBufferKHR"),
        function<&Extensions::clCommandCopyBufferRectKHR>("clCommandCopyBufferRectKHR"),
        function<&Extensions::clCommandFillBufferKHR>("clCommandFillBufferKHR"),
        function<&Extensions::clGetCommandBufferInfoKHR>("clGetCommandBufferInfoKHR"),
    };
}

inline auto& platforms = lasting<std::vector<cl_platform_id>>();

// `find` asks the driver for a function. A null platform stands for the loader's own choice.
template <class Find> size_t slot_of(cl_platform_id platform, Find find) {
    Extensions found{};
    for (const auto& each : functions())
        if (void* address = find(each.name)) each.keep(found, address);
    Lock lock(tables);
    auto slot = static_cast<size_t>(std::find(platforms.begin(), platforms.end(), platform) -
                                    platforms.begin());
    if (slot == platforms.size() && slot < MOST_PLATFORMS) {
        platforms.push_back(platform);
        of_drivers[slot] = found;
    }
    return slot;
}

template <class Find> void* address_of(cl_platform_id platform, const char* given, Find find) {
    Bytes name = text_of(given);
    if (name == "clCreateProgramWithILKHR")
        return reinterpret_cast<void*>(hook<programs::create_with_il>);
    void* of_the_driver = find(given);
    if (of_the_driver && name == "clGetKernelSubGroupInfoKHR")
        return reinterpret_cast<void*>(
            hook<kernel_info::get_sub_group_info<&Dispatch::clGetKernelSubGroupInfoKHR>>);
    for (const auto& each : functions()) {
        if (!of_the_driver || name != each.name || !each.wrappers[0]) continue;
        size_t slot = slot_of(platform, find);
        return slot < MOST_PLATFORMS ? each.wrappers[slot] : nullptr;
    }
    return of_the_driver;
}

inline void* address_for_platform(cl_platform_id platform, const char* name) {
    return address_of(platform, name, [&](const char* each) {
        return below.clGetExtensionFunctionAddressForPlatform(platform, each);
    });
}

inline void* address(const char* name) {
    return address_of(nullptr, name, below.clGetExtensionFunctionAddress);
}

inline void install(Dispatch& hooks) {
    hooks.clGetExtensionFunctionAddressForPlatform = hook<address_for_platform>;
    hooks.clGetExtensionFunctionAddress = hook<address>;
}

}  // namespace spirkit::extensions
