/* Commands that wait, fail or do nothing, and what a host changes after a step. */

static cl_int state_of(cl_event event) { return INFO(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS); }

static int ends_soon(cl_event event) {
    for (int i = 0; i < 6000 && state_of(event) > CL_COMPLETE; i++) usleep(10000);
    return state_of(event) == CL_COMPLETE;
}

/* The driver's kernel reads a copy of memory that is so little aligned. One launch waits, and then fails. */
static void independent_readers(void) {
    static _Alignas(4096) float texels[4 + AREA];
    memcpy(texels + 4, ramp(), AREA * sizeof *texels);
    cl_image_desc descriptor = plane(SIDE, SIDE);
    cl_mem src = MADE(clCreateImage, context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, &FLOATS, &descriptor, texels + 4);
    cl_mem dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_program program = built(from_source(SCALE("({" ASSEMBLY "by; })")), NULL);
    cl_event gate = MADE(clCreateUserEvent, context), failed, done;
    cl_kernel held = scaling(program, src, new_plane(FLOATS, SIDE, SIDE, NULL), 2);
    OK(clEnqueueNDRangeKernel(MADE(clCreateCommandQueue, context, device, 0), held, 2, NULL, WHOLE, NULL, 1, &gate, &failed));
    for (int by = 3; by <= 4; by++) {
        OK(clEnqueueNDRangeKernel(queue, scaling(program, src, dst, by), 2, NULL, WHOLE, NULL, 0, NULL, &done));
        OK(clFlush(queue));
        EQUAL(ends_soon(done) && is_scaled(queue, dst, by), 1);
        if (by == 3) OK(clSetUserEventStatus(gate, -1));
    }
}

static void empty_launch(void) {
    cl_command_queue loose = MADE(clCreateCommandQueue, context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_kernel kernel = scaling(plain(), new_plane(FLOATS, SIDE, SIDE, ramp()), new_plane(FLOATS, SIDE, SIDE, NULL), 2);
    cl_event gate = MADE(clCreateUserEvent, context), done;
    OK(clEnqueueNDRangeKernel(loose, kernel, 2, NULL, WHOLE, NULL, 1, &gate, NULL));
    OK(clEnqueueNDRangeKernel(loose, kernel, 2, NULL, XYZ(0, SIDE), NULL, 0, NULL, &done));
    OK(clFlush(loose));
    EQUAL(ends_soon(done), 1);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(loose));
}

static void note_command(cl_event event, cl_int state, void *command) {
    (void)state, *(_Atomic int *)command = INFO(cl_command_type, clGetEventInfo, event, CL_EVENT_COMMAND_TYPE);
}

static void released_event(void) {
    static _Atomic int command;
    cl_event gate = MADE(clCreateUserEvent, context), read;
    OK(clEnqueueReadImage(queue, new_plane(FLOATS, SIDE, SIDE, ramp()), CL_FALSE, START, WHOLE, 0, 0, ramp(), 1, &gate, &read));
    OK(clSetEventCallback(read, CL_COMPLETE, note_command, &command));
    OK(clReleaseEvent(read)), OK(clFlush(queue));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    EQUAL(is_set_soon(&command), CL_COMMAND_READ_IMAGE);
}

/* Two halves are mapped for writing at once, each with the image's own pitch. */
static void mapped_halves(void) {
    cl_mem image = new_plane(FLOATS, SIDE, SIDE, NULL);
    float *mapped[2];
    size_t row;
    for (int i = 0; i < 2; i++)
        mapped[i] = MADE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_WRITE, XYZ(i * SIDE / 2, 0, 0), XYZ(SIDE / 2, SIDE, 1), &row, NULL, NO_EVENTS);
    EQUAL(row, INFO(size_t, clGetImageInfo, image, CL_IMAGE_ROW_PITCH));
    for (int i = 0; i < AREA; i++) mapped[i % SIDE >= SIDE / 2][i / SIDE * row / sizeof(float) + i % (SIDE / 2)] = i;
    for (int i = 0; i < 2; i++) OK(clEnqueueUnmapMemObject(queue, image, mapped[i], NO_EVENTS));
    EQUAL(is_scaled(queue, image, 1), 1);
}

static void groups_by_device(void) {
    cl_device_id *parts = use_sub_devices(2);
    if (!parts) return;
    const char *options[] = {"-D WIDTH=8", "-D WIDTH=20"};
    cl_program program = from_source("__attribute__((reqd_work_group_size(WIDTH, 1, 1)))" SCALE("get_local_size(0)"));
    for (int i = 0; i < 2; i++) OK(clBuildProgram(program, 1, &parts[i], options[i], NULL, NULL));
    cl_mem dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_kernel kernel = scaling(program, new_plane(FLOATS, SIDE, SIDE, ramp()), dst, 0);
    for (int i = 0; i < 2; i++) {
        queue = MADE(clCreateCommandQueue, context, parts[i], 0);
        OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, WHOLE, XYZ(8 + 12 * i, 1), NO_EVENTS));
        EQUAL(is_scaled(queue, dst, 8 + 12 * i), 1);
    }
}

/* The binary is that of the build, whatever the host does before it asks for it. `load` runs it. */
static void save_after_changes(void) {
    size_t size = read_file("scale.spv");
    cl_program program = MADE(clCreateProgramWithIL, context, stored, size);
    OK(clSetProgramSpecializationConstant(program, 7, 4, &(float){1.5}));
    built(program, NULL);
    OK(clSetProgramSpecializationConstant(program, 7, 4, &(float){9}));
    char *folder = getcwd(NULL, 0);
    OK(chdir("/"));
    INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    OK(chdir(folder));
    free(folder);
    write_binary(program, "scale.bin");
}

/* The header is in the working folder. */
static void drivers_macro(void) { EQUAL(scales_by(built(from_source("#include \"macro.h\"\n" SCALE("by")), "-I ."), 2, 2), 1); }
