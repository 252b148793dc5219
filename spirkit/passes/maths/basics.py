"""What the functions share: polynomials, the fields of a float, and the way around rare lanes.

Products are fused by name, so that every driver gives the same bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from spirkit.ir.expr import Expr
from spirkit.ir.quantising import ROUNDER
from spirkit.ir.types import boolean, f32, i32
from spirkit.passes.widen.emit.masks import in_all_lanes

MANTISSA = 23
SMALLEST_NORMAL, ONE, INFINITY, SIGN = 0x00800000, 0x3F800000, 0x7F800000, 0x80000000
"""Their bits."""
SUBNORMAL_EXPONENT = 149
"""A subnormal number is its bits times two to minus this."""
_ROUNDER_BITS = int(np.float32(ROUNDER).view(np.int32))


class Polynomial(NamedTuple):
    """It meets the function at Chebyshev's nodes, which is nearly the best that its degree can do."""

    function: Callable[[Any], Any]
    low: float
    high: float
    degree: int

    def __call__(self, x: Expr) -> Expr:
        """Two terms at a time, which halves the chain that a processor has to wait for."""
        c, squared = [x.builder.constant(x.type, each) for each in _coefficients(self)], square(x)
        pairs = [fma(x, c[n + 1], c[n]) if c[n + 1 :] else c[n] for n in range(0, len(c), 2)]
        return reduce(lambda total, pair: fma(total, squared, pair), reversed(pairs))


@cache
def _coefficients(of: Polynomial) -> Sequence[float]:
    """From the lowest power on."""
    fitted = np.polynomial.Chebyshev.interpolate(of.function, of.degree, [of.low, of.high])
    return [*map(float, fitted.convert(kind=np.polynomial.Polynomial).coef)]


def in_floats(number: Any, count: int) -> list[float]:
    """Floats that add up to the number, the largest first."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(np.float32(float(number))))
        number -= type(number)(parts[-1])
    return parts


def fma(x: Expr, y: Any, z: Any) -> Expr:
    return x.builder.math("fma", x, y, z)


def square(x: Expr) -> Expr:
    """For a polynomial's argument. It is too large to be subnormal, and too small to matter."""
    return fma(x, x, 2.0**-80)


def bits_of(x: Expr) -> Expr:
    return x.bitcast(x.type.with_scalar(i32)).signed


def float_of(bits: Expr) -> Expr:
    return bits.bitcast(bits.type.with_scalar(f32))


def magnitude(x: Expr) -> Expr:
    return float_of(bits_of(x) & ~SIGN)


def flipped(x: Expr, sign: Expr) -> Expr:
    """With the other sign where the highest bit of this integer is set."""
    return float_of(bits_of(x) ^ sign & SIGN)


def nearest_integer(x: Expr, factor: Any) -> Expr:
    """For a product below 2**22. It goes by the bits, which no option of a build can reorder."""
    return bits_of(fma(x, factor, ROUNDER)) - _ROUNDER_BITS


def unless_rare(
    is_ordinary: Expr, usual: Sequence[Expr], general: Callable[[], Sequence[Expr]]
) -> list[Expr]:
    """`general` runs only where a lane is not ordinary, and has to give the others their usual bits."""
    b, lanes = is_ordinary.builder, is_ordinary.type.lanes
    if lanes > 1:
        is_ordinary = b.op("All", boolean, is_ordinary) if lanes % 8 else in_all_lanes(is_ordinary)
    return b.match(is_ordinary, {True: lambda: usual, False: general})


def with_exceptions(usual: Expr, *exceptions: tuple[Expr, Any]) -> Expr:
    """Of those whose conditions hold, the last counts."""
    for condition, value in exceptions:
        usual = usual.builder.select(condition, value, usual)
    return usual
