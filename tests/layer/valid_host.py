"""A host that knows nothing of spirkit. Each check that it is given runs a valid, unusual kernel."""

import sys

import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, Flags, Type = cl.CommandQueue(context), cl.mem_flags, cl.channel_type
WIDTH, HEIGHT = 128, 4
GREY = cl.ImageFormat(cl.channel_order.R, Type.FLOAT)
UPDATES = """
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
#define P (int2)(get_global_id(0), get_global_id(1))
#define AT (P.y * get_global_size(0) + P.x)
#define READ(image, dx) read_imagef(image, edge, P + (int2)(dx, 0)).x
#define THREE (READ(ones, -1) + READ(ones, 0) + READ(ones, 1))
kernel void buffers(image2d_t ones, constant float *from, global float *to) {
    to[AT] = from[AT] + THREE; }
kernel void images(image2d_t ones, image2d_t from, write_only image2d_t to) {
    write_imagef(to, P, READ(from, 0) + THREE); }
kernel void image_to_buffer(image2d_t ones, image2d_t from, global float *to) {
    to[AT] = READ(from, 0) + THREE; }
kernel void buffer_to_image(image2d_t ones, global float *from, write_only image2d_t to) {
    write_imagef(to, P, from[AT] + THREE); }
"""
CHOICES = """
#define P (int2)(get_global_id(0), 0)
constant sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
constant sampler_t repeating = CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
kernel void by_type(global float *out, image2d_t m) {
    if (get_image_channel_data_type(m) == CLK_FLOAT) out[P.x] = read_imagef(m, P).x;
    else out[P.x] = read_imageui(m, P).x; }
kernel void by_argument(global float *out, image2d_t m, int is_whole) {
    out[P.x] = is_whole ? read_imageui(m, P).x : read_imagef(m, P).x; }
kernel void fill(global float *out, write_only image2d_t m) {
    if (get_image_channel_data_type(m) == CLK_FLOAT) write_imagef(m, P, (float4)7);
    else write_imageui(m, P, (uint4)7); }
kernel void filtered(global float *out, image2d_t m) {
    out[P.x] = read_imageui(m, linear, (float2)(P.x + 0.5f, 0.5f)).x; }
kernel void repeated(global float *out, image2d_t m) {
    out[P.x] = read_imagef(m, repeating, (float2)(P.x + 0.5f, 0.5f)).x; }
kernel void sampled(global float *out, image2d_t m, sampler_t s) {
    out[P.x] = read_imagef(m, s, (float2)(P.x + 0.5f, 0.5f)).x; }
"""


def page_of_zeros():
    memory = np.zeros(WIDTH * HEIGHT * 4 + 4096, np.uint8)
    return memory[-memory.ctypes.data % 4096 :][: WIDTH * HEIGHT * 4].view(np.float32)


def image_over(memory):
    return cl.create_image(context, Flags.USE_HOST_PTR, GREY, (WIDTH, HEIGHT), hostbuf=memory)


def buffer_over(memory):
    return cl.Buffer(context, Flags.USE_HOST_PTR, hostbuf=memory)


def image_of(buffer):
    described = cl.ImageDescriptor()
    described.image_type, described.buffer = cl.mem_object_type.IMAGE2D, buffer
    described.shape, described.pitches = (WIDTH, HEIGHT), (0, 0)
    described.array_size = described.num_mip_levels = described.num_samples = 0
    return cl.Image(context, Flags.READ_WRITE, GREY, desc=described)


def contents(memory):
    pixels = np.empty((HEIGHT, WIDTH), np.float32)
    region = {"origin": (0, 0), "region": (WIDTH, HEIGHT)} if isinstance(memory, cl.Image) else {}
    cl.enqueue_copy(queue, pixels, memory, **region)
    return pixels


def in_place():
    """Each launch adds 3, once. The first has its arguments apart, and the second changes one."""
    program, ones = cl.Program(context, UPDATES).build(), image_over(page_of_zeros() + 1)
    own = cl.Buffer(context, Flags.COPY_HOST_PTR, hostbuf=page_of_zeros())
    first, second, third, fourth = (page_of_zeros() for _ in range(4))
    viewed = cl.Buffer(context, Flags.COPY_HOST_PTR, hostbuf=page_of_zeros())
    for name, source, target in (
        ("buffers", own, own),
        ("buffers", buffer_over(first), buffer_over(first)),
        ("images", image_over(second), image_over(second)),
        ("image_to_buffer", image_over(third), buffer_over(third)),
        ("buffer_to_image", buffer_over(fourth), image_over(fourth)),
        ("image_to_buffer", image_of(viewed), viewed.get_sub_region(0, viewed.size)),
    ):
        kernel = cl.Kernel(program, name)
        apart = (image_over if isinstance(target, cl.Image) else buffer_over)(page_of_zeros())
        kernel(queue, (WIDTH, HEIGHT), None, ones, source, apart)
        kernel.set_arg(2, target)
        cl.enqueue_nd_range_kernel(queue, kernel, (WIDTH, HEIGHT), None)
        assert (contents(apart) == 3).all() and (contents(target) == 3).all(), name


