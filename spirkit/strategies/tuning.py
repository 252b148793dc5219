"""Applies the optimisations that a strategy asks for on a device."""

from __future__ import annotations

from dataclasses import replace

from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.errors import Error
from spirkit.ir.unit import Unit
from spirkit.ir.values import Parameter
from spirkit.passes.widen import Refusal, Request, widen
from spirkit.strategies.plan import GlobalOffset, GlobalSize, Plan, Texels
from spirkit.strategies.strategy import Strategy

_MAD_SAT = ["cl.s_mad_sat", "cl.u_mad_sat"]


def tune(unit: Unit, plan: Plan, strategy: Strategy, target: Target) -> Plan:
    """For a unit of one kernel, whose images are not both read and written."""
    lanes = strategy.lanes(target)
    if lanes not in (1, 8, 16):
        raise Error(f"strategy {strategy.name!r} asks for {lanes!r} lanes, not 1, 8 or 16")
    inputs, outputs = (_texels(unit, plan, access) for access in ("read_only", "write_only"))
    for parameter in (*inputs, *outputs):
        parameter.decorations += (("FuncParamAttr", "NoAlias"),)
    if lanes == 1:
        return left_narrow(
            plan, Refusal(f"strategy {strategy.name!r} asks for no lanes on this device")
        )
    if not outputs:
        return left_narrow(plan, Refusal("it has no write-only image that lies in a buffer"))
    if refusal := widen(unit, _request(lanes, inputs, outputs, target)):
        return left_narrow(plan, refusal)
    wide = replace(plan, launch=plan.launch._replace(lanes=lanes))
    return wide.adding(GlobalSize(), GlobalOffset())


def left_narrow(plan: Plan, refusal: Refusal) -> Plan:
    return replace(plan, launch=plan.launch._replace(why_narrow=refusal))


def _texels(unit: Unit, plan: Plan, access: str) -> list[Parameter]:
    pairs = zip(plan.device_arguments, unit.kernel.function.parameters, strict=True)
    return [
        parameter
        for each, parameter in pairs
        if isinstance(each, Texels) and plan.arguments[each.source].argument.access == access
    ]


def _request(
    lanes: int, inputs: list[Parameter], outputs: list[Parameter], target: Target
) -> Request:
    scalar_only = _MAD_SAT if Workaround.NO_VECTORS_FOR_MAD_SAT in target.workarounds else []
    guards_large_angles = Workaround.GUARD_LARGE_ANGLES in target.workarounds
    return Request(lanes, inputs, outputs, scalar_only, guards_large_angles)
