/* Images in a command buffer. The functions are declared here, since headers have one version of them. */

typedef cl_int (*Function)(void *, ...);

static Function function_named(const char *name) { return clGetExtensionFunctionAddressForPlatform(platform, name); }

/* Each command waits for the one before it. */
#define AFTER_THE_LAST (cl_uint)(recorded > 0), recorded ? &points[recorded - 1] : NULL, &points[recorded], NULL
#define RECORD(name, has_properties, ...) \
    (OK(has_properties ? function_named(#name)(commands, NULL, NULL, __VA_ARGS__, AFTER_THE_LAST) \
                       : function_named(#name)(commands, NULL, __VA_ARGS__, AFTER_THE_LAST)), recorded++)

/* A buffer goes through three images and a kernel into another. Its last row is filled on the way. */
static void command_buffer(void) {
    if (lacks("cl_khr_command_buffer")) return;
    int is_recent = version_of("cl_khr_command_buffer") >= CL_MAKE_VERSION(0, 9, 5);
    /* It takes no sampler, since PoCL hangs when it records one. */
    const char *source = "kernel void scale(read_only image2d_t src, write_only image2d_t dst, float by) {"
                         "    int2 at = (int2)(get_global_id(0), get_global_id(1));"
                         "    write_imagef(dst, at, by * read_imagef(src, at)); }";
    float texels[AREA], colour[4] = {5}, by = 2, later = 100;
    cl_mem in = MADE(clCreateBuffer, context, 0, sizeof texels, NULL), out = MADE(clCreateBuffer, context, 0, sizeof texels, NULL);
    cl_mem src = new_plane(FLOATS, SIDE, SIDE, NULL), dst = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_mem copy = new_plane(FLOATS, SIDE, SIDE, NULL);
    cl_kernel kernel = MADE(clCreateKernel, built(from_source(source), NULL), "scale");
    SET(kernel, 0, src), SET(kernel, 1, dst), SET(kernel, 2, by);

    void *(*create)(cl_uint, cl_command_queue *, void *, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
    void *commands = MADE(create, 1, &queue, NULL);
    cl_uint points[5] = {0}, recorded = 0;
    RECORD(clCommandCopyBufferToImageKHR, is_recent, in, src, (size_t)0, START, WHOLE);
    RECORD(clCommandFillImageKHR, is_recent, src, colour, XYZ(0, SIDE - 1, 0), XYZ(SIDE, 1, 1));
    RECORD(clCommandNDRangeKernelKHR, 1, kernel, 2, NULL, WHOLE, NULL);
    RECORD(clCommandCopyImageKHR, is_recent, dst, copy, START, START, WHOLE);
    RECORD(clCommandCopyImageToBufferKHR, is_recent, copy, out, START, WHOLE, (size_t)0);
    OK(function_named("clFinalizeCommandBufferKHR")(commands));
    if (is_recent) SET(kernel, 2, later); /* A recorded launch keeps its arguments, though not on PoCL 3.1. */

    cl_int (*replay)(cl_uint, void *, void *, cl_uint, void *, void *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR");
    for (int round = 1; round <= 2; round++) {
        for (int i = 0; i < AREA; i++) texels[i] = round * i;
        OK(clEnqueueWriteBuffer(queue, in, CL_TRUE, 0, sizeof texels, texels, NO_EVENTS));
        OK(replay(0, NULL, commands, NO_EVENTS));
        OK(clFinish(queue));
        OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof texels, texels, NO_EVENTS));
        int wrong = 0;
        for (int i = 0; i < AREA; i++) wrong += texels[i] != 2 * (i < AREA - SIDE ? round * i : *colour);
        EQUAL(wrong, 0);
    }
    OK(function_named("clReleaseCommandBufferKHR")(commands));
}
