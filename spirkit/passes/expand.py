"""Spells out valid instructions that some drivers fail on."""

from __future__ import annotations

from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Struct, Type, boolean
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction, Undef, null
from spirkit.passes.rewrite import Rule, by_opcode, erase, rewrite


def expand(unit: Unit) -> None:
    rewrite(unit, by_opcode(SPELLED_OUT | _IN_PLAIN_FORM))


def _construct_from_scalars(b: Builder, old: Instruction) -> Expr | None:
    if len(old.operands) >= old.type.lanes:
        return None
    return b.vector(*(lane for part in old.operands for lane in b(part)))


def _shift_by_own_type(b: Builder, old: Instruction) -> Expr | None:
    base, count = map(b, old.operands)
    return (
        None
        if count.type is base.type
        else b.op(old.op, old.type, base, count.unsigned.to(base.type))
    )


def _shuffle_equal_vectors(b: Builder, old: Instruction) -> Expr | None:
    left, right, *picks = old.operands
    if left.type is right.type:
        return None
    lanes = dict(enumerate([*b(left), *b(right)]))
    return b.vector(*(lanes.get(pick, b.undef(old.type.scalar)) for pick in picks))


def _count_in_own_type(b: Builder, old: Instruction) -> Expr:
    return b.math("popcount", b(old.operands[0])).unsigned.to(old.type)


def _without_level_zero(b: Builder, old: Instruction) -> Expr | None:
    """A level on an access without a sampler needs mipmaps, also where it is the only one."""
    *operands, flags, level = old.operands
    if not isinstance(flags, frozenset) or "Lod" not in flags or b(level).known != 0:
        return None
    return b.op(old.op, old.type, *operands, flags - {"Lod"})


def _add_carry(b: Builder, old: Instruction) -> Expr:
    x, y = (b(operand).unsigned for operand in old.operands)
    total = x + y
    return b.op("CompositeConstruct", old.type, total, (total < x).to(x.type))


def _subtract_borrow(b: Builder, old: Instruction) -> Expr:
    x, y = (b(operand).unsigned for operand in old.operands)
    return b.op("CompositeConstruct", old.type, x - y, (x < y).to(x.type))


def _multiply_extended(b: Builder, old: Instruction) -> Expr:
    x, y = map(b, old.operands)
    return b.op("CompositeConstruct", old.type, x * y, b.math(f"{old.op[0].lower()}_mul_hi", x, y))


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


POINTER_RULES: dict[str, Rule] = {
    "PtrDiff": _pointer_difference,
    "PtrEqual": _compare_pointers,
    "PtrNotEqual": _compare_pointers,
}
"""For what comes before SPIR-V 1.4, and for other languages."""
SPELLED_OUT: dict[str, Rule] = {
    "BitFieldInsert": _insert_field,
    "BitFieldSExtract": _extract_field,
    "BitFieldUExtract": _extract_field,
    "BitReverse": _reverse_bits,
    "CopyLogical": lambda b, old: _copy_logical(b(old.operands[0]), old.type),
    "CopyMemory": _copy_memory,
    "IAddCarry": _add_carry,
    "ISubBorrow": _subtract_borrow,
    "UMulExtended": _multiply_extended,
    "SMulExtended": _multiply_extended,
    "ExpectKHR": lambda b, old: b(old.operands[0]),
    "FreezeKHR": lambda b, old: b(
        null(old.type) if old.operands[0] == Undef(old.type) else old.operands[0]
    ),
    "AssumeTrueKHR": erase,
    "LoopControlINTEL": erase,
}
_IN_PLAIN_FORM: dict[str, Rule] = {
    "CompositeConstruct": _construct_from_scalars,
    "VectorShuffle": _shuffle_equal_vectors,
    "BitCount": _count_in_own_type,
    **dict.fromkeys(traits.SHIFTS, _shift_by_own_type),
    **dict.fromkeys(("ImageRead", "ImageWrite"), _without_level_zero),
}
"""Drivers know these only in the forms that OpenCL C compiles to."""