def row(type, dtype):
    format = cl.ImageFormat(cl.channel_order.RGBA, type)
    pixels = np.repeat(np.array([10, 20], dtype), 4)
    return cl.create_image(context, Flags.COPY_HOST_PTR, format, (2, 1), hostbuf=pixels)


def result(program, name, *arguments):
    out = np.zeros(2, np.float32)
    buffer = cl.Buffer(context, Flags.COPY_HOST_PTR, hostbuf=out)
    cl.Kernel(program, name)(queue, (2,), None, buffer, *arguments)
    cl.enqueue_copy(queue, out, buffer)
    return out.tolist()


def choices():
    program = cl.Program(context, CHOICES).build()
    for is_whole, image in enumerate([row(Type.FLOAT, "f4"), row(Type.UNSIGNED_INT8, "u1")]):
        assert result(program, "by_type", image) == [10, 20]
        assert result(program, "by_argument", image, np.int32(is_whole)) == [10, 20]
        result(program, "fill", image)
        assert result(program, "by_type", image) == [7, 7]


def undefined():
    """A driver may give anything. These are the values that spirkit gives."""
    program = cl.Program(context, CHOICES).build()
    floats, integers = row(Type.FLOAT, "f4"), row(Type.UNSIGNED_INT8, "u1")
    sampler = cl.Sampler(context, False, cl.addressing_mode.REPEAT, cl.filter_mode.NEAREST)
    assert result(program, "by_argument", integers, np.int32(0)) == [0, 0]
    assert result(program, "filtered", integers) == [10, 20]
    assert result(program, "repeated", floats) == [10, 20]
    assert result(program, "sampled", floats, sampler) == [10, 20]


def outside_without_addressing():
    source = """kernel void k(global float *out, image2d_t m) { int x = get_global_id(0);
        out[x] = read_imagef(m, CLK_ADDRESS_NONE | CLK_FILTER_NEAREST, (int2)(x + 1, 0)).x; }"""
    assert result(cl.Program(context, source).build(), "k", row(Type.FLOAT, "f4")) == [20, 0]


def default_language():
    source = """kernel void k(global float *out, read_write image2d_t m) {
        out[get_global_linear_id()] = read_imagef(m, (int2)(1, 0)).x + __OPENCL_C_VERSION__; }"""
    assert result(cl.Program(context, source).build(), "k", row(Type.FLOAT, "f4")) == [320, 320]


def macros_of_the_driver():
    """The private array would have the program taken from PoCL, and the local one from Intel."""
    source = """
        #if defined(__x86_64__) || defined(__aarch64__)
        #define HOST 1
        #else
        #define HOST 0
        #endif
        kernel void host(global float *out) { out[get_global_id(0)] = HOST; }
        kernel void faulty(global int *p) { local int room[2]; int own[4096] = {0}; own[p[1]] = 1;
            room[1] = own[*p]; *(local int *)((ulong)room + *p) = 7; *p = room[1]; }"""
    print(result(cl.Program(context, source).build(), "host"))


def added_macros():
    source = """kernel void added(global float *out) {
        #ifdef cl_khr_mipmap_image
        out[get_global_id(0)] = 1;
        #endif
        }"""
    is_reported = "cl_khr_mipmap_image" in context.devices[0].extensions.split()
    assert result(cl.Program(context, source).build(), "added") == [is_reported] * 2


def halves():
    device = context.devices[0]
    assert "cl_khr_fp16" in device.extensions.split()
    assert device.half_fp_config & cl.device_fp_config.ROUND_TO_NEAREST
    assert device.preferred_vector_width_half
    header = "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    only_then = """kernel void halved(global float *out, float x) {
        out[get_global_id(0)] = (half)x + (half)1; }"""
    program = cl.Program(context, f"{header}{only_then}\n#endif").build()
    assert result(program, "halved", np.float32(2048)) == [2048, 2048]
    always = "kernel void enabled(global float *out) { out[get_global_id(0)] = 3; }"
    assert result(cl.Program(context, f"{header}#endif\n{always}").build(), "enabled") == [3, 3]


def division():
    source = "kernel void divide(global float *out, int d) { out[get_global_id(0)] = 9 / d; }"
    assert result(cl.Program(context, source).build(), "divide", np.int32(2)) == [4, 4]


def linked():
    source = """kernel void linked(global float *out, int offset) { local int room[2]; room[1] = 4;
        *(local int *)((ulong)room + offset) = 7; out[get_global_id(0)] = room[1]; }"""
    program = cl.link_program(context, [cl.Program(context, source).compile()])
    assert result(program, "linked", np.int32(4)) == [7, 7]


for check in sys.argv[1:]:
    globals()[check]()
