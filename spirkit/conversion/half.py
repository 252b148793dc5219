"""Conversions between half and float in integer arithmetic, which any device can vectorise."""

from __future__ import annotations

from spirkit.ir.expr import Expr
from spirkit.ir.types import f32, i32

_REBIAS = (127 - 15) << 23
_HALF_INFINITY = 0x7C00
_SMALLEST_NORMAL = 0x0400


def half_to_float(bits: Expr) -> Expr:
    """From 32-bit integers that hold a half in their low bits."""
    b, floats = bits.builder, bits.type.with_scalar(f32)
    magnitude = bits.signed & 0x7FFF
    normal = (magnitude << 13) + b.select(magnitude >= _HALF_INFINITY, 2 * _REBIAS, _REBIAS)
    subnormal = (magnitude.to(f32) * 2.0**-24).bitcast(bits.type)
    sign = (bits.signed & 0x8000) << 16
    return (b.select(magnitude < _SMALLEST_NORMAL, subnormal, normal) | sign).bitcast(floats)


def float_to_half(value: Expr) -> Expr:
    """The nearest half, ties to even, in the low bits of 32-bit integers."""
    b, integers = value.builder, value.type.with_scalar(i32)
    bits = value.bitcast(integers)
    magnitude = bits & 0x7FFFFFFF
    normal = b.min((magnitude - _REBIAS + 0xFFF + (magnitude >> 13 & 1)) >> 13, _HALF_INFINITY)
    # Floats from 0.5 to 1 are spaced as subnormal halves are, so the addition does the rounding.
    subnormal = (magnitude.bitcast(value.type) + 0.5).bitcast(integers) & 0x7FF
    result = b.select(magnitude < _REBIAS + (_SMALLEST_NORMAL << 13), subnormal, normal)
    return b.select(magnitude > 0x7F800000, 0x7E00, result) | (bits >> 16 & 0x8000)
