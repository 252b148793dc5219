/* Images of several types, in each kind of memory. Rows and slices that the host lays out have gaps. */

typedef enum { IN_DRIVER, IN_HOST, IN_BUFFER } Memory;
typedef struct { const char *kernel; cl_mem_object_type type; Memory memory; size_t size[3]; } Shape;

/* Each kernel multiplies an image. The sampler has to repeat, as the read lies one image further. */
#define SHAPE_KERNELS(prefix, statement) \
    "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n" \
    "#define KERNEL(name, type) kernel void " prefix "##name(read_only type src, sampler_t how, write_only type dst, float by)\n" \
    "#define AT (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0)\n" \
    "KERNEL(plane, image2d_t) {" statement \
    "    float2 beyond = (convert_float2(AT.xy) + 0.5f) / convert_float2(get_image_dim(src)) + 1;" \
    "    write_imagef(dst, AT.xy, by * read_imagef(src, how, beyond)); }" \
    "KERNEL(volume, image3d_t) {" statement "write_imagef(dst, AT, by * read_imagef(src, AT)); }" \
    "KERNEL(rows, image1d_array_t) {" statement "write_imagef(dst, AT.xy, by * read_imagef(src, AT.xy)); }" \
    "KERNEL(line, image1d_buffer_t) {" statement "write_imagef(dst, AT.x, by * read_imagef(src, AT.x)); }"

static size_t texels_in(Shape shape) { return shape.size[0] * shape.size[1] * shape.size[2]; }

static int is_offered(Shape shape) {
    int needs_extension = shape.memory == IN_BUFFER && shape.type == CL_MEM_OBJECT_IMAGE2D;
    return !(needs_extension && lacks("cl_khr_image2d_from_buffer"));
}

/* Its texels are `by` times their number. */
static cl_mem new_shaped(Shape shape, float by) {
    int is_array = shape.type == CL_MEM_OBJECT_IMAGE1D_ARRAY, is_volume = shape.type == CL_MEM_OBJECT_IMAGE3D;
    size_t width = shape.size[0], height = shape.size[1], depth = shape.size[2];
    size_t row = (width / 64 + 1) * 64, slice = row * (height + 1), bytes = sizeof(float) * slice * depth;
    float *texels = NULL;
    OK(posix_memalign((void **)&texels, 4096, bytes));
    memset(texels, 0, bytes);
    for (size_t i = 0; i < texels_in(shape); i++)
        texels[i / width / height * slice + i / width % height * row + i % width] = by * i;
    cl_image_desc descriptor = {
        .image_type = shape.type, .image_width = width, .image_height = height, .image_depth = depth,
        .image_array_size = is_array ? height : 0, .image_row_pitch = height > 1 ? sizeof(float) * row : 0,
        .image_slice_pitch = sizeof(float) * (is_volume ? slice : is_array ? row : 0)};
    if (shape.memory == IN_BUFFER) descriptor.buffer = MADE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, bytes, texels);
    cl_mem_flags flags[] = {[IN_DRIVER] = CL_MEM_COPY_HOST_PTR, [IN_HOST] = CL_MEM_USE_HOST_PTR, [IN_BUFFER] = 0};
    return MADE(clCreateImage, context, flags[shape.memory], &FLOATS, &descriptor, descriptor.buffer ? NULL : texels);
}

static size_t wrong_texels(Shape shape, cl_mem image, float by) {
    float *texels = calloc(texels_in(shape), sizeof *texels);
    OK(clEnqueueReadImage(queue, image, CL_TRUE, START, shape.size, 0, 0, texels, NO_EVENTS));
    size_t wrong = 0;
    for (size_t i = 0; i < texels_in(shape); i++) wrong += texels[i] != by * i;
    if (wrong) printf("in a %s of memory %d:\n", shape.kernel, shape.memory);
    free(texels);
    return wrong;
}

static cl_kernel shape_kernel(cl_program program, const char *prefix, Shape shape, cl_mem src, cl_mem dst, float by) {
    char name[32];
    sprintf(name, "%s%s", prefix, shape.kernel);
    cl_kernel kernel = MADE(clCreateKernel, program, name);
    cl_sampler how = MADE(clCreateSampler, context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST);
    SET(kernel, 0, src), SET(kernel, 1, how), SET(kernel, 2, dst), SET(kernel, 3, by);
    return kernel;
}

static cl_program ordinary_shapes(void) { return built(from_source(SHAPE_KERNELS("ordinary_", "")), NULL); }

/* Two launches, with no order between them, each write half of an image. */
static void halves(void) {
    static const Shape shapes[] = {
        {"plane", CL_MEM_OBJECT_IMAGE2D, IN_HOST, {500, 256, 1}},
        {"plane", CL_MEM_OBJECT_IMAGE2D, IN_BUFFER, {500, 256, 1}},
        {"volume", CL_MEM_OBJECT_IMAGE3D, IN_HOST, {500, 64, 4}},
        {"rows", CL_MEM_OBJECT_IMAGE1D_ARRAY, IN_HOST, {500, 256, 1}},
    };
    cl_command_queue_properties offered = INFO(cl_command_queue_properties, clGetDeviceInfo, device, CL_DEVICE_QUEUE_PROPERTIES);
    cl_command_queue loose = MADE(clCreateCommandQueue, context, device, offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_program program = ordinary_shapes();
    for (const Shape *shape = shapes; shape < shapes + sizeof shapes / sizeof *shapes; shape++) {
        if (!is_offered(*shape)) continue;
        cl_mem dst = new_shaped(*shape, 0);
        cl_kernel kernel = shape_kernel(program, "ordinary_", *shape, new_shaped(*shape, 1), dst, 0);
        size_t half[] = {shape->size[0], shape->size[1] / 2, shape->size[2]};
        for (float by = 1; by < 5; by++) {
            cl_event gate = MADE(clCreateUserEvent, context);
            SET(kernel, 3, by);
            OK(clEnqueueNDRangeKernel(loose, kernel, 3, START, half, NULL, 1, &gate, NULL));
            OK(clEnqueueNDRangeKernel(loose, kernel, 3, XYZ(0, half[1], 0), half, NULL, 1, &gate, NULL));
            OK(clFlush(loose));
            OK(clSetUserEventStatus(gate, CL_COMPLETE));
            OK(clFinish(loose));
            EQUAL(wrong_texels(*shape, dst, by), 0);
        }
    }
}
