"""All that spirkit needs of PyOpenCL beyond its documented names, or that some builds of it lack."""

from __future__ import annotations

import ctypes
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyopencl as cl

_private: Any = cl._cl
_quiet = threading.Lock()
"""Python's warning filters are shared by all threads."""

EXTENSION: str = _private.__file__
"""The library through which the functions of PyOpenCL's loader can be found."""
INCLUDE_FOLDER = Path(cl.__file__).parent / "cl"
"""The folder of `pyopencl-complex.h` and PyOpenCL's other headers."""


class _Absent:
    """Stands for a class of OpenCL 2.0 where PyOpenCL was built for 1.2, as it is on macOS."""


SVMPointer: Any = getattr(cl, "SVMPointer", _Absent)
Pipe: Any = getattr(cl, "Pipe", _Absent)


# Programs are made without `cl.Program`, which has a cache and options of its own, and which a user
# may have replaced with spirkit's.

DriverProgram = Any


class LikeProgram:
    """What `cl.Kernel(program, name)` takes for a `cl.Program`."""

    def _as_the_drivers(self) -> DriverProgram:
        raise NotImplementedError

    def _get_prg(self) -> DriverProgram:
        return self._as_the_drivers()


@cache
def _loader() -> ctypes.CDLL:
    """The loader that PyOpenCL calls. One that is preloaded takes the place of its own."""
    if os.name == "nt":
        return ctypes.CDLL("OpenCL")
    process = ctypes.CDLL(None)
    return process if hasattr(process, "clGetDeviceInfo") else ctypes.CDLL(EXTENSION)


def raw_answer(owner: cl.Device | cl.Platform, code: int) -> bytes:
    """The bytes of a query's answer, or none for a refusal. PyOpenCL does not know every query."""
    loader = _loader()
    ask = loader.clGetDeviceInfo if isinstance(owner, cl.Device) else loader.clGetPlatformInfo
    handle, size = ctypes.c_void_p(owner.int_ptr), ctypes.c_size_t()
    if ask(handle, code, ctypes.c_size_t(0), None, ctypes.byref(size)):
        return b""
    answer = ctypes.create_string_buffer(size.value)
    return b"" if ask(handle, code, size, answer, None) else answer.raw


def program_from_source(context: cl.Context, text: str | bytes) -> DriverProgram:
    return _private._Program(context, text)


def program_from_binary(context: cl.Context, device: cl.Device, binary: bytes) -> DriverProgram:
    return _private._Program(context, [device], [binary])


def program_from_il(context: cl.Context, binary: bytes) -> DriverProgram:
    return _private._create_program_with_il(context, binary)


def program_from_khr_il(context: cl.Context, binary: bytes) -> DriverProgram:
    """Makes a program with `cl_khr_il_program`, as a driver before OpenCL 2.1 takes SPIR-V."""
    pointer = ctypes.c_void_p
    find = _loader().clGetExtensionFunctionAddressForPlatform
    find.restype = pointer
    address = find(pointer(context.devices[0].platform.int_ptr), b"clCreateProgramWithILKHR")
    create = ctypes.CFUNCTYPE(pointer, pointer, pointer, ctypes.c_size_t, pointer)(address)
    status = ctypes.c_int32()
    handle = create(context.int_ptr, binary, len(binary), ctypes.byref(status))
    if status.value:
        raise cl.Error(f"clCreateProgramWithILKHR failed with status {status.value}")
    return _private._Program.from_int_ptr(handle, retain=False)


def build(
    program: DriverProgram, devices: Sequence[cl.Device], options: Sequence[str]
) -> DriverProgram:
    # What a driver remarks about generated code is nothing that the user can act on.
    with _quiet, warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        program.build(" ".join(options).encode(), devices)
    return program


def binary_of(program: DriverProgram, device: cl.Device) -> bytes:
    position = program.get_info(cl.program_info.DEVICES).index(device)
    return bytes(program.get_info(cl.program_info.BINARIES)[position])


def bytes_setter(kernel: Any) -> Callable[[int, bytes], None]:
    """`set_arg` finds out that it has bytes by raising C++ exceptions, at 14 µs a call."""
    return kernel._set_arg_buf  # type: ignore[no-any-return]


# `enqueue_copy` refuses 1D images, so these call what it would.


def write_image(queue: cl.CommandQueue, image: cl.Image, region: Sequence[int], data: Any) -> None:
    _private._enqueue_write_image(queue, image, (0, 0, 0), region, data)


def read_image(queue: cl.CommandQueue, image: cl.Image, region: Sequence[int], data: Any) -> None:
    _private._enqueue_read_image(queue, image, (0, 0, 0), region, data)


copy_image_to_buffer: Callable[..., cl.Event] = _private._enqueue_copy_image_to_buffer
"""Takes the queue, the image, the buffer, the origin, the region and the offset."""
copy_buffer_to_image: Callable[..., cl.Event] = _private._enqueue_copy_buffer_to_image
"""Takes the queue, the buffer, the image, the offset, the origin and the region."""
