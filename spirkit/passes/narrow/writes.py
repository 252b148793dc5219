"""Writes to normalized formats. They only have to be near the exact value, so integers may do."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from spirkit.analysis.pointers import root
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.quantising import ROUNDER, quantised
from spirkit.ir.types import Int, f32, i32
from spirkit.ir.values import Constant, Function, Instruction, Value, constant, defined_by
from spirkit.passes.narrow import fixed_point
from spirkit.passes.narrow.forms import Forms
from spirkit.passes.narrow.linear import Linear
from spirkit.passes.narrow.spellings import EXTREMES, as_extreme
from spirkit.passes.windows import Rows

_CONTINUOUS = {
    *("FAdd", "FSub", "FMul", "FDiv", "FNegate", "cl.fma", "cl.mad", "cl.mix", "cl.fabs"),
    *("cl.sqrt", "cl.native_sqrt", "cl.hypot", "cl.fclamp", *EXTREMES, *traits.CHOICES),
}
_DEEPEST = 6
"""How many choices back a value is followed."""


class _Levels(NamedTuple):
    low: int
    high: int
    """It stands for 1."""


class Writes:
    def __init__(
        self,
        function: Function,
        normalized: Collection[Value],
        forms: Forms,
        moving: Container[Value],
    ) -> None:
        self.forms, self.moving, self.rows = forms, moving, Rows(function)
        stores = (each for each in function.instructions() if each.op == "Store")
        texels = (each.operands[1] for each in stores if root(each.operands[0]) in normalized)
        self.written = {cast: found for each in texels for cast, found in _encodings(each)}
        """For each level that is stored, the float that it was made from."""
        self.tolerant = _only_written(function, self.written)
        """The floats that have no other effect, and so may be more exact than the kernel has them."""

    def in_integers(self, b: Builder, old: Instruction) -> Expr | None:
        return self._level(b, *self.written[old], _DEEPEST) if old in self.written else None

    def _level(self, b: Builder, value: Value, levels: _Levels, depth: int) -> Expr | None:
        if value not in self.moving:
            return _by_floats(b(value), levels)
        choice = (
            defined_by(value, "Select", "cl.fclamp", *EXTREMES)
            if depth and getattr(value, "block", None)
            else None
        )
        is_of_constants = choice and not any(each in self.moving for each in choice.operands[1:])
        if (form := self.forms.of(value)) and not (
            choice and choice.op == "Select" and is_of_constants
        ):
            level = fixed_point.rounded(b, form.times(levels.high), self.rows)
            if level is not None:
                return _saturated(level, form.times(levels.high), levels)
        return self._chosen(b, choice, levels, depth - 1) if choice else None

    def _chosen(self, b: Builder, choice: Instruction, levels: _Levels, depth: int) -> Expr | None:
        """Rounding keeps the order of numbers, so it may come before a choice among them."""
        numbers = [each for each in choice.operands if each.type is f32]
        found = [self._level(b, each, levels, depth) for each in numbers]
        known = [each for each in found if each is not None]
        if len(known) == len(found) and all(map(self._is_a_number, numbers)):
            if choice.op == "cl.fclamp":
                return b.math("s_min", b.math("s_max", *known[:2]), known[2])
            if name := self.forms.extremes.get(choice):
                return b.math(f"s_{name}", *known)
        if choice.op != "Select" or len(known) < len(found):
            return None
        return b.select(b(choice.operands[0]), *known)

    def _is_a_number(self, value: Value) -> bool:
        """Whether it is never NaN."""
        choice = defined_by(value, "Select", "cl.fclamp", *EXTREMES)
        if self.forms.of(value) or not choice:
            return self.forms.of(value) is not None
        return all(self._is_a_number(each) for each in choice.operands if each.type is f32)


def _by_floats(value: Expr, levels: _Levels) -> Expr:
    level = quantised(value, *levels).to(Int((levels.high - levels.low).bit_length()))
    return (level.signed if levels.low else level.unsigned).to(i32).signed


def _saturated(level: Expr, form: Linear, levels: _Levels) -> Expr:
    """A level is within 0.6 of its form, so one that is just outside the range cannot be left out."""
    b, (low, high) = level.builder, form.bounds
    level = level if low > levels.low - 0.3 else b.math("s_max", level, levels.low)
    return level if high < levels.high + 0.3 else b.math("s_min", level, levels.high)


def _encodings(texel: Value) -> Iterator[tuple[Instruction, tuple[Value, _Levels]]]:
    """Undoes `quantised` for each element."""
    built = defined_by(texel, "CompositeConstruct")
    for element in built.operands if built else [texel]:
        cut = defined_by(element, "SConvert", "UConvert")
        cast = cut and defined_by(cut.operands[0], "Bitcast")
        total = cast and defined_by(cast.operands[0], "FAdd")
        if not cast or not total or total.operands[1] != constant(f32, ROUNDER):
            continue
        lowered, high = _bounded(total.operands[0], "min")
        scaled, low = _bounded(lowered, "max")
        product = defined_by(scaled, "FMul")
        if product and high and product.operands[1] == constant(f32, high):
            yield cast, (product.operands[0], _Levels(low, high))


def _bounded(value: Value | None, name: str) -> tuple[Value | None, int]:
    choice = defined_by(value, "Select")
    match as_extreme(choice) if choice else None:
        case (found, inner, Constant() as bound) if found == name:
            return inner, round(bound.real)
    return None, 0


def _only_written(function: Function, written: Container[Instruction]) -> set[Instruction]:
    floats = {each for each in function.instructions() if each.type is f32}

    def is_harmless(use: Instruction) -> bool:
        if use.op in traits.FLOAT_ORDERINGS:
            return all(e.op == "Select" and as_extreme(e) and e in floats for e in use.uses)
        return use in written or (use in floats and use.op in _CONTINUOUS)

    pending = [*floats]
    while pending:
        if (each := pending.pop()) in floats and not all(map(is_harmless, each.uses)):
            floats.remove(each)
            test = defined_by(each.operands[0], *traits.FLOAT_ORDERINGS) if each.operands else None
            pending += floats.intersection((*each.operands, *(test.operands if test else ())))
    return floats
