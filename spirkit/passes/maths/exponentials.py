"""Powers of a fixed base, and the hyperbolic functions.

The argument is split into a power of two and a rest, of which a polynomial gives the power.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from spirkit.ir.expr import Expr
from spirkit.ir.types import f32
from spirkit.passes.maths.basics import (
    INFINITY,
    MANTISSA,
    ONE,
    SMALLEST_NORMAL,
    SUBNORMAL_EXPONENT,
    Polynomial,
    bits_of,
    flipped,
    float_of,
    fma,
    in_floats,
    magnitude,
    nearest_integer,
    square,
    unless_rare,
    with_exceptions,
)

BASES = {"exp": math.e, "exp2": 2, "exp10": 10}
ORDINARY, HIGHEST, LOWEST = 125, 128.25, -151
"""Powers of two. Up to the first a result is normal, and beyond the others it is infinite or zero."""
_EXPM1 = Polynomial(lambda r: (np.expm1(r) - r) / r**2, -0.35, 0.35, 5)
_SINH = Polynomial(lambda z: (np.sinh(z**0.5) / z**0.5 - 1) / z, 0, 1, 3)


@cache
def _series(base: float, degree: int) -> Polynomial:
    """That of `(base**r - 1) / r`. Its interval is uneven, so that no node lies at zero."""
    half = math.log(2, base) / 2
    return Polynomial(lambda r: np.expm1(r * math.log(base)) / r, -half, half * 1.001, degree)


def near_one(rest: Expr, base: float, is_rough: bool) -> Expr:
    """The base to a power that gives between half the root of two and the root of two."""
    return fma(_series(base, 4 if is_rough else 5)(rest), rest, 1)


def scaled(x: Expr, exponent: Expr) -> Expr:
    """For a result that is normal."""
    return float_of(bits_of(x) + (exponent << MANTISSA))


def scaled_with_care(x: Expr, exponent: Expr, power: Expr) -> Expr:
    """For any result, of which `power` is roughly the logarithm to base two."""
    b, bits = x.builder, bits_of(scaled(x, exponent))
    # Floats from this one on are whole numbers, so the addition rounds as a subnormal result does.
    whole = b.constant(x.type, 2.0**MANTISSA)
    subnormal = bits_of(scaled(x, exponent + SUBNORMAL_EXPONENT) + whole) - bits_of(whole)
    finite = float_of(b.select(bits < SMALLEST_NORMAL, subnormal, b.min(bits, INFINITY)))
    return with_exceptions(
        finite, (power > HIGHEST, math.inf), (power < LOWEST, 0), (power != power, power)
    )


def _split(x: Expr, base: float, is_rough: bool = False) -> tuple[Expr, Expr]:
    exponent = nearest_integer(x, math.log2(base))
    rest, whole = x, exponent.to(f32)
    for part in filter(None, in_floats(math.log(2, base), 1 if is_rough else 2)):
        rest = fma(whole, -part, rest)
    return exponent, rest


def exp(base: float, x: Expr, is_rough: bool, less: int = 0) -> Expr:
    """Divided by two to the power `less`."""
    exponent, rest = _split(x, base, is_rough)
    factor, exponent = near_one(rest, base, is_rough), exponent - less
    return unless_rare(
        magnitude(x) < (ORDINARY - less) / math.log2(base),
        [scaled(factor, exponent)],
        lambda: [scaled_with_care(factor, exponent, fma(x, math.log2(base), -less))],
    )[0]


def _power_less_one(x: Expr, less: int) -> tuple[Expr, Expr]:
    """`e**x - 1` is the first times the second, plus the second, less one. But for `2**less`."""
    exponent, rest = _split(x, math.e)
    small = fma(rest * _EXPM1(rest), rest, rest)
    return small, float_of((exponent - less << MANTISSA) + ONE)


def expm1(x: Expr) -> Expr:
    b = x.builder
    is_tiny = magnitude(x) < 2.0**-25
    inside = with_exceptions(x, (x < -20, -20), (x > 89, 89), (is_tiny, 0))
    small, half = _power_less_one(inside, less=1)
    return b.select(is_tiny, x, fma(small, half, half - 0.5) * 2)


def tanh(x: Expr) -> Expr:
    b, size = x.builder, magnitude(x)
    is_tiny = size < 2.0**-13
    small, scale = _power_less_one(with_exceptions(size, (size > 10, 10), (is_tiny, 0)) * 2, less=0)
    above = fma(small, scale, scale - 1)
    return b.select(is_tiny, x, flipped(above / (above + 2), bits_of(x)))


def _halves(x: Expr) -> tuple[Expr, Expr]:
    """Half of `e**|x|`, and half of its inverse where that matters."""
    half = exp(math.e, magnitude(x), is_rough=False, less=1)
    return half, 0.25 / x.builder.min(half, 2.0**60)


def cosh(x: Expr) -> Expr:
    large, small = _halves(x)
    return large + small


def sinh(x: Expr) -> Expr:
    (large, small), z = _halves(x), square(x)
    return x.builder.select(z < 1, x * fma(_SINH(z), z, 1), flipped(large - small, bits_of(x)))
