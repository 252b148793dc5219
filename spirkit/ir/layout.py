"""Sizes, alignments and offsets in memory, by OpenCL's rules."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from spirkit.errors import UnsupportedError
from spirkit.ir.types import Array, Bool, Float, Int, Pointer, Struct, Type, Vector


class Layout(NamedTuple):
    size: int
    alignment: int
    offsets: tuple[int, ...] = ()
    """Of a struct's members."""


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@lru_cache(maxsize=4096)
def layout(type: Type, address_bits: int = 64) -> Layout:
    match type:
        case Bool():
            return Layout(1, 1)
        case Int(width) | Float(width):
            return Layout(width // 8, width // 8)
        case Pointer():
            return Layout(address_bits // 8, address_bits // 8)
        case Vector(element, count):
            size = layout(element).size * (4 if count == 3 else count)
            return Layout(size, size)
        case Array(element, int(count)):
            size, alignment, _ = layout(element, address_bits)
            return Layout(size * count, alignment)
        case Struct():
            return _struct_layout(type, address_bits)
    raise UnsupportedError(f"{type} has no size in memory")


def member_offset(composite: Type, index: Any, address_bits: int) -> Any:
    """In bytes. The index into an array or a vector may also be a value of the IR."""
    if isinstance(composite, Struct):
        return layout(composite, address_bits).offsets[index]
    return index * layout(composite.children[0], address_bits).size


def _struct_layout(struct: Struct, address_bits: int) -> Layout:
    end, strictest, offsets = 0, 1, []
    for member in struct.members:
        size, alignment, _ = layout(member, address_bits)
        alignment = 1 if struct.packed else alignment
        offsets.append(round_up(end, alignment))
        end, strictest = offsets[-1] + size, max(strictest, alignment)
    return Layout(round_up(end, strictest), strictest, tuple(offsets))
