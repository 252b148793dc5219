// The commands on images, as commands on their buffers.
#pragma once

#include "colours.h"
#include "images.h"

namespace spirkit::image_commands {

constexpr cl_mem_flags NO_READING = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags NO_WRITING = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;

inline Triple region_at(const size_t* region) {
    require(region != nullptr, CL_INVALID_VALUE);
    return read_value<Triple>(region);
}

// Checks the part of an image that a command names. In a mipmap, the level follows the last axis.
inline Corner part_of(const Image& image, const size_t* given, const Triple& region, Steps& steps) {
    Triple origin = region_at(given);
    size_t level = 0;
    if (const size_t axes = image.description.axes(); image.level_count > 1) {
        level = given[axes];
        std::fill(origin.begin() + axes, origin.end(), 0);
    }
    require(level < image.levels.surfaces.size(), CL_INVALID_MIP_LEVEL);
    const Surface& surface = image.levels.surfaces[level];
    for (size_t axis = 0; axis < origin.size(); axis++) {
        size_t whole = surface.sizes[axis];
        require(region[axis] && origin[axis] < whole && region[axis] <= whole - origin[axis],
                CL_INVALID_VALUE);
    }
    image.note_use_by(steps);
    return {surface, origin, image.description};
}

// `Memory` is const for a write.
template <class Memory>
cl_int transfer(cl_command_queue queue, cl_mem handle, cl_bool is_blocking, const size_t* origin,
                const size_t* size, size_t row_pitch, size_t slice_pitch, Memory* memory,
                cl_uint wait_count, const cl_event* waits, cl_event* event) {
    constexpr bool writes = std::is_const_v<Memory>;
    auto image = known<Image>.find(handle);
    if (!image)
        return std::get<writes>(std::pair(below.clEnqueueReadImage, below.clEnqueueWriteImage))(
            queue, handle, is_blocking, origin, size, row_pitch, slice_pitch, memory, wait_count,
            waits, event);
    Steps steps(Queueing{queue, wait_count, waits, event});
    Triple region = region_at(size);
    Corner part = part_of(*image, origin, region, steps);
    require(memory != nullptr, CL_INVALID_VALUE);
    require(!(image->flags & (writes ? NO_WRITING : NO_READING)), CL_INVALID_OPERATION);
    Rows host = image->description.pitched(region, row_pitch, slice_pitch, CL_INVALID_VALUE);
    Copier(*image->context, steps).transfer(part, host, memory);
    return steps.finish(writes ? CL_COMMAND_WRITE_IMAGE : CL_COMMAND_READ_IMAGE, is_blocking);
}

// A queue and a command buffer both take the next four.

struct Copy {
    static constexpr auto enqueue = &Dispatch::clEnqueueCopyImage;
    static constexpr auto record = &Extensions::clCommandCopyImageKHR;

    static cl_int run(Steps& steps, cl_mem source, cl_mem target, const size_t* here,
                      const size_t* there, const size_t* size) {
        auto one = images::of_either(source);
        auto other = images::of_either(target);
        require(one->description.format == other->description.format, CL_IMAGE_FORMAT_MISMATCH);
        Triple region = region_at(size);
        Corner from = part_of(*one, here, region, steps);
        Corner to = part_of(*other, there, region, steps);
        bool is_apart = &from.surface != &to.surface;
        for (size_t axis = 0; axis < region.size(); axis++) {
            auto [low, high] = std::minmax(from.origin[axis], to.origin[axis]);
            is_apart |= high - low >= region[axis];
        }
        require(is_apart, CL_MEM_COPY_OVERLAP);
        Copier(*one->context, steps).copy(from, to, region);
        return steps.finish(CL_COMMAND_COPY_IMAGE);
    }
};

inline Surface in_buffer(const Image& image, cl_mem buffer, size_t offset, const Triple& region) {
    require(!image.parent || buffer != *image.parent, CL_INVALID_MEM_OBJECT);
    images::require_buffer(buffer, CL_INVALID_MEM_OBJECT);
    Rows rows = Rows::tight(image.home().texel, region, offset);
    auto size = asked<size_t>(below.clGetMemObjectInfo, buffer, CL_MEM_SIZE);
    require(offset <= size && rows.span(region) <= size - offset, CL_INVALID_VALUE);
    return {rows, retained(buffer)};
}

struct CopyToBuffer {
    static constexpr auto enqueue = &Dispatch::clEnqueueCopyImageToBuffer;
    static constexpr auto record = &Extensions::clCommandCopyImageToBufferKHR;

