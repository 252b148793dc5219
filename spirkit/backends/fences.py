"""Which of OpenCL C's functions is at least as strong as a barrier or a fence."""

from __future__ import annotations

from typing import NamedTuple

from spirkit.conversion.fences import scope_of, semantics_of
from spirkit.ir import work_items as w
from spirkit.ir.collectives import is_of_sub_group
from spirkit.ir.values import Instruction


class Fence(NamedTuple):
    """A call. Its arguments are these, in SPIR-V's numbers, as far as they are not None."""

    function: str
    memories: int
    order: int | None = None
    scope: int | None = None


def barrier(instruction: Instruction) -> Fence:
    """For an OpControlBarrier or an OpMemoryBarrier."""
    scope, semantics = scope_of(instruction), semantics_of(instruction)
    if instruction.op == "MemoryBarrier":
        return fence(scope, semantics)
    memories = semantics & ~w.ORDERS
    if is_of_sub_group(instruction.operands[0]):
        return Fence("sub_group_barrier", memories, None, scope if scope < w.SUB_GROUP else None)
    if scope < w.WORK_GROUP:
        return Fence("work_group_barrier", memories, None, scope)
    return Fence("barrier", memories)


def fence(scope: int, semantics: int) -> Fence:
    memories = semantics & ~w.ORDERS
    if scope >= w.WORK_GROUP and not memories & w.IMAGE_MEMORY:
        return Fence("mem_fence", memories)
    order = w.SEQUENTIAL if semantics & w.SEQUENTIAL else w.ACQUIRE_RELEASE
    return Fence("atomic_work_item_fence", memories, order, scope)
