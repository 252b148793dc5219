/* Kernels that only the driver can build, and images that only it made, among ordinary ones. */

#include <CL/cl_icd.h>

#define ASSEMBLY "__asm__ volatile(\"nop\");"

/* An image goes from an ordinary kernel to one with assembly, and on to the first again. */
static void unlowered_shapes(void) {
    static const Shape shapes[] = {
        {"plane", CL_MEM_OBJECT_IMAGE2D, IN_DRIVER, {37, 11, 1}},
        {"plane", CL_MEM_OBJECT_IMAGE2D, IN_HOST, {37, 11, 1}},
        {"plane", CL_MEM_OBJECT_IMAGE2D, IN_BUFFER, {37, 11, 1}},
        {"volume", CL_MEM_OBJECT_IMAGE3D, IN_DRIVER, {37, 11, 3}},
        {"volume", CL_MEM_OBJECT_IMAGE3D, IN_HOST, {37, 11, 3}},
        {"line", CL_MEM_OBJECT_IMAGE1D_BUFFER, IN_BUFFER, {37, 1, 1}},
    };
    cl_program ordinary = ordinary_shapes(), odd = built(from_source(SHAPE_KERNELS("odd_", ASSEMBLY)), NULL);
    for (const Shape *shape = shapes; shape < shapes + sizeof shapes / sizeof *shapes; shape++) {
        if (!is_offered(*shape)) continue;
        cl_mem one = new_shaped(*shape, 1), other = new_shaped(*shape, 0);
        cl_kernel there = shape_kernel(ordinary, "ordinary_", *shape, one, other, 2);
        cl_kernel back = shape_kernel(odd, "odd_", *shape, other, one, 3);
        for (int step = 0; step < 4; step++)
            OK(clEnqueueNDRangeKernel(queue, step % 2 ? back : there, 3, NULL, shape->size, NULL, NO_EVENTS));
        EQUAL(wrong_texels(*shape, other, 12), 0);
        EQUAL(wrong_texels(*shape, one, 36), 0);
    }
}

#define KERNEL(name, statement) \
    "kernel void " name "(read_only image2d_t src, sampler_t how, write_only image2d_t dst, global int *mark) {" \
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));" \
    "    float by = 2;" statement \
    "    write_imagef(dst, at, by * read_imagef(src, how, at));" \
    "}"

static void launch_named(cl_program program, const char *name, cl_mem src, cl_mem dst, cl_mem mark) {
    cl_kernel kernel = MADE(clCreateKernel, program, name);
    cl_sampler how = MADE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    SET(kernel, 0, src), SET(kernel, 1, how), SET(kernel, 2, dst), SET(kernel, 3, mark);
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, WHOLE, XYZ(8, 1), NO_EVENTS));
}

/* The kernels `sibling` and `odd` take turns at doubling an image. `odd` sets its mark to 1. */
static void take_turns(const char *source, const char *options) {
    cl_program program = built(from_source(source), options);
    cl_mem one = new_plane(FLOATS, SIDE, SIDE, ramp()), other = new_plane(FLOATS, SIDE, SIDE, NULL);
    int marked = 0;
    cl_mem mark = MADE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof marked, &marked);
    launch_named(program, "sibling", one, other, mark);
    launch_named(program, "odd", other, one, mark);
    launch_named(program, "sibling", one, other, mark);
    EQUAL(is_scaled(queue, other, 8), 1);
    OK(clEnqueueReadBuffer(queue, mark, CL_TRUE, 0, sizeof marked, &marked, NO_EVENTS));
    EQUAL(marked, 1);
}

#define BESIDE_SIBLING(statement) KERNEL("sibling", "") KERNEL("odd", statement)
#define ONCE "if (!at.x && !at.y)"

static void device_enqueue(void) {
    if (lacks("__opencl_c_device_enqueue")) return;
    cl_queue_properties on_device[] = {
        CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT, 0};
    MADE(clCreateCommandQueueWithProperties, context, device, on_device);
    take_turns(BESIDE_SIBLING(ONCE "enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ *mark = 1; });"),
               "-cl-std=CL2.0");
}

/* The sub-group reads from the second row, whose first texel is twice SIDE by then. */
static void block_reads(void) {
    if (lacks("cl_intel_subgroups") || lacks("cl_intel_spirv_subgroups")) return;
    take_turns(BESIDE_SIBLING("uint first = intel_sub_group_block_read(src, (int2)(0, 1));"
                              ONCE "*mark = as_float(first) == 2 * get_image_width(src);"), NULL);
}

static void kernel_clock(void) {
    if (lacks("cl_khr_kernel_clock")) return;
    take_turns(BESIDE_SIBLING(ONCE "*mark = clock_read_device() != 0;"), "-cl-std=CL3.0");
}

static void prefetch(void) { take_turns(BESIDE_SIBLING("__builtin_prefetch((const void *)(size_t)mark);" ONCE "*mark = 1;"), NULL); }

static void assembly(void) { take_turns(BESIDE_SIBLING(ASSEMBLY ONCE "*mark = 1;"), NULL); }

/* Only normalized coordinates can repeat. Drivers build such a kernel, and nobody launches it. */
static void repeating_sampler(void) {
    const char *source = SCALE("by")
        "constant sampler_t wrong = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;"
        "kernel void unused(read_only image2d_t src, global float4 *out) { *out = read_imagef(src, wrong, (float2)0); }";
    EQUAL(scales_by(built(from_source(source), NULL), 2, 2), 1);
}

/* Each kernel reads what the other wrote, so they need the same copy of the variables. */
static void shared_variable(void) {
    if (lacks("__opencl_c_program_scope_global_variables")) return;
    take_turns("global int of_sibling, of_odd;"
               KERNEL("sibling", "by = of_odd ? 4 : 1;" ONCE "of_sibling = 1;")
               KERNEL("odd", ASSEMBLY ONCE "*mark = of_odd = of_sibling;"), "-cl-std=CL3.0");
}

/* It comes from the context's own table, past every layer, as one shared with OpenGL would. */
static cl_mem drivers_plane(void *texels) {
    cl_image_desc descriptor = plane(SIDE, SIDE);
    const cl_icd_dispatch *driver = *(const cl_icd_dispatch **)context;
    return MADE(driver->clCreateImage, context, texels ? CL_MEM_COPY_HOST_PTR : 0, &FLOATS, &descriptor, texels);
}

static void drivers_images(void) {
    cl_mem chain[] = {drivers_plane(ramp()), new_plane(FLOATS, SIDE, SIDE, NULL), new_plane(FLOATS, SIDE, SIDE, NULL),
                      drivers_plane(NULL), drivers_plane(NULL)};
    cl_kernel kernel = scaling(plain(), chain[0], chain[1], 2);
    for (int i = 0; i < 4; i++) {
        SET(kernel, 0, chain[i]), SET(kernel, 2, chain[i + 1]);
        OK(launch(kernel));
    }
    EQUAL(is_scaled(queue, chain[4], 16), 1);
}
