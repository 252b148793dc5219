"""Finds the floats that stand for small integers, and gives their users the integers instead.

No float is changed. Each gets a `Linear` form beside it, and dies once nothing needs it.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from spirkit.analysis.data import on_data, on_position
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import f32, i32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Value
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.narrow import comparisons
from spirkit.passes.narrow.carried import Carried
from spirkit.passes.narrow.forms import Forms
from spirkit.passes.narrow.linear import Linear, Term, common_unit
from spirkit.passes.narrow.writes import Writes
from spirkit.passes.rewrite import fill_phi, inserting, phi_beside, rewrite_function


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
        self.forms, self.data = Forms(function), on_data(function)
        self.moving: set[Value] = {*on_position(function), *self.data}
        self.sums: dict[Value, float] = {}
        """The additions and choices of loops that sum bytes, each with its unit."""
        self.totals: dict[Value, Value] = {}
        """The integers of those. No bound is known for them, so they have no form."""
        self.writes = Writes(function, normalized, self.forms, self.moving)

    def in_units(self, b: Builder, value: Value, unit: float) -> Expr:
        """For a float that is known to be a multiple of the unit."""
        if value in self.totals:
            return b(self.totals[value])
        form = self.forms.of(value)
        return form.in_units(unit).integer(b) if form else b.math("rint", b(value) / unit).to(i32)

    def rule(self, b: Builder, old: Instruction) -> Expr | None:
        if old not in self.data:
            return None
        if unit := self.sums.get(old):
            parts = (self.in_units(b, o, unit) if o.type is f32 else b(o) for o in old.operands)
            return self._total(b.op("IAdd" if old.op == "FAdd" else old.op, i32, *parts), unit)
        form = self.forms.derive(b, old)
        if not form and (new := self._without_floats(b, old)) is not None:
            return new
        if not (form and form.unit):  # Its own float may be needed, and so those of its operands.
            old.set_operands([self._again(b, each, is_last=not form) for each in old.operands])
        return None

    def _without_floats(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op in comparisons.OF_FLOATS:
            return comparisons.compared(b, old, self.forms.of, self.moving)
        if old.op in ("ConvertFToS", "ConvertFToU"):
            return self._whole_number(b, old)
        if old.op in ("FMul", "cl.fma", "cl.mad") and old in self.writes.tolerant:
            return self._weighted(b, old)
        return self.writes.in_integers(b, old)

    def _weighted(self, b: Builder, old: Instruction) -> Expr | None:
        """A weight that all lanes share takes the unit, which saves each of them a product."""
        left, right, *added = old.operands
        for value, weight in (left, right), (right, left):
            form = self.forms.known.get(value)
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
        if not isinstance(value, Instruction) or not (form := self.forms.known.get(value)):
            return value
        may_differ = is_last and value in self.writes.tolerant
        unit = form.unit or (may_differ and common_unit([form]))
        if not unit:
            return value
        new = (form.in_units(unit).integer(b).to(f32) * unit).value
        self.forms.known[new] = form
        self.moving.add(new)
        return new

    def _whole_number(self, b: Builder, old: Instruction) -> Expr | None:
        form, bits = self.forms.of(old.operands[0]), old.type.bits
        if not form or not form.is_exact or form.grain < 1 or form.magnitude >= 2**30 or bits > 32:
            return None
        whole, is_signed = form.integer(b), old.op == "ConvertFToS"
        if old.decoration("SaturatedConversion") is not None:
            high = min(2 ** (bits - is_signed), 2**31) - 1
            whole = b.math("s_min", b.math("s_max", whole, ~high * is_signed), high)
        return whole.to(old.type)

    def begin_phis(self) -> dict[Instruction, tuple[Instruction, float]]:
        """Gives an integer to each phi that only chooses among multiples of one unit, or sums them."""
        found, carried = {}, Carried(self.forms, self.data)
        for old in [each for block in self.function.blocks for each in block.phis]:
            if old.type is not f32 or old not in self.data:
                continue
            if held := carried.chosen([old]):
                found[old] = phi_beside(old, i32), held[0]
                self.forms.ranges[found[old][0]] = held[1]
            elif (summed := carried.summed(old)) and summed[1] <= self.writes.tolerant:
                found[old] = phi_beside(old, i32), summed[0]
                self.sums |= dict.fromkeys(summed[1], summed[0])
        for old, (phi, unit) in found.items():
            assert old.block
            with inserting(self.unit, self.function, old.block, 0) as b:
                new = self._total(b(phi), unit).value
            old.replace_uses(new)
            if phi in self.forms.ranges:
                self.forms.known[old] = self.forms.known[new] = Linear.of(
                    Term(phi, *self.forms.ranges[phi]), unit
                )
        return found