    static cl_int run(Steps& steps, cl_mem source, cl_mem buffer, const size_t* origin,
                      const size_t* size, size_t offset) {
        auto image = images::of_either(source);
        Triple region = region_at(size);
        Corner from = part_of(*image, origin, region, steps);
        Surface rows = in_buffer(*image, buffer, offset, region);
        Copier(*image->context, steps).copy(from, {rows, START, image->description}, region);
        return steps.finish(CL_COMMAND_COPY_IMAGE_TO_BUFFER);
    }
};

struct CopyFromBuffer {
    static constexpr auto enqueue = &Dispatch::clEnqueueCopyBufferToImage;
    static constexpr auto record = &Extensions::clCommandCopyBufferToImageKHR;

    static cl_int run(Steps& steps, cl_mem buffer, cl_mem target, size_t offset,
                      const size_t* origin, const size_t* size) {
        auto image = images::of_either(target);
        Triple region = region_at(size);
        Corner to = part_of(*image, origin, region, steps);
        Surface rows = in_buffer(*image, buffer, offset, region);
        Copier(*image->context, steps).copy({rows, START, image->description}, to, region);
        return steps.finish(CL_COMMAND_COPY_BUFFER_TO_IMAGE);
    }
};

struct Fill {
    static constexpr auto enqueue = &Dispatch::clEnqueueFillImage;
    static constexpr auto record = &Extensions::clCommandFillImageKHR;

