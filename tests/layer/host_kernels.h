/* Programs and kernels. Each `scale` multiplies an image of floats. */

#define SCALE(factor) \
    "kernel void scale(read_only image2d_t src, sampler_t how, write_only image2d_t dst, float by) {" \
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));" \
    "    write_imagef(dst, at, " factor " * read_imagef(src, how, at));" \
    "}"

enum { SIDE = 40, AREA = SIDE * SIDE };
static const size_t WHOLE[] = {SIDE, SIDE, 1};

static float *ramp(void) {
    static __thread float texels[AREA];
    for (int i = 0; i < AREA; i++) texels[i] = i;
    return texels;
}

static cl_kernel scaling(cl_program program, cl_mem src, cl_mem dst, float by) {
    cl_kernel kernel = MADE(clCreateKernel, program, "scale");
    cl_sampler how = MADE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    SET(kernel, 0, src), SET(kernel, 1, how), SET(kernel, 2, dst), SET(kernel, 3, by);
    return kernel;
}

static int is_scaled(cl_command_queue on, cl_mem image, float by) {
    float texels[AREA];
    OK(clEnqueueReadImage(on, image, CL_TRUE, START, WHOLE, 0, 0, texels, NO_EVENTS));
    for (int i = 0; i < AREA; i++)
        if (texels[i] != by * i) return 0;
    return 1;
}

static cl_int launch(cl_kernel kernel) {
    return clEnqueueNDRangeKernel(queue, kernel, 2, NULL, WHOLE, NULL, NO_EVENTS);
}

static int scales_by(cl_program program, float given, float expected) {
    cl_mem dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    OK(launch(scaling(program, new_plane(FLOATS, SIDE, SIDE, ramp()), dst, given)));
    return is_scaled(queue, dst, expected);
}

static cl_program plain(void) { return built(from_source(SCALE("by")), "-cl-kernel-arg-info"); }

static void kernels(void) {
    cl_program program = plain();
    cl_mem src = new_plane(FLOATS, SIDE, SIDE, ramp()), dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_kernel kernel = scaling(program, src, dst, 2), unset = MADE(clCreateKernel, program, "scale");
    EQUAL(strcmp(TEXT(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES), "scale"), 0);
    EQUAL(strcmp(TEXT(clGetProgramInfo, program, CL_PROGRAM_SOURCE), SCALE("by")), 0);
    EQUAL(INFO(cl_uint, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS), 4);
    EQUAL(INFO(cl_program, clGetKernelInfo, kernel, CL_KERNEL_PROGRAM), program);
    EQUAL(strcmp(TEXT(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_NAME), "dst"), 0);
    EQUAL(strcmp(TEXT(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_TYPE_NAME), "image2d_t"), 0);
    EQUAL(INFO(cl_uint, clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_ACCESS_QUALIFIER), CL_KERNEL_ARG_ACCESS_WRITE_ONLY);

    REFUSED(CL_INVALID_KERNEL_NAME, clCreateKernel, program, "other");
    EQUAL(clSetKernelArg(kernel, 4, sizeof src, &src), CL_INVALID_ARG_INDEX);
    EQUAL(clSetKernelArg(kernel, 3, sizeof src, &src), CL_INVALID_ARG_SIZE);
    EQUAL(launch(unset), CL_INVALID_KERNEL_ARGS);
    EQUAL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, WHOLE, XYZ(7, 7), NO_EVENTS), CL_INVALID_WORK_GROUP_SIZE);
    EQUAL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_INVALID_OPERATION);

    cl_kernel twin = MADE(clCloneKernel, kernel);
    float by = 3;
    SET(kernel, 3, by);
    OK(clReleaseProgram(program));
    OK(launch(kernel));
    EQUAL(is_scaled(queue, dst, 3), 1);
    OK(clReleaseKernel(kernel));
    OK(launch(twin));
    EQUAL(is_scaled(queue, dst, 2), 1);

    cl_program wrong = from_source(SCALE("missing"));
    EQUAL(clBuildProgram(wrong, 0, NULL, NULL, NULL, NULL), CL_BUILD_PROGRAM_FAILURE);
    EQUAL(INFO(cl_build_status, clGetProgramBuildInfo, wrong, device, CL_PROGRAM_BUILD_STATUS), CL_BUILD_ERROR);
    EQUAL(!strstr(TEXT(clGetProgramBuildInfo, wrong, device, CL_PROGRAM_BUILD_LOG), "missing"), 0);
    REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel, wrong, "scale");
}

