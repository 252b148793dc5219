"""A generic pointer as an integer, whose top three bits tell a private and a local address.

A global address stays as it is, since hosts put those into structs. Its top bits are all alike.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from spirkit.analysis.pointers import root, strides
from spirkit.analysis.spaces import GLOBAL, is_generic
from spirkit.conversion.convert import Parts, convert
from spirkit.conversion.type_converter import TypeConverter
from spirkit.grammar import traits
from spirkit.ir.builder import Builder, Case
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Type, i32
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, defined_by, null
from spirkit.ir.work_items import GLOBAL_MEMORY, LOCAL_MEMORY

SEMANTICS = {"Workgroup": LOCAL_MEMORY, GLOBAL: GLOBAL_MEMORY}
_TAGS = {"Function": 1, "Workgroup": 2, GLOBAL: 0}
_SHIFT = 61


def has_room(unit: Unit) -> bool:
    return unit.size_type.width == 64


def by_space(pointer: Expr, cases: Mapping[str, Case]) -> list[Expr]:
    b = pointer.builder
    tag = _tag(b.op("ConvertPtrToU", b.unit.size_type, pointer))
    return b.match(tag, {tag: cases[space] for space, tag in _TAGS.items() if space in cases})


def convert_to_integers(unit: Unit) -> None:
    converter = TypeConverter(lambda t: [unit.size_type] if storage_of(t) == "Generic" else None)

    def pattern(b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
        if not any(map(is_generic, (old, *old.operands))):
            return None
        given = (each[0] if isinstance(each, list) else each for each in operands)
        return [_RULES[old.op](b, old, converter.packed(old.type), *given)]

    convert(unit, converter, dict.fromkeys(_RULES, pattern), "the stand-in for generic pointers")


def _tag(address: Expr) -> Expr:
    return (address.unsigned >> _SHIFT).to(i32)


def _is_in(address: Expr, space: str) -> Expr:
    tag = _tag(address)
    return (tag == 0) | (tag > 2) if space == GLOBAL else tag == _TAGS[space]


def _to_generic(b: Builder, old: Instruction, type: Type, pointer: Expr) -> Expr:
    address = b.op("ConvertPtrToU", b.unit.size_type, pointer)
    tag = _TAGS[pointer.pointer_type.storage] << _SHIFT if has_room(b.unit) else 0
    if not tag or defined_by(root(pointer.value), "Variable"):
        return address | tag
    nowhere = b.op("ConvertPtrToU", b.unit.size_type, null(pointer.type))
    return b.select(address == nowhere, 0, address | tag)


def _from_generic(b: Builder, old: Instruction, type: Type, address: Expr, *explicit: str) -> Expr:
    space = str(storage_of(type))
    if space == GLOBAL and not explicit:
        return b.op("ConvertUToPtr", type, address)
    pointer = b.op("ConvertUToPtr", type, address ^ _TAGS[space] << _SHIFT)
    return b.op("Select", type, _is_in(address, space), pointer, null(type))


def _chain(b: Builder, old: Instruction, type: Type, address: Expr, *indices: Expr) -> Expr:
    fixed, scales = strides(old, b.unit.size_type.width)
    steps = (indices[place - 1].to(address.type) * scale for place, scale in scales.items())
    return sum(steps, address + fixed)


def _difference(b: Builder, old: Instruction, type: Type, one: Expr, other: Expr) -> Expr:
    size = layout(old.operands[0].type.pointee, b.unit.size_type.width).size
    return (one - other).apply("//", b.constant(one.type, size)).to(old.type)


def _semantics(b: Builder, old: Instruction, type: Type, address: Expr) -> Expr:
    local, other = (b.constant(old.type, each) for each in (LOCAL_MEMORY, 0))
    other = b.select(_is_in(address, GLOBAL), GLOBAL_MEMORY, other)
    return b.select(_is_in(address, "Workgroup"), local, other)


_RULES: dict[str, Callable[..., Expr]] = {
    "PtrCastToGeneric": _to_generic,
    "GenericCastToPtr": _from_generic,
    "GenericCastToPtrExplicit": _from_generic,
    "GenericPtrMemSemantics": _semantics,
    **dict.fromkeys(traits.ACCESS_CHAINS, _chain),
    "Bitcast": lambda b, old, type, value: value.bitcast(type),
    **dict.fromkeys(
        traits.ADDRESS_CONVERSIONS, lambda b, old, type, value: value.unsigned.to(type)
    ),
    "PtrEqual": lambda b, old, type, one, other: one == other,
    "PtrNotEqual": lambda b, old, type, one, other: one != other,
    "PtrDiff": _difference,
}
"""Each takes the builder, the instruction, its new type and its operands."""
