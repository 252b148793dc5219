"""Checks what a user passes against a kernel's signature, and puts it in the driver's form.

An error's message continues a sentence about the argument.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pyopencl as cl

from opaque_types import ADDRESSING_MODES, FILTER_MODES, Format, ImageType, Sampler
from spirkit.errors import ArgumentError
from spirkit.ir.layout import layout
from spirkit.ir.numbers import describe, to_number
from spirkit.ir.signature import Argument
from spirkit.ir.types import (
    Array,
    Float,
    Opaque,
    Pointer,
    Struct,
    Type,
    Vector,
    image_type,
    sampler,
)
from spirkit.runtime.image import Image
from spirkit.runtime.storage import object_type

Converter = Callable[[Any], Any]
_FLOAT_CODES = {16: "e", 32: "f", 64: "d"}
_INTEGER_CODES = {0: "B", 8: "B", 16: "H", 32: "I", 64: "Q"}


def converter(argument: Argument, context: cl.Context, address_bits: int) -> Converter:
    type = argument.ir_type
    if image := image_type(type):
        return partial(_image, image, image.name, context)
    if type is sampler:
        return partial(_sampler, context)
    if isinstance(type, Opaque):
        return lambda given: given  # What it takes depends on the strategy.
    if isinstance(type, Pointer):
        return _local if type.storage == "Workgroup" else partial(_memory, type, context)
    return _packer(type, address_bits)


def _refuse(takes: str, given: Any) -> NoReturn:
    raise ArgumentError(f"takes {takes}, but got {describe(given)}")


def _check_context(given: Any, context: cl.Context) -> None:
    if given.context is not context and given.context != context:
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
        _refuse(f"an {type.name}: a spirkit.Image or a cl.Image", given)
    _check_context(given, context)
    return given


def format_of(image: cl.Image) -> Format:
    return Format.from_codes(image.format.channel_order, image.format.channel_data_type)


def _sampler(context: cl.Context, given: Any) -> Sampler:
    if isinstance(given, Sampler):
        return given
    if not isinstance(given, cl.Sampler):
        _refuse("a sampler_t: a spirkit.Sampler or a cl.Sampler", given)
    _check_context(given, context)
    return Sampler(
        bool(given.normalized_coords),
        ADDRESSING_MODES[given.addressing_mode - cl.addressing_mode.NONE],
        FILTER_MODES[given.filter_mode - cl.filter_mode.NEAREST],
    )


def driver_sampler(context: cl.Context, state: Sampler) -> cl.Sampler:
    addressing = getattr(cl.addressing_mode, state.addressing.upper())
    return cl.Sampler(
        context, state.normalized, addressing, getattr(cl.filter_mode, state.filter.upper())
    )


def driver_object(type: Type, given: Any) -> Any:
    """An argument of another opaque type that the strategy leaves to the driver."""
    assert isinstance(type, Opaque)
    kind = {"TypePipe": cl.Pipe, "TypeQueue": cl.CommandQueue}.get(type.op)
    if kind is None or not isinstance(given, kind):
        _refuse(
            f"{type}: " + (f"a cl.{kind.__name__}" if kind else "only a strategy can bind one"),
            given,
        )
    return given


# Pointers


def _local(given: Any) -> Any:
    if not isinstance(given, cl.LocalMemory) or not given.size:
        _refuse("a pointer to local memory: a cl.LocalMemory of at least one byte", given)
    return given


def is_array(given: Any) -> bool:
    """Whether it is a `pyopencl.array.Array`, a module that takes long to import."""
    return hasattr(given, "base_data")


def _memory(type: Pointer, context: cl.Context, given: Any) -> Any:
    if is_array(given):
        _check_context(given, context)
        return _array_memory(given)
    if isinstance(given, cl.MemoryObjectHolder) and not isinstance(given, cl.Image | cl.Pipe):
        _check_context(given, context)
    elif given is not None and not isinstance(given, cl.SVMPointer):
        _refuse(f"{type}: a cl.Buffer, a pyopencl.array.Array, SVM or None", given)
    return given


def size_in_bytes(memory: Any) -> bytes:
    size = 0 if memory is None else memory.nbytes if is_array(memory) else memory.size
    return struct.pack("N", size or 0)


def _array_memory(array: Any) -> Any:
    if not array.flags.forc:
        raise ArgumentError(
            "takes contiguous memory, but got a strided Array: pass a contiguous copy"
        )
    if not array.offset or not array.size:
        return array.base_data
    if isinstance(array.base_data, cl.SVMPointer):
        return cl.SVM(np.frombuffer(array.base_data.buf, np.uint8)[array.offset :])
    try:
        return array.base_data.get_sub_region(array.offset, array.nbytes)
    except cl.Error:
        raise ArgumentError(
            f"got an Array that starts {array.offset} bytes into its buffer, where the device "
            "cannot start one: pass a copy"
        ) from None


# Values


def _packer(type: Type, address_bits: int) -> Callable[[Any], bytes]:
    if isinstance(type, Vector | Array | Struct):
        return _composite_packer(type, address_bits)
    if isinstance(type, Pointer):
        return lambda given: _address(given).to_bytes(address_bits // 8, "little")
    codes = _FLOAT_CODES if isinstance(type, Float) else _INTEGER_CODES
    pack = struct.Struct(f"={codes[type.bits]}").pack
    latest: tuple[Any, bytes] = (object(), b"")

    def convert(given: Any) -> bytes:
        nonlocal latest
        known, packed = latest
        if given is not known or isinstance(given, np.ndarray):
            packed = pack(to_number(type, given))
            latest = (given, packed)
        return packed

    return convert


def _address(given: Any) -> int:
    if isinstance(given, cl.SVMPointer):
        return int(given.svm_ptr)
    if given is not None and not (isinstance(given, int | np.integer) and 0 <= given < 2**64):
        _refuse("a pointer: SVM, an address or None", given)
    return int(given or 0)


def _composite_packer(type: Vector | Array | Struct, address_bits: int) -> Callable[[Any], bytes]:
    size, _, offsets = layout(type, address_bits)
    if isinstance(type, Struct):
        packers = [_packer(member, address_bits) for member in type.members]
    else:
        packers = [_packer(type.element, address_bits)] * (type.count or 0)
        offsets = tuple(range(0, size, layout(type.element, address_bits).size or 1))

    def pack(given: Any) -> bytes:
        items = _items(type, given, size, offsets)
        if isinstance(items, bytes):
            return items
        if len(items) != len(packers):
            raise ArgumentError(
                f"takes {type}, which is {len(packers)} values, but got {len(items)}"
            )
        data = bytearray(size)
        for index, (item, packer, offset) in enumerate(zip(items, packers, offsets, strict=False)):
            try:
                packed = packer(item)
            except ArgumentError as error:
                raise ArgumentError(f"is {type}, whose part {index} {error}") from None
            data[offset : offset + len(packed)] = packed
        return bytes(data)

    return pack


def _items(type: Type, given: Any, size: int, offsets: tuple[int, ...]) -> list[Any] | bytes:
    """A composite's parts, or its bytes if it is laid out already."""
    if isinstance(given, np.ndarray | np.void) and given.dtype.names and given.size == 1:
        record: Any = np.asarray(given).reshape(())
        fields = [(name, *record.dtype.fields[name][:2]) for name in record.dtype.names]
        if isinstance(type, Struct):
            return _struct_items(type, record, fields, size, offsets)
        return [record[name] for name, _, _ in fields if not name.startswith("padding")]
    if isinstance(type, Struct) and isinstance(given, bytes) and len(given) == size:
        return given
    if (
        isinstance(given, str | bytes | Mapping)
        or not hasattr(given, "__len__")
        or np.isscalar(given)
    ):
        _refuse(f"{type}: a sequence of its parts", given)
    if isinstance(given, np.ndarray) and given.ndim == 0:
        _refuse(f"{type}: a sequence of its parts", given)
    return _with_padding(type, list(given))


def _is_padding(member: Type) -> bool:
    return isinstance(member, Array) and member.element.bits == 8


def _with_padding(type: Type, items: list[Any]) -> list[Any]:
    """clang writes a struct's padding at its end as a last member, which users do not see."""
    if isinstance(type, Struct) and len(items) == len(type.members) - 1:
        last = type.members[-1]
        if (
            isinstance(last, Array)
            and _is_padding(last)
            and (last.count or 0) < layout(type).alignment
        ):
            return [*items, [0] * (last.count or 0)]
    return items


def _struct_items(
    type: Struct, record: Any, fields: list[Any], size: int, offsets: tuple[int, ...]
) -> list[Any] | bytes:
    """Fields go by their order; if the counts differ, by their offsets."""
    items = _with_padding(type, [record[name] for name, _, _ in fields])
    by_offset = {offset: record[name] for name, _, offset in fields}
    members = zip(type.members, offsets, strict=False)
    is_laid_out = all(offset in by_offset or _is_padding(member) for member, offset in members)
    if len(items) != len(type.members) and record.nbytes == size and is_laid_out:
        return bytes(record.tobytes())
    return items
