// New memory, and the addresses that a buffer covers.
//
// Some hosts read a buffer that they never wrote, and get by because a young heap holds zeros.
// The layer changes what the heap holds, so it clears small buffers.
#pragma once

#include "contexts.h"
#include "steps.h"

namespace spirkit {

// Memory that two arguments may share.
struct Reach {
    // A whole buffer, or null for all that has an address in the host.
    const void* owner = nullptr;
    size_t start = 0, end = 0;

    bool meets(const Reach& other) const {
        return owner == other.owner && start < other.end && other.start < end;
    }
};

inline size_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

inline Reach reach_of(cl_mem buffer) {
    auto* parent = asked<cl_mem>(below.clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
    Reach reach{parent ? parent : buffer};
    if (parent) reach.start = asked<size_t>(below.clGetMemObjectInfo, buffer, CL_MEM_OFFSET);
    cl_mem whole = parent ? parent : buffer;
    if (asked<cl_mem_flags>(below.clGetMemObjectInfo, whole, CL_MEM_FLAGS) & CL_MEM_USE_HOST_PTR) {
        reach.owner = nullptr;
        reach.start += number_of(asked<void*>(below.clGetMemObjectInfo, whole, CL_MEM_HOST_PTR));
    }
    reach.end = reach.start + asked<size_t>(below.clGetMemObjectInfo, buffer, CL_MEM_SIZE);
    return reach;
}

inline Owned<cl_mem> new_buffer(cl_context context, size_t size, cl_mem_flags flags = 0,
                                void* memory = nullptr) {
    return made(below.clCreateBuffer, context, CL_MEM_READ_WRITE | flags, size, memory);
}

// A buffer for texels. If it has an address, an image of the driver's can lie there too.
struct Allocation {
    Owned<cl_mem> buffer;
    char* address = nullptr;
};

inline Allocation allocate(Context& context, size_t size) {
    const Setup& setup = context.setup();
    size = std::max<size_t>(size, 1);  // A format may have nothing for a plane's buffer.
    if (!setup.shared_alignment) return {new_buffer(context.handle, size)};
    std::unique_ptr<void, void (*)(void*)> memory(
        os::allocate(size, setup.shared_alignment, size >= setup.huge_page_bytes), os::release);
    auto* address = static_cast<char*>(memory.get());
    if (size <= setup.zeroed_bytes) std::memset(address, 0, size);
    auto buffer = new_buffer(context.handle, size, CL_MEM_USE_HOST_PTR, address);
    keep_until(cl_mem{buffer}, std::move(memory));
    return {std::move(buffer), address};
}

namespace buffers {

// The host's buffers that got their zeros through a flag that the host did not give.
inline auto& cleared = lasting<std::set<cl_mem>>();

inline void CL_CALLBACK forget(cl_mem buffer, void* /*unused*/) {
    Lock lock(tables);
    cleared.erase(buffer);
}

template <class Create>
cl_mem create_cleared(cl_context handle, cl_mem_flags flags, size_t size, void* memory,
                      Create create) {
    auto context = known<Context>.find(handle);
    bool has_contents = memory || (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR));
    if (has_contents || !context || !size || size > context->setup().zeroed_bytes)
        return create(flags, memory);
    cl_mem buffer = create(flags | CL_MEM_COPY_HOST_PTR, Bytes(size, '\0').data());
    if (buffer && below.clSetMemObjectDestructorCallback(buffer, forget, nullptr) == CL_SUCCESS) {
        Lock lock(tables);
        cleared.insert(buffer);
    }
    return buffer;
}

inline cl_mem create(cl_context context, cl_mem_flags flags, size_t size, void* memory,
                     cl_int* status) {
    return create_cleared(context, flags, size, memory, [&](cl_mem_flags all, void* contents) {
        return below.clCreateBuffer(context, all, size, contents, status);
    });
}

inline cl_mem create_with_properties(cl_context context, const cl_mem_properties* properties,
                                     cl_mem_flags flags, size_t size, void* memory,
                                     cl_int* status) {
    auto by_the_driver = [&](cl_mem_flags all, void* contents) {
        return below.clCreateBufferWithProperties(context, properties, all, size, contents, status);
    };
    if (properties && *properties) return by_the_driver(flags, memory);
    return create_cleared(context, flags, size, memory, by_the_driver);
}

// The flags of one of the driver's memory objects, as the host gave them.
inline cl_mem_flags flags_of(cl_mem memory) {
    auto flags = asked<cl_mem_flags>(below.clGetMemObjectInfo, memory, CL_MEM_FLAGS);
    while (memory && (flags & CL_MEM_COPY_HOST_PTR)) {
        {
            Lock lock(tables);
            if (cleared.count(memory)) return flags & ~CL_MEM_COPY_HOST_PTR;
        }
        memory = asked<cl_mem>(below.clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT);
    }
    return flags;
}

inline void install(Dispatch& hooks) {
    hooks.clCreateBuffer = hook<create>;
    hooks.clCreateBufferWithProperties = hook<create_with_properties>;
}

}  // namespace buffers
}  // namespace spirkit
