"""Ends a work-item whose loop may wait for a value that a faulty access will never give."""

from __future__ import annotations

from collections.abc import Iterable

from spirkit.analysis.dominance import Dominators
from spirkit.analysis.groups import builtin_read
from spirkit.analysis.loops import leaving_branches, loops
from spirkit.analysis.pointers import root
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Instruction, Parameter
from spirkit.passes.checks.findings import Findings
from spirkit.passes.cleanup import remove_unreachable_blocks
from spirkit.passes.promote import is_plain_variable
from spirkit.passes.rewrite import inserting, rewrite_block

_ROUNDS_PER_LOOK = 64
_MOST_LOOKS, _MOST_LOOKS_AFTER_ANOTHER = 1 << 16, 64
"""Once the launch has left out an access. A million work-items cannot each take the first."""
_OWN_WEIGHT = 64
"""A look counts so many times for the work-item that has left it out."""
_READS = traits.ATOMICS | traits.VECTOR_LOADS | {"Load"}


def end_stuck_loops(unit: Unit, findings: Findings, obstacle: str) -> None:
    """With an `obstacle`, the work-items have to stay together."""
    kernel = unit.kernel.function
    remove_unreachable_blocks(kernel)
    tree = Dominators(kernel)
    headers = [
        loop[0]
        for loop in (loops(kernel) if findings.stand_ins else ())
        if any(_may_be_spoilt(each, findings) for each in _deciding(leaving_branches(loop), tree))
    ]
    if headers and obstacle:
        remark = f"a loop is not ended if it goes on for ever after a mistake, since {obstacle}"
        findings.remark(headers[0].body[-1].origin, remark)
        return

    if not headers:
        return
    with inserting(unit, kernel, kernel.blocks[0], 0) as b:
        rounds, looks = (b.variable(i32, 0).value for _ in range(2))

    def count_a_round(b: Builder, old: Instruction) -> None:
        if old is first:
            _count_a_round(b(rounds), b(looks), findings)

    for header in headers:
        first = header.body[0]
        rewrite_block(unit, kernel, header, count_a_round)


def _count_a_round(rounds: Expr, looks: Expr, findings: Findings) -> None:
    """Another work-item may have passed a stand-in on, so its mistakes count too."""
    b = rounds.builder
    rounds.store(rounds.load() + 1)
    is_due = rounds.load() & _ROUNDS_PER_LOOK - 1 == 0
    with b.if_(is_due), b.if_(findings.any_has_failed(b).load() != 0):
        looks.store(looks.load() + b.select(b(findings.has_failed).load() != 0, _OWN_WEIGHT, 1))
        most = b.select(findings.has_given_up(b), _MOST_LOOKS_AFTER_ANOTHER, _MOST_LOOKS)
        with b.if_(looks.load() > most):
            findings.note(b, findings.given_up)
            b.return_()


def _may_be_spoilt(value: Instruction, findings: Findings) -> bool:
    """Memory may hold a stand-in too, or lack a store that failed."""
    if value in findings.stand_ins:
        return True
    if value.op not in _READS or builtin_read(value) or is_plain_variable(value.operands[0]):
        return False
    start = root(value.operands[0])
    return not (isinstance(start, Parameter) and start.by_value)


def _deciding(branches: Iterable[Instruction], tree: Dominators) -> set[Instruction]:
    """All that they depend on, also by way of the branches that decide a phi."""
    pending = [*branches]
    found = {*pending}
    while pending:
        each = pending.pop()
        needed = {operand for operand in each.operands if isinstance(operand, Instruction)}
        if each.op == "Phi" and each.block:
            needed |= {block.body[-1] for block in _choosing_for(each.block, tree)}
        pending += needed - found
        found |= needed
    return found


def _choosing_for(block: Block, tree: Dominators) -> set[Block]:
    """Those that lead to it from its dominator on. Of a loop, only the ways out matter."""
    found, pending = {tree.parent[block]}, block.predecessors
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += each.predecessors
    is_a_plain_header = block in found and len(block.predecessors) == 2
    return {e for e in found if not (is_a_plain_header and found.issuperset(e.successors))}
