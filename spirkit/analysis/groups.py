"""Whether a kernel can tell how its work-items are grouped."""

from __future__ import annotations

from typing import NamedTuple

from spirkit.grammar import spelling, traits
from spirkit.ir.layout import layout
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Node, defined_by
from spirkit.ir.work_items import LINEAR_IDS, PER_AXIS, SUB_GROUP_COUNTS

_OF_THE_WHOLE_LAUNCH = (
    "GlobalInvocationId",
    "GlobalSize",
    "GlobalOffset",
    "GlobalLinearId",
    "WorkDim",
)
FUNCTION_NAMES = PER_AXIS | LINEAR_IDS | SUB_GROUP_COUNTS
"""What OpenCL C calls a built-in variable."""


class Finding(NamedTuple):
    what: str
    """A clause about the kernel, such as "it uses local memory"."""
    origin: int | None = None


def builtin_name(value: object) -> str:
    """Of a built-in variable. For any other value, an empty string."""
    variable = defined_by(value, "Variable")
    builtin = variable.decoration("BuiltIn") if variable else None
    return str(builtin[0]) if builtin else ""


def builtin_read(instruction: Instruction) -> str:
    return builtin_name(instruction.operands[0]) if instruction.op == "Load" else ""


def use_of_groups(unit: Unit) -> Finding | None:
    """The first that there is."""
    if any("LocalSize" in entry.modes for entry in unit.entry_points):
        return Finding("it requires a work-group size")
    for each in unit.instructions():
        if each.op in traits.CONVERGENT:
            return Finding(f"its work-items meet at {spelling(each.op)}", each.origin)
        if each.op == "FunctionCall" and not each.operands[0].blocks:  # It may be `get_local_id`.
            return Finding(f"it calls the import {each.operands[0].name!r}", each.origin)
        for name in filter(None, map(builtin_name, each.operands)):
            if name not in _OF_THE_WHOLE_LAUNCH:
                return Finding(f"it reads {FUNCTION_NAMES.get(name, name)}", each.origin)
    for pointer in _local_memory(unit):
        return Finding("it uses local memory", next(iter(pointer.uses), pointer).origin)
    return None


def shares_within_groups(unit: Unit) -> bool:
    """Whether the work-items of a group meet, or have memory in common."""
    meet = any(each.op in traits.CONVERGENT for each in unit.instructions())
    return meet or bool(_local_memory(unit))


def uses_sub_groups(unit: Unit) -> bool:
    """Or collectives, which a driver may build on those."""
    return any(
        each.op in traits.CONVERGENT - {"ControlBarrier"}
        or builtin_read(each).startswith(("Subgroup", "NumSubgroups", "NumEnqueuedSubgroups"))
        or (each.op == "FunctionCall" and not each.operands[0].blocks)
        for each in unit.instructions()
    )


def _local_memory(unit: Unit) -> list[Node]:
    parameters = (each for function in unit.functions for each in function.parameters)
    pointers = *unit.global_variables(), *parameters
    return [each for each in pointers if storage_of(each.type) == "Workgroup"]


def local_bytes(unit: Unit) -> int:
    """What its variables in local memory take."""
    variables = (each for each in unit.global_variables() if storage_of(each.type) == "Workgroup")
    return sum(layout(each.type.children[0], unit.size_type.width).size for each in variables)
