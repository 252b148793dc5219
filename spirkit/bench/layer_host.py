"""A host that prints what its calls cost. It is run by its path, and does not import spirkit."""

import json
import mmap
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyopencl as cl

_SOURCE = """kernel void copy(read_only image2d_t src, write_only image2d_t dst) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, at, read_imagef(src, at));
}"""
_CALLS = 1000


def main(platform: str, index: str) -> None:
    devices = next(each for each in cl.get_platforms() if each.name == platform).get_devices()
    context = cl.Context([devices[int(index)]])
    queue, kernel = cl.CommandQueue(context), cl.Program(context, _SOURCE).build().copy
    format = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    new_image = partial(cl.create_image, context, cl.mem_flags.READ_WRITE, format, (32, 32))
    launch = partial(cl.enqueue_nd_range_kernel, queue, kernel, (2, 2), None)
    images = [new_image(), new_image()]

    def swap_and_launch() -> None:
        images.reverse()
        kernel.set_arg(0, images[0])
        kernel.set_arg(1, images[1])
        launch()

    def microseconds(call: Callable[[], object]) -> float:
        return min(timeit.repeat(call, queue.finish, number=_CALLS, repeat=20)) * 1e6 / _CALLS

    def megabytes_after(image_count: int) -> float:
        for _ in range(image_count):
            images[1] = new_image()
            for _ in range(10):
                swap_and_launch()
            queue.finish()
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE / 1e6

    before = megabytes_after(1000)
    costs = {
        "MB gained in 100,000 launches on 10,000 images": megabytes_after(10_000) - before,
        "µs for a launch": microseconds(launch),
        "µs for setting two images and a launch": microseconds(swap_and_launch),
        "µs for a call that the layer leaves alone": microseconds(lambda: queue.properties),
    }
    print(json.dumps(costs))


if __name__ == "__main__":
    main(*sys.argv[1:])
