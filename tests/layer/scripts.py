"""Hosts in Python, as text."""

import sys
import textwrap

BLUR = '''
    import numpy as np, pyopencl as cl
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, flags = cl.CommandQueue(context), cl.mem_flags.COPY_HOST_PTR
    pixels, grey = np.float32([[0, 2, 4, 8] * 8]), cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    src, dst = (cl.create_image(context, flags, grey, (32, 1), hostbuf=pixels) for _ in range(2))
    cl.Program(context, """
        const sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
        kernel void blur(read_only image2d_t src, write_only image2d_t dst) {
            int x = get_global_id(0);
            write_imagef(dst, (int2)(x, 0), read_imagef(src, smooth, (float2)(x + 1, 0.5f)));
        }""").build().blur(queue, (32, 1), None, src, dst)
    cl.enqueue_copy(queue, pixels, dst, origin=(0, 0), region=(32, 1))
    plain = cl.Program(context, """#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
        int at(sampler_t unused, int i) { return i; }
        kernel void plain(global int *p) { *p = at(CLK_FILTER_NEAREST, 1); }""").build()
    plain.plain(queue, (1,), None, cl.Buffer(context, 0, 4)).wait()
    print(pixels[0, :4].tolist())
'''
BLURRED = b"[1.0, 3.0, 6.0, 4.0]\n"


def python(script):
    return sys.executable, "-c", textwrap.dedent(script)
