"""A shader's built-in variables, work-group size, barriers and memory semantics."""

from __future__ import annotations

from collections.abc import Callable

from spirkit.analysis.effects import is_volatile
from spirkit.conversion.fences import ORDERING, scope_of, semantics_of
from spirkit.conversion.vulkan.interface import initialize
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32, vector
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, constant
from spirkit.ir.work_items import (
    ALL_DEVICES,
    BOTH_FENCES,
    DEVICE,
    GLOBAL_MEMORY,
    IMAGE_MEMORY,
    ORDERS,
    RELAXED,
    SEQUENTIAL,
    SUB_GROUP_MASKS,
    WORK_GROUP,
)

_OF_SUBGROUPS = {name: name for name in ("SubgroupId", "NumSubgroups", "SubgroupLocalInvocationId")}
_OF_SUBGROUPS |= {name: name for name in SUB_GROUP_MASKS}
_OF_SUBGROUPS["SubgroupSize"] = "SubgroupMaxSize"
_QUEUE_FAMILY, _BUFFER_MEMORY = 5, 0x40
"""A scope and a bit of memory semantics that only Vulkan has."""
_BEYOND_THE_GROUP = _BUFFER_MEMORY | GLOBAL_MEMORY | IMAGE_MEMORY


def convert_execution(unit: Unit, b: Builder, variables: list[Instruction]) -> None:
    """Ids follow from the global one, so a shader whose invocations never meet runs at any size."""
    entry = unit.kernel
    if "LocalSize" not in entry.modes:
        raise UnsupportedError("the shader has no LocalSize")
    size = entry.modes["LocalSize"]
    inputs = [
        (v, (v.decoration("BuiltIn") or [""])[0])
        for v in variables
        if storage_of(v.type) == "Input"
    ]
    instructions = list(entry.function.instructions())
    cooperates = (
        any(storage_of(variable.type) == "Workgroup" for variable in variables)
        or any(name in _OF_SUBGROUPS for _, name in inputs)
        or any(each.op in traits.CONVERGENT for each in instructions)
    )
    for variable, name in inputs:
        value = _builtin(b, name, size, variable, cooperates)
        initialize(b(variable), value.to(variable.type.children[0]))
    entry.modes = {"LocalSize": size} if cooperates else {}
    for instruction in instructions:
        _convert_memory_operands(instruction)


def _builtin(
    b: Builder, name: str, size: tuple[int, ...], variable: Instruction, is_grouped: bool
) -> Expr:
    if name in _OF_SUBGROUPS:
        return b.builtin(_OF_SUBGROUPS[name], vector(i32, 4) if name.endswith("Mask") else i32)
    if name == "WorkgroupId" and is_grouped:  # Analyses can then see that a group agrees on it.
        return b.builtin(name) + b.builtin("GlobalOffset").unsigned // size
    id = b.builtin("GlobalInvocationId").unsigned
    x, y, z = id % size
    values: dict[str, Callable[[], Expr]] = {
        "GlobalInvocationId": lambda: id,
        "LocalInvocationId": lambda: id % size,
        "WorkgroupId": lambda: id // size,
        "WorkgroupSize": lambda: b.constant(id.type, size),
        "NumWorkgroups": lambda: (b.builtin("GlobalSize").unsigned + size - 1) // size,
        "LocalInvocationIndex": lambda: (z * size[1] + y) * size[0] + x,
    }
    if name not in values:
        raise UnsupportedError(
            f"a compute shader's input {name or variable.name!r} is not supported", variable.origin
        )
    return values[name]()


def _convert_memory_operands(instruction: Instruction) -> None:
    op, operands = instruction.op, list(instruction.operands)
    if op in ("Load", "Store"):
        count = 1 if op == "Load" else 2
        instruction.set_operands(
            operands[:count] + [frozenset({"Volatile"})] * is_volatile(instruction)
        )
    elif op in ORDERING:
        scope_place, semantics_places = ORDERING[op]
        scope, semantics = _ordering(instruction)
        operands[scope_place] = constant(i32, scope)
        for place in semantics_places:  # A comparison that fails stores nothing to order.
            operands[place] = constant(i32, semantics if place == semantics_places[0] else RELAXED)
        instruction.set_operands(operands)


def _ordering(instruction: Instruction) -> tuple[int, int]:
    """OpenCL's scope and semantics for Vulkan's. Shaders count on any fence to order buffers."""
    scope, semantics = scope_of(instruction), semantics_of(instruction)
    fence = SEQUENTIAL | BOTH_FENCES | semantics & IMAGE_MEMORY
    if instruction.op not in traits.BARRIERS:
        return DEVICE, fence if semantics & ORDERS else RELAXED
    is_wide = scope in (ALL_DEVICES, DEVICE, _QUEUE_FAMILY) and semantics & _BEYOND_THE_GROUP
    return DEVICE if is_wide else WORK_GROUP, fence
