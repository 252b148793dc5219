// One launch of a lowered kernel: the facts that select its variant, and that variant's arguments.
#pragma once

#include "geometry.h"

namespace spirkit {

class Binding {
  public:
    Binding(Kernel& kernel, const Target& target, const Geometry& asked)
        : kernel_(kernel), target_(target), asked_(asked), images_(kernel.arguments.size()) {
        for (size_t i = 0; i < images_.size(); i++)
            if (parameter(i).takes == message::Takes::IMAGE) images_[i] = image_for(i);
    }

    message::VariantQuestion question() const {
        message::VariantQuestion facts{kernel_.signature.name, target_.position};
        facts.images.reserve(images_.size());
        facts.apart.reserve(images_.size());
        for (size_t i = 0; i < images_.size(); i++) {
            if (images_[i]) facts.images.push_back(facts_of(*images_[i]));
            if (parameter(i).takes == message::Takes::SAMPLER)
                facts.samplers.push_back(kernel_.arguments[i].sampler);
            if (parameter(i).can_be_apart && is_apart(i)) facts.apart.push_back(i);
        }
        facts.is_small = is_small();
        if (kernel_.signature_at(target_.position).uses_groups)
            facts.group = geometry::whole_group(asked_, target_);
        if (!facts.images.empty()) facts.scale = geometry::scale_of(asked_, target_.facts());
        return facts;
    }

    // Sets those of the variant's arguments that may have changed since its latest launch.
    void set_arguments(Instance& instance, bool has_other_sizes) {
        using message::Holds;
        const message::Checks& checks = instance.variant->checks;
        if (size_t bytes = checks.places.size() * checks.slots * sizeof(int64_t))
            noted =
                new_buffer(target_.context, bytes, CL_MEM_COPY_HOST_PTR, Bytes(bytes, '\0').data());
        size_t held = stand_ins.empty() && !noted ? instance.serial : 0;
        instance.serial = 0;
        if (!held) kernel_.apply_settings(instance.kernel);
        cl_uint index = 0;
        for (const auto& each : instance.variant->arguments) {
            bool is_a_size = each.holds == Holds::GLOBAL_SIZE || each.holds == Holds::GLOBAL_OFFSET;
            bool is_fixed = each.holds == Holds::FIXED || each.holds == Holds::VARIABLE;
            if (!held || (is_a_size ? has_other_sizes
                                    : !is_fixed && kernel_.arguments.at(each.source).serial > held))
                check(set(instance, index, each));
            index++;
        }
        if (stand_ins.empty()) instance.serial = kernel_.serial;
    }

    // What the kernel works on, or null for another argument.
    const std::shared_ptr<Image>& image(size_t index) const { return images_.at(index); }

    std::vector<StandIn> stand_ins;
    std::vector<std::shared_ptr<Image>> views;
    Owned<cl_mem> noted;  // The report of a checked variant.

    // The bytes of local memory that the variant needs with these arguments.
    size_t local_bytes(const Variant& variant) const {
        size_t needed = variant.local_bytes;
        for (size_t i = 0; i < images_.size(); i++)
            if (parameter(i).takes == message::Takes::LOCAL)
                needed += std::min(kernel_.arguments[i].size, target_.facts().local_bytes + 1);
        return needed;
    }

  private:
    const message::Parameter& parameter(size_t index) const {
        return kernel_.signature.parameters[index];
    }

    // The argument, or a stand-in if its texels do not lie as the kernel expects them.
    std::shared_ptr<Image> image_for(size_t index) {
        const Argument& argument = kernel_.arguments[index];
        auto image = argument.own_image ? argument.own_image->lock()
                                        : images::of_the_driver(argument.memory());
        require(image != nullptr, CL_INVALID_MEM_OBJECT);
        if (image->parent) views.push_back(image);
        if (!target_.setup.stores_images || image->suits_kernels()) return image;
        require(image->level_count <= 1, CL_IMAGE_FORMAT_NOT_SUPPORTED);
        auto copy = stand_in_of(image->handle);
        if (!copy) {
            copy = std::make_shared<Image>();
            copy->handle = image->handle;
            copy->description = image->description;
            copy->levels = new_levels(kernel_.context, image->description, 1);
            copy->reach = {copy.get(), 0, 1};
        }
        stand_ins.push_back({image, copy->home(), parameter(index).is_written});
        return copy;
    }

    std::shared_ptr<Image> stand_in_of(cl_mem handle) const {
        for (const auto& each : images_)
            if (each && each->handle == handle) return each;
        return nullptr;
    }

    static message::ImageFacts facts_of(const Image& image) {
        const message::Format& format = *image.description.format;
        return {format.order, format.type, image.level_count > 1, image.is_padded(),
                image.levels.largest_room < format.small_bytes};
    }

    Reach reach(size_t index) const {
        const Argument& argument = kernel_.arguments.at(index);
        if (images_[index]) return images_[index]->reach;
        if (argument.set_pointer) return {nullptr, 0, SIZE_MAX};
        if (!argument.reach)
            argument.reach = argument.memory() ? reach_of(argument.memory()) : Reach{};
        return *argument.reach;
    }

