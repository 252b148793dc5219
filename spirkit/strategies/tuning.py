"""Applies the optimisations that a strategy asks for on a device."""

from __future__ import annotations

from dataclasses import replace

from spirkit.conversion.target import Target
from spirkit.errors import Error
from spirkit.ir.unit import Unit
from spirkit.passes.widen import widen
from spirkit.strategies.plan import Plan
from spirkit.strategies.strategy import Strategy


def tune(unit: Unit, plan: Plan, strategy: Strategy, target: Target) -> Plan:
    """For a unit of one kernel, whose images are not both read and written."""
    lanes = strategy.lanes(target)
    if lanes not in (1, 8, 16):
        raise Error(f"strategy {strategy.name!r} asks for {lanes!r} lanes, not 1, 8 or 16")
    parts = [(each.argument.access, part) for each in plan.arguments for part in each.parts]
    pairs = list(zip(parts, unit.kernel.function.parameters, strict=False))
    inputs, outputs = (
        {parameter for part, parameter in pairs if part == (access, "texels")}
        for access in ("read_only", "write_only")
    )
    for parameter in inputs | outputs:
        parameter.decorations += (("FuncParamAttr", "NoAlias"),)
    if lanes > 1 and outputs and widen(unit, unit.kernel, lanes, inputs, outputs):
        return replace(plan, lanes=lanes)
    return plan
