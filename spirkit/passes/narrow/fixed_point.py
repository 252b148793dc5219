"""Rounds a weighted sum of integers to a whole number, in arithmetic of 16 bits."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple, TypeVar

from spirkit.analysis.ranges import Range
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32
from spirkit.passes.narrow.linear import Linear, Term, common_unit
from spirkit.passes.windows import Rows, are_alike

_Number = TypeVar("_Number", int, Expr)
_LARGEST_ERROR = 0.57
"""In levels. OpenCL allows 0.6."""
_NEGLIGIBLE = 1e-3
_MOST_FRACTION_BITS = 8


class _Product(NamedTuple):
    """How a term, counted from its least value, is multiplied."""

    factor: int
    shift: int | None = None
    """If given, the term is shifted to fill 16 bits, and only the product's upper half is kept."""

    @property
    def low_bit(self) -> int:
        """It keeps optimisers from moving the shift into the factor, which would need 32 bits."""
        return min(self.shift or 0, 1)

    def of(self, value: _Number) -> _Number:
        """Up to its sign and a constant. LLVM 19 keeps only a signed upper half in 16 bits."""
        if self.shift is None:
            return value * abs(self.factor)
        return ((value << self.shift | self.low_bit) - 2**15) * abs(self.factor) >> 16

    def signed(self, number: int) -> int:
        return self.of(number) if self.factor > 0 else -self.of(number)


class _Sum(NamedTuple):
    """It comes to the form times `2**bits`, less `offset`, to within `error`."""

    bits: int
    products: dict[Term, _Product]
    offset: float
    error: float

    @property
    def range(self) -> Range:
        ends = [e.signed(term.high - term.low) - e.signed(0) for term, e in self.products.items()]
        return Range(sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends))

    @property
    def bias(self) -> int:
        return math.floor(self.offset + (1 << self.bits) / 2 + _NEGLIGIBLE)

    @property
    def deviation(self) -> float:
        """That of the rounded sum from the form, at worst."""
        half = (2**self.bits - 1) / 2
        return float((half + abs(self.bias - self.offset - half) + self.error) / 2**self.bits)

    def emit(self, b: Builder, start: int = 0) -> Expr:
        total = b.constant(i32, start - sum(each.signed(0) for each in self.products.values()))
        for term, product in sorted(self.products.items(), key=lambda each: each[1].factor < 0):
            part = product.of(b(term.value) - term.low)
            total = total + part if product.factor > 0 else total - part
        return total


def rounded(b: Builder, form: Linear, rows: Rows) -> Expr | None:
    """None if 16 bits are too few to be that precise."""
    for grouping in _as_one_term, _by_rows, _by_weight:
        if not (grouped := grouping(b, form, rows)):
            continue
        sums = [s for s in _sums(grouped) if s.deviation <= _LARGEST_ERROR and _fits(s, s.bias)]
        if sums:
            exact = (each for each in sums if each.error / 2**each.bits < _NEGLIGIBLE + form.error)
            best = next(
                (each for each in exact if each.deviation <= 0.5 + 2 * _NEGLIGIBLE), sums[-1]
            )
            return best.emit(b, best.bias) >> best.bits
    return None


def _fits(total: _Sum, bias: int) -> bool:
    numbers = Range(total.range.low + bias, total.range.high + bias)
    return Range(0, 2**16 - 1).holds(numbers) or Range(-(2**15), 2**15 - 1).holds(numbers)


def _sums(form: Linear) -> list[_Sum]:
    """From the fewest bits of fraction to the most."""
    found = (_sum(form.times(2**bits), bits) for bits in range(_MOST_FRACTION_BITS + 1))
    return [each for each in found if each]


def _sum(form: Linear, bits: int) -> _Sum | None:
    products, offset, error = {}, form.offset, form.error
    for term, weight in form.weights.items():
        span, offset = term.high - term.low, offset + weight * term.low
        if (missed := abs(weight - round(weight)) * span) <= 0.5:
            products[term], error = _Product(round(weight)), error + missed
            continue
        shift = 16 - span.bit_length()
        scale = 2.0 ** (16 - shift)
        if shift < 0 or abs(factor := round(weight * scale)) >= 2**15:
            return None
        products[term] = _Product(factor, shift)
        offset -= products[term].low_bit * factor / 2**16
        if factor % 2 == 0:  # The upper half is then rounded down, and otherwise to the nearest.
            offset += math.copysign(0.5, factor)
        error += 0.5 + abs(weight - factor / scale) * span
    return _Sum(bits, products, offset, error)


def _summed(b: Builder, whole: Linear) -> Term:
    low, high = map(round, whole.bounds)
    return Term(whole.integer(b).value, low, high)


def _as_one_term(b: Builder, form: Linear, _: Rows) -> Linear | None:
    """Weights that are small multiples of one number are summed exactly."""
    terms = form._replace(offset=0)
    if not (unit := common_unit([terms])):
        return None
    whole = terms.in_units(unit)
    return Linear({_summed(b, whole): unit}, form.offset, whole.error * unit)


def _by_weight(b: Builder, form: Linear, _: Rows | None = None) -> Linear:
    groups: dict[float, dict[Term, float]] = defaultdict(dict)
    for term, weight in form.weights.items():
        groups[weight][term] = 1
    return form._replace(weights={_summed(b, Linear(e)): weight for weight, e in groups.items()})


def _by_rows(b: Builder, form: Linear, rows: Rows) -> Linear | None:
    """Weights that are a product of two rows take two steps, of which neighbours share the first."""
    terms = {each.value: each for each in form.weights}
    by_row = rows.of([(term.value, weight) for term, weight in form.weights.items()])
    totals = [sum(abs(weight) for _, weight in row) for row in by_row]
    patterns = [[w / total for _, w in row] for row, total in zip(by_row, totals, strict=True)]
    if min(len(by_row), len(by_row[0])) < 2 or not all(are_alike(patterns[0], p) for p in patterns):
        return None
    pattern = [next(w for w in patterns[0] if are_alike([w], [own])) for own in patterns[0]]
    outer, snapped = Linear({}), Linear({}, form.offset)
    for row, total in zip(by_row, totals, strict=True):
        own = Linear({terms[value]: w for (value, _), w in zip(row, pattern, strict=True)})
        if not (sums := [each for each in _sums(_by_weight(b, own)) if _fits(each, 0)]):
            return None
        inner = sums[-1]
        part = Linear({Term(inner.emit(b).value, *inner.range): 1}, inner.offset, inner.error)
        outer = outer.plus(part.times(total / 2**inner.bits))
        snapped = snapped.plus(own.times(total))
    return outer.plus(Linear({}, form.offset, form.plus(snapped.times(-1)).magnitude))
