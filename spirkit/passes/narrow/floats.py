"""Finds the floats that stand for small integers, and gives their users the integers instead.

No float is changed. Each gets a `Linear` form beside it, and dies once nothing needs it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

from spirkit.analysis.data import on_data, on_position
from spirkit.analysis.ranges import Range, as_read_by, ranges_in
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import f32, i32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.narrow import comparisons
from spirkit.passes.narrow.linear import ULP, Linear, Term, common_unit, term_of
from spirkit.passes.narrow.spellings import EXTREMES, extremes_in
from spirkit.passes.narrow.writes import Writes
from spirkit.passes.rewrite import fill_phi, inserting, phi_beside, rewrite_function

_SOURCES = Range(-(2**17), 2**17)
"""The integers whose floats are followed."""
_BYTES = Range(-255, 255)
_USUAL = 2.0**-40, 2.0**40
"""With factors in this range, a few products neither overflow nor become subnormal."""


def floats_to_integers(unit: Unit, function: Function, normalized: Collection[Value]) -> None:
    floats = _Floats(unit, function, normalized)
    phis = floats.begin_phis()
    rewrite_function(unit, function, floats.rule)
    for old, (phi, step) in phis.items():
        fill_phi(unit, function, phi, old, partial(floats.in_units, unit=step))
    cleanup_function(unit, function)


class _Floats:
    def __init__(self, unit: Unit, function: Function, normalized: Collection[Value]) -> None:
        self.unit, self.function = unit, function
        self.ranges, self.data = ranges_in(function), on_data(function)
        self.moving: set[Value] = {*on_position(function), *self.data}
        self.forms: dict[Value, Linear] = {}
        self.sums: dict[Value, float] = {}
        """The additions and choices of loops that sum bytes, each with its unit."""
        self.totals: dict[Value, Value] = {}
        """The integers of those. No bound is known for them, so they have no form."""
        self.extremes = extremes_in(function)
        self.writes = Writes(function, normalized, self.form, self.moving, self.extremes)

    def form(self, value: Value) -> Linear | None:
        if isinstance(value, Constant) and value.type is f32 and not math.isnan(value.real):
            number = min(max(value.real, -1e30), 1e30)  # So far out, only its order matters.
            is_plain = number == value.real and value.data != 1 << 31
            return Linear({}, number, unit=is_plain)
        return self.forms.get(value)

    def in_units(self, b: Builder, value: Value, unit: float) -> Expr:
        """For a float that is known to be a multiple of the unit."""
        if value in self.totals:
            return b(self.totals[value])
        form = self.form(value)
        return form.in_units(unit).integer(b) if form else b.math("rint", b(value) / unit).to(i32)

    def rule(self, b: Builder, old: Instruction) -> Expr | None:
        if old not in self.data:
            return None
        if unit := self.sums.get(old):
            parts = (self.in_units(b, o, unit) if o.type is f32 else b(o) for o in old.operands)
            return self._total(b.op("IAdd" if old.op == "FAdd" else old.op, i32, *parts), unit)
        made = self._form_of(b, old) if old.type is f32 else None
        if made and made.weights and _USUAL[0] < made.magnitude < _USUAL[1]:
            self.forms[old] = made
            if made.unit:
                return None
        elif (new := self._without_floats(b, old)) is not None:
            return new
        is_last = old not in self.forms
        old.set_operands([self._again(b, each, is_last) for each in old.operands])
        return None

    def _without_floats(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op in comparisons.OF_FLOATS:
            return comparisons.compared(b, old, self.form, self.moving)
        if old.op in ("ConvertFToS", "ConvertFToU"):
            return self._whole_number(b, old)
        if old.op in ("FMul", "cl.fma", "cl.mad") and old in self.writes.tolerant:
            return self._weighted(b, old)
        return self.writes.in_integers(b, old)

    def _weighted(self, b: Builder, old: Instruction) -> Expr | None:
        """A weight that all lanes share takes the unit, which saves each of them a product."""
        left, right, *added = old.operands
        for value, weight in (left, right), (right, left):
            form = self.forms.get(value)
            if form and weight not in self.moving and (unit := common_unit([form])):
                factors = form.in_units(unit).integer(b).to(f32), b(weight) * unit
                new = b.op(old.op, f32, *factors, *(self._again(b, each, True) for each in added))
                self.moving.add(new.value)
                return new
        return None

    def _total(self, whole: Expr, unit: float) -> Expr:
        new = whole.to(f32) * unit
        self.totals[new.value] = whole.value
        self.moving.add(new.value)
        return new

    def _again(self, b: Builder, value: Value, is_last: bool) -> Value:
        """The float from its integer, where that gives the same bits or may be more exact."""
        if not isinstance(value, Instruction) or not (form := self.forms.get(value)):
            return value
        may_differ = is_last and value in self.writes.tolerant
        unit = form.unit or (may_differ and common_unit([form]))
        if not unit:
            return value
        new = (form.in_units(unit).integer(b).to(f32) * unit).value
        self.forms[new] = form
        self.moving.add(new)
        return new

    def _whole_number(self, b: Builder, old: Instruction) -> Expr | None:
        form, bits = self.form(old.operands[0]), old.type.bits
        if not form or not form.is_exact or form.grain < 1 or form.magnitude >= 2**30 or bits > 32:
            return None
        whole, is_signed = form.integer(b), old.op == "ConvertFToS"
        if old.decoration("SaturatedConversion") is not None:
            high = min(2 ** (bits - is_signed), 2**31) - 1
            whole = b.math("s_min", b.math("s_max", whole, ~high * is_signed), high)
        return whole.to(old.type)

    # Forms

    def _form_of(self, b: Builder, old: Instruction) -> Linear | None:
        if old.op in ("ConvertSToF", "ConvertUToF"):
            return self._source(b, old)
        numbers = old.operands[1:] if old.op == "Select" else old.operands
        forms = [form for each in numbers if isinstance(each, Value) and (form := self.form(each))]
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
        if not _SOURCES.holds(numbers):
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
            return _scaled(value, factor.offset)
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
        slack = (
            4 * ULP * (x.magnitude + y.magnitude) * (1 + part.magnitude)
        )  # Drivers' orders differ.
        return total and total._replace(error=total.error + slack, unit=0)

    # Loops

    def begin_phis(self) -> dict[Instruction, tuple[Instruction, float]]:
        """Gives an integer to each phi that only chooses among multiples of one unit, or sums them."""
        found = {}
        for old in [each for block in self.function.blocks for each in block.phis]:
            if old.type is not f32 or old not in self.data:
                continue
            if held := self._held_by([old]):
                found[old] = phi_beside(old, i32), held[0]
                self.ranges[found[old][0]] = held[1]
            elif unit := self._summed_by(old):
                found[old] = phi_beside(old, i32), unit
        for old, (phi, unit) in found.items():
            assert old.block
            with inserting(self.unit, self.function, old.block, 0) as b:
                new = self._total(b(phi), unit).value
            old.replace_uses(new)
            if phi in self.ranges:
                self.forms[old] = self.forms[new] = Linear.of(Term(phi, *self.ranges[phi]), unit)
        return found

    def _summed_by(self, phi: Instruction) -> float | None:
        """An integer holds the sum of 8 million bytes. A float would have lost most of them by then."""
        steps, terms, pending = set[Instruction](), list[Value](), list[Value]([phi])
        while pending:
            step = defined_by(each := pending.pop(), "FAdd", *traits.CHOICES)
            if not step or self._held_by([step]):
                terms.append(each)
            elif step not in steps:
                steps.add(step)
                pending += (o for o in step.operands if o.type is f32)
        held = self._held_by(terms)
        are_linear = all(not steps.issuperset(each.operands) for each in steps if each.op == "FAdd")
        if not held or not _BYTES.holds(held[1]) or not are_linear or steps - self.writes.tolerant:
            return None
        self.sums |= dict.fromkeys(steps, held[0])
        return held[0]

    def _held_by(self, values: list[Value]) -> tuple[float, Range] | None:
        """The unit and the range of all that they choose among."""
        leaves = [self.form(each) or self._decoded(each) for each in _chosen_among(values)]
        forms = [each for each in leaves if each]
        units = {each.unit for each in forms if each.weights}
        if len(forms) < len(leaves) or len(units) != 1 or not (unit := units.pop()):
            return None
        ends = [round(end / unit) for each in forms for end in each.bounds]
        return (unit, Range(min(ends), max(ends))) if all(e.has_unit(unit) for e in forms) else None

    def _decoded(self, value: Value) -> Linear | None:
        """The form that an integer's float, or a choice among those times a constant, will get."""
        form = None
        match (
            defined_by(value, "FMul", "ConvertSToF", "ConvertUToF") if value in self.data else None
        ):
            case Instruction(operands=(integer,)) as made:
                numbers = as_read_by(made, integer, self.ranges)
                form = Linear.of(Term(made, *numbers), 1) if _SOURCES.holds(numbers) else None
            case Instruction(operands=(source, Constant() as factor)):
                leaves = _chosen_among([source])
                held = not any(defined_by(each, "FMul") for each in leaves) and self._held_by(
                    [source]
                )
                form = _scaled(Linear.of(Term(source, *held[1]), 1), factor.real) if held else None
        return form if form and _USUAL[0] < form.magnitude < _USUAL[1] else None


def _chosen_among(values: list[Value]) -> set[Value]:
    seen, leaves, pending = set[Value](), set[Value](), [*values]
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            if choice := defined_by(each, *traits.CHOICES, *EXTREMES):
                pending += (o for o in choice.operands if o.type is f32)
            else:
                leaves.add(each)
    return leaves


def _scaled(value: Linear, factor: float) -> Linear | None:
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
        None if divisor.weights or not divisor.offset else _scaled(dividend, 1 / divisor.offset)
    )
    return product and product.with_error(3 * ULP)._replace(unit=0)


_RULES: dict[str, Callable[..., Linear | None]] = {
    "FAdd": lambda _, b, left, right: _sum(left, right),
    "FSub": lambda _, b, left, right: _sum(left, right.times(-1)),
    "FNegate": lambda _, b, value: value.times(-1),
    "FMul": _Floats.product,
    "FDiv": lambda _, b, dividend, divisor: _quotient(dividend, divisor),
    "cl.fma": _Floats.product_and_sum,
    "cl.mad": _Floats.product_and_sum,
    "cl.mix": _Floats.mixed,
    "cl.fabs": _Floats.magnitude,
    "cl.fclamp": _Floats.clamped,
}
