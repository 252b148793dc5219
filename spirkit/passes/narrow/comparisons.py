"""Compares the integers behind floats, wherever that gives the same answer for every input."""

from __future__ import annotations

import math
from collections.abc import Callable, Container

from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean, f32, i32
from spirkit.ir.values import Instruction, Value
from spirkit.passes.narrow.linear import Linear, common_unit

_EQUALITIES = {
    f"F{order}{test}": f"I{test}" for order in ("Ord", "Unord") for test in ("Equal", "NotEqual")
}
OF_FLOATS = _EQUALITIES | {op: "S" + op.partition("rd")[2] for op in traits.FLOAT_ORDERINGS}
"""Each comparison of floats, with that of integers."""


def compared(
    b: Builder, old: Instruction, form: Callable[[Value], Linear | None], moving: Container[Value]
) -> Expr | None:
    """`moving` are the values that differ between work-items."""
    left, right = forms = [*map(form, old.operands)]
    if left and right:
        units = (each.unit for each in (left, right) if each.weights and each.unit)
        if unit := next((u for u in units if left.has_unit(u) and right.has_unit(u)), None):
            wholes = (each.in_units(unit).integer(b) for each in (left, right))
            return b.op(OF_FLOATS[old.op], boolean, *wholes)
        if (answer := _clear_of_ties(b, old.op, left.plus(right.times(-1)))) is not None:
            return answer
    for side, each in enumerate(forms):
        has_bits = each and each.weights and each.unit and each.has_unit(each.unit)
        if each and has_bits and old.op not in _EQUALITIES and old.operands[1 - side] not in moving:
            return _against_a_bound(b, old, side, each)
    return None


def _clear_of_ties(b: Builder, op: str, difference: Linear) -> Expr | None:
    """Rounding cannot turn the sign of a difference that never comes near zero."""
    terms = difference._replace(offset=0)
    if op in _EQUALITIES or not (unit := common_unit([terms])):
        return None
    whole, bound = terms.in_units(unit), -difference.offset / unit
    if abs(bound) > 2**20 or abs(bound - round(bound)) <= whole.error:
        return None
    is_above = whole.integer(b) > math.floor(bound)
    return is_above if "Greater" in op else ~is_above


def _against_a_bound(b: Builder, old: Instruction, side: int, form: Linear) -> Expr:
    """The answer turns at one integer, which all lanes share. The kernel's own test finds it."""
    whole, bound = form.in_units(form.unit), b(old.operands[1 - side])
    low, high = map(round, whole.bounds)
    rises = ("Greater" in old.op) == (side == 0)

    def is_past(number: Expr) -> Expr:
        value = number.to(f32) * form.unit
        answer = b.op(old.op, boolean, *((bound, value) if side else (value, bound)))
        return answer if rises else ~answer

    near = (b.clamp(bound * (1 / form.unit), low, high) + (0.5 - low)).to(i32) + low
    first = b.select(is_past(near), near, near + 1)
    first = b.select(is_past(b.constant(i32, high)), first, high + 1)
    first = b.select(is_past(b.constant(i32, low)), low, first)
    return whole.integer(b) >= first if rises else whole.integer(b) < first
