"""Numbers, vectors and structs as the bytes that a driver takes.

An error's message continues a sentence about the argument.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from spirkit.errors import ArgumentError
from spirkit.ir.layout import layout
from spirkit.ir.numbers import describe, to_number
from spirkit.ir.types import Array, Float, Pointer, Struct, Type, Vector, reachable_types
from spirkit.runtime.device.adapter import SVMPointer

Packer = Callable[[Any], bytes]
_FLOAT_CODES = {16: "e", 32: "f", 64: "d"}
_INTEGER_CODES = {0: "B", 8: "B", 16: "H", 32: "I", 64: "Q"}
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_RAW = re.compile(r"B|c|\d*[xs]|T\{.*")
_NUMERIC = re.compile(r"[?bBhHiIlLqQ]|Z?[efd]")
"""The formats of buffers: bytes or structs, and numbers. NumPy's records go by their fields."""


def refuse(takes: str, given: Any) -> NoReturn:
    raise ArgumentError(f"takes {takes}, but got {describe(given)}")


def packer(type: Type, address_bits: int, name: str = "") -> Packer:
    """Errors call the type by `name`, since a source may declare it otherwise than SPIR-V does."""
    name = name or str(type)
    if isinstance(type, Vector | Array | Struct):
        return _composite_packer(type, address_bits, name)
    if isinstance(type, Pointer):
        return lambda given: pack_sizes([_address(given)], address_bits)
    return _number_packer(type, name)


def pack_sizes(sizes: list[int], address_bits: int) -> bytes:
    """The sizes as the device's `size_t`s, which need not be the host's."""
    if max(sizes) >> address_bits:
        raise ArgumentError(f"needs {max(sizes)} to fit the device's {address_bits}-bit addresses")
    return struct.pack(f"={len(sizes)}{_INTEGER_CODES[address_bits]}", *sizes)


def _number_packer(type: Type, name: str) -> Packer:
    codes = _FLOAT_CODES if isinstance(type, Float) else _INTEGER_CODES
    code = struct.Struct(f"={codes[type.bits]}")
    latest: tuple[Any, bytes] = (object(), b"")

    def pack(given: Any) -> bytes:
        nonlocal latest
        known, packed = latest
        if given is known:
            return packed
        if not isinstance(given, _NUMBERS):  # It may change before the next launch.
            return _contents(type, code.size, given) or code.pack(to_number(type, given, name))
        packed = code.pack(to_number(type, given, name))
        latest = (given, packed)
        return packed

    return pack


def _contents(type: Type, size: int, given: Any) -> bytes | None:
    """The bytes of a buffer that has the type's size, and holds its kind of number or raw bytes."""
    try:
        view = memoryview(given)
    except (TypeError, ValueError):
        return None
    if view.nbytes != size:
        return None
    code, is_numpy = view.format.lstrip("@=<>!"), isinstance(given, np.ndarray | np.generic)
    if _RAW.fullmatch(code) and not (is_numpy and (code == "B" or given.dtype.names)):
        return view.tobytes()
    if not _NUMERIC.fullmatch(code):
        return None
    numbers = np.asarray(given).ravel()
    numbers = numbers.astype(numbers.dtype.newbyteorder("="))
    held = numbers.real.dtype
    scalars = [each for each in reachable_types(type, through_pointers=False) if not each.children]
    fits = all(
        held.kind in ("f" if isinstance(each, Float) else "iub")
        and held.itemsize == layout(each).size
        for each in scalars
    )
    return numbers.tobytes() if scalars and fits else None


def _address(given: Any) -> int:
    if isinstance(given, SVMPointer):
        return int(given.svm_ptr)
    if given is not None and not (isinstance(given, int | np.integer) and 0 <= given < 2**64):
        refuse("a pointer: SVM, an address or None", given)
    return int(given or 0)


def _composite_packer(type: Vector | Array | Struct, address_bits: int, name: str) -> Packer:
    size, _, offsets = layout(type, address_bits)
    if isinstance(type, Struct):
        packers = [packer(member, address_bits) for member in type.members]
    else:
        packers = [packer(type.element, address_bits)] * (type.count or 0)
        offsets = tuple(range(0, size, layout(type.element, address_bits).size or 1))

    def pack(given: Any) -> bytes:
        if not isinstance(given, tuple | list) and (contents := _contents(type, size, given)):
            return contents
        items = _items(type, name, given, size, offsets)
        if isinstance(items, bytes):
            return items
        if len(items) != len(packers):
            raise ArgumentError(
                f"takes {name}, which is {len(packers)} values, but got {len(items)}"
            )
        data = bytearray(size)
        for index, (item, pack_item, offset) in enumerate(
            zip(items, packers, offsets, strict=False)
        ):
            try:
                packed = pack_item(item)
            except ArgumentError as error:
                raise ArgumentError(f"is {name}, whose part {index} {error}") from None
            data[offset : offset + len(packed)] = packed
        return bytes(data)

    return pack


def _items(
    type: Type, name: str, given: Any, size: int, offsets: tuple[int, ...]
) -> list[Any] | bytes:
    """A composite's parts, or its bytes if it is laid out already."""
    if isinstance(given, np.ndarray | np.void) and given.dtype.names and given.size == 1:
        record: Any = np.asarray(given).reshape(())
        fields = [(field, *record.dtype.fields[field][:2]) for field in record.dtype.names]
        if isinstance(type, Struct):
            return _struct_items(type, record, fields, size, offsets)
        return [record[field] for field, _, _ in fields if not field.startswith("padding")]
    is_one_value = np.isscalar(given) or getattr(given, "ndim", 1) == 0
    if is_one_value or isinstance(given, Mapping) or not hasattr(given, "__len__"):
        refuse(f"{name}: a sequence of its parts", given)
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
