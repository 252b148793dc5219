// Samplers. The handle is the driver's where it can make one, so that its own kernels take it.
#pragma once

#include "contexts.h"

namespace spirkit {

struct Sampler {
    using Handle = cl_sampler;

    static constexpr size_t LARGEST_FLOAT = 0x7f7fffff;

    explicit Sampler(cl_context owner) : context(retained(owner)), own(owner) {}

    Owned<cl_context> context;
    OwnHandle<cl_sampler> own;
    message::SamplerFacts modes{CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, CL_FILTER_NEAREST,
                                0,       LARGEST_FLOAT};
    std::vector<cl_sampler_properties> properties;
};

namespace samplers {

struct Mode {
    cl_sampler_info name;
    size_t message::SamplerFacts::* member;
    size_t least, most;
};

// The limits are floats, in the low half of a property.
constexpr std::array<Mode, 6> MODES{{
    {CL_SAMPLER_NORMALIZED_COORDS, &message::SamplerFacts::normalized, CL_FALSE, CL_TRUE},
    {CL_SAMPLER_ADDRESSING_MODE, &message::SamplerFacts::addressing, CL_ADDRESS_NONE,
     CL_ADDRESS_MIRRORED_REPEAT},
    {CL_SAMPLER_FILTER_MODE, &message::SamplerFacts::filter, CL_FILTER_NEAREST, CL_FILTER_LINEAR},
    {CL_SAMPLER_MIP_FILTER_MODE_KHR, &message::SamplerFacts::mip_filter, CL_FILTER_NEAREST,
     CL_FILTER_LINEAR},
    {CL_SAMPLER_LOD_MIN_KHR, &message::SamplerFacts::lod_min, 0, SIZE_MAX},
    {CL_SAMPLER_LOD_MAX_KHR, &message::SamplerFacts::lod_max, 0, SIZE_MAX},
}};

inline const Mode* find_mode(cl_ulong name) {
    for (const auto& each : MODES)
        if (each.name == name) return &each;
    return nullptr;
}

// Null if the properties are not those of a sampler that the layer knows.
inline std::shared_ptr<Sampler> described(cl_context context,
                                          const std::vector<cl_sampler_properties>& listed) {
    auto sampler = std::make_shared<Sampler>(context);
    std::set<const Mode*> given;
    for (size_t i = 0; i + 1 < listed.size(); i += 2) {
        const Mode* mode = find_mode(listed[i]);
        size_t value = listed[i + 1];
        if (!mode || !given.insert(mode).second || value < mode->least || value > mode->most)
            return nullptr;
        sampler->modes.*mode->member = static_cast<cl_uint>(value);
    }
    return sampler;
}

template <class Create>
cl_sampler create_either(cl_context context, const std::shared_ptr<Sampler>& sampler,
                         cl_int* status, Create by_the_driver) {
    const Setup& setup = contexts::of(context)->setup();
    cl_sampler handle = nullptr;
    if (!setup.stores_images || (!sampler && setup.has_driver_images)) {
        handle = by_the_driver();
    } else {
        require(sampler != nullptr, CL_INVALID_VALUE);
        const auto& modes = sampler->modes;
        if (setup.has_driver_images)
            handle = below.clCreateSampler(context, static_cast<cl_bool>(modes.normalized),
                                           static_cast<cl_uint>(modes.addressing),
                                           static_cast<cl_uint>(modes.filter), status);
        if (!handle) handle = sampler->own.get();
        *status = CL_SUCCESS;
    }
    return handle && sampler ? known<Sampler>.add(handle, sampler) : handle;
}

inline cl_sampler create(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                         cl_filter_mode filter, cl_int* status) {
    auto sampler =
        described(context, {CL_SAMPLER_NORMALIZED_COORDS, normalized, CL_SAMPLER_ADDRESSING_MODE,
                            addressing, CL_SAMPLER_FILTER_MODE, filter});
    return create_either(context, sampler, status, [&] {
        return below.clCreateSampler(context, normalized, addressing, filter, status);
    });
}

inline cl_sampler create_with_properties(cl_context context,
                                         const cl_sampler_properties* properties, cl_int* status) {
    auto sampler = described(context, read_properties(properties));
    if (sampler) sampler->properties = read_properties(properties);
    return create_either(context, sampler, status, [&] {
        return below.clCreateSamplerWithProperties(context, properties, status);
    });
}

inline bool is_own(cl_sampler handle) {
    auto sampler = known<Sampler>.find(handle);
    return sampler && sampler->own.get() == handle;
}

inline message::SamplerFacts modes_of(cl_sampler handle) {
    auto sampler = known<Sampler>.find(handle);
    require(sampler != nullptr, CL_INVALID_SAMPLER);
    return sampler->modes;
}

inline cl_int add_reference(cl_sampler handle) {
    return is_own(handle) && known<Sampler>.retain(handle) ? CL_SUCCESS
                                                           : retain_both<Sampler>(handle);
}

inline cl_int drop_reference(cl_sampler handle) {
    return is_own(handle) && known<Sampler>.release(handle) ? CL_SUCCESS
                                                            : release_both<Sampler>(handle);
}

inline cl_int get_info(cl_sampler handle, cl_sampler_info name, size_t room, void* value,
                       size_t* size) {
    auto sampler = known<Sampler>.find(handle);
    if (!sampler || !contexts::of(sampler->context)->setup().stores_images)
        return below.clGetSamplerInfo(handle, name, room, value, size);
    Out out{room, value, size};
    if (const Mode* mode = find_mode(name))
        return out.as<cl_uint>(static_cast<cl_uint>(sampler->modes.*mode->member));
    switch (name) {
        case CL_SAMPLER_REFERENCE_COUNT: return out.as<cl_uint>(known<Sampler>.references(handle));
        case CL_SAMPLER_CONTEXT: return out.as<cl_context>(sampler->context);
        case CL_SAMPLER_PROPERTIES: return out.list(sampler->properties);
        default: return CL_INVALID_VALUE;
    }
}

inline void install(Dispatch& hooks) {
    hooks.clCreateSampler = hook<create>;
    hooks.clCreateSamplerWithProperties = hook<create_with_properties>;
    hooks.clRetainSampler = hook<add_reference>;
    hooks.clReleaseSampler = hook<drop_reference>;
    hooks.clGetSamplerInfo = hook<get_info>;
}

}  // namespace samplers
}  // namespace spirkit
