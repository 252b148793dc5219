"""Trigonometry. An angle is reduced by whole periods first, exactly, however large it is."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

from spirkit.ir.expr import Expr
from spirkit.ir.types import f32, i32, i64
from spirkit.passes.maths.basics import (
    MANTISSA,
    Polynomial,
    bits_of,
    flipped,
    fma,
    in_floats,
    magnitude,
    nearest_integer,
    square,
    unless_rare,
    with_exceptions,
)

_LARGE = 2.0**15
"""Below this, three floats for the period are precise enough."""
_WORDS = 7
"""The words of 32 bits in a period's inverse that the largest float needs. The first has its units."""
_SINES = {
    is_rough: Polynomial(lambda z: (np.sin(z**0.5) / z**0.5 - 1) / z, 0, 2.49, 3 if is_rough else 4)
    for is_rough in (False, True)
}
_TANGENTS = {
    is_rough: Polynomial(
        lambda z: (np.tan(z**0.5) / z**0.5 - 1) / z, 0, 0.623, 4 if is_rough else 6
    )
    for is_rough in (False, True)
}
_ATAN = Polynomial(lambda z: (np.arctan(z**0.5) / z**0.5 - 1) / z, 0, 1, 7)
_ASIN = Polynomial(lambda z: (np.arcsin(z**0.5) / z**0.5 - 1) / z, 0, 0.25, 4)


@cache
def _pi() -> Fraction:
    """To 300 bits, by the series of Bailey, Borwein and Plouffe."""
    parts = ((4, 1), (-2, 4), (-1, 5), (-1, 6))
    return Fraction(
        sum((n << 4 * (80 - k)) // (8 * k + d) for k in range(80) for n, d in parts), 16**80
    )


def _reduced(size: Expr, period: Fraction, is_shifted: bool = False) -> list[Expr]:
    """The nearest number of periods, of which only the lowest bit counts, and what is left of the angle.

    If it `is_shifted`, the angle is taken to be half a period larger.
    """
    inverse = float(1 / period)
    count = (
        nearest_integer(fma(size, inverse, 0.5), 1)
        if is_shifted
        else nearest_integer(size, inverse)
    )
    rest, whole = size, count.to(f32) - 0.5 if is_shifted else count.to(f32)
    for part in in_floats(period, 3):
        rest = fma(whole, -part, rest)
    is_small = size < _LARGE

    def of_any() -> list[Expr]:
        b, (other_count, other_rest) = size.builder, _reduced_exactly(size, period, is_shifted)
        any_rest = b.select(size < math.inf, other_rest, math.nan)
        return [b.select(is_small, count, other_count), b.select(is_small, rest, any_rest)]

    return unless_rare(is_small, [count, rest], of_any)


def _reduced_exactly(size: Expr, period: Fraction, is_shifted: bool) -> tuple[Expr, Expr]:
    """By Payne and Hanek's method: only 96 bits of the inverse matter to a given exponent."""
    b, bits = size.builder, bits_of(size)
    inverse = int(2 ** (32 * (_WORDS - 1)) / period)
    table = [b.constant(bits.type, inverse >> 32 * n & 2**32 - 1) for n in reversed(range(_WORDS))]
    skipped = b.max((bits >> MANTISSA) - (127 + MANTISSA + 1) + 32, 0)
    word, shift = skipped >> 5, skipped & 31
    words = [b.pick([*table[n:], table[0]][:5], word).unsigned for n in range(4)]
    pairs = pairwise(words)
    mantissa = (bits & 2**MANTISSA - 1 | 2**MANTISSA).unsigned.to(i64)
    high, middle, low = (mantissa * (x << shift | y >> 1 >> 31 - shift).to(i64) for x, y in pairs)
    turns = (high << 32) + middle + (low >> 32) + (is_shifted << 62)  # One bit of it is whole.
    fraction = turns << 1
    lower = fraction.to(i32).signed
    upper = (fraction >> 32).to(i32).signed
    total = fma(lower.to(f32), 2.0**-32, upper.to(f32) - (lower >> 31).to(f32))
    return (turns + 2**62 >> 63).to(i32).signed, total * float(period / 2**32)


def _odd(series: Polynomial, x: Expr) -> Expr:
    z = square(x)
    return x * fma(series(z), z, 1)


def _sine(count: Expr, rest: Expr, is_rough: bool) -> Expr:
    """Rounding may lead past one, which the sine's users do not expect."""
    b, sine = rest.builder, _odd(_SINES[is_rough], rest)
    return flipped(
        with_exceptions(sine, (sine > 1, 1), (sine < -1, b.constant(sine.type, -1))), count << 31
    )


def sin(x: Expr, is_rough: bool) -> Expr:
    count, rest = _reduced(magnitude(x), _pi())
    return flipped(_sine(count, rest, is_rough), bits_of(x))


def cos(x: Expr, is_rough: bool) -> Expr:
    size = magnitude(x)
    count, rest = _reduced(size, _pi(), is_shifted=True)
    return x.builder.select(size < 2.0**-13, 1, _sine(count, rest, is_rough))


def tan(x: Expr, is_rough: bool) -> Expr:
    count, rest = _reduced(magnitude(x), _pi() / 2)
    tangent = _odd(_TANGENTS[is_rough], rest)
    return flipped(x.builder.select(count & 1 == 0, tangent, -1 / tangent), bits_of(x))


def _in_the_quadrant(y: Expr, x: Expr) -> Expr:
    """The angle of a point with these magnitudes."""
    b, is_steep = x.builder, y > x
    ratio = b.select(is_steep, x, y) / b.select(is_steep, y, x)
    angle = _odd(_ATAN, with_exceptions(ratio, (x == y, b.select(x == 0, x, 1))))
    return b.select(is_steep, math.pi / 2 - angle, angle)


def atan(x: Expr) -> Expr:
    return flipped(_in_the_quadrant(magnitude(x), x.builder.constant(x.type, 1)), bits_of(x))


def atan2(y: Expr, x: Expr) -> Expr:
    angle = _in_the_quadrant(magnitude(y), magnitude(x))
    return flipped(x.builder.select(bits_of(x) < 0, math.pi - angle, angle), bits_of(y))


def _small_arc(x: Expr) -> tuple[Expr, Expr]:
    """Whether x is beyond a half. Then half the arc to the pole, and else the arc to the equator."""
    b, size = x.builder, magnitude(x)
    is_far = size > 0.5
    z = b.select(is_far, fma(size, -0.5, 0.5), square(x))
    return is_far, b.select(is_far, b.math("sqrt", z), size) * fma(_ASIN(z), z, 1)


def asin(x: Expr) -> Expr:
    is_far, arc = _small_arc(x)
    return flipped(x.builder.select(is_far, fma(arc, -2, math.pi / 2), arc), bits_of(x))


def acos(x: Expr) -> Expr:
    b, (is_far, arc) = x.builder, _small_arc(x)
    signed = flipped(arc, bits_of(x))
    return b.select(
        is_far,
        fma(signed, 2, b.select(x < 0, b.constant(x.type, math.pi), 0)),
        math.pi / 2 - signed,
    )
