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
        if inside := natural_loop(tree, header):
            yield [block for block in tree.order if block in inside]


def exits(loop: Loop) -> list[tuple[Block, Block]]:
    """The edges that leave it."""
    inside = set(loop)
    return [(block, after) for block in loop for after in block.successors if after not in inside]


def leaving_branches(loop: Loop) -> list[Instruction]:
    return [*dict.fromkeys(block.body[-1] for block, _ in exits(loop))]


def natural_loop(tree: Dominators, header: Block) -> set[Block]:
    """Empty unless the block is the header of one."""
    pending = [block for block in header.predecessors if tree.dominates(header, block)]
    inside = {header} if pending else set()
    while pending:
        block = pending.pop()
        if block not in inside:
            inside.add(block)
            pending += block.predecessors
    return inside
