"""Logarithms: that of the exponent's power of two, plus a polynomial of the mantissa."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from spirkit.ir.expr import Expr
from spirkit.ir.types import f32
from spirkit.passes.maths.basics import (
    INFINITY,
    MANTISSA,
    SMALLEST_NORMAL,
    SUBNORMAL_EXPONENT,
    Polynomial,
    bits_of,
    float_of,
    fma,
    magnitude,
    unless_rare,
    with_exceptions,
)

BASES = {"log": math.e, "log2": 2, "log10": 10}
LEAST_MANTISSA = 0.5**0.5
_LEAST_BITS = int(np.float32(LEAST_MANTISSA).view(np.int32))


def is_positive_and_normal(x: Expr) -> Expr:
    return (bits_of(x) - SMALLEST_NORMAL).unsigned < INFINITY - SMALLEST_NORMAL


def parts_of(x: Expr, is_ordinary: Expr) -> tuple[Expr, Expr]:
    """The mantissa around one, and the exponent, of the magnitude of a finite number but zero."""
    b = x.builder

    def of_any() -> list[Expr]:
        bits = bits_of(magnitude(x))
        return [
            b.select(
                bits < SMALLEST_NORMAL,
                bits_of(bits.to(f32)) - (SUBNORMAL_EXPONENT << MANTISSA),
                bits,
            )
        ]

    (bits,) = unless_rare(is_ordinary, [bits_of(x)], of_any)
    exponent = bits - _LEAST_BITS >> MANTISSA
    return float_of(bits - (exponent << MANTISSA)), exponent


@cache
def _series(base: float, degree: int) -> Polynomial:
    return Polynomial(
        lambda f: (np.log1p(f) - f) / (f**2 * math.log(base)),
        LEAST_MANTISSA - 1,
        2 * LEAST_MANTISSA - 1,
        degree,
    )


def of_parts(base: float, mantissa: Expr, exponent: Expr, is_rough: bool) -> Expr:
    f = mantissa - 1
    higher = f * _series(base, 6 if is_rough else 8)(f)
    if is_rough:
        return fma(higher + 1 / math.log(base), f, exponent.to(f32) * math.log(2, base))
    near_zero = fma(higher, f, f) if base == math.e else fma(f, 1 / math.log(base), higher * f)
    return fma(exponent.to(f32), math.log(2, base), near_zero)


def with_special_values(x: Expr, usual: Expr) -> Expr:
    return with_exceptions(usual, (~(x < math.inf), x), (x < 0, math.nan), (x == 0, -math.inf))


def log(base: float, x: Expr, is_rough: bool) -> Expr:
    is_ordinary = is_positive_and_normal(x)
    usual = of_parts(base, *parts_of(x, is_ordinary), is_rough)
    return unless_rare(is_ordinary, [usual], lambda: [with_special_values(x, usual)])[0]


def log1p(x: Expr) -> Expr:
    """That of the rounded sum, and the first term of a series for what the sum has lost."""
    b, total = x.builder, x + 1
    lost = b.select((total > 0) & (x < 2.0**25), (x - (total - 1)) / b.min(total, 2.0**26), 0)
    return b.select(magnitude(x) < 2.0**-25, x, log(math.e, total, is_rough=False) + lost)
