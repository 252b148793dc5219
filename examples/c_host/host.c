/* Runs a kernel that `spirkit lower` prepared, with no Python at run time. See README.md. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 8, HEIGHT = 4 };

static void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with status %d\n", what, status);
        exit(1);
    }
}

static cl_device_id device_that_takes_spirv(void)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    check(clGetPlatformIDs(16, platforms, &count), "clGetPlatformIDs");
    for (cl_uint i = 0; i < count && i < 16; i++) {
        cl_device_id device;
        char versions[256] = "";
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS &&
            clGetDeviceInfo(device, CL_DEVICE_IL_VERSION, sizeof versions, versions, NULL) == CL_SUCCESS &&
            strstr(versions, "SPIR-V"))
            return device;
    }
    fprintf(stderr, "no device takes SPIR-V\n");
    exit(1);
}

int main(int argc, char **argv)
{
    static char code[1 << 20];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        fprintf(stderr, "usage: host LOWERED.spv\n");
        return 2;
    }
    size_t length = fread(code, 1, sizeof code, file);
    fclose(file);

    cl_int status;
    cl_device_id device = device_that_takes_spirv();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "clCreateCommandQueueWithProperties");
    cl_program program = clCreateProgramWithIL(context, code, length, &status);
    check(status, "clCreateProgramWithIL");
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "clBuildProgram");
    cl_kernel kernel = clCreateKernel(program, "shift", &status);
    check(status, "clCreateKernel");

    cl_uchar input[HEIGHT][WIDTH];
    cl_float output[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            input[y][x] = 10 * x + 50 * y;
    cl_mem src = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof input, input, &status);
    check(status, "clCreateBuffer");
    cl_mem dst = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof output, NULL, &status);
    check(status, "clCreateBuffer");

    /* The device arguments, in the order of the binding plan. `src` has its format built in;
       the sampler and the format of `dst` were left as run-time values. */
    cl_uint width = WIDTH, height = HEIGHT;
    cl_uint sampler_bits = 0x22; /* "clamp_to_edge,linear" in the plan's sampler_bits */
    cl_uint format = CL_R << 16 | CL_FLOAT;
    cl_float distance = 0.5f;
    struct { size_t size; const void *value; } arguments[] = {
        {sizeof src, &src}, {sizeof width, &width}, {sizeof height, &height},
        {sizeof sampler_bits, &sampler_bits},
        {sizeof dst, &dst}, {sizeof width, &width}, {sizeof height, &height}, {sizeof format, &format},
        {sizeof distance, &distance},
    };
    for (cl_uint i = 0; i < sizeof arguments / sizeof *arguments; i++)
        check(clSetKernelArg(kernel, i, arguments[i].size, arguments[i].value), "clSetKernelArg");

    size_t size[] = {WIDTH, HEIGHT};
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, size, NULL, 0, NULL, NULL), "the launch");
    check(clEnqueueReadBuffer(queue, dst, CL_TRUE, 0, sizeof output, output, 0, NULL, NULL), "the read");
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            printf("%5.1f%c", output[y][x] * 255, x + 1 < WIDTH ? ' ' : '\n');
    return 0;
}
