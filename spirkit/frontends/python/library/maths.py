"""OpenCL's functions on numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from spirkit import lang
from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import BOOL, FLOAT, INT, Kind, element_kind
from spirkit.frontends.python.numbers import bounds, cast, convert, unify
from spirkit.frontends.python.values import describe
from spirkit.grammar import INSTRUCTIONS
from spirkit.ir import Builder, Expr, boolean, i32
from spirkit.ir.types import is_float, is_int
from spirkit.ir.values import Instruction

_TESTS = {"isnan": "IsNan", "isinf": "IsInf", "isfinite": "IsFinite", "isnormal": "IsNormal"}
_TESTS["signbit"] = "SignBitSet"


def floats(b: Builder, *values: Any) -> list[Expr]:
    return unify(b, *values, at_least=FLOAT)


def _on_floats(name: str, b: Builder, *values: Any) -> Expr:
    return b.math(name, *floats(b, *values))


def _on_integers(name: str, b: Builder, *values: Any) -> Expr:
    operands = unify(b, *values, at_least=INT)
    kind = Kind.of(operands[0])
    if not is_int(kind.type):
        raise BuildError(f"{name} takes integers, not {kind}")
    signed = f"{'u' if kind.unsigned else 's'}_{name}"
    result = b.math(signed if f"cl.{signed}" in INSTRUCTIONS else name, *operands)
    return result.unsigned if name == "abs_diff" else kind.tag(result)


def on_numbers(name: str, b: Builder, *values: Any) -> Expr:
    """For the functions that have a form for floats, named with an `f`, and one for integers."""
    operands = unify(b, *values, at_least=INT)
    if is_float(operands[0].type):
        return b.math(f"f{name}", *operands)
    return _on_integers(name, b, *operands)


def _with_exponent(name: str, b: Builder, x: Any, n: Any) -> Expr:
    (value,) = floats(b, x)
    return b.op(f"cl.{name}", value.type, value, convert(b, n, INT.with_lanes(value.type.lanes)))


def _with_second_result(name: str, b: Builder, x: Any) -> tuple[Expr, Expr]:
    return b.math_pair(name, *floats(b, x))


def _fract(b: Builder, x: Any) -> Expr:
    return _with_second_result("fract", b, x)[0]


def _ilogb(b: Builder, x: Any) -> Expr:
    (value,) = floats(b, x)
    return b.op("cl.ilogb", value.type.with_scalar(i32), value)


def _measure(name: str, b: Builder, *values: Any) -> Expr:
    operands = floats(b, *values)
    return b.op(f"cl.{name}", operands[0].type.scalar, *operands)


def _dot(b: Builder, x: Any, y: Any) -> Expr:
    left, right = floats(b, x, y)
    return b.op("Dot", left.type.scalar, left, right) if left.type.lanes > 1 else left * right


def _test(op: str, b: Builder, x: Any) -> Expr:
    (value,) = floats(b, x)
    return b.op(op, value.type.with_scalar(boolean), value)


def _select(b: Builder, if_false: Any, if_true: Any, condition: Any) -> Expr:
    (test,) = unify(b, condition)
    if test.type.scalar is not boolean:
        raise BuildError(f"select takes a bool or a comparison last, not {describe(test)}")
    other, chosen, _ = unify(b, if_false, if_true, test)
    return b.select(cast(b, test, BOOL.with_lanes(chosen.type.lanes)), chosen, other)


def _bitselect(b: Builder, *values: Any) -> Expr:
    operands = unify(b, *values, at_least=INT)
    return Kind.of(operands[0]).tag(b.math("bitselect", *operands))


def _as_type(b: Builder, type: Any, x: Any) -> Expr:
    kind, (value,) = element_kind(type), unify(b, x)
    if kind.type.bits * kind.type.lanes != value.type.bits * value.type.lanes:
        raise BuildError(f"{kind} and {describe(value)} differ in size")
    return kind.tag(value.bitcast(kind.type))


def _convert_sat(b: Builder, type: Any, x: Any) -> Expr:
    kind, (value,) = element_kind(type), unify(b, x, at_least=INT)
    if not is_int(kind.type) or kind.type.lanes not in (1, value.type.lanes):
        raise BuildError(f"convert_sat cannot make {kind} of {describe(value)}")
    kind = kind.with_lanes(value.type.lanes)
    if is_int(value.type):
        had, kept = bounds(Kind.of(value)), bounds(kind)
        return cast(b, b.clamp(value, max(had[0], kept[0]), min(had[-1], kept[-1])), kind)
    conversion = Instruction(f"ConvertFTo{'U' if kind.unsigned else 'S'}", kind.type, [value.value])
    conversion.decorations = (("SaturatedConversion",),)
    return kind.tag(b(b.place(conversion)))


_INTEGER_FUNCTIONS = "clz ctz popcount rotate abs_diff add_sat sub_sat hadd rhadd mul_hi mul24"
_INTEGER_FUNCTIONS += " mad_hi mad_sat mad24"
_FAMILIES: dict[str, Callable[..., Any]] = {
    # All others of OpenCL.std take floats of one type.
    " ".join(name for name in vars(lang) if f"cl.{name}" in INSTRUCTIONS and name != "pow"): (
        _on_floats
    ),
    _INTEGER_FUNCTIONS: _on_integers,
    "clamp": on_numbers,
    "ldexp pown rootn": _with_exponent,
    "frexp modf sincos": _with_second_result,
    "length distance fast_length fast_distance": _measure,
}
RULES: dict[str, Callable[..., Any]] = {
    **{name: partial(rule, name) for names, rule in _FAMILIES.items() for name in names.split()},
    **{name: partial(_test, op) for name, op in _TESTS.items()},
    "round_away": partial(_on_floats, "round"),
    "fract": _fract,
    "ilogb": _ilogb,
    "dot": _dot,
    "select": _select,
    "bitselect": _bitselect,
    "as_type": _as_type,
    "convert_sat": _convert_sat,
}
