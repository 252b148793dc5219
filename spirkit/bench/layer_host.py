"""A host that prints what its calls cost. It is run by its path, and does not import spirkit."""

import json
import mmap
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyopencl as cl

_SOURCE = """kernel void blur(read_only image2d_t src, write_only image2d_t dst) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            sum += read_imagef(src, CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST, at + (int2)(x, y));
    write_imagef(dst, at, sum / 9);
}"""
_CALLS = 1000


class Host:
    """It keeps its program's binary in a file, as a host does that wants to start quickly."""

    def __init__(self, platform: str, index: str, saved: Path) -> None:
        began = time.perf_counter()
        devices = next(each for each in cl.get_platforms() if each.name == platform).get_devices()
        context = cl.Context(devices := [devices[int(index)]])
        self.queue = cl.CommandQueue(context)
        format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        self.new_image = partial(cl.create_image, context, cl.mem_flags.READ_WRITE, format, (8, 8))
        self.images = [self.new_image(), self.new_image()]
        binary = saved.read_bytes() if saved.exists() else b""
        ready = time.perf_counter()
        # `cl.Program` would spend more time than the driver, on its own cache and on Python code.
        program: Any = cl._cl._Program(context, *([devices, [binary]] if binary else [_SOURCE]))
        program._build(b"")
        self.kernel = cl._cl.Kernel(program, "blur")
        self.swap_and_launch()
        self.queue.finish()
        self.first = {"start": ready - began, "launch": time.perf_counter() - ready}
        self.first["memory"] = _megabytes()
        if not binary:
            saved.write_bytes(program.get_info(cl.program_info.BINARIES)[0])

    def swap_and_launch(self) -> None:
        self.images.reverse()
        self.kernel.set_arg(0, self.images[0])
        self.kernel.set_arg(1, self.images[1])
        cl.enqueue_nd_range_kernel(self.queue, self.kernel, (2, 2), None)

    def repeated(self) -> dict[str, float]:
        before = self._megabytes_after(1000)
        return {
            "MB gained in 100,000 launches on 10,000 images": self._megabytes_after(10_000)
            - before,
            "µs for setting two images and a launch": self._microseconds(self.swap_and_launch),
            "µs for a call that the layer leaves alone": self._microseconds(
                lambda: self.queue.properties
            ),
        }

    def _microseconds(self, call: Callable[[], object]) -> float:
        return min(timeit.repeat(call, self.queue.finish, number=_CALLS, repeat=50)) * 1e6 / _CALLS

    def _megabytes_after(self, image_count: int) -> float:
        for _ in range(image_count):
            self.images[1] = self.new_image()
            for _ in range(10):
                self.swap_and_launch()
            self.queue.finish()
        return _megabytes()


def _megabytes() -> float:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE / 1e6


if __name__ == "__main__":
    platform, index, saved, wanted = sys.argv[1:]
    host = Host(platform, index, Path(saved))
    print(json.dumps(host.first if wanted == "first" else host.repeated()))
