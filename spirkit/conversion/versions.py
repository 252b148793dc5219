"""Brings a unit down to an earlier version of SPIR-V, where its instructions allow."""

from __future__ import annotations

from spirkit.codec.listing import Listing
from spirkit.conversion.target import Target
from spirkit.grammar import Version
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Pointer, Struct, Vector
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Instruction
from spirkit.passes.expand import POINTER_RULES, SPELLED_OUT
from spirkit.passes.rewrite import Rule, by_opcode, rewrite

_DECLARATIVE = ("Annotation", "Debug", "Mode-Setting")


def can_bring_down(listing: Listing, version: Version) -> bool:
    entries = {record.entry for record in listing.records}
    return all(
        (entry.version or version) <= version
        or entry.category in _DECLARATIVE
        or entry.name in (*POINTER_RULES, *SPELLED_OUT)
        or entry.extensions
        or any(name.startswith("DotProduct") for name in entry.capabilities)
        for entry in entries
    )


def bring_down(unit: Unit, target: Target) -> None:
    """What is left over, the legality check names."""
    version = min(unit.version, target.version)
    if version < unit.version:
        unit.version = version
        rules = (
            {**_BEFORE_1_5, **(_BEFORE_1_4 if version < (1, 4) else {})} if version < (1, 5) else {}
        )
        rewrite(unit, by_opcode(rules))
    if version < (1, 4):
        for variable in (each for function in unit.functions for each in function.variables):
            variable.undecorate("NonWritable")


def _select_parts(b: Builder, condition: Expr, chosen: Expr, other: Expr) -> Expr:
    type = chosen.type
    if not isinstance(type, Struct | Array):
        return b.select(condition, chosen, other)
    count = len(type.members) if isinstance(type, Struct) else type.count or 0
    return b.op(
        "CompositeConstruct",
        type,
        *(_select_parts(b, condition, chosen[i], other[i]) for i in range(count)),
    )


def _select(b: Builder, old: Instruction) -> Expr | None:
    is_composite = isinstance(old.type, Struct | Array | Vector)
    return (
        _select_parts(b, *map(b, old.operands))
        if is_composite and old.operands[0].type.lanes == 1
        else None
    )


def _copy_sized(b: Builder, old: Instruction) -> Expr | None:
    masks = [operand for operand in old.operands if isinstance(operand, frozenset)]
    return (
        b.do(old.op, *old.operands[:3], frozenset().union(*masks) - {"Aligned"})
        if len(masks) > 1
        else None
    )


def _bitcast(b: Builder, old: Instruction) -> Expr | None:
    """Between a pointer and a vector, by way of one integer."""
    source, size = b(old.operands[0]), b.unit.size_type
    if isinstance(old.type, Pointer) and source.type.lanes > 1:
        return b.op("ConvertUToPtr", old.type, source.bitcast(size))
    if isinstance(source.type, Pointer) and old.type.lanes > 1:
        return b.op("ConvertPtrToU", size, source).bitcast(old.type)
    return None


def _broadcast(b: Builder, old: Instruction) -> Expr | None:
    return (
        None
        if isinstance(old.operands[2], Constant)
        else b.op("GroupNonUniformShuffle", old.type, *old.operands)
    )


_BEFORE_1_5: dict[str, Rule] = {"Bitcast": _bitcast, "GroupNonUniformBroadcast": _broadcast}
_BEFORE_1_4: dict[str, Rule] = {**POINTER_RULES, "Select": _select, "CopyMemorySized": _copy_sized}
