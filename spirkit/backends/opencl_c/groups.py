"""Rules for what a work-group or a sub-group does together."""

from __future__ import annotations

from typing import Any

from spirkit.backends.opencl_c.scope import Operand, Rule, Scope
from spirkit.errors import UnsupportedError
from spirkit.ir.collectives import COLLECTIVES, collective
from spirkit.ir.types import boolean
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction


def _collective(scope: Scope, call: Instruction, *_: Any) -> str:
    name, values, is_signed = collective(call)
    scope.file.needs_opencl_2 = True
    if name.startswith("sub_group"):
        scope.file.use_sub_groups()
    operands = [Operand(scope, value) for value in values]
    arguments = [
        f"(int){o}" if o.type is boolean else o.signed if is_signed else str(o) for o in operands
    ]
    if call.op == "GroupBroadcast" and (lanes := operands[1].type.lanes) > 1:
        arguments[1:] = [f"{operands[1]}.s{lane}" for lane in range(lanes)]
    return f"{name}({', '.join(arguments)})"


def _async_copy(
    scope: Scope, _: Instruction, execution: Any, target: Operand, source: Operand, *rest: Operand
) -> str:
    element = scope.file.type(target.type.children[0])
    count, stride, event = rest
    if {storage_of(target.type), storage_of(source.type)} != {"Workgroup", "CrossWorkgroup"}:
        raise UnsupportedError(
            "OpenCL C copies asynchronously only between global and local memory"
        )
    places = f"{target.pointing_to(element)}, {source.pointing_to(f'const {element}')}"
    return f"async_work_group_strided_copy({places}, {count}, {stride}, {event})"


RULES: dict[str, Rule] = {
    **dict.fromkeys(COLLECTIVES, _collective),
    "GroupAsyncCopy": _async_copy,
    "GroupWaitEvents": lambda scope, _, execution, count, events: (
        f"wait_group_events({count}, (private event_t *){events})"
    ),
}