    static cl_int run(Steps& steps, cl_mem target, const void* colour, const size_t* origin,
                      const size_t* size) {
        auto image = images::of_either(target);
        Triple region = region_at(size);
        Corner to = part_of(*image, origin, region, steps);
        require(colour != nullptr, CL_INVALID_VALUE);
        Copier(*image->context, steps)
            .fill(to, region, colours::texel_of(*image->description.format, colour));
        return steps.finish(CL_COMMAND_FILL_IMAGE);
    }
};

// The two hooks of such a command. They leave it to the driver if it names no image of the layer's.
template <class Command, class Run = decltype(&Command::run)> struct Hooks;

template <class Command, class... Own> struct Hooks<Command, cl_int (*)(Steps&, Own...)> {
    static cl_int enqueue(cl_command_queue queue, Own... own, cl_uint wait_count,
                          const cl_event* waits, cl_event* event) {
        if (!(images::is_ours(own) || ...))
            return (below.*Command::enqueue)(queue, own..., wait_count, waits, event);
        Steps steps(Queueing{queue, wait_count, waits, event});
        return Command::run(steps, own...);
    }

    static cl_int record(const Extensions& driver, cl_command_buffer_khr buffer,
                         cl_command_queue queue, const cl_command_properties_khr* properties,
                         Own... own, cl_uint wait_count, const cl_sync_point_khr* waits,
                         cl_sync_point_khr* point, cl_mutable_command_khr* handle) {
        if (!(images::is_ours(own) || ...))
            return (driver.*Command::record)(buffer, queue, properties, own..., wait_count, waits,
                                             point, handle);
        require(!handle, CL_INVALID_VALUE);
        Steps steps(Recording{&driver, buffer, queue, properties, wait_count, waits, point});
        return Command::run(steps, own...);
    }
};

inline void check_mapping(const Image& image, cl_map_flags flags) {
    require(flags == CL_MAP_WRITE_INVALIDATE_REGION || !(flags & ~(CL_MAP_READ | CL_MAP_WRITE)),
            CL_INVALID_VALUE);
    cl_mem_flags forbidding =
        (flags & CL_MAP_READ ? NO_READING : 0) | (flags & ~CL_MAP_READ ? NO_WRITING : 0);
    require(!(image.flags & forbidding), CL_INVALID_OPERATION);
}

inline void* map(cl_command_queue queue, cl_mem handle, cl_bool is_blocking, cl_map_flags flags,
                 const size_t* origin, const size_t* size, size_t* row_pitch, size_t* slice_pitch,
                 cl_uint wait_count, const cl_event* waits, cl_event* event, cl_int* status) {
    auto image = known<Image>.find(handle);
    if (!image)
        return below.clEnqueueMapImage(queue, handle, is_blocking, flags, origin, size, row_pitch,
                                       slice_pitch, wait_count, waits, event, status);
    Steps steps(Queueing{queue, wait_count, waits, event});
    Triple region = region_at(size);
    Corner part = part_of(*image, origin, region, steps);
    check_mapping(*image, flags);
    require(row_pitch && (slice_pitch || !image->description.has_slices()), CL_INVALID_VALUE);
    Image::Mapping mapping{nullptr, part.surface, nullptr, part.origin};
    size_t start = part.surface.at(part.origin);
    auto pitches = image->pitches(part.surface);
    bool is_in_place = image->host_pointer || (part.surface.storage == Storage::ROWS &&
                                               image->context->setup().shared_alignment);
    if (!part.surface.is_contiguous(region) && is_in_place) {
        if (flags == CL_MAP_WRITE_INVALIDATE_REGION) flags = CL_MAP_WRITE;  // The gaps stay valid.
    } else if (!part.surface.is_contiguous(region)) {  // Other mappings may have the gaps.
        mapping.surface =
            new_block(image->context->handle, part.surface.texel, region, CL_MEM_ALLOC_HOST_PTR);
        if (flags != CL_MAP_READ) mapping.write_back = &part.surface;
        if (flags != CL_MAP_WRITE_INVALIDATE_REGION)
            Copier(*image->context, steps)
                .copy(part, {mapping.surface, START, image->description}, region);
        start = 0;
        pitches = image->pitches(mapping.surface);
    }
    auto map_buffer = [&](auto... arguments) {
        mapping.address = below.clEnqueueMapBuffer(arguments..., status);
        return *status;
    };
    steps.enqueue(map_buffer, cl_mem{mapping.surface.memory}, CL_FALSE, flags, start,
                  mapping.surface.span(region));
    write_value(row_pitch, pitches.first);
    write_value(slice_pitch, pitches.second);
    {
        Lock lock(image->mutex);
        image->mappings.push_back(mapping);
    }
    steps.finish(CL_COMMAND_MAP_IMAGE, is_blocking);
    return mapping.address;
}

inline cl_int unmap(cl_command_queue queue, cl_mem handle, void* address, cl_uint wait_count,
                    const cl_event* waits, cl_event* event) {
    auto image = known<Image>.find(handle);
    if (!image)
        return below.clEnqueueUnmapMemObject(queue, handle, address, wait_count, waits, event);
    Steps steps(Queueing{queue, wait_count, waits, event});
    std::unique_lock lock(image->mutex);
    auto& mappings = image->mappings;
    auto found = std::find_if(mappings.begin(), mappings.end(),
                              [&](auto& each) { return each.address == address; });
    require(found != mappings.end(), CL_INVALID_VALUE);
    steps.enqueue(below.clEnqueueUnmapMemObject, cl_mem{found->surface.memory}, address);
    Image::Mapping mapping = std::move(*found);
    mappings.erase(found);
    lock.unlock();
    if (mapping.write_back)
        Copier(*image->context, steps)
            .copy({mapping.surface, START, image->description},
                  {*mapping.write_back, mapping.origin, image->description}, mapping.surface.sizes);
    image->note_use_by(steps);
    return steps.finish(CL_COMMAND_UNMAP_MEM_OBJECT);
}

inline void install(Dispatch& hooks) {
    hooks.clEnqueueReadImage = hook<transfer<void>>;
    hooks.clEnqueueWriteImage = hook<transfer<const void>>;
    hooks.clEnqueueCopyImage = hook<Hooks<Copy>::enqueue>;
    hooks.clEnqueueCopyImageToBuffer = hook<Hooks<CopyToBuffer>::enqueue>;
    hooks.clEnqueueCopyBufferToImage = hook<Hooks<CopyFromBuffer>::enqueue>;
    hooks.clEnqueueFillImage = hook<Hooks<Fill>::enqueue>;
    hooks.clEnqueueMapImage = hook<map>;
    hooks.clEnqueueUnmapMemObject = hook<unmap>;
}

}  // namespace spirkit::image_commands
