"""From floats to the levels of a normalized format."""

from __future__ import annotations

from typing import Any

from spirkit.ir.expr import Expr
from spirkit.ir.types import i32

ROUNDER = 1.5 * 2**23
"""Adding this number rounds a small float to an integer, which ends up in the sum's low bits."""


def quantised(channels: Expr, lowest: int, highest: Any) -> Expr:
    """Scale, saturate and round to even. NaN gives zero. Only the low 22 bits are the result."""
    b = channels.builder
    number = b.select(channels == channels, channels, 0) if lowest else channels
    saturated = b.clamp(number * highest, lowest, highest)
    return (saturated + ROUNDER).bitcast(channels.type.with_scalar(i32))
