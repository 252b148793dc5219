"""Lets the analysis see that `(long)(int)x` is a ramp."""

from __future__ import annotations

from collections.abc import Collection

from spirkit.analysis.ranges import low_zeros
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32, i64
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.passes.rewrite import by_opcode, rewrite_function

_HALF = 32


def extend_early(function: Function, too_late: Collection[Instruction]) -> None:
    """An extension needs a guard, so one that comes too late for that moves up to its operand."""
    for each in [each for each in function.instructions() if each in too_late]:
        source = each.operands[0] if each.op in ("SConvert", "UConvert") else None
        if (
            isinstance(source, Instruction)
            and source not in too_late
            and source.block
            and each.block
        ):
            each.block.body.remove(each)
            each.block = home = source.block
            home.body.insert(0 if source.op == "Phi" else home.body.index(source) + 1, each)


def extend_before_offsets(unit: Unit, function: Function) -> None:
    """Neighbours then share one register for their index. For a launch in which no valid index wraps."""

    def rule(b: Builder, old: Instruction) -> Expr | None:
        made = defined_by(old.operands[0], "IAdd")
        if (
            not made
            or made.type is not i32
            or old.type is not i64
            or not isinstance(made.operands[1], Constant)
        ):
            return None
        is_an_index = all(use.op in traits.ACCESS_CHAINS for use in old.uses)
        offset = made.operands[1].signed
        return b(made.operands[0]).to(i64) + offset if is_an_index and abs(offset) < 2**16 else None

    rewrite_function(unit, function, by_opcode({"SConvert": rule, "UConvert": rule}))


def spell_out_extensions(unit: Unit, function: Function) -> None:
    """Optimisers write them as shifts and masks."""
    rules = {"ShiftRightArithmetic": _signed, "BitwiseAnd": _unsigned}
    rewrite_function(unit, function, by_opcode(rules))


def _signed(b: Builder, shift: Instruction) -> Expr | None:
    value, count = shift.operands[0], b(shift.operands[1]).known
    if shift.type is not i64 or count is None or count > _HALF or low_zeros(value) < _HALF:
        return None
    return _upper_half(b, value).signed.to(i64) << (_HALF - count)


def _unsigned(b: Builder, mask: Instruction) -> Expr | None:
    value, bits = map(b, mask.operands)
    is_extension = mask.type is i64 and bits.known == 2**_HALF - 1
    return value.to(i32).unsigned.to(i64) if is_extension else None


def _upper_half(b: Builder, value: Value) -> Expr:
    """The upper 32 bits of a value whose lower half is zero."""
    made = defined_by(value, "IAdd", "ISub", "IMul", "ShiftLeftLogical")
    if made is None:
        return (b(value) >> _HALF).to(i32)
    left, right = made.operands
    if made.op in ("IAdd", "ISub") and min(low_zeros(left), low_zeros(right)) >= _HALF:
        return b.op(made.op, i32, _upper_half(b, left), _upper_half(b, right))
    if made.op == "ShiftLeftLogical" and isinstance(right, Constant) and right.data >= _HALF:
        return b(left).to(i32) << (int(right.data) - _HALF)
    if made.op == "IMul" and low_zeros(left) >= _HALF:
        return _upper_half(b, left) * b(right).to(i32)
    return (b(value) >> _HALF).to(i32)
