"""Computes halves in floats, which is all that a CPU has, and converts only where it must.

    before                              after
    half s = mad(a, b, t);              float s = mad(float(a), float(b), t);
    half u = s + c;                     half u = half(float(half(s)) + float(c));

Each value is rounded to a half, except between a conversion or a `mad` and the next `mad`, whose
precision OpenCL leaves open. If the build's options relax the precision, only what is stored is.
"""

from __future__ import annotations

from spirkit.analysis.lanes import keeps_lanes
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Struct, f16, f32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.rewrite import fill_phi, inserting, phi_beside, rewrite_function

_MOVES = {
    "CompositeExtract",
    "CompositeInsert",
    "CompositeConstruct",
    "VectorShuffle",
    *traits.CHOICES,
}
_EXACT = {
    *("FNegate", "cl.fabs", "cl.fmin", "cl.fmax", "cl.fmin_common", "cl.fmax_common", "cl.fclamp"),
    *("cl.floor", "cl.ceil", "cl.rint", "cl.round", "cl.trunc", "cl.copysign"),
}
"""Of halves, these give a half."""
_ON_THE_BITS = {"Bitcast", "IsNormal", "cl.nextafter", "cl.nan", "cl.bitselect"}


def compute_halves_in_floats(unit: Unit, function: Function, is_relaxed: bool) -> None:
    if not any(map(_is_half, function.instructions())):
        return
    halves = _Halves(function, is_relaxed)
    phis = [each for block in function.blocks for each in block.phis if each in halves.computed]
    twins = {old: phi_beside(old, old.type.with_scalar(f32)) for old in phis}
    for old, twin in twins.items():
        assert old.block
        with inserting(unit, function, old.block, 0) as b:
            old.replace_uses(halves.half_of(b(twin), old).value)
    rewrite_function(unit, function, halves.rule)
    for old, twin in twins.items():
        fill_phi(unit, function, twin, old, halves.as_it_is)
    cleanup_function(unit, function)


def _is_half(value: object) -> bool:
    return isinstance(value, Value) and value.type.scalar is f16


def _computes(each: Instruction) -> bool:
    is_arithmetic = each.op == "Dot" or (keeps_lanes(each) and each.op not in _MOVES)
    takes_halves = any(map(_is_half, each.operands))
    return is_arithmetic and takes_halves and each.op not in _ON_THE_BITS


def _rounds_a_float(each: Instruction) -> bool:
    is_plain = each.op == "FConvert" and _is_half(each) and not each.decorations
    return is_plain and each.operands[0].type.scalar is f32 and not _was_a_half(each.operands[0])


def _was_a_half(value: Value) -> bool:
    made = defined_by(value, "FConvert")
    return bool(made and _is_half(made.operands[0]))


class _Halves:
    def __init__(self, function: Function, is_relaxed: bool) -> None:
        self.is_relaxed = is_relaxed
        self.floats: dict[Value, Value] = {}
        """For each half that was computed, its float."""
        arithmetic = {each for each in function.instructions() if _computes(each)}
        self.conversions = {*filter(_rounds_a_float, function.instructions())}
        loose = {each for each in arithmetic if each.op == "cl.mad"} | self.conversions
        self.unrounded: set[Value] = {*_with_moves(loose)}
        self.computed = arithmetic | _with_moves(arithmetic, backwards=True)
        """A half that is only copied keeps its bits, also those of a NaN."""

    def half_of(self, value: Expr, old: Instruction) -> Expr:
        half = value.to(f16)
        self.floats[half.value] = value.value
        self.unrounded.update([half.value] * (old in self.unrounded))
        return half

    def as_it_is(self, b: Builder, value: Value) -> Expr:
        if isinstance(value, Instruction) and value in self.conversions:
            return b(value.operands[0])
        return b(self.floats[value]) if value in self.floats else b(value).to(f32)

    def rule(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op == "FConvert" and _is_half(old) and _was_a_half(old.operands[0]):
            return b(old.operands[0].operands[0])
        if old not in self.computed:
            return None
        is_loose = self.is_relaxed or old.op in _MOVES or old.op == "cl.mad"

        def operand(each: Value) -> Value:
            needs_rounding = each in self.unrounded and not is_loose
            return (b(each).to(f32) if needs_rounding else self.as_it_is(b, each)).value

        operands = [operand(each) if _is_half(each) else each for each in old.operands]
        if old.op == "FConvert":
            return b(operands[0]).to(old.type)
        type = old.type.with_scalar(f32) if _is_half(old) else old.type
        result = b(b.place(old.copy(operands, type)))
        if not _is_half(old):
            return result
        return self.half_of(result, old) if is_loose or old.op in _EXACT else result.to(f16)


def _with_moves(found: set[Instruction], backwards: bool = False) -> set[Instruction]:
    """Adds what only moves their halves on, and perhaps also what has moved their operands."""
    found, pending = {*found}, [*found]
    while pending:
        each = pending.pop()
        near = (
            (*each.uses, *each.operands * backwards)
            if _is_half(each)
            else each.operands * backwards
        )
        moves = {move for other in near if (move := defined_by(other, *_MOVES)) and _is_half(move)}
        moves = {move for move in moves if not any(_is_aggregate(o) for o in move.operands)} - found
        found |= moves
        pending += moves
    return found


def _is_aggregate(operand: object) -> bool:
    return isinstance(operand, Value) and isinstance(operand.type, Array | Struct)
