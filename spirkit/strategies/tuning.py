"""Applies the optimisations that a strategy asks for on a device."""

from __future__ import annotations

import math
from dataclasses import replace

from spirkit.analysis.groups import use_of_groups
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.errors import Error
from spirkit.ir.unit import Unit
from spirkit.ir.values import Parameter
from spirkit.passes.widen import Refusal, Request, widen
from spirkit.strategies.plan import Bindings, GlobalOffset, GlobalSize, Plan, Texels
from spirkit.strategies.strategy import Strategy

_ACCESSES = ("read_only", "write_only", "read_write")
_MAD_SAT = ["cl.s_mad_sat", "cl.u_mad_sat"]


def tune(unit: Unit, plan: Plan, strategy: Strategy, target: Target, bindings: Bindings) -> Plan:
    """For a unit of one kernel."""
    lanes = strategy.lanes(target)
    if lanes not in (1, 8, 16):
        raise Error(f"strategy {strategy.name!r} asks for {lanes!r} lanes, not 1, 8 or 16")
    read, written, both = (_texels(unit, plan, access) for access in _ACCESSES)
    request = _request(lanes, target)._replace(
        inputs=[*read, *both], address_bits=unit.size_type.width
    )
    if not bindings.overlapping:
        request = request._replace(unwritten=read, unread=written)
        for parameter in (*read, *written):
            parameter.decorations += (("FuncParamAttr", "NoAlias"),)
    if lanes == 1:
        return _left_narrow(
            plan, Refusal(f"strategy {strategy.name!r} asks for no lanes on this device")
        )
    if not read + written + both:
        return _left_narrow(plan, Refusal("it has no image that lies in a buffer"))
    if use := use_of_groups(unit):
        if bindings.group is None:
            reason = f"{use.what}, and its work-groups are uneven or no multiple of 8 wide"
            return _left_narrow(plan, Refusal(reason, use.origin))
        request = request._replace(lanes=math.gcd(lanes, bindings.group[0]), group=bindings.group)
    if refusal := widen(unit, request):
        return _left_narrow(plan, refusal)
    wide = replace(plan, launch=plan.launch._replace(lanes=request.lanes))
    return wide.adding(GlobalSize(), GlobalOffset())


def _left_narrow(plan: Plan, refusal: Refusal) -> Plan:
    return replace(plan, launch=plan.launch._replace(why_narrow=refusal))


def _texels(unit: Unit, plan: Plan, access: str) -> list[Parameter]:
    pairs = zip(plan.device_arguments, unit.kernel.function.parameters, strict=True)
    return [
        parameter
        for each, parameter in pairs
        if isinstance(each, Texels) and plan.arguments[each.source].argument.access == access
    ]


def _request(lanes: int, target: Target) -> Request:
    return Request(
        lanes,
        scalar_only=_MAD_SAT if Workaround.NO_VECTORS_FOR_MAD_SAT in target.workarounds else [],
        guards_large_angles=Workaround.GUARD_LARGE_ANGLES in target.workarounds,
    )
