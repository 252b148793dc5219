/* What the parts of host.c share. Every expectation is the specification's, so a driver with
   images and SPIR-V meets them without the layer. */

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static __thread cl_int status;
static _Atomic int failures;

static void expect(long got, long expected, const char *file, int line, const char *what) {
    if (got == expected) return;
    printf("%s:%d: %s is %ld, not %ld\n", strrchr(file, '/') + 1, line, what, got, expected);
    fflush(stdout);
    failures++;
}

#define EQUAL(got, expected) expect((long)(got), (long)(expected), __FILE__, __LINE__, #got)
#define OK(call) EQUAL(call, CL_SUCCESS)
#define MADE(create, ...) ({ __auto_type made = create(__VA_ARGS__, &status); OK(status); made; })
#define REFUSED(code, create, ...) (EQUAL(create(__VA_ARGS__, &status), NULL), EQUAL(status, code))
#define INFO(type, query, ...) ({ type value = 0; OK(query(__VA_ARGS__, sizeof value, &value, NULL)); value; })
#define TEXT(query, ...) ({ static char text[1 << 14]; OK(query(__VA_ARGS__, sizeof text, text, NULL)); text; })
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof value, &value))
#define XYZ(...) ((size_t[3]){__VA_ARGS__})
#define NO_EVENTS 0, NULL, NULL
#define START XYZ(0, 0, 0)

static const cl_image_format FLOATS = {CL_R, CL_FLOAT}, BYTES = {CL_RGBA, CL_UNSIGNED_INT8};

static cl_image_desc plane(size_t width, size_t height) {
    return (cl_image_desc){.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
}

static cl_mem new_plane(cl_image_format format, size_t width, size_t height, void *texels) {
    cl_image_desc descriptor = plane(width, height);
    return MADE(clCreateImage, context, texels ? CL_MEM_COPY_HOST_PTR : 0, &format, &descriptor, texels);
}

static cl_program from_source(const char *source) {
    return MADE(clCreateProgramWithSource, context, 1, &source, NULL);
}

static cl_program built(cl_program program, const char *options) {
    cl_int build = clBuildProgram(program, 0, NULL, options, NULL, NULL);
    if (build) puts(TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG));
    OK(build);
    return program;
}

/* Of an extension or a feature of OpenCL C. It is 0 where the device does not list that. */
static cl_version version_of(const char *name) {
    cl_name_version listed[256];
    size_t size;
    cl_device_info list = strncmp(name, "cl_", 3) ? CL_DEVICE_OPENCL_C_FEATURES : CL_DEVICE_EXTENSIONS_WITH_VERSION;
    OK(clGetDeviceInfo(device, list, sizeof listed, listed, &size));
    for (size_t i = 0; i < size / sizeof *listed; i++)
        if (!strcmp(listed[i].name, name)) return listed[i].version;
    return 0;
}

/* A check that the device cannot run says so, and its test may then skip. */
static int lacks(const char *name) { return !version_of(name) && printf("the device lacks %s\n", name); }

/* For what a callback sets, which may come at any time after its cause. */
static int is_set_soon(_Atomic int *flag) {
    for (int i = 0; i < 6000 && !*flag; i++) usleep(10000);
    return *flag;
}
