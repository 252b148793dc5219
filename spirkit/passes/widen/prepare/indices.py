"""Undoes how optimisers spell `(long)(int)x`, since shifts and masks hide that it is a ramp."""

from __future__ import annotations

from spirkit.analysis.ranges import low_zeros
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32, i64
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.passes.rewrite import by_opcode, rewrite_function

_HALF = 32


def spell_out_extensions(unit: Unit, function: Function) -> None:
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
