"""Steers a driver around valid code on which it would crash."""

from __future__ import annotations

from spirkit.conversion.target import Target
from spirkit.ir.unit import Unit, callees_first
from spirkit.ir.values import Function, defined_by
from spirkit.passes.widen.analysis import varying

_FLOAT4 = 4 << 16 | 5


def avoid_driver_faults(unit: Unit, target: Target) -> None:
    """Intel's vectoriser crashes on loops like `a, b = b, a + b`. A vector hint switches it off."""
    if target.is_cpu and target.vendor.startswith("Intel"):
        for entry in unit.entry_points:
            if any(map(_has_second_order_recurrence, callees_first(entry.function))):
                entry.modes["VecTypeHint"] = (_FLOAT4,)


def _has_second_order_recurrence(function: Function) -> bool:
    """It is harmless where both values start differently in each work-item."""
    chains = [
        (phi, other)
        for block in function.blocks
        for phi in block.phis
        for other in phi.operands[::2]
        if other is not phi and defined_by(other, "Phi") and other.block is block
    ]
    differing = varying(function) if chains else set()
    return any(not differing.issuperset(phi.operands[::2]) for pair in chains for phi in pair)
