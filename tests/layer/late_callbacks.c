/* A layer that holds each event's callbacks back until its end, as PoCL 7.1 does on busy cores. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

static cl_icd_dispatch next, ours;

static cl_int at_the_end(cl_event event, cl_int state, void (*call)(cl_event, cl_int, void *), void *data) {
    (void)state;
    return next.clSetEventCallback(event, CL_COMPLETE, call, data);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret) {
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof(cl_layer_api_version))) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size_ret) *size_ret = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_ret,
                   const cl_icd_dispatch **dispatch_ret) {
    size_t slots = sizeof next / sizeof(void *);
    *count_ret = count < slots ? count : slots;
    memcpy(&next, target, *count_ret * sizeof(void *));
    ours.clSetEventCallback = at_the_end;
    *dispatch_ret = &ours;
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_ret,
                                 const cl_icd_dispatch **dispatch_ret, const void *properties) {
    (void)properties;
    return clInitLayer(count, target, count_ret, dispatch_ret);
}

cl_int clDeinitLayer(void) { return CL_SUCCESS; }
