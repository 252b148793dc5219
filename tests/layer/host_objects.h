/* Callbacks, sub-devices, statuses and new memory. */

static void launch_on_event(cl_event event, cl_int state, void *is_launched) {
    (void)event, (void)state;
    OK(launch(latest.kernel));
    OK(clFlush(queue));
    *(_Atomic int *)is_launched = 1;
}

/* A launch is no blocking call, so a callback may make the first one of `build`'s kernel. */
static void launch_in_callback(void) {
    static _Atomic int is_launched;
    cl_event gate = MADE(clCreateUserEvent, context), filled;
    OK(clEnqueueFillBuffer(queue, MADE(clCreateBuffer, context, 0, 64, NULL), "", 1, 0, 64, 1, &gate, &filled));
    OK(clSetEventCallback(filled, CL_COMPLETE, launch_on_event, &is_launched));
    OK(clFlush(queue));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    EQUAL(is_set_soon(&is_launched), 1);
    EQUAL(is_scaled(queue, latest.dst, 2 + latest.number), 1);
}

/* While the host waits, a driver may run the callback in the host's own thread. */
static void launch_in_callback_of_a_wait(void) {
    static _Atomic int is_launched;
    cl_command_queue other = MADE(clCreateCommandQueue, context, device, 0);
    cl_mem large = MADE(clCreateBuffer, context, 0, 1 << 24, NULL);
    cl_event filled;
    for (int i = 0; i < 8; i++) OK(clEnqueueFillBuffer(other, large, "", 1, 0, 1 << 24, 0, NULL, &filled));
    OK(clSetEventCallback(filled, CL_COMPLETE, launch_on_event, &is_launched));
    OK(clFinish(other));
    EQUAL(is_set_soon(&is_launched), 1);
    EQUAL(is_scaled(queue, latest.dst, 2 + latest.number), 1);
}

static void CL_CALLBACK note_end_of_memory(cl_mem memory, void *has_ended) { (void)memory, *(_Atomic int *)has_ended = 1; }

static void CL_CALLBACK note_end_of_context(cl_context ended, void *has_ended) { (void)ended, *(_Atomic int *)has_ended = 1; }

/* An image of a buffer is released while a command on it still waits. */
static void view_destructor(void) {
    static const Shape line = {"line", CL_MEM_OBJECT_IMAGE1D_BUFFER, IN_BUFFER, {37, 1, 1}};
    static _Atomic int has_ended[2];
    cl_program program = ordinary_shapes();
    for (int is_launch = 0; is_launch < 2; is_launch++) {
        cl_mem view = new_shaped(line, 1), dst = new_shaped(line, 0);
        cl_kernel kernel = shape_kernel(program, "ordinary_", line, view, dst, 1);
        cl_event gate = MADE(clCreateUserEvent, context);
        OK(clSetMemObjectDestructorCallback(view, note_end_of_memory, &has_ended[is_launch]));
        if (is_launch) OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, line.size, NULL, 1, &gate, NULL));
        else OK(clEnqueueCopyImage(queue, view, dst, START, START, line.size, 1, &gate, NULL));
        OK(clReleaseKernel(kernel));
        OK(clReleaseMemObject(view));
        EQUAL(has_ended[is_launch], 0);
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        EQUAL(wrong_texels(line, dst, 1), 0);
        OK(clFinish(queue));
        EQUAL(is_set_soon(&has_ended[is_launch]), 1);
    }
}

/* A context ends only when nothing holds it, so this shows whatever was made for a launch and kept. */
static void context_destructor(void) {
    static _Atomic int has_ended;
    cl_context usual = context;
    context = MADE(clCreateContext, NULL, 1, &device, NULL, NULL);
    OK(clSetContextDestructorCallback(context, note_end_of_context, &has_ended));
    cl_command_queue own = MADE(clCreateCommandQueue, context, device, 0);
    cl_program program = plain();
    cl_kernel kernel = MADE(clCreateKernel, program, "scale");
    cl_mem src = new_plane(FLOATS, SIDE, SIDE, ramp()), dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_sampler how = MADE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    float by = 2;
    SET(kernel, 0, src), SET(kernel, 1, how), SET(kernel, 2, dst), SET(kernel, 3, by);
    OK(clEnqueueNDRangeKernel(own, kernel, 2, NULL, WHOLE, NULL, NO_EVENTS));
    EQUAL(is_scaled(own, dst, by), 1);
    OK(clFinish(own));
    OK(clReleaseKernel(kernel)), OK(clReleaseProgram(program)), OK(clReleaseSampler(how));
    OK(clReleaseMemObject(src)), OK(clReleaseMemObject(dst)), OK(clReleaseCommandQueue(own));
    EQUAL(has_ended, 0);
    OK(clReleaseContext(context));
    EQUAL(is_set_soon(&has_ended), 1);
    context = usual;
}

