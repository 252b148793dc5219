"""What a unit needs of OpenCL that no SPIR-V capability stands for.

The rules are those of the OpenCL SPIR-V Environment Specification.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from spirkit.conversion.fences import ORDERING, scope_of, semantics_of
from spirkit.grammar import INSTRUCTIONS, spelling, traits
from spirkit.ir import work_items as w
from spirkit.ir.types import i32, image_type
from spirkit.ir.unit import OPENCL_C_2, Unit
from spirkit.ir.values import Instruction, Node, Parameter, constant, null

_SUB_GROUPS = "__opencl_c_subgroups"
COLLECTIVE = "__opencl_c_work_group_collective_functions"
_NOT_COLLECTIVE = ("ControlBarrier", "GroupAsyncCopy", "GroupWaitEvents")
_WITH_EXECUTION_SCOPE = {
    op for op, entry in INSTRUCTIONS.items() if entry.slots and entry.slots[0].name == "Execution"
}
_SINCE_OPENCL_2 = {"EnqueuedWorkgroupSize", *w.LINEAR_IDS, *w.SUB_GROUP_COUNTS, *w.SUB_GROUP_MASKS}


class Need(NamedTuple):
    what: str
    feature: str
    user: Node


def needed_features(unit: Unit) -> Iterator[Need]:
    for each in unit.instructions():
        if each.op in _WITH_EXECUTION_SCOPE:
            yield from _of_group_operation(each)
        if each.op in ORDERING:
            yield from _of_ordering(each)
        if each.op in traits.IMAGE_OPERATIONS:
            yield from _of_image_operation(each)
    for name, variable in unit.builtins.items():
        if name in w.SUB_GROUP_COUNTS and variable.uses:
            yield Need(f"the built-in variable {name}", _SUB_GROUPS, next(iter(variable.uses)))
    for entry in unit.entry_points:
        for parameter in entry.function.parameters:
            yield from _of_image_argument(parameter)


def state_language(unit: Unit) -> None:
    """A driver may offer a kernel only the functions of the language that its module states."""
    used = {name for name, variable in unit.builtins.items() if variable.uses}
    has_sub_groups = any(need.feature == _SUB_GROUPS for need in needed_features(unit))
    if (used & _SINCE_OPENCL_2 or has_sub_groups) and not unit.is_opencl_2:
        unit.language = OPENCL_C_2


def _of_group_operation(operation: Instruction) -> Iterator[Need]:
    if operation.operands[0] == constant(i32, w.SUB_GROUP):
        yield Need(f"{spelling(operation.op)} of a sub-group", _SUB_GROUPS, operation)
    elif operation.op not in _NOT_COLLECTIVE:
        yield Need(f"{spelling(operation.op)} of a work-group", COLLECTIVE, operation)


def _of_ordering(instruction: Instruction) -> Iterator[Need]:
    """Every device has relaxed atomics of any scope, and fences within a work-group."""
    is_fence = instruction.op in traits.BARRIERS or semantics_of(instruction) & w.ORDERS
    if is_fence and scope_of(instruction) < w.WORK_GROUP:
        what = f"{spelling(instruction.op)}, which orders memory for the whole device,"
        yield Need(what, "__opencl_c_atomic_scope_device", instruction)


def _of_image_operation(operation: Instruction) -> Iterator[Need]:
    if is_mipmapped(operation):
        feature = "cl_khr_mipmap_image" + "_writes" * (operation.op == "ImageWrite")
        yield Need(f"{spelling(operation.op)} of a mipmapped image", feature, operation)


def is_mipmapped(operation: Instruction) -> bool:
    """Whether it may need more of its image than the first level."""
    if operation.op not in traits.IMAGE_OPERATIONS:
        return False
    last = operation.operands[-1]
    flags = {flag for o in operation.operands if isinstance(o, frozenset) for flag in o}
    if "Lod" in flags or operation.op == "ImageQuerySizeLod":
        return bool(last != null(last.type))
    return "Grad" in flags or operation.op == "ImageQueryLevels"


def _of_image_argument(parameter: Parameter) -> Iterator[Need]:
    if image := image_type(parameter.type):
        features = {
            "cl_khr_gl_msaa_sharing": image.multisampled,
            "cl_khr_depth_images": image.depth,
            "cl_khr_3d_image_writes": image.dim == "3D" and image.access != "read_only",
        }
        what = f"the {parameter.type} {parameter.name!r}"
        yield from (Need(what, name, parameter) for name, needed in features.items() if needed)
