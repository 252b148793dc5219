/* A layer that makes any driver one without images, as PoCL's CUDA back end is. */

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch next, ours;

static cl_int answer(const void *data, size_t length, size_t size, void *value, size_t *size_ret) {
    if (value && size < length) return CL_INVALID_VALUE;
    if (value) memcpy(value, data, length);
    if (size_ret) *size_ret = length;
    return CL_SUCCESS;
}

static size_t without_image_words(char *words) {
    size_t kept = 0;
    for (char *rest, *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        size_t length = strlen(word);
        if (strstr(word, "image")) continue;
        memmove(words + kept, word, length);
        words[kept + length] = ' ';
        kept += length + 1;
    }
    words[kept - 1] = 0;
    return kept;
}

static size_t without_image_names(cl_name_version *names, size_t length) {
    size_t kept = 0;
    for (size_t i = 0; i < length / sizeof *names; i++)
        if (!strstr(names[i].name, "image")) names[kept++] = names[i];
    return kept * sizeof *names;
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t size, void *value,
                          size_t *size_ret) {
    _Alignas(cl_name_version) char data[1 << 14];
    size_t length;
    if (next.clGetDeviceInfo(device, name, sizeof data, data, &length)) name |= 1u << 31;
    switch (name) {
    case CL_DEVICE_IMAGE2D_MAX_WIDTH ... CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_MAX_READ_IMAGE_ARGS ... CL_DEVICE_MAX_WRITE_IMAGE_ARGS:
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE ... CL_DEVICE_IMAGE_MAX_ARRAY_SIZE:
    case CL_DEVICE_IMAGE_PITCH_ALIGNMENT ... CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS:
    case CL_DEVICE_MAX_SAMPLERS:
        return answer(memset(data, 0, length), length, size, value, size_ret);
    case CL_DEVICE_EXTENSIONS:
        return answer(data, without_image_words(data), size, value, size_ret);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
    case CL_DEVICE_OPENCL_C_FEATURES:
        return answer(data, without_image_names((void *)data, length), size, value, size_ret);
    }
    return next.clGetDeviceInfo(device, name & ~(1u << 31), size, value, size_ret);
}

static cl_int no_formats(cl_context context, cl_mem_flags flags, cl_mem_object_type type,
                         cl_uint room, cl_image_format *formats, cl_uint *count) {
    (void)context, (void)flags, (void)type, (void)room, (void)formats;
    if (count) *count = 0;
    return CL_SUCCESS;
}

static void *refuse(cl_int *status) {
    if (status) *status = CL_INVALID_OPERATION;
    return NULL;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define REFUSING(name, result, ...) \
    static result name(cl_context context, __VA_ARGS__, cl_int *status) { return refuse(status); }
#define FORMAT cl_mem_flags flags, const cl_image_format *format
REFUSING(image, cl_mem, FORMAT, const cl_image_desc *descriptor, void *pointer)
REFUSING(image_with, cl_mem, const cl_mem_properties *properties, FORMAT,
         const cl_image_desc *descriptor, void *pointer)
REFUSING(image_2d, cl_mem, FORMAT, size_t width, size_t height, size_t pitch, void *pointer)
REFUSING(image_3d, cl_mem, FORMAT, size_t width, size_t height, size_t depth, size_t row,
         size_t slice, void *pointer)
REFUSING(sampler, cl_sampler, cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter)
REFUSING(sampler_with, cl_sampler, const cl_sampler_properties *properties)

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret) {
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    return answer(&version, sizeof version, size, value, size_ret);
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_ret,
                   const cl_icd_dispatch **dispatch_ret) {
    size_t slots = sizeof next / sizeof(void *);
    *count_ret = count < slots ? count : slots;
    /* A second loader in the process leads to the same drivers. */
    if (!next.clGetDeviceInfo) memcpy(&next, target, *count_ret * sizeof(void *));
    ours.clGetDeviceInfo = device_info;
    ours.clGetSupportedImageFormats = no_formats;
    ours.clCreateImage = image;
    ours.clCreateImageWithProperties = image_with;
    ours.clCreateImage2D = image_2d;
    ours.clCreateImage3D = image_3d;
    ours.clCreateSampler = sampler;
    ours.clCreateSamplerWithProperties = sampler_with;
    *dispatch_ret = &ours;
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_ret,
                                 const cl_icd_dispatch **dispatch_ret, const void *properties) {
    return clInitLayer(count, target, count_ret, dispatch_ret);
}

cl_int clDeinitLayer(void) { return CL_SUCCESS; }
