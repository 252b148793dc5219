"""Helpers for compilers that address arrays, in OpenCL kernels and Vulkan shaders alike.

An array is a kernel's pointer to its first element, or a shader's storage buffer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spirkit.errors import VerifyError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32
from spirkit.ir.work_items import DEVICE, RELAXED


def index(b: Builder, value: Any) -> Expr:
    """A number or an integer value, in the width that the module was given for its indices."""
    return (
        value.to(b.unit.index_type)
        if isinstance(value, Expr)
        else b.constant(b.unit.index_type, value)
    )


def linear_index(
    b: Builder, indices: Sequence[Any], strides: Sequence[Any], offset: Any = 0
) -> Expr:
    if len(indices) != len(strides):
        raise VerifyError(f"{len(indices)} indices need as many strides, not {len(strides)}")
    return sum(
        (index(b, i) * index(b, s) for i, s in zip(indices, strides, strict=True)), index(b, offset)
    )


def element_pointer(
    array: Expr, indices: Sequence[Any], strides: Sequence[Any] = (1,), offset: Any = 0
) -> Expr:
    position = linear_index(array.builder, indices, strides, offset)
    return (
        array.field(0, position)
        if array.builder.unit.addressing == "Logical"
        else array.at(position)
    )


def _field(words: Expr, position: Any, bits: int) -> tuple[Expr, Expr]:
    """The word that holds an element, and the element's lowest bit in it."""
    if bits not in (1, 2, 4, 8, 16):
        raise VerifyError(f"packed integers have 1, 2, 4, 8 or 16 bits, not {bits}")
    element, count = index(words.builder, position).unsigned, 32 // bits
    word = element_pointer(words, [element // count])
    if word.pointer_type.pointee is not i32:
        raise VerifyError(
            f"packed integers lie in an array of int, not of {word.pointer_type.pointee}"
        )
    return word, (element % count).to(i32) * bits


def load_packed(words: Expr, position: Any, bits: int, signed: bool = False) -> Expr:
    """An integer of `bits` bits, extended to 32. The first lies in the first word's low bits."""
    word, shift = _field(words, position, bits)
    high = word.load() << 32 - bits - shift
    return (high.signed if signed else high.unsigned) >> 32 - bits


def store_packed(words: Expr, position: Any, bits: int, value: Any) -> None:
    word, shift = _field(words, position, bits)
    b, ones = words.builder, 2**bits - 1
    store_field(word, b.constant(i32, ones) << shift, (b.coerce(value, i32) & ones) << shift)


def store_field(word: Expr, mask: Expr, bits: Expr) -> None:
    """Replace some bits of a word, while other work-items may be replacing its others."""
    b = word.builder
    if word.pointer_type.storage in ("Function", "Private"):
        word.store(word.load() & ~mask | bits)
        return
    scope, semantics = b.constant(i32, DEVICE), b.constant(i32, RELAXED)
    b.op("AtomicAnd", i32, word, scope, semantics, ~mask)
    b.op("AtomicOr", i32, word, scope, semantics, bits)
