"""Finds the phis of floats that integers can stand for. That has to be known before their loops are seen."""

from __future__ import annotations

from collections.abc import Container

from spirkit.analysis.ranges import Range, as_read_by
from spirkit.grammar import traits
from spirkit.ir.types import f32
from spirkit.ir.values import Constant, Instruction, Value, defined_by
from spirkit.passes.narrow.forms import SOURCES, Forms, is_usual, scaled
from spirkit.passes.narrow.linear import Linear, Term
from spirkit.passes.narrow.spellings import EXTREMES

_BYTES = Range(-255, 255)


class Carried:
    def __init__(self, forms: Forms, data: Container[Value]) -> None:
        self.forms, self.data = forms, data

    def chosen(self, values: list[Value]) -> tuple[float, Range] | None:
        """The unit and the range, if they only choose among multiples of one unit."""
        leaves = [self.forms.of(each) or self._decoded(each) for each in _chosen_among(values)]
        forms = [each for each in leaves if each]
        units = {each.unit for each in forms if each.weights}
        if len(forms) < len(leaves) or len(units) != 1 or not (unit := units.pop()):
            return None
        ends = [round(end / unit) for each in forms for end in each.bounds]
        return (unit, Range(min(ends), max(ends))) if all(e.has_unit(unit) for e in forms) else None

    def summed(self, phi: Instruction) -> tuple[float, set[Instruction]] | None:
        """The unit, and its additions and choices, if it sums bytes.

        An integer holds the sum of 8 million. A float would have lost most of them by then.
        """
        steps, terms, pending = set[Instruction](), list[Value](), list[Value]([phi])
        while pending:
            step = defined_by(each := pending.pop(), "FAdd", *traits.CHOICES)
            if not step or self.chosen([step]):
                terms.append(each)
            elif step not in steps:
                steps.add(step)
                pending += (o for o in step.operands if o.type is f32)
        held = self.chosen(terms)
        are_linear = all(not steps.issuperset(each.operands) for each in steps if each.op == "FAdd")
        return (held[0], steps) if held and _BYTES.holds(held[1]) and are_linear else None

    def _decoded(self, value: Value) -> Linear | None:
        """The form that an integer's float, or a choice among those times a constant, will get."""
        made, form = defined_by(value, "FMul", "ConvertSToF", "ConvertUToF"), None
        match made.operands if made and made in self.data else ():
            case (integer,) if made:
                numbers = as_read_by(made, integer, self.forms.ranges)
                form = Linear.of(Term(made, *numbers), 1) if SOURCES.holds(numbers) else None
            case (source, Constant() as factor):
                is_whole = not any(defined_by(each, "FMul") for each in _chosen_among([source]))
                if is_whole and (held := self.chosen([source])):
                    form = scaled(Linear.of(Term(source, *held[1]), 1), factor.real)
        return form if form and is_usual(form) else None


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
