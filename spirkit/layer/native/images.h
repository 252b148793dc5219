// Images that lie in the driver's buffers, and what they say of themselves.
#pragma once

#include "copies.h"

namespace spirkit {

// The handle of an image of the layer's is a buffer, so its destructor callbacks are the driver's.
struct Image {
    using Handle = cl_mem;

    struct Mapping {
        void* address;
        Surface surface;            // The image's own, or a copy of the region.
        const Surface* write_back;  // Where that copy goes in the end, if anywhere.
        Triple origin;
    };

    // An image of the driver's for its own kernels: over the same memory, or else for copies.
    struct Twin {
        Surface surface;
        bool is_shared;
    };

    const Surface& home() const { return levels.surfaces.at(0); }
    bool is_the_drivers() const { return home().storage == Storage::DRIVERS_IMAGE; }
    bool is_padded() const {
        return home().storage == Storage::ROWS && !home().is_contiguous(home().sizes);
    }

    // Whether lowered kernels can work on the texels where they lie.
    bool suits_kernels() const {
        if (home().storage != Storage::ROWS) return home().storage == Storage::LAYOUT;
        bool is_aligned = number_of(levels.address) % home().texel == 0;
        return description.kind->lies_in_rows && is_aligned &&
               (!is_padded() || context->setup().takes_pitches);
    }

    // The pitches of rows and slices, as OpenCL gives them.
    std::pair<size_t, size_t> pitches(const Surface& surface) const {
        if (description.has_rows_for_layers())
            return {&surface == &home() ? row_pitch : surface.row_pitch, surface.row_pitch};
        return {surface.row_pitch, description.has_slices() ? surface.slice_pitch : 0};
    }

    // The commands of a view name its parent's buffer, and not its own handle.
    void note_use_by(Steps& steps) const {
        if (parent) steps.keep(handle);
    }

    cl_mem handle = nullptr;
    std::shared_ptr<Context> context;
    Description description;
    Levels levels;
    Reach reach;
    bool is_exposed = false;  // Whether a pointer argument can reach its texels.

    // How the host made it.
    cl_mem_flags flags = 0;
    std::vector<cl_mem_properties> properties;
    size_t row_pitch = 0;
    cl_uint level_count = 0;  // Both 0 and 1 mean one.
    void* host_pointer = nullptr;
    std::optional<Held<Image>> parent;  // The buffer or image whose memory it shares.

