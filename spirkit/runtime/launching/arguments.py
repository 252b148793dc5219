"""Checks what a user passes against a kernel's signature, and puts it in the driver's form.

An error's message continues a sentence about the argument.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from opaque_types import IMAGE_TYPES, Format, ImageType, Sampler
from spirkit.engine.opaque_arguments import FORBIDDEN_FLAGS, object_type, sampler_state
from spirkit.errors import ArgumentError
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
from spirkit.runtime.launching.elements import dtype_check
from spirkit.runtime.launching.packing import packer, refuse
from spirkit.runtime.launching.slices import Slice, is_array

Converter = Callable[[Any], Any]
_NOT_BUFFERS = (cl.Image, Pipe)


def converter(argument: Argument, context: cl.Context, address_bits: int) -> Converter:
    type = argument.ir_type
    if image := image_type(type):
        return partial(_image, image, context)
    if type is sampler:
        return partial(_sampler, context, all(map(has_mipmaps, context.devices)))
    if isinstance(type, Opaque):
        return lambda given: given  # What it takes depends on the strategy.
    if isinstance(type, Pointer):
        if type.storage == "Workgroup":
            return _local
        return partial(_memory, argument.type, context, dtype_check(argument))
    return packer(type, address_bits, argument.type)


def _check_context(given: Any, context: cl.Context) -> None:
    if given.context != context:
        raise ArgumentError(f"got {describe(given)} that belongs to another context")


# Opaque types


def _image(type: ImageType, context: cl.Context, given: Any) -> Any:
    if isinstance(given, Image):
        _check_image(type, given.type, 0, "; see `type=`")
    elif isinstance(given, cl.Image):
        _check_image(type, _type_name(given), given.flags)
    else:
        refuse(f"an {type.name}: a spirkit.Image or a cl.Image", given)
    _check_context(given, context)
    return given


def _check_image(wanted: ImageType, type_name: str, flags: int, advice: str = "") -> None:
    """Holds an image of this type, which was made with these flags, against a parameter."""
    if type_name != wanted.name:
        raise ArgumentError(f"takes an {wanted.name}, but got an {type_name}{advice}")
    for name, flag in FORBIDDEN_FLAGS[wanted.access].items():
        if flags & flag:
            raise ArgumentError(f"is {wanted.access}, but got an image that is {name}")


def _type_name(image: cl.Image) -> str:
    is_depth = format_of(image).channel_order == "DEPTH"
    alike = (each for each in IMAGE_TYPES.values() if not each.multisampled)
    names = (t.name for t in alike if object_type(t) == image.type and t.depth == is_depth)
    return next(names, "image of depths with no type in OpenCL C")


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


def driver_object(type: Type, given: Any) -> Any:
    """An argument of another opaque type that the strategy leaves to the driver."""
    assert isinstance(type, Opaque)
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


def _memory(type: str, context: cl.Context, check_dtype: Converter, given: Any) -> Any:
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
        whole: Any = cl.Buffer.from_int_ptr(
            array.base_data.int_ptr
        )  # A pool's buffer has no regions.
        return whole.get_sub_region(array.offset, array.nbytes)
    except cl.Error:  # It starts where the device cannot start a buffer.
        return Slice(array, keeps_order=True)
