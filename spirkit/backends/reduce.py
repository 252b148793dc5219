"""Spells out the instructions that no output language has, so that each back end knows fewer."""

from __future__ import annotations

from functools import reduce
from operator import add

from spirkit.conversion.half import float_to_half, half_to_float
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Struct, Type, boolean, i32
from spirkit.ir.unit import Unit, callees_first, storage_of
from spirkit.ir.values import Function, Instruction
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline
from spirkit.passes.rewrite import Rule, by_opcode, erase, rewrite


SPELLED_OUT = ("BitInstructions",)
"""The capabilities that a device need not have, because of the rules here."""


def reduce_instructions(unit: Unit) -> None:
    _inline_users_of_local_memory(unit)
    rewrite(unit, by_opcode(_RULES))
    cleanup(unit)


def _inline_users_of_local_memory(unit: Unit) -> None:
    """Only a kernel can declare a variable in local memory."""
    shared = [v for v in unit.global_variables() if storage_of(v.type) == "Workgroup"]
    blocks = {use.block for variable in shared for use in variable.uses}
    users: set[Function] = set()
    for function in callees_first(*unit.functions):
        if blocks.intersection(function.blocks) or users.intersection(function.callees):
            users.add(function)
    inline(unit, users.__contains__)


def _float_modulo(b: Builder, old: Instruction) -> Expr:
    """Unlike `fmod`, it takes the divisor's sign."""
    x, y = map(b, old.operands)
    remainder = b.math("fmod", x, y)
    differs = (remainder != 0) & ((remainder < 0) ^ (y < 0))
    return b.math("copysign", b.select(differs, remainder + y, remainder), y)


def _dot(b: Builder, old: Instruction) -> Expr | None:
    x, y = map(b, old.operands)
    return reduce(add, x * y) if x.type.lanes > 4 else None


def _field(b: Builder, type: Type, offset: Expr, count: Expr) -> tuple[Expr, Expr, Expr]:
    """A bit field's offset and width as `type`, and as many ones as it is wide."""
    offset, count = (
        b.coerce(each.unsigned.to(type.scalar), type).unsigned for each in (offset, count)
    )
    return offset, count, b.select(count >= type.bits, b.constant(type, -1), (1 << count) - 1)


def _insert_field(b: Builder, old: Instruction) -> Expr:
    base, insert, *place = map(b, old.operands)
    offset, _, ones = _field(b, old.type, *place)
    return base & ~(ones << offset) | (insert & ones) << offset


def _extract_field(b: Builder, old: Instruction) -> Expr:
    base, *place = map(b, old.operands)
    offset, count, ones = _field(b, old.type, *place)
    field = base.unsigned >> offset & ones
    sign = b.select(count == 0, 0, 1 << count - 1)
    return (field ^ sign) - sign if old.op == "BitFieldSExtract" else field


def _reverse_bits(b: Builder, old: Instruction) -> Expr:
    value, width = b(old.operands[0]).unsigned, old.type.bits
    for shift in (1 << step for step in range(width.bit_length() - 1)):
        mask = sum(1 << bit for bit in range(width) if not bit & shift)
        value = (value & mask) << shift | value >> shift & mask
    return value


def _trailing_zeros(b: Builder, old: Instruction) -> Expr:
    value = b(old.operands[0])
    return b.math("popcount", ~value & value - 1)


def _copy_logical(value: Expr, type: Type) -> Expr:
    if value.type is type or not isinstance(type, Array | Struct):
        return value
    members = type.members if isinstance(type, Struct) else [type.element] * (type.count or 0)
    parts = (_copy_logical(value[index], member) for index, member in enumerate(members))
    return value.builder.op("CompositeConstruct", type, *parts)


def _copy_memory(b: Builder, old: Instruction) -> Expr:
    target, source, *access = old.operands
    second = [index for index, each in enumerate(access) if isinstance(each, frozenset)][1:]
    writing, reading = (access[: second[0]], access[second[0] :]) if second else (access, access)
    return b.do(
        "Store", target, b.op("Load", b(source).pointer_type.pointee, source, *reading), *writing
    )


def _address(b: Builder, pointer: Expr) -> Expr:
    return b.op("ConvertPtrToU", b.unit.size_type, pointer)


def _pointer_difference(b: Builder, old: Instruction) -> Expr:
    x, y = map(b, old.operands)
    size = layout(x.pointer_type.pointee, b.unit.size_type.width).size
    return (
        (_address(b, x) - _address(b, y))
        .apply("//", b.constant(b.unit.size_type, size))
        .to(old.type)
    )


def _compare_pointers(b: Builder, old: Instruction) -> Expr:
    addresses = (_address(b, b(pointer)) for pointer in old.operands)
    return b.op(old.op.replace("Ptr", "I"), boolean, *addresses)


def _extract_dynamic(b: Builder, old: Instruction) -> Expr:
    whole, index = map(b, old.operands)
    first, *others = whole
    return reduce(
        lambda found, each: b.select(index == each[0], each[1], found), enumerate(others, 1), first
    )


def _insert_dynamic(b: Builder, old: Instruction) -> Expr:
    whole, part, index = map(b, old.operands)
    lanes = b.constant(old.type.with_scalar(i32), range(old.type.lanes))
    return b.select(index.to(i32) == lanes, part, whole)


def _quantize(b: Builder, old: Instruction) -> Expr:
    value = b(old.operands[0])
    flushed = b.select(b.math("fabs", value) < 2.0**-14, value * 0, value)
    return half_to_float(float_to_half(flushed))


_RULES: dict[str, Rule] = {
    "SMod": lambda b, old: b(old.operands[0]) % b(old.operands[1]),
    "FMod": _float_modulo,
    "VectorTimesScalar": lambda b, old: b(old.operands[0]) * b(old.operands[1]),
    "Dot": _dot,
    "BitFieldInsert": _insert_field,
    "BitFieldSExtract": _extract_field,
    "BitFieldUExtract": _extract_field,
    "BitReverse": _reverse_bits,
    "BitCount": lambda b, old: b.math("popcount", b(old.operands[0])).unsigned.to(old.type),
    "cl.ctz": _trailing_zeros,
    "CopyLogical": lambda b, old: _copy_logical(b(old.operands[0]), old.type),
    "CopyMemory": _copy_memory,
    "PtrDiff": _pointer_difference,
    "PtrEqual": _compare_pointers,
    "PtrNotEqual": _compare_pointers,
    "VectorExtractDynamic": _extract_dynamic,
    "VectorInsertDynamic": _insert_dynamic,
    "QuantizeToF16": _quantize,
    "cl.prefetch": erase,
}
