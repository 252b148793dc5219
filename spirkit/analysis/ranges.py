"""Bounds on the values of integers, and their lowest bits.

They follow from how a value is computed, never from a branch that leads to it or from a promise
not to overflow. So they still hold where the instruction is moved.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import product
from operator import add, lshift, mul, sub
from typing import NamedTuple

from spirkit.grammar import traits
from spirkit.ir.types import Type
from spirkit.ir.values import Constant, Instruction, Value

_DEPTH = 6
"""How many instructions back a bound is looked for."""


class Range(NamedTuple):
    """Of every lane, read as signed. Both ends are included."""

    low: int
    high: int

    def has(self, number: int) -> bool:
        return self.low <= number <= self.high


def value_range(
    value: Value, known: Mapping[Value, Range] | None = None, depth: int = _DEPTH
) -> Range:
    whole = _whole(value.type)
    if known and value in known:
        return known[value]
    if isinstance(value, Constant):
        lanes = value.data if value.type.lanes > 1 else [value]
        return _around(*(lane.signed for lane in lanes))
    if not isinstance(value, Instruction) or value.op not in _RULES or not depth:
        return whole
    numbers = value.operands[1:] if value.op == "Select" else value.operands
    found = _RULES[value.op](*(value_range(each, known, depth - 1) for each in numbers))
    # What does not fit wraps around, and can then be anything.
    return found if found and whole.has(found.low) and whole.has(found.high) else whole


def may_trap(division: Instruction) -> bool:
    """Whether the divisor may be zero, or the quotient too large."""
    dividend, divisor = map(value_range, division.operands)
    may_overflow = divisor.has(-1) and dividend.has(_whole(division.type).low)
    return divisor.has(0) or (division.op in traits.SIGNED_DIVISIONS and may_overflow)


def low_zeros(value: Value, depth: int = _DEPTH) -> int:
    """How many of a scalar's lowest bits are surely zero."""
    if isinstance(value, Constant):
        return (value.signed & -value.signed).bit_length() - 1 if value.signed else value.type.bits
    if not isinstance(value, Instruction) or value.op not in _ZEROS or not depth:
        return 0
    zeros, last = [low_zeros(each, depth - 1) for each in value.operands], value.operands[-1]
    shift = last.signed if isinstance(last, Constant) else None
    return min(_ZEROS[value.op](zeros, shift), value.type.bits)


def _whole(type: Type) -> Range:
    half = 1 << type.bits - 1
    return Range(-half, half - 1)


def _around(*numbers: int) -> Range:
    return Range(min(numbers), max(numbers))


def _at_the_ends(function: Callable[..., int]) -> Callable[..., Range]:
    """For a function that has its least and its greatest value at the ends of its operands."""
    return lambda *ranges: _around(*(function(*ends) for ends in product(*ranges)))


def _masked(*ranges: Range) -> Range | None:
    masks = [each.high for each in ranges if each.low >= 0]
    return Range(0, min(masks)) if masks else None


_RULES: dict[str, Callable[..., Range | None]] = {
    "IAdd": _at_the_ends(add),
    "ISub": _at_the_ends(sub),
    "IMul": _at_the_ends(mul),
    "ShiftLeftLogical": lambda x, n: (
        _at_the_ends(lshift)(x, n) if 0 <= n.low <= n.high < 64 else None
    ),
    "cl.s_min": _at_the_ends(min),
    "cl.s_max": _at_the_ends(max),
    "Select": lambda chosen, other: _around(*chosen, *other),
    "BitwiseAnd": _masked,
    "UMod": lambda _, divisor: Range(0, divisor.high - 1) if divisor.low > 0 else None,
    "SConvert": lambda source: source,
    "UConvert": lambda source: source if source.low >= 0 else None,
}
"""From the ranges of an instruction's operands, that of its result if it does not wrap."""

_ZEROS: dict[str, Callable[[list[int], int | None], int]] = {
    **dict.fromkeys(("IAdd", "ISub", "BitwiseOr", "SConvert", "UConvert"), lambda z, _: min(z)),
    "IMul": lambda zeros, _: sum(zeros),
    "BitwiseAnd": lambda zeros, _: max(zeros),
    "ShiftLeftLogical": lambda zeros, shift: zeros[0] + (shift or 0),
    **dict.fromkeys(
        ("ShiftRightLogical", "ShiftRightArithmetic"),
        lambda zeros, shift: 0 if shift is None else max(zeros[0] - shift, 0),
    ),
}
"""From those of its operands, and from its last operand where that is a constant."""
