"""Steers a driver around valid code on which it would crash."""

from __future__ import annotations

from spirkit.conversion.target import Target
from spirkit.ir.builder import Builder
from spirkit.ir.unit import Unit, callees_first
from spirkit.ir.values import Constant, Function, Instruction, defined_by
from spirkit.passes.rewrite import rewrite
from spirkit.passes.widen.analysis import varying

_FLOAT4 = 4 << 16 | 5
_DIVISIONS = ("UDiv", "UMod", "SDiv", "SRem", "SMod")


def avoid_driver_faults(unit: Unit, target: Target) -> None:
    for vendor, avoid in _BY_VENDOR.items():
        if target.is_cpu and target.vendor.startswith(vendor):
            avoid(unit)


def _guard_divisions(unit: Unit) -> None:
    """PoCL survives a division by zero by a signal handler, which Intel's runtime replaces."""

    def rule(b: Builder, old: Instruction) -> None:
        if old.op in _DIVISIONS and not isinstance(old.operands[1], Constant):
            x, y = map(b, old.operands)
            traps = y == 0
            if old.op.startswith("S"):
                traps |= (x == -(1 << x.type.bits - 1)) & (y == -1)
            old.set_operands([x.value, b.select(traps, 1, y).value])

    rewrite(unit, rule)


def _keep_from_vectorising(unit: Unit) -> None:
    """Intel's vectoriser crashes on loops like `a, b = b, a + b`. A vector hint switches it off."""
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


_BY_VENDOR = {"Intel": _keep_from_vectorising, "The pocl project": _guard_divisions}
