// Has the driver build the compiler's code, and keeps its binaries.
#pragma once

#include "setups.h"
#include "threads.h"

namespace spirkit {

inline Owned<cl_program> program_from_source(cl_context context, const Bytes& text) {
    const char* start = text.c_str();
    size_t size = text.size();
    return made(below.clCreateProgramWithSource, context, 1U, &start, &size);
}

inline Owned<cl_program> program_from_binary(cl_context context, const Devices& devices,
                                             const Bytes& binary) {
    std::vector sizes(devices.size(), binary.size());
    std::vector starts(devices.size(), reinterpret_cast<const unsigned char*>(binary.data()));
    return made(below.clCreateProgramWithBinary, context, static_cast<cl_uint>(devices.size()),
                devices.data(), sizes.data(), starts.data(), nullptr);
}

// Before OpenCL 2.1, a driver has only the extension's function.
inline Owned<cl_program> program_from_il(cl_context context, cl_device_id device, bool has_core_il,
                                         const Bytes& il) {
    if (has_core_il) return made(below.clCreateProgramWithIL, context, il.data(), il.size());
    auto create = reinterpret_cast<decltype(Extensions::clCreateProgramWithILKHR)>(
        below.clGetExtensionFunctionAddressForPlatform(platform_of(device),
                                                       "clCreateProgramWithILKHR"));
    require(create != nullptr, CL_INVALID_OPERATION);
    return made(create, context, il.data(), il.size());
}

// With no devices, it builds for all.
inline cl_int build_for(cl_program program, const Devices& devices, const Bytes& options) {
    auto count = static_cast<cl_uint>(devices.size());
    return below.clBuildProgram(program, count, count ? devices.data() : nullptr, options.c_str(),
                                nullptr, nullptr);
}

inline Bytes log_of(cl_program program, cl_device_id device) {
    Bytes log;
    status_of([&] {
        log = asked_text(below.clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
    });
    return log;
}

// Empty if the driver has none.
inline Bytes binary_of(cl_program program, cl_device_id device) {
    Bytes binary;
    status_of([&] {
        auto devices =
            asked_list<cl_device_id>(below.clGetProgramInfo, program, CL_PROGRAM_DEVICES);
        std::vector<Bytes> binaries;
        for (size_t size :
             asked_list<size_t>(below.clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES))
            binaries.emplace_back(size, '\0');
        std::vector<char*> starts;
        starts.reserve(binaries.size());
        for (auto& each : binaries) starts.push_back(each.data());
        check(below.clGetProgramInfo(program, CL_PROGRAM_BINARIES, starts.size() * sizeof(char*),
                                     static_cast<void*>(starts.data()), nullptr));
        // Some drivers list binaries only for the devices that they built for.
        size_t position =
            binaries.size() == 1 ? 0 : position_in(devices, device, CL_INVALID_DEVICE);
        if (position < binaries.size()) binary = std::move(binaries[position]);
    });
    return binary;
}

// One device of a context, with its position in the context's setup.
struct Target {
    cl_context context;
    cl_device_id device;
    const Setup& setup;
    size_t position;

    const message::DeviceSetup& facts() const { return setup.devices.at(position); }
};

// That of the driver's binary of some code, in the cache.
inline Bytes key_of(const Setup& setup, size_t position, const message::Code& code) {
    return digest(setup.drivers_key + wire::encode(position) + wire::encode(code));
}

// The driver's programs, one for each device and code.
class BuiltCode {
  public:
    cl_program program(const Target& target, const message::Code& code) {
        Bytes key = key_of(target.setup, target.position, code);
        return programs_.get(key, [&] {
            Owned<cl_program> built;
            where_the_driver_can_build([&] { built = load_or_build(target, code, key); });
            return built;
        });
    }

    Owned<cl_kernel> new_kernel(const Target& target, const message::Code& code) {
        return made(below.clCreateKernel, program(target, code), code.kernel.c_str());
    }

  private:
    static Owned<cl_program> load_or_build(const Target& target, const message::Code& code,
                                           const Bytes& key) {
        Owned<cl_program> program;
        if (auto binary = target.setup.keeps_binaries ? cache::read(key) : std::nullopt) {
            cl_int status = status_of([&] {
                program = program_from_binary(target.context, {target.device}, *binary);
                check(build_for(program, {target.device}, code.options));
            });
            if (status == CL_SUCCESS) return program;
        }
        program = code.is_il ? program_from_il(target.context, target.device,
                                               target.facts().has_core_il, code.content)
                             : program_from_source(target.context, code.content);
        if (cl_int status = build_for(program, {target.device}, code.options))
            refuse(status, "the driver refused the code of " + code.kernel + ". Its log:\n" +
                               log_of(program, target.device));
        if (target.setup.keeps_binaries)
            if (Bytes binary = binary_of(program, target.device); !binary.empty())
                cache::write(key, binary);
        return program;
    }

    Memo<Bytes, Owned<cl_program>> programs_;
};

template <class T> void set_argument(cl_kernel kernel, size_t index, const T& value) {
    check(below.clSetKernelArg(kernel, static_cast<cl_uint>(index), sizeof(T),
                               static_cast<const void*>(&value)));
}

}  // namespace spirkit
