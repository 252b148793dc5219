"""A PyOpenCL host for which NumPy raises every floating-point error. It knows nothing of spirkit."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void scale(read_only image2d_t src, write_only image2d_t dst) {
    int2 at = (int2)(get_global_id(0), 0);
    write_imagef(dst, at, 2 * read_imagef(src, at));
}"""

np.seterr(all="raise")
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
halves = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.HALF_FLOAT)
pixels = np.ones((1, 32, 4), np.float16)
src, dst = (
    cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, halves, (32, 1), hostbuf=pixels)
    for _ in range(2)
)
underflowing = np.full(4, 1e-30, np.float32)
cl.enqueue_fill_image(queue, src, underflowing, (0, 0), (1, 1))
cl.Program(context, SOURCE).build().scale(queue, (32, 1), None, src, dst)
cl.enqueue_copy(queue, pixels, dst, origin=(0, 0), region=(32, 1))
assert pixels[0, :, 0].tolist() == [0] + [2] * 31, pixels