    bool is_small() const {
        for (size_t i = 0; i < images_.size(); i++)
            if (parameter(i).takes == message::Takes::BUFFER &&
                reach(i).end - reach(i).start > target_.setup.small_buffer)
                return false;
        return geometry::has_small_ids(asked_, target_.setup);
    }

    bool is_apart(size_t index) const {
        auto is_hidden = [&](size_t at) { return images_.at(at) && !images_[at]->is_exposed; };
        auto meets = [&](size_t other) {
            bool are_images = images_[index] && images_.at(other);
            return (are_images || !(is_hidden(index) || is_hidden(other))) &&
                   reach(index).meets(reach(other));
        };
        return std::none_of(parameter(index).rivals.begin(), parameter(index).rivals.end(), meets);
    }

    const Image& image_at(size_t index) const {
        require(images_.at(index) != nullptr, CL_OUT_OF_RESOURCES);
        return *images_[index];
    }

    static size_t field_of(const Image& image, message::Field field) {
        using message::Field;
        const Description& description = image.description;
        switch (field) {
            case Field::FORMAT: return description.format->order << 16 | description.format->type;
            case Field::LEVELS: return std::max(image.level_count, 1U);
            case Field::ROW_LENGTH: return image.home().row_pitch / image.home().texel;
            case Field::SLICE_ROWS: return image.home().slice_pitch / image.home().row_pitch;
            default: return description.extent(static_cast<message::Extent>(field), 1);
        }
    }

    // The device's `size_t` may be narrower than the host's.
    static void append(Bytes& data, size_t number, size_t bytes) {
        require(bytes >= sizeof number || !(number >> 8 * bytes), CL_INVALID_GLOBAL_WORK_SIZE);
        data += bytes_of(number).substr(0, bytes);
    }

    size_t size_of(size_t index) const {
        const Argument& given = kernel_.arguments.at(index);
        if (parameter(index).takes == message::Takes::LOCAL) return given.size;
        return given.memory() ? asked<size_t>(below.clGetMemObjectInfo, given.memory(), CL_MEM_SIZE)
                              : 0;
    }

    size_t shadow_bytes(const Variant& variant) const {
        size_t taken = local_bytes(variant) + variant.checks.spare_local_bytes;
        return std::max(target_.facts().local_bytes, taken + sizeof(cl_int)) - taken;
    }

    Bytes value_of(const message::DeviceArgument& wanted, const Variant& variant) const {
        using message::Holds;
        Bytes data = wanted.fixed;
        if (wanted.holds == Holds::VARIABLE) data = bytes_of(variant.buffers.at(wanted.source));
        if (wanted.holds == Holds::TEXELS) {
            const Surface& home = image_at(wanted.source).home();
            data = bytes_of(
                cl_mem{wanted.buffer ? home.more.at(wanted.buffer - 1).buffer : home.memory});
        }
        for (auto field : wanted.fields)
            append(data, field_of(image_at(wanted.source), field), sizeof(cl_uint));
        if (wanted.holds == Holds::BOUND && kernel_.arguments.at(wanted.source).set_pointer) {
            say(wanted.if_unknown);
            return Bytes(wanted.size, '\xff');
        }
        if (wanted.holds == Holds::BUFFER_SIZE || wanted.holds == Holds::BOUND)
            append(data, size_of(wanted.source), wanted.size);
        if (wanted.holds == Holds::SHADOW_SIZE) append(data, shadow_bytes(variant), wanted.size);
        if (bool is_size = wanted.holds == Holds::GLOBAL_SIZE;
            is_size || wanted.holds == Holds::GLOBAL_OFFSET) {
            for (size_t each : is_size ? asked_.global : asked_.offset.value_or(START))
                append(data, each, wanted.size);
            append(data, is_size, wanted.size);
        }
        return data;
    }

    cl_int set(Instance& instance, cl_uint index, const message::DeviceArgument& wanted) const {
        if (wanted.holds == message::Holds::SHADOW)
            return below.clSetKernelArg(instance.kernel, index, shadow_bytes(*instance.variant),
                                        nullptr);
        if (cl_mem buffer = noted; wanted.holds == message::Holds::REPORT)
            return below.clSetKernelArg(instance.kernel, index, sizeof(cl_mem),
                                        static_cast<void*>(&buffer));
        if (wanted.holds != message::Holds::GIVEN) {
            Bytes data = value_of(wanted, *instance.variant);
            // Another buffer may have got the same handle, so only numbers are compared.
            if (data == instance.numbers[index]) return CL_SUCCESS;
            check(below.clSetKernelArg(instance.kernel, index, data.size(), data.data()));
            if (wanted.holds != message::Holds::TEXELS) instance.numbers[index] = std::move(data);
            return CL_SUCCESS;
        }
        const Argument& given = kernel_.arguments.at(wanted.source);
        if (given.set_pointer) return given.set_pointer(instance.kernel, index);
        if (!given.value || wanted.size <= given.size)
            return below.clSetKernelArg(instance.kernel, index, given.size, given.address());
        Bytes padded = *given.value + Bytes(wanted.size - given.size, '\0');
        return below.clSetKernelArg(instance.kernel, index, padded.size(), padded.data());
    }

    Kernel& kernel_;
    const Target& target_;
    const Geometry& asked_;
    std::vector<std::shared_ptr<Image>> images_;  // By argument.
};

}  // namespace spirkit
