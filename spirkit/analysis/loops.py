"""The natural loops of a function."""

from __future__ import annotations

from collections.abc import Iterator

from spirkit.analysis.dominance import Dominators
from spirkit.ir.values import Block, Function, Instruction

Loop = list[Block]
"""In reverse postorder, so the header is first."""


def loops(function: Function) -> Iterator[Loop]:
    """Each before those inside it. Every block must be reachable."""
    tree = Dominators(function)
    for header in tree.order:
        latches = [block for block in header.predecessors if tree.dominates(header, block)]
        if latches:
            inside = _reaching(latches, header)
            yield [block for block in tree.order if block in inside]


def _reaching(latches: list[Block], header: Block) -> set[Block]:
    inside, pending = {header}, list(latches)
    while pending:
        block = pending.pop()
        if block not in inside:
            inside.add(block)
            pending += block.predecessors
    return inside


def exits(loop: Loop) -> list[Instruction]:
    """The branches that can leave it."""
    return [block.body[-1] for block in loop if not set(block.successors).issubset(loop)]
