/* cl_khr_mipmap_image and its writes, which none of the tested drivers has. */

static void mipmaps(void) {
    EQUAL(strstr(TEXT(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS), "cl_khr_mipmap_image_writes") != NULL, 1);
    cl_image_desc descriptor = plane(9, 4);
    descriptor.num_mip_levels = 3;
    cl_mem src = MADE(clCreateImage, context, 0, &FLOATS, &descriptor, NULL);
    cl_mem dst = MADE(clCreateImage, context, 0, &FLOATS, &descriptor, NULL);
    float texels[36] = {0};
    EQUAL(INFO(cl_uint, clGetImageInfo, src, CL_IMAGE_NUM_MIP_LEVELS), 3);
    for (size_t level = 0; level < 3; level++)
        OK(clEnqueueFillImage(queue, src, (float[4]){100 * level}, XYZ(0, 0, level), XYZ(9 >> level, 4 >> level, 1), NO_EVENTS));
    EQUAL(clEnqueueReadImage(queue, src, CL_TRUE, XYZ(0, 0, 3), XYZ(1, 1, 1), 0, 0, texels, NO_EVENTS), CL_INVALID_MIP_LEVEL);
    EQUAL(clEnqueueReadImage(queue, src, CL_TRUE, XYZ(0, 0, 1), XYZ(5, 1, 1), 0, 0, texels, NO_EVENTS), CL_INVALID_VALUE);

    cl_sampler_properties between[] = {CL_SAMPLER_MIP_FILTER_MODE_KHR, CL_FILTER_LINEAR, 0};
    cl_sampler how = MADE(clCreateSamplerWithProperties, context, between);
    cl_program program = built(from_source(
        "#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable\n"
        "#pragma OPENCL EXTENSION cl_khr_mipmap_image_writes : enable\n"
        "kernel void blend(read_only image2d_t src, sampler_t how, write_only image2d_t dst) {"
        "    int x = get_global_id(0);"
        "    write_imagef(dst, (int2)(x, 1), 1, read_imagef(src, how, (float2)(0.5f), x * 0.75f));"
        "}"), "-cl-std=CL2.0");
    cl_kernel kernel = MADE(clCreateKernel, program, "blend");
    SET(kernel, 0, src), SET(kernel, 1, how), SET(kernel, 2, dst);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, XYZ(4), NULL, NO_EVENTS));
    OK(clEnqueueCopyImage(queue, dst, src, XYZ(0, 1, 1), XYZ(5, 3, 0), XYZ(4, 1, 1), NO_EVENTS));
    OK(clEnqueueReadImage(queue, src, CL_TRUE, XYZ(4, 3, 0), XYZ(5, 1, 1), 0, 0, texels, NO_EVENTS));
    EQUAL(memcmp(texels, (float[]){0, 0, 75, 150, 200}, 5 * sizeof(float)), 0);
}