/* An image in the host's memory is scaled into one in a buffer, both with gaps between rows. */
static void shared_memory(void) {
    enum { PITCH = 64 };
    static _Alignas(4096) float given[SIDE][PITCH], got[SIDE][PITCH];
    for (int i = 0; i < AREA; i++) given[i / SIDE][i % SIDE] = i;
    cl_image_desc descriptor = plane(SIDE, SIDE);
    descriptor.image_row_pitch = sizeof *given;
    cl_mem src = MADE(clCreateImage, context, CL_MEM_USE_HOST_PTR, &FLOATS, &descriptor, given);
    descriptor.buffer = MADE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof got, got);
    cl_mem dst = MADE(clCreateImage, context, 0, &FLOATS, &descriptor, NULL);
    EQUAL(INFO(cl_mem, clGetMemObjectInfo, dst, CL_MEM_ASSOCIATED_MEMOBJECT), descriptor.buffer);
    OK(launch(scaling(plain(), src, dst, 2)));
    OK(clEnqueueReadBuffer(queue, descriptor.buffer, CL_TRUE, 0, sizeof got, got, NO_EVENTS));
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < PITCH; x++) EQUAL(got[y][x], 2 * given[y][x]);
    size_t row;
    void *mapped = MADE(clEnqueueMapImage, queue, src, CL_TRUE, CL_MAP_READ, XYZ(2, 3, 0), XYZ(4, 4, 1),
                        &row, NULL, NO_EVENTS);
    EQUAL(mapped, &given[3][2]);
    EQUAL(row, sizeof *given);
    OK(clEnqueueUnmapMemObject(queue, src, mapped, NO_EVENTS));
}

