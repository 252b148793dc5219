/* Steps that may fail, since a test has damaged something. They print how they ended. */

#define TRY(call) if ((status = call)) return status
#define TRY_SET(index, value) TRY(clSetKernelArg(kernel, index, sizeof value, &value))
#define OR_GIVE_UP(create, ...) ({ __auto_type made = create(__VA_ARGS__, &status); if (status) return status; made; })

enum { WRONG_PIXELS = 1 };

/* The first status that is a failure, or else whether the kernel multiplies by one more than it is given. */
static cl_int outcome(cl_program program, const char *options) {
    TRY(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_image_desc descriptor = plane(SIDE, SIDE);
    cl_mem src = OR_GIVE_UP(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &FLOATS, &descriptor, ramp());
    cl_mem dst = OR_GIVE_UP(clCreateImage, context, 0, &FLOATS, &descriptor, NULL);
    cl_sampler how = OR_GIVE_UP(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    cl_kernel kernel = OR_GIVE_UP(clCreateKernel, program, "scale");
    float by = 2;
    TRY_SET(0, src); TRY_SET(1, how); TRY_SET(2, dst); TRY_SET(3, by);
    TRY(launch(kernel));
    return is_scaled(queue, dst, by + 1) ? CL_SUCCESS : WRONG_PIXELS;
}

static void try_source(void) { printf("%d\n", outcome(from_source(SCALE("(by + MORE)")), "-D MORE=1")); }

/* Of 0.bin, 1.bin and so on. Each ends where its memory does, so a sanitizer sees a read past it. */
static void try_binaries(void) {
    char name[32];
    for (int i = 0; sprintf(name, "%d.bin", i), !access(name, R_OK); i++) {
        size_t size = read_file(name);
        const unsigned char *copy = memcpy(malloc(size), stored, size);
        cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &copy, NULL, &status);
        free((void *)copy);
        printf("%d\n", status ? status : outcome(program, NULL));
        fflush(stdout);
    }
}
