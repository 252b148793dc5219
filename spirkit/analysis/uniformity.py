"""Which values and which ways through a kernel differ between work-items."""

from __future__ import annotations

from collections.abc import Container, Iterable

from spirkit.analysis.dominance import post_dominators
from spirkit.analysis.effects import has_effect
from spirkit.analysis.groups import builtin_read
from spirkit.analysis.pointers import final_uses, root
from spirkit.grammar import traits
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Block, Function, Instruction, Node, Value

_ALIKE_IN_A_GROUP = {
    *("GlobalSize", "GlobalOffset", "WorkDim", "WorkgroupId", "WorkgroupSize", "NumWorkgroups"),
    *("EnqueuedWorkgroupSize", "SubgroupMaxSize", "NumSubgroups", "NumEnqueuedSubgroups"),
}


def varying(function: Function) -> set[Instruction]:
    """The instructions that depend on the work-item's x.

    It follows data alone, so it holds for as long as neighbours in x take every branch alike.
    """
    ids = [each for each in function.instructions() if builtin_read(each) == "GlobalInvocationId"]
    uses = (use for id in ids for use in id.uses)
    return with_dependents((use for use in uses if not _takes_another_axis(use)), set())


def _takes_another_axis(use: Instruction) -> bool:
    return use.op == "CompositeExtract" and use.operands[1] != 0


def with_dependents(sources: Iterable[Instruction], found: set[Instruction]) -> set[Instruction]:
    """Adds them to `found`, which has the dependents of all that is in it."""
    pending = [each for each in sources if each not in found]
    found.update(pending)
    while pending:
        fresh = [use for use in pending.pop().uses if use not in found]
        found.update(fresh)
        pending += fresh
    return found


def divergent_blocks(kernel: Function) -> set[Block]:
    """Those that the work-items of a group may not all reach together."""
    meetings, blocks = post_dominators(kernel), set[Block]()
    owned = [*kernel.variables, *(each for each in kernel.parameters if each.by_value)]
    differing = with_dependents((e for e in kernel.instructions() if _differs(e, owned)), set())
    count = None
    while count != (count := len(differing)):
        for block in kernel.blocks:
            if block.body[-1] in differing and block not in blocks and block.successors[1:]:
                region, meeting = _region(block, meetings.get(block)), meetings.get(block)
                inside = (each for member in region for each in (*member.phis, *member.body))
                with_dependents([*inside, *(meeting.phis if meeting else ())], differing)
                blocks |= region
        for variable in owned:
            if any(_spoils(use, variable, differing) for use in final_uses(variable)):
                with_dependents(final_uses(variable), differing)
    return blocks


def _differs(each: Instruction, owned: Container[Value]) -> bool:
    """Even on operands that are alike. Shared memory is alike in a kernel without races."""
    if name := builtin_read(each):
        return name not in _ALIKE_IN_A_GROUP
    if each.op in traits.READS_MEMORY and not has_effect(each):
        pointers = (o for o in each.operands if isinstance(o, Value) and _may_be_private(o))
        return any(root(pointer) not in owned for pointer in pointers)
    if each.op in traits.COPIES:
        return _may_be_private(each.operands[1])
    return has_effect(each) and each.op not in traits.TERMINATORS and each.op != "Store"


def _may_be_private(pointer: Value) -> bool:
    return all(
        storage_of(each.type) in ("Function", "Generic") for each in (pointer, root(pointer))
    )


def _spoils(use: Instruction, variable: Node, differing: set[Instruction]) -> bool:
    """Whether work-items may have different contents in their variable afterwards."""
    if use.op in traits.STORES:
        return use in differing or root(use.operands[1]) is variable
    return use.op not in traits.READS_MEMORY


def _region(fork: Block, meeting: Block | None) -> set[Block]:
    found, pending = set[Block](), fork.successors
    while pending:
        if (block := pending.pop()) is not meeting and block not in found:
            found.add(block)
            pending += block.successors
    return found
