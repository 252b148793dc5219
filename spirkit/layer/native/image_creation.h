// Checks what the host asks of a new image, and finds a place for its texels.
#pragma once

#include "images.h"

namespace spirkit::image_creation {

constexpr cl_mem_flags ACCESS = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
constexpr cl_mem_flags HOST_ACCESS =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags WITH_POINTER = CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
constexpr cl_mem_flags PLACEMENT = WITH_POINTER | CL_MEM_ALLOC_HOST_PTR;
constexpr std::array EXCLUSIVE{ACCESS, HOST_ACCESS, WITH_POINTER,
                               CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR};
constexpr std::array RULED_OUT_BY_PARENT{
    std::pair{CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE | CL_MEM_READ_ONLY},
    std::pair{CL_MEM_READ_ONLY, CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY},
    std::pair{CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_READ_ONLY},
    std::pair{CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY},
    std::pair{CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY},
};

struct Request {
    const cl_mem_properties* properties;
    cl_mem_flags flags;
    const cl_image_format* format;
    const cl_image_desc* descriptor;
    void* memory;
};

inline void check_flags(cl_mem_flags flags) {
    require(!(flags & ~(ACCESS | HOST_ACCESS | PLACEMENT | CL_MEM_KERNEL_READ_AND_WRITE)),
            CL_INVALID_VALUE);
    for (cl_mem_flags group : EXCLUSIVE)
        require(__builtin_popcountll(flags & group) <= 1, CL_INVALID_VALUE);
}

inline bool is_offered(const message::Format& format, const message::ImageKind& kind) {
    return format.is_offered && (!format.is_depth || kind.takes_depth);
}

inline Description describe(const Setup& setup, const Request& request) {
    Description description;
    description.format = request.format ? setup.find_format(*request.format) : nullptr;
    require(description.format != nullptr, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    require(request.descriptor != nullptr, CL_INVALID_IMAGE_DESCRIPTOR);
    const cl_image_desc& given = *request.descriptor;
    description.kind = setup.find_kind(given.image_type);
    bool is_of_a_buffer = given.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
    bool has_right_parent = given.buffer
                                ? is_of_a_buffer || given.image_type == CL_MEM_OBJECT_IMAGE2D
                                : !is_of_a_buffer;
    require(description.kind && has_right_parent && !given.num_samples &&
                given.num_mip_levels <= setup.most_levels,
            CL_INVALID_IMAGE_DESCRIPTOR);
    std::array extents{given.image_width, given.image_height, given.image_depth,
                       given.image_array_size};
    for (size_t axis = 0; axis < description.axes(); axis++) {
        auto [extent, limit] = description.kind->axes[axis];
        description.sizes.at(axis) = extents.at(static_cast<size_t>(extent));
        require(description.sizes[axis] > 0, CL_INVALID_IMAGE_DESCRIPTOR);
        require(description.sizes[axis] <= limit, CL_INVALID_IMAGE_SIZE);
    }
    require(is_offered(*description.format, *description.kind), CL_IMAGE_FORMAT_NOT_SUPPORTED);
    require(
        times(product(description.sizes), description.format->texel) <= setup.largest_image_bytes,
        CL_MEM_OBJECT_ALLOCATION_FAILURE);
    return description;
}

inline Rows hosts_rows(const Image& image, const cl_image_desc& given) {
    const Description& description = image.description;
    Rows rows = description.pitched(description.sizes, given.image_row_pitch,
                                    given.image_slice_pitch, CL_INVALID_IMAGE_DESCRIPTOR);
    size_t slice = description.has_rows_for_layers() ? rows.row_pitch : rows.slice_pitch;
    require(image.row_pitch % rows.texel == 0 && slice % image.row_pitch == 0,
            CL_INVALID_IMAGE_DESCRIPTOR);
    return rows;
}

inline void lay_over(Image& image, const Rows& rows, Owned<cl_mem> buffer, void* address) {
    image.reach = reach_of(buffer);
    image.is_exposed = true;
    image.host_pointer = address;
    image.levels = {
        {{rows, std::move(buffer)}}, static_cast<char*>(address), rows.span(rows.sizes)};
}

inline cl_mem_flags view_buffer(Image& image, const cl_image_desc& given) {
    auto info = below.clGetMemObjectInfo;
    images::require_buffer(given.buffer, CL_INVALID_IMAGE_DESCRIPTOR);
    require(asked<cl_context>(info, given.buffer, CL_MEM_CONTEXT) == image.context->handle,
            CL_INVALID_IMAGE_DESCRIPTOR);
    Rows rows = hosts_rows(image, given);
    require(rows.slice_pitch <= asked<size_t>(info, given.buffer, CL_MEM_SIZE),
            CL_INVALID_IMAGE_SIZE);
    cl_mem_flags flags = buffers::flags_of(given.buffer);
    lay_over(
        image, rows, retained(given.buffer),
        flags & CL_MEM_USE_HOST_PTR ? asked<void*>(info, given.buffer, CL_MEM_HOST_PTR) : nullptr);
    return flags;
}

// The view reads the same channels in another way.
inline cl_mem_flags view_image(Image& image, const cl_image_desc& given, const Image& parent) {
    const Description& own = image.description;
    bool is_alike = given.image_type == CL_MEM_OBJECT_IMAGE2D &&
                    own.kind == parent.description.kind && own.sizes == parent.description.sizes;
    require(is_alike, CL_INVALID_IMAGE_DESCRIPTOR);
    require(own.format->family == parent.description.format->family,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    bool has_same_pitch = !given.image_row_pitch || given.image_row_pitch == parent.row_pitch;
    require(has_same_pitch && parent.level_count <= 1 &&
                parent.context->handle == image.context->handle,
            CL_INVALID_IMAGE_DESCRIPTOR);
    image.levels = parent.levels;
    image.row_pitch = parent.row_pitch;
    image.host_pointer = parent.host_pointer;
    image.reach = parent.reach;
    image.is_exposed = parent.is_exposed;
    return parent.flags;
}

// A view's handle is a buffer of its own, which keeps the parent alive.
inline Owned<cl_mem> make_view(Image& image, const cl_image_desc& given) {
    auto parent = known<Image>.find(given.buffer);
    cl_mem_flags inherited = parent ? view_image(image, given, *parent) : view_buffer(image, given);
    require(!(image.flags & PLACEMENT), CL_INVALID_VALUE);
    for (auto [flag, ruled_out] : RULED_OUT_BY_PARENT)
        require(!(inherited & flag) || !(image.flags & ruled_out), CL_INVALID_VALUE);
    for (cl_mem_flags group : {ACCESS, HOST_ACCESS, PLACEMENT})
        if (!(image.flags & group)) image.flags |= inherited & group;
    image.parent.emplace(given.buffer);
    auto handle = new_buffer(image.context->handle, 1);
    keep_until(cl_mem{handle}, retained(given.buffer));
    return handle;
}

inline void copy_in(Image& image, const Rows& rows, const char* memory) {
    const Surface& home = image.home();
    if (image.levels.address) {
        for (size_t z = 0; z < rows.sizes[2]; z++)
            for (size_t y = 0; y < rows.sizes[1]; y++)
                std::memcpy(image.levels.address + home.at({0, y, z}), memory + rows.at({0, y, z}),
                            home.row_pitch);
        return;
    }
    auto queue = image.context->new_queue(0);
    Steps steps(Queueing{queue, 0, nullptr, nullptr});
    cl_int status = status_of([&] {
        Copier(*image.context, steps).transfer({home, START, image.description}, rows, memory);
    });
    // Also after a failure, nothing may go on reading the host's memory.
    check(below.clFinish(queue));
    check(status);
}

inline Owned<cl_mem> place_texels(Image& image, const cl_image_desc& given, void* memory) {
    bool has_pitches =
        given.image_row_pitch || (given.image_slice_pitch && image.description.has_slices());
    require(given.num_mip_levels <= 1 || !(memory || given.buffer), CL_INVALID_IMAGE_DESCRIPTOR);
    if (given.buffer) return make_view(image, given);
    require(memory || !has_pitches, CL_INVALID_IMAGE_DESCRIPTOR);
    Rows rows = hosts_rows(image, given);
    if (image.flags & CL_MEM_USE_HOST_PTR) {
        lay_over(
            image, rows,
            new_buffer(image.context->handle, rows.span(rows.sizes), CL_MEM_USE_HOST_PTR, memory),
            memory);
    } else {
        image.levels =
            new_levels(*image.context, image.description, std::max(given.num_mip_levels, 1U));
        image.row_pitch = image.home().row_pitch;
        image.reach = {cl_mem{image.home().memory}, 0, 1};
        if (memory) copy_in(image, rows, static_cast<const char*>(memory));
    }
    return image.home().memory;
}

inline cl_mem new_image(const std::shared_ptr<Context>& context, const Request& request) {
    auto image = std::make_shared<Image>();
    image->properties = read_properties(request.properties);
    require(image->properties.size() <= 1, CL_INVALID_PROPERTY);
    check_flags(request.flags);
    image->context = context;
    image->description = describe(context->setup(), request);
    require(!request.memory == !(request.flags & WITH_POINTER), CL_INVALID_HOST_PTR);
    const cl_image_desc& given = *request.descriptor;
    image->flags = request.flags;
    image->level_count = given.num_mip_levels;
    image->row_pitch = given.image_row_pitch ? given.image_row_pitch
                                             : given.image_width * image->description.format->texel;
    auto handle = place_texels(*image, given, request.memory);
    if (!(image->flags & ACCESS)) image->flags |= CL_MEM_READ_WRITE;
    image->handle = known<Image>.add(handle, image);
    return handle.give_up();
}

// The driver is asked for any image that the layer cannot make: it may know more, or mind less.
template <class Create>
cl_mem create_either(cl_context handle, const Request& request, cl_int* status,
                     Create by_the_driver) {
    auto context = contexts::of(handle);
    if (!context->setup().stores_images) return by_the_driver();
    cl_mem image = nullptr;
    cl_int refusal = status_of([&] { image = new_image(context, request); });
    bool views_ours = request.descriptor && known<Image>.find(request.descriptor->buffer);
    if (!image && context->setup().has_driver_images && !views_ours) image = by_the_driver();
    *status = image ? CL_SUCCESS : refusal;
    return image;
}

inline cl_mem create(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                     const cl_image_desc* descriptor, void* memory, cl_int* status) {
    return create_either(context, {nullptr, flags, format, descriptor, memory}, status, [&] {
        return below.clCreateImage(context, flags, format, descriptor, memory, status);
    });
}

inline cl_mem create_with_properties(cl_context context, const cl_mem_properties* properties,
                                     cl_mem_flags flags, const cl_image_format* format,
                                     const cl_image_desc* descriptor, void* memory,
                                     cl_int* status) {
    return create_either(context, {properties, flags, format, descriptor, memory}, status, [&] {
        return below.clCreateImageWithProperties(context, properties, flags, format, descriptor,
                                                 memory, status);
    });
}

// OpenCL 1.1 has no descriptor to blame.
inline cl_mem as_of_old(cl_mem image, cl_int* status) {
    if (*status == CL_INVALID_IMAGE_DESCRIPTOR) *status = CL_INVALID_IMAGE_SIZE;
    return image;
}

inline cl_mem create_2d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                        size_t width, size_t height, size_t row_pitch, void* memory,
                        cl_int* status) {
    cl_image_desc descriptor{CL_MEM_OBJECT_IMAGE2D, width, height, 0, 0, row_pitch, 0, 0, 0, {}};
    cl_mem image =
        create_either(context, {nullptr, flags, format, &descriptor, memory}, status, [&] {
            return below.clCreateImage2D(context, flags, format, width, height, row_pitch, memory,
                                         status);
        });
    return as_of_old(image, status);
}

inline cl_mem create_3d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                        size_t width, size_t height, size_t depth, size_t row_pitch,
                        size_t slice_pitch, void* memory, cl_int* status) {
    cl_image_desc descriptor{CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch,
                             slice_pitch,           0,     0,      {}};
    cl_mem image =
        create_either(context, {nullptr, flags, format, &descriptor, memory}, status, [&] {
            return below.clCreateImage3D(context, flags, format, width, height, depth, row_pitch,
                                         slice_pitch, memory, status);
        });
    return as_of_old(image, status);
}

inline cl_int get_formats(cl_context context, cl_mem_flags flags, cl_mem_object_type type,
                          cl_uint room, cl_image_format* formats, cl_uint* count) {
    const Setup& setup = contexts::of(context)->setup();
    if (!setup.stores_images)
        return below.clGetSupportedImageFormats(context, flags, type, room, formats, count);
    check_flags(flags);
    const auto* kind = setup.find_kind(type);
    require(kind && (room || !formats), CL_INVALID_VALUE);
    cl_uint found = 0;
    for (const auto& each : setup.formats) {
        if (!is_offered(each, *kind)) continue;
        if (formats && found < room)
            formats[found] = {static_cast<cl_uint>(each.order), static_cast<cl_uint>(each.type)};
        found++;
    }
    write_value(count, found);
    return CL_SUCCESS;
}

inline void install(Dispatch& hooks) {
    hooks.clCreateImage = hook<create>;
    hooks.clCreateImageWithProperties = hook<create_with_properties>;
    hooks.clCreateImage2D = hook<create_2d>;
    hooks.clCreateImage3D = hook<create_3d>;
    hooks.clGetSupportedImageFormats = hook<get_formats>;
}

}  // namespace spirkit::image_creation
