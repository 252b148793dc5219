"""Bounds on the values of integers, and their lowest bits.

They follow from how a value is computed, never from a branch that leads to it or from a promise
not to overflow. So they still hold where the instruction is moved.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import count, product
from operator import add, floordiv, lshift, mul, neg, rshift, sub
from typing import NamedTuple

from spirkit.grammar import traits
from spirkit.ir.types import Type, is_int
from spirkit.ir.values import Constant, Function, Instruction, Value

_DEPTH = 6
"""How many instructions back a bound is looked for."""
_MOST_ROUNDS = 2
"""A phi that still grows after so many rounds of its loop is taken to have no bound."""
READS_UNSIGNED = {
    *("UConvert", "ConvertUToF", "ShiftRightLogical", "UDiv", "UMod"),
    *("cl.u_min", "cl.u_max", *traits.INTEGER_ORDERINGS - traits.SIGNED_ORDERINGS),
}


class Range(NamedTuple):
    """Of every lane, read as signed. Both ends are included."""

    low: int
    high: int

    def has(self, number: int) -> bool:
        return self.low <= number <= self.high

    def holds(self, other: Range) -> bool:
        return self.low <= other.low and other.high <= self.high

    def as_unsigned(self, bits: int) -> Range:
        if self.high < 0:
            return Range(self.low + (1 << bits), self.high + (1 << bits))
        return self if self.low >= 0 else Range(0, (1 << bits) - 1)


def value_range(
    value: Value, known: Mapping[Value, Range] | None = None, depth: int = _DEPTH
) -> Range:
    whole = _whole(value.type)
    if known and value in known:
        return known[value]
    if isinstance(value, Constant):
        lanes = value.data if value.type.lanes > 1 else [value]
        return around(*(lane.signed for lane in lanes))
    if not isinstance(value, Instruction) or value.op not in _RULES or not depth:
        return whole
    numbers = value.operands[1:] if value.op == "Select" else value.operands
    found = _RULES[value.op](*(as_read_by(value, each, known, depth - 1) for each in numbers))
    if value.op in traits.SHIFTS and not _is_a_valid_count(numbers[1], known):
        return whole
    # What does not fit wraps around, and can then be anything.
    return found if found and whole.holds(found) else whole


def as_read_by(
    user: Instruction, value: Value, known: Mapping[Value, Range] | None, depth: int = _DEPTH
) -> Range:
    """With the sign that this instruction gives to its operands."""
    found = value_range(value, known, depth)
    return found.as_unsigned(value.type.bits) if user.op in READS_UNSIGNED else found


def ranges_in(function: Function) -> dict[Value, Range]:
    """Those of all its integers, however long their chains are. Its blocks have to be in order."""
    known: dict[Value, Range] = {}
    integers = [each for each in function.instructions() if is_int(each.type)]
    phis = [each for each in integers if each.op == "Phi"]
    for round in count():
        before = [known.get(each) for each in phis]
        for each in integers:
            old = known.pop(each, None)
            if each.op != "Phi":
                known[each] = value_range(each, known, 1)
                continue
            sources = (v for v, _ in each.incoming if v in known or not isinstance(v, Instruction))
            new = around(*old or (), *(end for v in sources for end in value_range(v, known)))
            known[each] = new if round <= _MOST_ROUNDS or new == old else _whole(each.type)
        if before == [known[each] for each in phis]:
            break
    return known


def _is_a_valid_count(value: Value, known: Mapping[Value, Range] | None) -> bool:
    return Range(0, value.type.bits - 1).holds(value_range(value, known, 1))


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


def around(*numbers: int) -> Range:
    return Range(min(numbers), max(numbers))


def _at_the_ends(function: Callable[..., int]) -> Callable[..., Range]:
    """For a function that has its least and its greatest value at the ends of its operands."""
    return lambda *ranges: around(*(function(*ends) for ends in product(*ranges)))


def _masked(*ranges: Range) -> Range | None:
    masks = [each.high for each in ranges if each.low >= 0]
    return Range(0, min(masks)) if masks else None


def _shifted(shift: Callable[[int, int], int]) -> Callable[[Range, Range], Range | None]:
    return lambda x, n: _at_the_ends(shift)(x, n) if Range(0, 63).holds(n) else None


def _quotient(dividend: Range, divisor: Range) -> Range | None:
    return _at_the_ends(floordiv)(dividend, divisor) if dividend.low >= 0 < divisor.low else None


def _any_bits(*ranges: Range) -> Range | None:
    highest = max(each.high for each in ranges).bit_length()
    return Range(0, (1 << highest) - 1) if min(each.low for each in ranges) >= 0 else None


_RULES: dict[str, Callable[..., Range | None]] = {
    "IAdd": _at_the_ends(add),
    "ISub": _at_the_ends(sub),
    "IMul": _at_the_ends(mul),
    "SNegate": _at_the_ends(neg),
    "ShiftLeftLogical": _shifted(lshift),
    **dict.fromkeys(("ShiftRightLogical", "ShiftRightArithmetic"), _shifted(rshift)),
    **dict.fromkeys(("SDiv", "UDiv"), _quotient),
    **dict.fromkeys(("cl.s_min", "cl.u_min"), _at_the_ends(min)),
    **dict.fromkeys(("cl.s_max", "cl.u_max"), _at_the_ends(max)),
    "cl.s_abs": lambda x: Range(max(x.low, -x.high, 0), max(-x.low, x.high)),
    **dict.fromkeys(("BitwiseOr", "BitwiseXor"), _any_bits),
    "Select": lambda chosen, other: around(*chosen, *other),
    "BitwiseAnd": _masked,
    "UMod": lambda _, divisor: Range(0, divisor.high - 1) if divisor.low > 0 else None,
    **dict.fromkeys(("SConvert", "UConvert"), lambda source: source),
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
