"""Which values follow from a work-item's own data, and not only from its position."""

from __future__ import annotations

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.uniformity import with_dependents
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Function, Instruction

_IDS = ("GlobalInvocationId", "LocalInvocationId", "WorkgroupId")


def on_position(function: Function) -> set[Instruction]:
    """The instructions that depend on an id."""
    return with_dependents((e for e in function.instructions() if builtin_read(e) in _IDS), set())


def own_loads(function: Function) -> list[Instruction]:
    """Those from a place that depends on an id, or from private memory."""
    moving = on_position(function)
    return [
        each
        for each in function.instructions()
        if each.op == "Load" and not builtin_read(each)
        if each in moving or storage_of(each.operands[0].type) == "Function"
    ]


def on_data(function: Function) -> set[Instruction]:
    """Those loads, all that depends on them, and the phis where ways meet that they choose among."""
    found = with_dependents(own_loads(function), set())
    count = None
    while count != (count := len(found)):
        forks = (block for block in function.blocks if block.body[-1] in found)
        meetings = (
            last
            for fork in forks
            for after in fork.successors
            for last in (after, *after.successors)
        )
        with_dependents((phi for block in meetings for phi in block.phis if _chooses(phi)), found)
    return found


def _chooses(phi: Instruction) -> bool:
    """A loop's counter does not, although data may end the loop."""
    return not any(phi in getattr(value, "operands", ()) for value, _ in phi.incoming)