static void linking(void) {
    cl_program header = from_source("float more(float x);");
    cl_program parts[] = {from_source("#include \"own/more.h\"\n" SCALE("more(by)")),
                          from_source("float more(float x) { return x + STEP; }")};
    const char *name = "own/more.h";
    OK(clCompileProgram(parts[0], 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    OK(clCompileProgram(parts[1], 0, NULL, "-D STEP=5", 0, NULL, NULL, NULL, NULL));
    clLinkProgram(context, 0, NULL, NULL, 1, parts, NULL, NULL, &status);
    EQUAL(status, CL_LINK_PROGRAM_FAILURE);
    parts[1] = MADE(clLinkProgram, context, 0, NULL, "-create-library", 1, &parts[1], NULL, NULL);
    EQUAL(scales_by(MADE(clLinkProgram, context, 0, NULL, NULL, 2, parts, NULL, NULL), 2, 7), 1);
}

static void events(void) {
    cl_command_queue_properties offered = INFO(cl_command_queue_properties, clGetDeviceInfo, device, CL_DEVICE_QUEUE_PROPERTIES);
    cl_command_queue loose = MADE(clCreateCommandQueue, context, device,
                                  offered & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
    cl_mem src = new_plane(FLOATS, SIDE, SIDE, NULL), mid = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_mem dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_event gate = MADE(clCreateUserEvent, context), steps[3];
    OK(clEnqueueWriteImage(loose, src, CL_FALSE, START, WHOLE, 0, 0, ramp(), 1, &gate, &steps[0]));
    OK(clEnqueueNDRangeKernel(loose, scaling(plain(), src, mid, 2), 2, NULL, WHOLE, NULL, 1, &steps[0], &steps[1]));
    OK(clEnqueueCopyImage(loose, mid, dst, START, START, WHOLE, 1, &steps[1], &steps[2]));
    OK(clFlush(loose));
    EQUAL(INFO(cl_int, clGetEventInfo, steps[2], CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_RUNNING, 1);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clWaitForEvents(1, &steps[2]));
    EQUAL(is_scaled(loose, dst, 2), 1);
    cl_command_type types[] = {CL_COMMAND_WRITE_IMAGE, CL_COMMAND_NDRANGE_KERNEL, CL_COMMAND_COPY_IMAGE};
    cl_ulong end = 0;
    for (int i = 0; i < 3; i++) {
        EQUAL(INFO(cl_command_type, clGetEventInfo, steps[i], CL_EVENT_COMMAND_TYPE), types[i]);
        cl_ulong start = INFO(cl_ulong, clGetEventProfilingInfo, steps[i], CL_PROFILING_COMMAND_START);
        EQUAL(start >= end, 1);
        end = INFO(cl_ulong, clGetEventProfilingInfo, steps[i], CL_PROFILING_COMMAND_END);
        EQUAL(end >= start, 1);
        OK(clReleaseEvent(steps[i]));
    }
}

static void *scale_often(void *program) {
    static _Atomic int factors;
    cl_command_queue own = MADE(clCreateCommandQueue, context, device, 0);
    for (int round = 0; round < 25; round++) {
        float by = ++factors;
        cl_mem src = new_plane(FLOATS, SIDE, SIDE, ramp()), dst = new_plane(FLOATS, SIDE, SIDE, NULL);
        cl_kernel kernel = scaling(program, src, dst, by);
        OK(clEnqueueNDRangeKernel(own, kernel, 2, NULL, WHOLE, NULL, NO_EVENTS));
        OK(clReleaseKernel(kernel));
        OK(clReleaseMemObject(src));
        EQUAL(is_scaled(own, dst, by), 1);
        OK(clReleaseMemObject(dst));
    }
    return NULL;
}

static void threads(void) {
    pthread_t each[4];
    cl_program program = plain();
    for (int i = 0; i < 4; i++) pthread_create(&each[i], NULL, scale_often, program);
    for (int i = 0; i < 4; i++) pthread_join(each[i], NULL);
}

/* The rest use files in the working folder. */

static unsigned char stored[1 << 20];

static size_t read_file(const char *name) {
    FILE *file = fopen(name, "rb");
    size_t size = fread(stored, 1, sizeof stored, file);
    fclose(file);
    return size;
}

static void write_binary(cl_program program, const char *name) {
    size_t size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    unsigned char *address = stored;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof address, &address, NULL));
    FILE *file = fopen(name, "wb");
    fwrite(stored, 1, size, file);
    fclose(file);
}

static void save(void) { write_binary(built(from_source(SCALE("(by + MORE)")), "-D MORE=1"), "scale.bin"); }

static void load(void) {
    size_t size = read_file("scale.bin"), half = size / 2;
    const unsigned char *address = stored;
    EQUAL(scales_by(built(MADE(clCreateProgramWithBinary, context, 1, &device, &size, &address, NULL), NULL), 2, 3), 1);
    if (!memcmp(stored, "spirkit", 7))
        REFUSED(CL_INVALID_BINARY, clCreateProgramWithBinary, context, 1, &device, &half, &address, NULL);
}

/* The module multiplies by its specialization constant 7 too, which is 1 unless it is set. */
static void il(void) {
    size_t size = read_file("scale.spv");
    EQUAL(!strstr(TEXT(clGetDeviceInfo, device, CL_DEVICE_IL_VERSION), "SPIR-V_1.0"), 0);
    EQUAL(!strstr(TEXT(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS), "cl_khr_il_program"), 0);
    cl_program (*twin)(cl_context, const void *, size_t, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateProgramWithILKHR");
    EQUAL(scales_by(built(MADE(twin, context, stored, size), NULL), 2, 2), 1);
    cl_program program = MADE(clCreateProgramWithIL, context, stored, size);
    float constant = 5;
    int is_rusticl = !strcmp(TEXT(clGetPlatformInfo, platform, CL_PLATFORM_NAME), "rusticl");  /* The layer keeps its status. */
    EQUAL(clSetProgramSpecializationConstant(program, 8, 4, &constant), is_rusticl ? CL_INVALID_VALUE : CL_INVALID_SPEC_ID);
    EQUAL(clSetProgramSpecializationConstant(program, 7, 2, &constant), CL_INVALID_VALUE);
    OK(clSetProgramSpecializationConstant(program, 7, 4, &constant));
    EQUAL(scales_by(built(program, NULL), 2, 10), 1);
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithIL, context, NULL, size);
}
