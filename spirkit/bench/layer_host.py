"""A host that prints what its calls cost. It is run by its path, and does not import spirkit.

It calls the loader itself, since PyOpenCL takes longer over a new kernel than a driver does.
"""

import json
import mmap
import sys
import time
import timeit
from collections.abc import Callable
from ctypes import (
    CDLL,
    byref,
    c_char_p,
    c_int,
    c_size_t,
    c_uint,
    c_void_p,
    create_string_buffer,
    pointer,
)
from pathlib import Path
from typing import Any

_SOURCE = b"""kernel void blur(read_only image2d_t src, write_only image2d_t dst) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            sum += read_imagef(src, CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST, at + (int2)(x, y));
    write_imagef(dst, at, sum / 9);
}"""
_CALLS = 1000
_PLATFORM_NAME, _BINARY_SIZES, _BINARIES, _ANY_DEVICE = 0x0902, 0x1165, 0x1166, 0xFFFFFFFF
_RGBA_FLOAT = (c_uint * 2)(0x10B5, 0x10DE)
_ZERO, _SIDE, _WORD = c_size_t(0), c_size_t(8), c_size_t(8)
_TWO_BY_TWO = (c_size_t * 2)(2, 2)


class Host:
    """It keeps its program's binary in a file, as a host does that wants to start quickly."""

    def __init__(self, loader: str, platform: str, index: int, saved: Path) -> None:
        self.cl, binary = CDLL(loader), saved.read_bytes() if saved.exists() else b""
        began = time.perf_counter()
        device = self._device(platform, index)
        self.context = self._made("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self._made("clCreateCommandQueue", self.context, device, _ZERO)
        self.images = [self._new_image(), self._new_image()]
        ready = time.perf_counter()
        program = self._program(device, binary)
        self.kernel = self._made("clCreateKernel", program, b"blur")
        self._swap_and_launch()
        self._finish()
        launch = time.perf_counter() - ready
        self.first = {"start": ready - began, "launch": launch, "memory": _megabytes()}
        if not binary:
            saved.write_bytes(self._binary_of(program))

    def repeated(self) -> dict[str, float]:
        before = self._megabytes_after(1000)
        return {
            "MB gained in 100,000 launches on 10,000 images": self._megabytes_after(10_000)
            - before,
            "µs for setting two images and a launch": self._microseconds(self._swap_and_launch),
            "µs for a call that the layer leaves alone": self._microseconds(self._finish),
        }

    def _made(self, name: str, *arguments: Any) -> c_void_p:
        create, status = getattr(self.cl, name), c_int()
        create.restype = c_void_p
        handle = c_void_p(create(*arguments, byref(status)))
        _check(status.value)
        return handle

    def _device(self, platform: str, index: int) -> c_void_p:
        platforms, devices, name = (c_void_p * 64)(), (c_void_p * 64)(), create_string_buffer(256)
        _check(self.cl.clGetPlatformIDs(64, platforms, None))
        for each in map(c_void_p, filter(None, platforms)):
            _check(self.cl.clGetPlatformInfo(each, _PLATFORM_NAME, c_size_t(256), name, None))
            if name.value.decode() == platform:
                _check(self.cl.clGetDeviceIDs(each, c_size_t(_ANY_DEVICE), 64, devices, None))
                return c_void_p(devices[index])
        sys.exit(f"there is no platform {platform}")

    def _new_image(self) -> c_void_p:
        shape = _RGBA_FLOAT, _SIDE, _SIDE, _ZERO
        return self._made("clCreateImage2D", self.context, _ZERO, *shape, None)

    def _program(self, device: c_void_p, binary: bytes) -> c_void_p:
        if binary:
            given = byref(device), byref(c_size_t(len(binary))), byref(c_char_p(binary)), None
            program = self._made("clCreateProgramWithBinary", self.context, 1, *given)
        else:
            text = byref(c_char_p(_SOURCE))
            program = self._made("clCreateProgramWithSource", self.context, 1, text, None)
        _check(self.cl.clBuildProgram(program, 0, None, b"", None, None))
        return program

    def _binary_of(self, program: c_void_p) -> bytes:
        size = c_size_t()
        _check(self.cl.clGetProgramInfo(program, _BINARY_SIZES, _WORD, byref(size), None))
        binary = create_string_buffer(size.value)
        _check(self.cl.clGetProgramInfo(program, _BINARIES, _WORD, byref(pointer(binary)), None))
        return binary.raw

    def _swap_and_launch(self) -> None:
        self.images.reverse()
        for index, image in enumerate(self.images):
            _check(self.cl.clSetKernelArg(self.kernel, index, _WORD, byref(image)))
        sizes = 2, None, _TWO_BY_TWO, None
        _check(self.cl.clEnqueueNDRangeKernel(self.queue, self.kernel, *sizes, 0, None, None))

    def _finish(self) -> None:
        _check(self.cl.clFinish(self.queue))

    def _microseconds(self, call: Callable[[], None]) -> float:
        return min(timeit.repeat(call, self._finish, number=_CALLS, repeat=50)) * 1e6 / _CALLS

    def _megabytes_after(self, image_count: int) -> float:
        for _ in range(image_count):
            _check(self.cl.clReleaseMemObject(self.images[1]))
            self.images[1] = self._new_image()
            for _ in range(10):
                self._swap_and_launch()
            self._finish()
        return _megabytes()


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"OpenCL gave the status {status}")


def _megabytes() -> float:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE / 1e6


if __name__ == "__main__":
    loader, platform, index, saved, wanted = sys.argv[1:]
    host = Host(loader, platform, int(index), Path(saved))
    print(json.dumps(host.first if wanted == "first" else host.repeated()))
