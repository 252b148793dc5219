// The kernels that the driver built. They take an image of the layer's through its twin.
#pragma once

#include "samplers.h"
#include "submitting.h"

namespace spirkit {

class Kernel;

class DriversKernel {
  public:
    using Handle = cl_kernel;

    explicit DriversKernel(cl_kernel handle) : handle_(handle) {}
    DriversKernel(cl_kernel handle, DriversKernel& original)
        : handle_(handle), copied_(original.copied()) {}

    cl_kernel handle() const { return handle_; }

    cl_int set_argument(cl_uint index, size_t size, const void* value) {
        void* given = value && size == sizeof(void*) ? read_value<void*>(value) : nullptr;
        auto image = given ? known<Image>.find(static_cast<cl_mem>(given)) : nullptr;
        require(!given || !samplers::is_own(static_cast<cl_sampler>(given)), CL_INVALID_SAMPLER);
        const Image::Twin* twin = image ? &twin_for(index, *image) : nullptr;
        cl_mem memory = twin ? cl_mem{twin->surface.memory} : nullptr;
        check(below.clSetKernelArg(handle_, index, size,
                                   twin ? static_cast<const void*>(&memory) : value));
        Lock lock(mutex_);
        copied_.erase(index);
        if (twin && !twin->is_shared) copied_[index] = image;
        return CL_SUCCESS;
    }

    // `why` is what the report says of it.
    Submission submission(const Sizes& sizes, cl_command_type command, std::string_view why) {
        Submission launch{handle_, sizes, command};
        for (const auto& [index, weak] : copied()) {
            auto image = weak.lock();
            require(image != nullptr, CL_INVALID_MEM_OBJECT);
            launch.stand_ins.push_back(
                {image, twin_for(index, *image).surface, may_write(index, *image)});
            if (image->parent) launch.views.push_back(image);
        }
        auto name = [&] {
            return asked_text(below.clGetKernelInfo, handle_, CL_KERNEL_FUNCTION_NAME);
        };
        if (report.is_wanted()) launch.label = {name(), "-", "no: " + Bytes(why)};
        if (findings.are_wanted()) say("kernel '" + name() + "' is not checked: " + Bytes(why));
        return launch;
    }

    // The same kernel lowered, which gets the same arguments and may win the launches in a trial.
    std::shared_ptr<Kernel> challenger;
    Bytes why_left =
        "its program was left to the driver";  // What the report says of one without that.

  private:
    using Images = std::map<cl_uint, std::weak_ptr<Image>>;

    Images copied() {
        Lock lock(mutex_);
        return copied_;
    }

    // A driver need not know a kernel's qualifiers.
    bool may_write(cl_uint index, const Image& image) const {
        cl_kernel_arg_access_qualifier access = 0;
        below.clGetKernelArgInfo(handle_, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access,
                                 &access, nullptr);
        return access != CL_KERNEL_ARG_ACCESS_READ_ONLY && !(image.flags & CL_MEM_READ_ONLY);
    }

    const Image::Twin& twin_for(cl_uint index, Image& image) const {
        return images::twin_of(image, [&] { return may_write(index, image); });
    }

    cl_kernel handle_;
    std::mutex mutex_;
    Images copied_;  // The arguments whose twins have memory of their own.
};

}  // namespace spirkit
