"""A float as a weighted sum of integers, with a bound on what rounding has added."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from spirkit.analysis.ranges import Range, value_range
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32
from spirkit.ir.values import Value

ULP = 2.0**-23
_LARGEST_WHOLE = 2**22
"""Up to here, the products of two integers with one float are different floats."""
_FINEST = 1024
"""The most units in the smallest weight of a sum."""


class Term(NamedTuple):
    """An integer of 32 bits with its range."""

    value: Value
    low: int
    high: int


def term_of(value: Expr, ranges: dict[Value, Range]) -> Term:
    ranges[value.value] = value_range(value.value, ranges)
    return Term(value.value, *ranges[value.value])


class Linear(NamedTuple):
    weights: Mapping[Term, float]
    offset: float = 0
    error: float = 0
    """How far the kernel's float, or the exact value, may lie from the sum."""
    unit: float = 0
    """If not 0, the kernel's float is an integer times this, rounded once. That gives its bits."""

    @classmethod
    def of(cls, term: Term, unit: float, error: float = 0, keeps_bits: bool = True) -> Linear:
        made = cls({term: unit}, 0, error, unit * keeps_bits)
        return made if made.is_exact else made.with_error(ULP / 2 * keeps_bits)

    @property
    def bounds(self) -> tuple[float, float]:
        ends = [sorted((weight * t.low, weight * t.high)) for t, weight in self.weights.items()]
        low, high = (self.offset + sum(each[side] for each in ends) for side in (0, 1))
        return low, high

    @property
    def magnitude(self) -> float:
        return max(map(abs, self.bounds)) + self.error

    @property
    def grain(self) -> float:
        """The largest power of two that all its values are multiples of."""
        ratios = (float(each).as_integer_ratio() for each in (*self.weights.values(), self.offset))
        return min(((above & -above) / below for above, below in ratios if above), default=1.0)

    @property
    def is_exact(self) -> bool:
        """Whether no operation on the way to it has had to round."""
        return not self.error and self.magnitude < _LARGEST_WHOLE * self.grain

    def with_error(self, part: float) -> Linear:
        return self._replace(error=self.error + part * self.magnitude)

    def rounded(self, is_never_minus_zero: bool = False) -> Linear:
        """The result of one operation on floats."""
        if self.is_exact:
            return self._replace(unit=self.grain * is_never_minus_zero)
        return self.with_error(ULP)._replace(unit=0)

    def times(self, factor: float) -> Linear:
        weights = {term: weight * factor for term, weight in self.weights.items() if factor}
        return Linear(weights, self.offset * factor, self.error * abs(factor))

    def plus(self, other: Linear) -> Linear:
        terms = {**self.weights, **other.weights}
        sums = ((t, self.weights.get(t, 0) + other.weights.get(t, 0)) for t in terms)
        weights = {term: weight for term, weight in sums if weight}
        return Linear(weights, self.offset + other.offset, self.error + other.error)

    def in_units(self, unit: float) -> Linear:
        """With whole weights and offset. Its error, in units too, grows by what that changes."""
        weights = {term: round(weight / unit) for term, weight in self.weights.items()}
        whole = Linear(weights, round(self.offset / unit))
        return whole._replace(error=self.times(1 / unit).plus(whole.times(-1)).magnitude)

    def has_unit(self, unit: float) -> bool:
        """Whether the kernel's float is an integer times this, bit for bit."""
        if not self.unit or self.magnitude >= _LARGEST_WHOLE * unit:
            return False
        if not self.weights:
            return bool(np.float32(round(self.offset / unit)) * np.float32(unit) == self.offset)
        is_finer = not self.error and math.frexp(unit)[0] == 0.5 and unit < self.unit
        return unit == self.unit or is_finer

    def integer(self, b: Builder) -> Expr:
        """For one with whole weights."""
        total = b.constant(i32, round(self.offset))
        for term, weight in self.weights.items():
            part = b(term.value) * round(abs(weight))
            total = total + part if weight > 0 else total - part
        return total


def common_unit(forms: Iterable[Linear], bits: int = 16) -> float | None:
    """The largest of which each is a multiple but for rounding, if they then fit so many bits."""
    forms = [*forms]
    numbers = {abs(n) for each in forms for n in (*each.weights.values(), each.offset) if n}
    if not numbers or not any(each.weights for each in forms):
        return None
    least, parts = min(numbers), 1
    for each in numbers:
        ratio = Fraction(each / least).limit_denominator(_FINEST)
        parts = math.lcm(parts, ratio.denominator)
        if parts > _FINEST or not math.isclose(ratio, each / least, rel_tol=4 * ULP):
            return None
    ends = [round(end * parts / least) for each in forms for end in each.bounds]
    room = 1 << bits - (min(ends) < 0)
    return least / parts if -room <= min(ends) and max(ends) < room else None
