"""Derives the `Linear` form of each float from those of its operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from spirkit.analysis.ranges import Range, as_read_by, ranges_in
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import f32, i32
from spirkit.ir.values import Constant, Function, Instruction, Value
from spirkit.passes.narrow.linear import ULP, Linear, Term, common_unit, term_of
from spirkit.passes.narrow.spellings import extremes_in

SOURCES = Range(-(2**17), 2**17)
"""The integers whose floats are followed."""
_USUAL = 2.0**-40, 2.0**40
"""With factors in this range, a few products neither overflow nor become subnormal."""


def is_usual(form: Linear) -> bool:
    return _USUAL[0] < form.magnitude < _USUAL[1]


class Forms:
    def __init__(self, function: Function) -> None:
        self.ranges, self.extremes = ranges_in(function), extremes_in(function)
        self.known: dict[Value, Linear] = {}

    def of(self, value: Value) -> Linear | None:
        if isinstance(value, Constant) and value.type is f32 and not math.isnan(value.real):
            number = min(max(value.real, -1e30), 1e30)  # So far out, only its order matters.
            is_plain = number == value.real and value.data != 1 << 31
            return Linear({}, number, unit=is_plain)
        return self.known.get(value)

    def derive(self, b: Builder, old: Instruction) -> Linear | None:
        """Emits the integers that the form needs, if it has one."""
        form = self._by_its_rule(b, old) if old.type is f32 else None
        if form and form.weights and is_usual(form):
            self.known[old] = form
        return self.known.get(old)

    def _by_its_rule(self, b: Builder, old: Instruction) -> Linear | None:
        if old.op in ("ConvertSToF", "ConvertUToF"):
            return self._source(b, old)
        numbers = old.operands[1:] if old.op == "Select" else old.operands
        forms = [form for each in numbers if isinstance(each, Value) and (form := self.of(each))]
        if len(forms) < len(numbers) or not any(each.weights for each in forms):
            return self._either_constant(b, old, forms) if old.op == "Select" else None
        if name := self.extremes.get(old):
            return self.extreme(name, b, *forms)
        if old.op == "Select":
            return self._chosen(b, forms, partial(b.select, b(old.operands[0])))
        return _RULES[old.op](self, b, *forms) if old.op in _RULES else None

    def _source(self, b: Builder, old: Instruction) -> Linear | None:
        (integer,) = old.operands
        numbers = as_read_by(old, integer, self.ranges)
        if not SOURCES.holds(numbers):
            return None
        whole = (b(integer).unsigned if old.op == "ConvertUToF" else b(integer)).to(i32)
        self.ranges[whole.value] = numbers
        return Linear.of(Term(whole.value, *numbers), 1)

    def _either_constant(self, b: Builder, old: Instruction, forms: list[Linear]) -> Linear | None:
        """A test that became 0 or 1, which may then be counted or be a factor."""
        if len(forms) < 2 or not all(each.has_unit(1) and each.magnitude < 256 for each in forms):
            return None
        chosen = b.select(b(old.operands[0]), *(each.integer(b) for each in forms))
        return Linear.of(term_of(chosen, self.ranges), 1)

    def _chosen(
        self, b: Builder, forms: Sequence[Linear], choose: Callable[..., Expr]
    ) -> Linear | None:
        """For a function that commutes with scaling, and magnifies no error."""
        units = (each.unit for each in forms if each.weights and each.unit)
        exact = next((unit for unit in units if all(each.has_unit(unit) for each in forms)), None)
        if not (unit := exact or common_unit(forms)):
            return None
        wholes = [each.in_units(unit) for each in forms]
        values = [self._integer(b, each) for each in wholes]
        error = 0 if exact else unit * max(each.error for each in wholes)
        return Linear.of(term_of(choose(*values), self.ranges), unit, error, bool(exact))

    def _integer(self, b: Builder, whole: Linear) -> Expr:
        value = whole.integer(b)
        self.ranges[value.value] = Range(*map(round, whole.bounds))
        return value

    def extreme(self, name: str, b: Builder, one: Linear, other: Linear) -> Linear | None:
        lower, upper = sorted((one, other), key=lambda each: each.bounds)
        if lower.bounds[1] + lower.error < upper.bounds[0] - upper.error:
            return lower if name == "min" else upper
        return self._chosen(b, (one, other), partial(b.math, f"s_{name}"))

    def clamped(self, b: Builder, value: Linear, low: Linear, high: Linear) -> Linear | None:
        raised = self.extreme("max", b, value, low)
        return raised and self.extreme("min", b, raised, high)

    def magnitude(self, b: Builder, value: Linear) -> Linear | None:
        return self._chosen(b, [value], partial(b.math, "s_abs"))

    def product(self, b: Builder, one: Linear, other: Linear) -> Linear | None:
        value, factor = (one, other) if one.weights else (other, one)
        if not factor.weights and not factor.error:
            return scaled(value, factor.offset)
        units = [common_unit([each], 8) for each in (one, other)]
        if not units[0] or not units[1]:
            return None
        left, right = one.in_units(units[0]), other.in_units(units[1])
        term = term_of(self._integer(b, left) * self._integer(b, right), self.ranges)
        error = left.error * right.magnitude + right.error * left.magnitude
        return Linear({term: 1}, 0, error).times(units[0] * units[1]).rounded()

    def product_and_sum(self, b: Builder, x: Linear, y: Linear, z: Linear) -> Linear | None:
        product = self.product(b, x, y)
        return product and _sum(product, z)

    def mixed(self, b: Builder, x: Linear, y: Linear, part: Linear) -> Linear | None:
        first = self.product(b, x, Linear({}, 1).plus(part.times(-1)))
        total = first and self.product_and_sum(b, y, part, first)
        # Drivers take its steps in different orders.
        slack = 4 * ULP * (x.magnitude + y.magnitude) * (1 + part.magnitude)
        return total and total._replace(error=total.error + slack, unit=0)


def scaled(value: Linear, factor: float) -> Linear | None:
    if not _USUAL[0] < abs(factor) < _USUAL[1]:
        return None
    product = value.times(factor).rounded()
    keeps_bits = value.is_exact and value.unit > 0 and factor > 0
    return product._replace(unit=value.grain * factor * keeps_bits)


def _sum(left: Linear, right: Linear) -> Linear:
    return left.plus(right).rounded(is_never_minus_zero=bool(left.unit or right.unit))


def _quotient(dividend: Linear, divisor: Linear) -> Linear | None:
    """OpenCL allows a division to be off by 2.5 ulp."""
    product = (
        None if divisor.weights or not divisor.offset else scaled(dividend, 1 / divisor.offset)
    )
    return product and product.with_error(3 * ULP)._replace(unit=0)


_RULES: dict[str, Callable[..., Linear | None]] = {
    "FAdd": lambda _, b, left, right: _sum(left, right),
    "FSub": lambda _, b, left, right: _sum(left, right.times(-1)),
    "FNegate": lambda _, b, value: value.times(-1),
    "FMul": Forms.product,
    "FDiv": lambda _, b, dividend, divisor: _quotient(dividend, divisor),
    "cl.fma": Forms.product_and_sum,
    "cl.mad": Forms.product_and_sum,
    "cl.mix": Forms.mixed,
    "cl.fabs": Forms.magnitude,
    "cl.fclamp": Forms.clamped,
}