    std::mutex mutex;
    std::vector<Mapping> mappings;
    std::optional<Twin> twin;
    std::optional<Twin> written_twin;  // If the first is a copy, launches that write have another.
};

namespace images {

// Whether an argument of any type is an image of the layer's.
inline bool is_ours(cl_mem handle) { return known<Image>.references(handle) > 0; }
template <class Other> bool is_ours(Other /*argument*/) { return false; }

inline cl_mem_object_type type_of(cl_mem memory, cl_int invalid) {
    cl_mem_object_type type = 0;
    require(memory && !below.clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, nullptr),
            invalid);
    return type;
}

inline void require_buffer(cl_mem memory, cl_int invalid) {
    require(!is_ours(memory) && type_of(memory, invalid) == CL_MEM_OBJECT_BUFFER, invalid);
}

// Describes an image that the driver made, such as one that is shared with OpenGL.
inline std::shared_ptr<Image> of_the_driver(cl_mem handle) {
    auto info = [&](cl_image_info name) {
        return asked<size_t>(below.clGetImageInfo, handle, name);
    };
    auto type = type_of(handle, CL_INVALID_MEM_OBJECT);
    auto image = std::make_shared<Image>();
    image->handle = handle;
    image->context =
        contexts::of(asked<cl_context>(below.clGetMemObjectInfo, handle, CL_MEM_CONTEXT));
    Description& description = image->description;
    description.kind = image->context->setup().find_kind(type);
    require(description.kind != nullptr, CL_INVALID_MEM_OBJECT);
    description.format = image->context->setup().find_format(
        asked<cl_image_format>(below.clGetImageInfo, handle, CL_IMAGE_FORMAT));
    require(description.format != nullptr, CL_IMAGE_FORMAT_NOT_SUPPORTED);
    constexpr std::array EXTENTS{CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH,
                                 CL_IMAGE_ARRAY_SIZE};
    for (size_t axis = 0; axis < description.axes(); axis++)
        description.sizes.at(axis) =
            info(EXTENTS.at(static_cast<size_t>(description.kind->axes[axis].extent)));
    below.clGetImageInfo(handle, CL_IMAGE_NUM_MIP_LEVELS, sizeof(cl_uint), &image->level_count,
                         nullptr);
    image->levels.surfaces.emplace_back(Rows::tight(description.format->texel, description.sizes),
                                        retained(handle), Storage::DRIVERS_IMAGE);
    image->flags = buffers::flags_of(handle);
    image->reach = {handle, 0, 1};
    return image;
}

inline std::shared_ptr<Image> of_either(cl_mem handle) {
    auto image = known<Image>.find(handle);
    return image ? image : of_the_driver(handle);
}

inline Image::Twin new_twin(Image& image) {
    using message::Extent;
    const Description& description = image.description;
    const Setup& setup = image.context->setup();
    cl_context context = image.context->handle;
    cl_image_format format{static_cast<cl_uint>(description.format->order),
                           static_cast<cl_uint>(description.format->type)};
    cl_image_desc plain{};
    plain.image_type = static_cast<cl_uint>(description.kind->code);
    plain.image_width = description.sizes[0];
    plain.image_height = description.extent(Extent::HEIGHT, 0);
    plain.image_depth = description.extent(Extent::DEPTH, 0);
    plain.image_array_size = description.extent(Extent::LAYERS, 0);
    Owned<cl_mem> twin;
    auto create = [&](cl_mem_flags flags, const cl_image_desc& descriptor, void* memory) {
        return setup.has_driver_images &&
               status_of([&] {
                   twin = made(below.clCreateImage, context, flags, &format, &descriptor, memory);
               }) == CL_SUCCESS;
    };
    // A driver may have a format only for reading, or only for writing.
    cl_mem_flags access = image.flags & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    bool is_shared = false;
    if (image.home().storage == Storage::ROWS && image.level_count <= 1) {
        cl_image_desc pitched = plain;
        char* address = image.levels.address;
        if (image.is_padded())
            std::tie(pitched.image_row_pitch, pitched.image_slice_pitch) =
                image.pitches(image.home());
        if (address && setup.shared_alignment && number_of(address) % setup.shared_alignment == 0)
            is_shared = create(access | CL_MEM_USE_HOST_PTR, pitched, address);
        pitched.buffer = image.home().memory;
        if (!is_shared && image.parent) is_shared = create(access, pitched, nullptr);
    }
    if (is_shared)
        keep_until(cl_mem{twin}, retained(image.handle));
    else if (image.level_count > 1 || !create(access, plain, nullptr))
        refuse(CL_INVALID_MEM_OBJECT,
               "a kernel that the driver built was given an image that the driver cannot hold");
    return {
        {Rows::tight(description.format->texel, description.sizes), twin, Storage::DRIVERS_IMAGE},
        is_shared};
}

// `is_written` is asked only if the answer matters.
template <class Ask> const Image::Twin& twin_of(Image& image, Ask is_written) {
    Lock lock(image.mutex);
    if (!image.twin) image.twin = new_twin(image);
    if (image.twin->is_shared || !is_written()) return *image.twin;
    if (!image.written_twin) image.written_twin = new_twin(image);
    return *image.written_twin;
}

inline cl_int get_image_info(cl_mem handle, cl_image_info name, size_t room, void* value,
                             size_t* size) {
    using message::Extent;
    auto image = known<Image>.find(handle);
    if (!image) return below.clGetImageInfo(handle, name, room, value, size);
    Out out{room, value, size};
    const Description& description = image->description;
    switch (name) {
        case CL_IMAGE_FORMAT:
            return out.as<cl_image_format>({static_cast<cl_uint>(description.format->order),
                                            static_cast<cl_uint>(description.format->type)});
        case CL_IMAGE_ELEMENT_SIZE: return out.as<size_t>(description.format->texel);
        case CL_IMAGE_ROW_PITCH: return out.as<size_t>(image->pitches(image->home()).first);
        case CL_IMAGE_SLICE_PITCH: return out.as<size_t>(image->pitches(image->home()).second);
        case CL_IMAGE_WIDTH: return out.as<size_t>(description.sizes[0]);
        case CL_IMAGE_HEIGHT: return out.as<size_t>(description.extent(Extent::HEIGHT, 0));
        case CL_IMAGE_DEPTH: return out.as<size_t>(description.extent(Extent::DEPTH, 0));
        case CL_IMAGE_ARRAY_SIZE: return out.as<size_t>(description.extent(Extent::LAYERS, 0));
        case CL_IMAGE_BUFFER:
            return out.as<cl_mem>(image->parent ? cl_mem{*image->parent} : nullptr);
        case CL_IMAGE_NUM_MIP_LEVELS: return out.as<cl_uint>(image->level_count);
        case CL_IMAGE_NUM_SAMPLES: return out.as<cl_uint>(0);
        default: return CL_INVALID_VALUE;
    }
}

inline cl_int get_memory_info(cl_mem handle, cl_mem_info name, size_t room, void* value,
                              size_t* size) {
    Out out{room, value, size};
    auto image = known<Image>.find(handle);
    if (!image && name == CL_MEM_FLAGS) return out.as<cl_mem_flags>(buffers::flags_of(handle));
    if (!image) return below.clGetMemObjectInfo(handle, name, room, value, size);
    size_t bytes = 0;
    for (const auto& level : image->levels.surfaces) bytes += level.slice_pitch * level.sizes[2];
    Lock lock(image->mutex);
    switch (name) {
        case CL_MEM_TYPE:
            return out.as<cl_uint>(static_cast<cl_uint>(image->description.kind->code));
        case CL_MEM_FLAGS: return out.as<cl_mem_flags>(image->flags);
        case CL_MEM_SIZE: return out.as<size_t>(bytes);
        case CL_MEM_HOST_PTR: return out.as<void*>(image->host_pointer);
        case CL_MEM_MAP_COUNT: return out.as<cl_uint>(static_cast<cl_uint>(image->mappings.size()));
        case CL_MEM_REFERENCE_COUNT: return out.as<cl_uint>(known<Image>.references(handle));
        case CL_MEM_CONTEXT: return out.as<cl_context>(image->context->handle);
        case CL_MEM_ASSOCIATED_MEMOBJECT:
            return get_image_info(handle, CL_IMAGE_BUFFER, room, value, size);
        case CL_MEM_OFFSET: return out.as<size_t>(0);
        case CL_MEM_USES_SVM_POINTER: return out.as<cl_bool>(CL_FALSE);
        case CL_MEM_PROPERTIES: return out.list(image->properties);
        default: return CL_INVALID_VALUE;
    }
}

// The driver would take an image of the layer's for the buffer that its handle is.
template <auto Dispatch::* function, class Result, class... Parameters>
Result for_buffers(Parameters... arguments) {
    require(!(is_ours(arguments) || ...), CL_INVALID_MEM_OBJECT);
    return (below.*function)(arguments...);
}

template <auto Dispatch::* function, class Result, class... Parameters>
void guard(Result(CL_CALLBACK*& slot)(Parameters...)) {
    slot = hook<for_buffers<function, Result, Parameters...>>;
}

template <auto Dispatch::*... functions> void keep_for_buffers(Dispatch& hooks) {
    (guard<functions>(hooks.*functions), ...);
}

inline void install(Dispatch& hooks) {
    hooks.clGetImageInfo = hook<get_image_info>;
    hooks.clGetMemObjectInfo = hook<get_memory_info>;
    hooks.clRetainMemObject = hook<retain_both<Image>>;
    hooks.clReleaseMemObject = hook<release_both<Image>>;
    keep_for_buffers<&Dispatch::clCreateSubBuffer, &Dispatch::clEnqueueCopyBuffer,
                     &Dispatch::clEnqueueCopyBufferRect, &Dispatch::clEnqueueReadBuffer,
                     &Dispatch::clEnqueueReadBufferRect, &Dispatch::clEnqueueWriteBuffer,
                     &Dispatch::clEnqueueWriteBufferRect, &Dispatch::clEnqueueFillBuffer,
                     &Dispatch::clEnqueueMapBuffer>(hooks);
}

}  // namespace images
}  // namespace spirkit
