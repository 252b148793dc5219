"""Where a work-item can still start again, which is what a failed guard makes it do."""

from __future__ import annotations

from spirkit.analysis.effects import WRITES, has_effect, is_volatile, pointers_of, read_through
from spirkit.analysis.pointers import origins
from spirkit.ir.flow import reached
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Function, Instruction
from spirkit.passes.widen.opcodes import ANY_LANE, LANE
from spirkit.passes.widen.request import Request


def has_barrier(function: Function) -> bool:
    """A kernel with a barrier never starts again, as lanes that run in turn could not meet there."""
    return any(each.op == "ControlBarrier" for each in function.instructions())


def past_return(function: Function, request: Request) -> set[Instruction]:
    """The instructions that may come after something that cannot be done twice."""
    if has_barrier(function) or not request.has_guards:
        return set(function.instructions())
    reads_shared = any(
        storage_of(pointer.type) != "Function" and not request.is_unwritten(pointer)
        for each in function.instructions()
        for pointer in read_through(each)
    )
    found: set[Instruction] = set()
    later = []
    for block in function.blocks:
        for index, each in enumerate(block.body[:-1]):
            if not _is_repeatable(each, request, reads_shared):
                found.update(block.body[index + 1 :])
                later += block.successors
                break
    return found.union(*(block.body for block in reached(later)))


def _is_repeatable(instruction: Instruction, request: Request, reads_shared: bool) -> bool:
    """Whether the instruction may run twice. A store may, unless a load could see its first run."""
    if instruction.op in (ANY_LANE, LANE) or not has_effect(instruction):
        return True
    if instruction.op not in WRITES or is_volatile(instruction):
        return False
    target = pointers_of(instruction)[0]
    is_private = storage_of(target.type) == "Function"
    return is_private or origins(target).issubset(request.unread) or not reads_shared
