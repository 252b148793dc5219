"""Checks what a user passes against a kernel's signature, and puts it in the driver's form.

An error's message continues a sentence about the argument.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import astuple
from functools import cache, partial
from typing import Any

import numpy as np
import pyopencl as cl

from opaque_types import ADDRESSING_MODES, FILTER_MODES, Format, ImageType, Sampler
from spirkit.errors import ArgumentError, UnsupportedError
from spirkit.ir.numbers import describe
from spirkit.ir.signature import Argument
from spirkit.ir.types import (
    Opaque,
    Pointer,
    Type,
    image_type,
    sampler,
)
from spirkit.runtime.device.adapter import Pipe, SVMPointer
from spirkit.runtime.device.targets import has_mipmaps
from spirkit.runtime.images.image import Image
from spirkit.runtime.images.storage import object_type
from spirkit.runtime.launching.elements import dtype_check
from spirkit.runtime.launching.packing import packer, refuse
from spirkit.runtime.launching.slices import Slice, is_array

Converter = Callable[[Any], Any]
MAXFLOAT = float(np.finfo(np.float32).max)
_NOT_BUFFERS = (cl.Image, Pipe)


class Handle(bytes):
    """One of the driver's objects, as `clSetKernelArg` takes it. It keeps nothing alive."""


def converter(argument: Argument, context: cl.Context, address_bits: int) -> Converter:
    type = argument.ir_type
    if image := image_type(type):
        return partial(_image, image, image.name, context)
    if type is sampler:
        return partial(_sampler, context, all(map(has_mipmaps, context.devices)))
    if isinstance(type, Opaque):
        return lambda given: given  # What it takes depends on the strategy.
    if isinstance(type, Pointer):
        if type.storage == "Workgroup":
            return _local
        return partial(_memory, type, context, dtype_check(argument))
    return packer(type, address_bits)


def _check_context(given: Any, context: cl.Context) -> None:
    if given.context != context:
        raise ArgumentError(f"got {describe(given)} that belongs to another context")


# Opaque types


def _image(type: ImageType, name: str, context: cl.Context, given: Any) -> Any:
    if isinstance(given, Image):
        if given.type != name:
            raise ArgumentError(f"takes an {type.name}, but got an {given.type}; see `type=`")
    elif isinstance(given, cl.Image):
        is_depth = format_of(given).channel_order == "DEPTH"
        if given.type != object_type(type) or is_depth != type.depth:
            kind = f"{cl.mem_object_type(given.type).name}{' of depth' * is_depth}"
            raise ArgumentError(f"takes an {type.name}, but got a cl.Image that is an {kind}")
        forbidden = {"read_only": "WRITE_ONLY", "write_only": "READ_ONLY"}
        for access, flag in forbidden.items():
            if given.flags & getattr(cl.mem_flags, flag) and type.access in (access, "read_write"):
                raise ArgumentError(f"is {type.access}, but got a cl.Image that is {flag}")
    else:
        refuse(f"an {type.name}: a spirkit.Image or a cl.Image", given)
    _check_context(given, context)
    return given


def format_of(image: cl.Image) -> Format:
    return Format.from_codes(image.format.channel_order, image.format.channel_data_type)


def _sampler(context: cl.Context, knows_levels: bool, given: Any) -> Sampler:
    if isinstance(given, Sampler):
        return given
    if not isinstance(given, cl.Sampler):
        refuse("a sampler_t: a spirkit.Sampler or a cl.Sampler", given)
    _check_context(given, context)
    names = (
        "NORMALIZED_COORDS",
        "ADDRESSING_MODE",
        "FILTER_MODE",
        "MIP_FILTER_MODE",
        "LOD_MIN",
        "LOD_MAX",
    )
    modes: list[Any] = [
        given.get_info(getattr(cl.sampler_info, n)) for n in names[: 3 + 3 * knows_levels]
    ]
    return sampler_state(*modes)


def sampler_state(
    normalized: int,
    addressing: int,
    filter: int,
    mip_filter: int = cl.filter_mode.NEAREST,
    lod_min: float = 0,
    lod_max: float = math.inf,
) -> Sampler:
    """From OpenCL's constants."""
    return Sampler.from_modes(
        bool(normalized),
        ADDRESSING_MODES[addressing - cl.addressing_mode.NONE],
        FILTER_MODES[filter - cl.filter_mode.NEAREST],
        FILTER_MODES[mip_filter - cl.filter_mode.NEAREST],
        lod_min,
        math.inf if lod_max >= MAXFLOAT else lod_max,
    )


def driver_sampler(context: cl.Context, state: Sampler) -> cl.Sampler:
    if astuple(state) != astuple(state.within_a_level) and all(map(has_mipmaps, context.devices)):
        raise UnsupportedError(
            f"spirkit cannot give the driver the sampler {state}: use the strategy 'buffer'"
        )
    return _lasting_sampler(context, state.within_a_level)


@cache
def _lasting_sampler(context: cl.Context, state: Sampler) -> cl.Sampler:
    """PoCL frees a released sampler that a waiting launch has yet to read, so none is released."""
    addressing = getattr(cl.addressing_mode, state.addressing.upper())
    return cl.Sampler(
        context, state.normalized, addressing, getattr(cl.filter_mode, state.filter.upper())
    )


def driver_object(type: Type, given: Any) -> Any:
    """An argument of another opaque type that the strategy leaves to the driver."""
    assert isinstance(type, Opaque)
    if isinstance(given, Handle):
        return given
    kind = {"TypePipe": Pipe, "TypeQueue": cl.CommandQueue}.get(type.op)
    if kind is None or not isinstance(given, kind):
        refuse(
            f"{type}: " + (f"a cl.{kind.__name__}" if kind else "only a strategy can bind one"),
            given,
        )
    return given


# Pointers


def _local(given: Any) -> Any:
    if not isinstance(given, cl.LocalMemory) or not given.size:
        refuse("a pointer to local memory: a cl.LocalMemory of at least one byte", given)
    return given


def _memory(type: Pointer, context: cl.Context, check_dtype: Converter, given: Any) -> Any:
    if is_array(given):
        _check_context(given, context)
        check_dtype(given.dtype)
        return _array_memory(given)
    if isinstance(given, cl.MemoryObjectHolder) and not isinstance(given, _NOT_BUFFERS):
        _check_context(given, context)
    elif isinstance(given, SVMPointer):
        if isinstance(viewed := getattr(given, "mem", None), np.ndarray):
            check_dtype(viewed.dtype)
    elif given is not None:
        refuse(f"{type}: a cl.Buffer, a pyopencl.array.Array, SVM or None", given)
    return given


def size_in_bytes(memory: Any) -> int:
    return int((memory.nbytes if is_array(memory) else getattr(memory, "size", 0)) or 0)


def _array_memory(array: Any) -> Any:
    if array.size and not array.flags.forc:
        return Slice(array)
    if not array.offset or not array.size:
        return array.base_data
    if isinstance(array.base_data, SVMPointer):
        return cl.SVM(np.frombuffer(array.base_data.buf, np.uint8)[array.offset :])
    try:
        return array.base_data.get_sub_region(array.offset, array.nbytes)
    except cl.Error:  # It starts where the device cannot start a buffer.
        return Slice(array, keeps_order=True)
