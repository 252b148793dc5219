"""Powers of any base, and roots."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from spirkit.ir.expr import Expr
from spirkit.ir.types import f32, i32
from spirkit.passes.maths import logarithms
from spirkit.passes.maths.basics import (
    MANTISSA,
    Polynomial,
    bits_of,
    flipped,
    fma,
    in_floats,
    magnitude,
    nearest_integer,
    unless_rare,
    with_exceptions,
)
from spirkit.passes.maths.exponentials import ORDINARY, near_one, scaled, scaled_with_care

_SLOPE, _REST_OF_SLOPE = in_floats(2 / math.log(2), 2)
_ATANH = Polynomial(lambda z: (np.arctanh(z**0.5) / z**0.5 - 1) / z * 2 / math.log(2), 0, 0.0295, 3)
_CBRT = Polynomial(np.cbrt, logarithms.LEAST_MANTISSA, 2 * logarithms.LEAST_MANTISSA, 4)


def _long_logarithm(mantissa: Expr, exponent: Expr) -> tuple[Expr, Expr, Expr]:
    """To base two: a quick guess, and two floats to sum, since a power multiplies its error by up to 150.

    It is `2 / ln 2` times the inverse hyperbolic tangent of `s = (m - 1) / (m + 1)`.
    """
    f, inverse, whole = mantissa - 1, 1 / (mantissa + 1), exponent.to(f32)
    s = f * inverse
    rest_of_s, z = fma(-s, f, fma(s, -2, f)) * inverse, s * s
    high = fma(s, _SLOPE, whole)
    low = fma(rest_of_s, _SLOPE, fma(s, _SLOPE, whole - high))
    return (
        fma(s * (_SLOPE / 3 * 1.014), z, high),
        high,
        fma(s, fma(_ATANH(z), z, _REST_OF_SLOPE), low),
    )


def _power(x: Expr, y: Expr, is_rough: bool, with_rules: Callable[[Expr], Expr]) -> Expr:
    """`with_rules` gets the power of x's magnitude, and adds the rules for signs, zeros and ones."""
    has_ordinary_base = logarithms.is_positive_and_normal(x)
    parts = logarithms.parts_of(x, has_ordinary_base)
    if is_rough:
        logarithm = logarithms.of_parts(2, *parts, is_rough)
        exponent = nearest_integer(y, logarithm)
        rest = fma(y, logarithm, -exponent.to(f32))
    else:
        logarithm, high, low = _long_logarithm(*parts)
        exponent = nearest_integer(y, logarithm)
        rest = fma(y, low, fma(y, high, -exponent.to(f32)))
    factor = near_one(rest, 2, is_rough)

    def of_any() -> list[Expr]:
        power = y * logarithms.with_special_values(magnitude(x), logarithm)
        return [with_rules(scaled_with_care(factor, exponent, power))]

    is_ordinary = has_ordinary_base & (magnitude(y * logarithm) < ORDINARY)
    return unless_rare(is_ordinary, [scaled(factor, exponent)], of_any)[0]


def powr(x: Expr, y: Expr, is_rough: bool) -> Expr:
    return _power(x, y, is_rough, lambda power: x.builder.select(x < 0, math.nan, power))


def pow(x: Expr, y: Expr) -> Expr:
    def with_rules(power: Expr) -> Expr:
        b, size = x.builder, magnitude(y)
        whole = b.min(size, 2.0 ** (MANTISSA + 1)).to(i32)
        is_fraction = (whole.to(f32) != size) & (size < 2.0**MANTISSA)
        signed = flipped(power, b.select(is_fraction, 0, whole << 31 & bits_of(x)))
        is_one = (y == 0) | (x == 1) | ((x == -1) & (size == math.inf))
        return with_exceptions(
            signed, (is_fraction & (x < 0) & (x > -math.inf), math.nan), (is_one, 1)
        )

    return _power(x, y, False, with_rules)


def cbrt(x: Expr) -> Expr:
    """A third of the exponent, and one step of Newton's on a polynomial's guess for the rest."""
    b, size = x.builder, magnitude(x)
    is_ordinary = logarithms.is_positive_and_normal(size)
    mantissa, exponent = logarithms.parts_of(size, is_ordinary)
    third = nearest_integer(exponent.to(f32), 1 / 3)
    left = exponent - third * 3
    guess = _CBRT(mantissa) * with_exceptions(
        b.constant(x.type, 1), (left < 0, 2 ** (-1 / 3)), (left > 0, 2 ** (1 / 3))
    )
    squared = guess * guess
    root = guess - fma(squared, guess, -scaled(mantissa, left)) / (squared * 3)
    usual = flipped(scaled(root, third), bits_of(x))
    return unless_rare(
        is_ordinary, [usual], lambda: [b.select((size > 0) & (size < math.inf), usual, x)]
    )[0]


def hypot(x: Expr, y: Expr) -> Expr:
    b, sizes = x.builder, (magnitude(x), magnitude(y))
    larger = b.max(*map(bits_of, sizes)).bitcast(x.type)  # Its bits order a NaN above infinity.
    is_small, is_large = (larger < 2.0**-50) & (larger > 0), ~(larger < 2.0**60)

    def length(left: Expr, right: Expr) -> Expr:
        return b.math("sqrt", fma(left, left, right * right))

    def of_any() -> list[Expr]:
        one = b.constant(x.type, 1)
        there, back = (
            with_exceptions(one, (is_small, 2.0 ** (100 * n)), (is_large, 2.0 ** (-70 * n)))
            for n in (1, -1)
        )
        is_infinite = (sizes[0] == math.inf) | (sizes[1] == math.inf)
        return [b.select(is_infinite, math.inf, length(x * there, y * there) * back)]

    return unless_rare(~(is_small | is_large), [length(x, y)], of_any)[0]
