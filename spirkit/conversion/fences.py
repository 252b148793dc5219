"""Keeps barriers, fences and atomics as strong as the module has them, in the target's terms."""

from __future__ import annotations

from spirkit.analysis.effects import is_volatile
from spirkit.codec.compiler_faults import CompilerFault, faults_of_generator
from spirkit.conversion.target import Target
from spirkit.grammar import INSTRUCTIONS, traits
from spirkit.ir import work_items as w
from spirkit.ir.types import i32, image_type
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Value, constant

_EVERYTHING = w.SEQUENTIAL | w.BOTH_FENCES | w.IMAGE_MEMORY
_SHARED_BY_GROUPS = ("CrossWorkgroup", "Generic")


def _places(op: str, kind: str) -> list[int]:
    slots = enumerate(INSTRUCTIONS[op].slots)
    return [place for place, slot in slots if slot.kind == kind and slot.name != "Execution"]


ORDERING = {
    op: (_places(op, "IdScope")[0], _places(op, "IdMemorySemantics"))
    for op in INSTRUCTIONS
    if op in traits.BARRIERS or op in traits.ATOMICS
}
"""For each instruction that orders memory, the positions of its scope and of its semantics."""


def restore_lost_fences(unit: Unit) -> None:
    """Gives every fence to a barrier that has an order and no memory to order."""
    if CompilerFault.LOST_FENCES not in faults_of_generator(unit.generator):
        return
    for barrier in (each for each in unit.instructions() if each.op in traits.BARRIERS):
        *scopes, semantics = barrier.operands
        if isinstance(semantics, Constant) and semantics.data and not semantics.data & ~w.ORDERS:
            restored = semantics.data | w.BOTH_FENCES | w.IMAGE_MEMORY
            barrier.set_operands([*scopes, constant(i32, restored)])


def scope_of(instruction: Instruction) -> int:
    """What is not a constant is taken to ask for everything."""
    return _number(instruction.operands[ORDERING[instruction.op][0]], w.ALL_DEVICES)


def semantics_of(instruction: Instruction) -> int:
    return _number(instruction.operands[ORDERING[instruction.op][1][0]], _EVERYTHING)


def _number(operand: Value, otherwise: int) -> int:
    return int(operand.data) if isinstance(operand, Constant) else otherwise


def fence_images_as_buffers(unit: Unit) -> None:
    """Once images lie in global memory, what ordered them has to order that."""
    for each in unit.instructions():
        if each.op in ORDERING and (semantics := semantics_of(each)) & w.IMAGE_MEMORY:
            _restate(each, scope_of(each), semantics & ~w.IMAGE_MEMORY | w.GLOBAL_MEMORY)


def widen_sub_group_scope(each: Instruction) -> None:
    """For sub-groups that are not the device's."""
    if each.op in ORDERING and scope_of(each) == w.SUB_GROUP:
        _restate(each, w.WORK_GROUP, semantics_of(each))


def fit_fences(unit: Unit, target: Target) -> None:
    """Afterwards scopes and semantics are constants. The legality check names a scope too wide."""
    ordering = [each for each in unit.instructions() if each.op in ORDERING]
    if not ordering:
        return
    images = (image_type(p.type) for entry in unit.entry_points for p in entry.function.parameters)
    writes_images = any(image and image.access != "read_only" for image in images)
    has_image_fences = writes_images and "ImageReadWrite" in target.capabilities
    widest = _widest_scope(unit, target)
    for each in ordering:
        scope, semantics = max(scope_of(each), widest), semantics_of(each)
        if not has_image_fences:
            semantics &= ~w.IMAGE_MEMORY
        if scope == w.WORK_ITEM and semantics & w.BOTH_FENCES:
            scope = w.WORK_GROUP  # A work-item's own scope is for images alone.
        if scope == w.SUB_GROUP and not target.has_feature("__opencl_c_subgroups"):
            scope = w.WORK_GROUP
        if _is_seen_by_one_group(each, semantics):
            scope = max(scope, w.WORK_GROUP)
        _restate(each, scope, semantics)


def _widest_scope(unit: Unit, target: Target) -> int:
    """Beyond it, nothing could tell one scope from another."""
    if target.has_feature("__opencl_c_atomic_scope_all_devices"):
        return w.ALL_DEVICES
    if target.has_feature("__opencl_c_atomic_scope_device"):
        return w.DEVICE
    return w.DEVICE if any(map(_can_signal_other_groups, unit.instructions())) else w.WORK_GROUP


def _can_signal_other_groups(access: Instruction) -> bool:
    """Work-groups can wait for each other only through atomic or volatile accesses."""
    is_import = access.op == "FunctionCall" and not access.operands[0].blocks
    if is_import or access.op in traits.ATOMICS:  # A producer may leave an atomic as an import.
        return any(storage_of(operand.type) in _SHARED_BY_GROUPS for operand in access.operands)
    return is_volatile(access)


def _is_seen_by_one_group(instruction: Instruction, semantics: int) -> bool:
    if instruction.op in traits.BARRIERS:
        return not semantics & (w.GLOBAL_MEMORY | w.IMAGE_MEMORY)
    return storage_of(instruction.operands[0].type) == "Workgroup"


def _restate(instruction: Instruction, scope: int, semantics: int) -> None:
    scope_place, (first, *on_failure) = ORDERING[instruction.op]
    operands = list(instruction.operands)
    operands[scope_place], operands[first] = constant(i32, scope), constant(i32, semantics)
    for place in on_failure:
        if not isinstance(operands[place], Constant):
            operands[first] = operands[place] = constant(i32, semantics & ~w.ORDERS | w.SEQUENTIAL)
    instruction.set_operands(operands)