/* Later checks work on the first `count` sub-devices too. It gives NULL if there are too few. */
static cl_device_id *use_sub_devices(cl_uint count) {
    static cl_device_id parts[1024];
    if (INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) < 2)
        return puts("the device lacks sub-devices"), NULL;
    cl_device_partition_property singly[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    OK(clCreateSubDevices(device, singly, 1024, parts, NULL));
    context = MADE(clCreateContext, NULL, count, parts, NULL, NULL);
    queue = MADE(clCreateCommandQueue, context, parts[0], 0);
    return parts;
}

static void sub_device(void) {
    cl_device_id *part = use_sub_devices(1);
    if (!part) return;
    cl_program program = from_source("kernel void seven(global int *p) { *p = 7; }");
    OK(clBuildProgram(program, 1, part, NULL, NULL, NULL));
    int got = 0;
    cl_mem out = MADE(clCreateBuffer, context, 0, sizeof got, NULL);
    cl_kernel seven = MADE(clCreateKernel, program, "seven");
    SET(seven, 0, out);
    OK(clEnqueueTask(queue, seven, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof got, &got, NO_EVENTS));
    EQUAL(got, 7);
}

static void sub_device_images(void) {
    cl_device_id *part = use_sub_devices(1);
    if (!part) return;
    cl_program program = from_source(SCALE("by"));
    OK(clBuildProgram(program, 1, part, NULL, NULL, NULL));
    EQUAL(scales_by(program, 2, 2), 1);
}

static void options_by_device(void) {
    cl_device_id *parts = use_sub_devices(2);
    if (!parts) return;
    const char *options[] = {"-D FACTOR=3", "-D FACTOR=4"};
    cl_program program = from_source(SCALE("FACTOR"));
    for (int i = 0; i < 2; i++) OK(clBuildProgram(program, 1, &parts[i], options[i], NULL, NULL));
    cl_mem dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_kernel kernel = scaling(program, new_plane(FLOATS, SIDE, SIDE, ramp()), dst, 0);
    for (int i = 0; i < 2; i++) {
        EQUAL(strcmp(TEXT(clGetProgramBuildInfo, program, parts[i], CL_PROGRAM_BUILD_OPTIONS), options[i]), 0);
        queue = MADE(clCreateCommandQueue, context, parts[i], 0);
        OK(launch(kernel));
        EQUAL(is_scaled(queue, dst, 3 + i), 1);
    }
}

#define SHOW(call) printf("%s gives %d\n", #call, call)

/* Drivers differ here, so the test compares what this prints. */
static void statuses(void) {
    const char *source = "kernel void fill(write_only image2d_t dst, local int *unused) {"
                         "    write_imagef(dst, (int2)(get_global_id(0), get_global_id(1)), (float4)0); }";
    cl_kernel kernel = MADE(clCreateKernel, built(from_source(source), NULL), "fill");
    cl_mem dst = new_plane(FLOATS, SIDE, SIDE, ramp());
    SET(kernel, 0, dst);
    SHOW(clSetKernelArg(kernel, 1, 0, NULL));
    SHOW(launch(kernel));
    OK(clSetKernelArg(kernel, 1, 4, NULL));

    cl_bool no = CL_FALSE, yes = CL_TRUE;
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
    SHOW(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, sizeof yes, &yes));
    SHOW(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, sizeof no, &no));
    SHOW(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, 1, &no));
    SHOW(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
    SHOW(clSetKernelExecInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof no, &no));
    OK(launch(kernel));
    EQUAL(is_scaled(queue, dst, 0), 1);
}

static const cl_mem_flags NEW_FLAGS[] = {CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                         CL_MEM_WRITE_ONLY | CL_MEM_HOST_READ_ONLY};

static void buffer_flags(void) {
    for (int i = 0; i < 4; i++) {
        cl_mem whole = MADE(clCreateBuffer, context, NEW_FLAGS[i], 1024, NULL);
        cl_mem part = MADE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 64});
        EQUAL(INFO(cl_mem_flags, clGetMemObjectInfo, whole, CL_MEM_FLAGS), NEW_FLAGS[i]);
        EQUAL(INFO(cl_mem_flags, clGetMemObjectInfo, part, CL_MEM_FLAGS), NEW_FLAGS[i]);
        EQUAL(INFO(void *, clGetMemObjectInfo, whole, CL_MEM_HOST_PTR), NULL);
    }
}

/* The specification does not promise these zeros, but FFmpeg's tonemap counts on them. */
static void new_buffers(void) {
    static const char zeros[4096];
    char got[sizeof zeros];
    for (int i = 0; i < 4; i++)
        for (size_t size = 4; size <= sizeof zeros; size *= 32) {
            cl_mem buffer = MADE(clCreateBuffer, context, NEW_FLAGS[i], size, NULL);
            OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, got, NO_EVENTS));
            EQUAL(memcmp(got, zeros, size), 0);
            OK(clReleaseMemObject(buffer));
        }
}
