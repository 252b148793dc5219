"""Reads what `clSetKernelArg` is given into the values that the runtime binds."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pyopencl as cl

from opaque_types import ImageType
from spirkit.errors import ArgumentError, Error
from spirkit.ir.layout import layout
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import Opaque, Pointer, image_type, sampler
from spirkit.layer.calls import Refused, asked, asked_number, check, read, read_bytes, require, say
from spirkit.layer.image_creation import as_buffer
from spirkit.layer.images import Image
from spirkit.layer.objects import OBJECTS
from spirkit.layer.programs import Program
from spirkit.layer.samplers import Sampler
from spirkit.layer.shim import Handler, below
from spirkit.runtime.device.failures import Status, coded
from spirkit.runtime.launching.arguments import Handle, check_image, converter

Reader = Callable[[int, int], Any]
"""Of a value's size and address."""
_NULL = Handle(8)
_WrongValue = coded(ArgumentError, Status.INVALID_ARG_VALUE)


def readers(signature: Signature, program: Program) -> list[Reader]:
    return [_reader(signature, index, program) for index in range(len(signature))]


def _reader(signature: Signature, index: int, program: Program) -> Reader:
    argument, context, bits = signature[index], program.context, program.devices[0].address_bits
    type, name = (
        argument.ir_type,
        f"kernel {signature.name!r}: argument {index} ({argument.name!r})",
    )
    image = image_type(type)
    if program.policy.layout and image:
        return partial(_image, name, image, context)
    if program.policy.layout and type is sampler:
        return partial(_sampler, name)
    if image or type is sampler:
        kind = cl.Image if image else cl.Sampler
        return partial(_of_the_driver, name, kind, converter(argument, context, bits))
    if isinstance(type, Opaque):
        return lambda size, address: Handle(_value(8, size, address))
    if not isinstance(type, Pointer):
        return partial(_value, layout(type, bits).size)
    if type.storage == "Workgroup":
        return _local
    return _sized_buffer if index in signature.sized else _buffer


def _value(expected: int, size: int, address: int) -> bytes:
    if size != expected or not address:
        raise Refused(Status.INVALID_ARG_SIZE if address else Status.INVALID_ARG_VALUE)
    return read_bytes(address, size)


def _handle(size: int, address: int) -> int:
    return int.from_bytes(_value(8, size, address), "little")


def _local(size: int, address: int) -> cl.LocalMemory:
    require(not address, Status.INVALID_ARG_VALUE)
    require(size, Status.INVALID_ARG_SIZE)
    return cl.LocalMemory(size)


def _buffer(size: int, address: int) -> bytes:
    require(size == 8, Status.INVALID_ARG_SIZE)
    handle = read_bytes(address, 8) if address else _NULL
    require(int.from_bytes(handle, "little") not in OBJECTS, Status.INVALID_MEM_OBJECT)
    return handle


def _sized_buffer(size: int, address: int) -> Any:
    """A shader may ask for its length."""
    handle = int.from_bytes(_buffer(size, address), "little")
    return as_buffer(handle, Status.INVALID_MEM_OBJECT) if handle else _NULL


def _image(name: str, type: ImageType, context: cl.Context, size: int, address: int) -> Image:
    image = Image.of(_handle(size, address))
    require(image.context == context, Status.INVALID_MEM_OBJECT)
    try:
        check_image(type, image.type_name, image.origin.flags)
    except Error as error:
        raise _WrongValue(f"{name} {error}") from None
    return image


def _sampler(name: str, size: int, address: int) -> Any:
    try:
        return Sampler.of(_handle(size, address)).state
    except Error as error:
        raise _WrongValue(f"{name}: {error}") from None


def _of_the_driver(
    name: str, kind: Any, convert: Callable[[Any], Any], size: int, address: int
) -> Any:
    try:
        return convert(kind.from_int_ptr(_handle(size, address)))
    except Error as error:
        raise _WrongValue(f"{name} {error}") from None


def pointer(argument: Argument, setter: Handler, address: int) -> Callable[[cl.Kernel, int], None]:
    type = argument.ir_type
    require(isinstance(type, Pointer) and type.storage != "Workgroup", Status.INVALID_ARG_VALUE)
    return lambda kernel, index: check(setter(kernel.int_ptr, index, address) or 0)


def check_for_the_driver(kernel: int, index: int, address: int) -> int | None:
    """The driver built this kernel, and would take our image or sampler for one of its own."""
    require(kernel and kernel not in OBJECTS, Status.INVALID_KERNEL)
    given = OBJECTS.get(*read(address, 1))
    if not isinstance(given, Image | Sampler):
        return None
    with suppress(Refused):  # A number may happen to equal a handle.
        declared = asked(below.clGetKernelArgInfo, kernel, index, cl.kernel_arg_info.TYPE_NAME)
        if not declared.startswith((b"image", b"sampler_t")):
            is_memory = b"*" in declared
            return int(Status.INVALID_MEM_OBJECT) if is_memory else None
    count = asked_number(below.clGetKernelInfo, kernel, cl.kernel_info.NUM_ARGS)
    require(index < count, Status.INVALID_ARG_INDEX)
    say(
        "a kernel that the driver built cannot take spirkit's images or samplers. If its program "
        "came from a binary that was saved without the layer, delete that binary"
    )
    return int(given.invalid)
