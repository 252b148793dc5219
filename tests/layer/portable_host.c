/* A host that needs nothing but OpenCL. With an argument, its kernel writes past its buffer. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

static const char *source =
    "const sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;\n"
    "kernel void blur(read_only image2d_t src, global float *out) {\n"
    "    int x = get_global_id(0);\n"
    "    out[x] = read_imagef(src, smooth, (float2)(x + 1, 0.5f)).x;\n"
    "}\n";

int main(int count, char **words) {
    (void)words;
    float pixels[32] = {0, 2, 4, 8};
    size_t width = 32 + (count > 1);
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL)) return 2;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) return 3;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_image_format grey = {CL_R, CL_FLOAT};
    cl_image_desc row = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 32, .image_height = 1};
    cl_mem src = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &grey, &row, pixels, NULL);
    cl_mem out = clCreateBuffer(context, 0, sizeof pixels, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL)) return 4;
    cl_kernel blur = clCreateKernel(program, "blur", NULL);
    if (clSetKernelArg(blur, 0, sizeof src, &src) || clSetKernelArg(blur, 1, sizeof out, &out) ||
        clEnqueueNDRangeKernel(queue, blur, 1, NULL, &width, NULL, 0, NULL, NULL) ||
        clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL))
        return 5;
    printf("%g %g %g %g\n", pixels[0], pixels[1], pixels[2], pixels[3]);
    return 0;
}
