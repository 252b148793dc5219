"""Brings the many ways to write a minimum, a test or a saturation on data to one."""

from __future__ import annotations

from collections.abc import Callable

from spirkit.analysis.data import on_data
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.simplify import simplify
from spirkit.ir.types import boolean, i32, is_int
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.rewrite import Rule, rewrite_function

EXTREMES = {f"cl.f{name}{kind}": name for name in ("min", "max") for kind in ("", "_common")}


def unify_operations(unit: Unit, function: Function) -> None:
    data = on_data(function)

    def rule(b: Builder, old: Instruction) -> Expr | None:
        is_scalar = old.type.lanes == 1
        return _RULES[old.op](b, old) if old.op in _RULES and old in data and is_scalar else None

    rewrite_function(unit, function, rule)
    cleanup_function(unit, function)


def as_extreme(choice: Instruction) -> tuple[str, Value, Value] | None:
    """`min` or `max` with the operands, if a select takes one of the two values that it compares."""
    test, chosen, other = choice.operands
    if not isinstance(test, Instruction) or test.op not in traits.ORDERINGS:
        return None
    if {*test.operands} != {chosen, other}:
        return None
    takes_less = ("Less" in test.op) == (test.operands[0] == chosen)
    return "min" if takes_less else "max", chosen, other


def extremes_in(function: Function) -> dict[Value, str]:
    """Each instruction that gives the lesser or the greater of two floats, with `min` or `max`."""
    found: dict[Value, str] = {}
    for each in function.instructions():
        if each.op == "Select" and (extreme := as_extreme(each)):
            found[each] = extreme[0]
        elif each.op in EXTREMES:
            found[each] = EXTREMES[each.op]
    return found


def _extreme(b: Builder, old: Instruction) -> Expr | None:
    if not is_int(old.type) or not (found := as_extreme(old)):
        return None
    name, *operands = found
    sign = "s" if old.operands[0].op in traits.SIGNED_ORDERINGS else "u"
    return b.op(f"cl.{sign}_{name}", old.type, *operands)


def _clamp(sign: str) -> Rule:
    def rule(b: Builder, old: Instruction) -> Expr:
        value, low, high = map(b, old.operands)
        return b.math(f"{sign}_min", b.math(f"{sign}_max", value, low), high)

    return rule


def _saturating(reads_signed: bool, gives_signed: bool) -> Rule:
    def rule(b: Builder, old: Instruction) -> Expr | None:
        value, bits = b(old.operands[0]), old.type.bits
        is_saturating = old.op in traits.SATURATING_CONVERSIONS
        is_saturating |= old.decoration("SaturatedConversion") is not None
        if not is_saturating or bits >= value.type.bits:
            return None
        low, high = (-(1 << bits - 1) * gives_signed, (1 << bits - gives_signed) - 1)
        if reads_signed:
            return b.math("s_min", b.math("s_max", value, low), high).to(old.type)
        return b.math("u_min", value, high).to(old.type)

    return rule


def _test_of_a_test(b: Builder, old: Instruction) -> Expr | None:
    """OpenCL C gives a comparison as an integer, which `select` or `if` then compares again."""
    choice, bound = defined_by(old.operands[0], "Select"), old.operands[1]
    if not choice or not all(isinstance(each, Constant) for each in (*choice.operands[1:], bound)):
        return None
    if_true, if_false = (simplify(old.op, boolean, [each, bound]) for each in choice.operands[1:])
    if not isinstance(if_true, Constant) or if_true == if_false:
        return None
    return b(choice.operands[0]) if if_true.data else ~b(choice.operands[0])


def _distance(is_signed: bool) -> Rule:
    def rule(b: Builder, old: Instruction) -> Expr | None:
        extension = "SConvert" if is_signed else "UConvert"
        sources = [defined_by(each, "UConvert", extension) for each in old.operands]
        are_small = all(each and each.operands[0].type.bits <= 16 for each in sources)
        left, right = map(b, old.operands)
        return b.math("s_abs", left - right) if are_small and old.type is i32 else None

    return rule


def _of(spelled: Callable[..., Expr]) -> Rule:
    return lambda b, old: spelled(b, *map(b, old.operands))


_RULES: dict[str, Rule] = {
    "Select": _extreme,
    "cl.s_clamp": _clamp("s"),
    "cl.u_clamp": _clamp("u"),
    "SatConvertSToU": _saturating(reads_signed=True, gives_signed=False),
    "SatConvertUToS": _saturating(reads_signed=False, gives_signed=True),
    "SConvert": _saturating(reads_signed=True, gives_signed=True),
    "UConvert": _saturating(reads_signed=False, gives_signed=False),
    **dict.fromkeys(("SLessThan", "SGreaterThan", "IEqual", "INotEqual"), _test_of_a_test),
    "cl.s_abs_diff": _distance(is_signed=True),
    "cl.u_abs_diff": _distance(is_signed=False),
    "cl.step": _of(lambda b, edge, x: b.select(x < edge, b.constant(x.type, 0), 1)),
}
