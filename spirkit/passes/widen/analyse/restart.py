"""Where a work-item can still start again, which is what a failed guard makes it do."""

from __future__ import annotations

from spirkit.analysis.effects import has_effect, is_volatile
from spirkit.analysis.pointers import root
from spirkit.grammar import traits
from spirkit.ir.flow import reached
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Function, Instruction, Value
from spirkit.passes.widen.opcodes import ANY_LANE, LANE
from spirkit.passes.widen.request import Request

_WRITES = traits.STORES | traits.VECTOR_STORES | traits.RETURNS_THROUGH_POINTER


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
        for pointer in _read_through(each)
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


def _pointers(instruction: Instruction) -> list[Value]:
    return [
        each for each in instruction.operands if isinstance(each, Value) and storage_of(each.type)
    ]


def _read_through(instruction: Instruction) -> list[Value]:
    """The pointers through which an instruction may read. A write's first pointer is its target."""
    if instruction.op in traits.PURE or instruction.op == "Store":
        return []
    pointers = _pointers(instruction)
    return pointers[1:] if instruction.op in _WRITES else pointers


def _is_repeatable(instruction: Instruction, request: Request, reads_shared: bool) -> bool:
    """Whether the instruction may run twice. A store may, unless a load could see its first run."""
    if instruction.op in (ANY_LANE, LANE) or not has_effect(instruction):
        return True
    if instruction.op not in _WRITES or is_volatile(instruction):
        return False
    target = _pointers(instruction)[0]
    is_private = storage_of(target.type) == "Function"
    return is_private or root(target) in request.unread or not reads_shared
