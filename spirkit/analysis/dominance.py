"""Which blocks lie on every path to a block, and on every path from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter

from spirkit.ir.flow import reverse_postorder
from spirkit.ir.values import Block, Function

Neighbours = Callable[[Block], Iterable[Block]]


class Dominators:
    """The dominator tree."""

    def __init__(self, function: Function) -> None:
        self.order = reverse_postorder(function)
        self.parent = _immediate_dominators(
            function.blocks[0], attrgetter("successors"), attrgetter("predecessors")
        )
        self.children: dict[Block, list[Block]] = {block: [] for block in self.order}
        size = dict.fromkeys(self.order, 1)
        for block in reversed(self.order[1:]):
            size[self.parent[block]] += size[block]
        # Numbering each subtree consecutively makes a dominance query two comparisons.
        self.span = {self.order[0]: range(len(self.order))}
        free = {self.order[0]: 1}
        for block in self.order[1:]:
            parent = self.parent[block]
            self.children[parent].append(block)
            self.span[block] = range(free[parent], free[parent] + size[block])
            free[block] = free[parent] + 1
            free[parent] += size[block]

    def reaches(self, block: Block) -> bool:
        return block in self.span

    def dominates(self, above: Block, below: Block) -> bool:
        return self.span[below].start in self.span.get(above, ())

    def frontiers(self) -> dict[Block, dict[Block, None]]:
        frontier: dict[Block, dict[Block, None]] = {block: {} for block in self.order}
        for block in self.order[1:]:
            for runner in filter(self.reaches, block.predecessors):
                while runner is not self.parent[block] and block not in frontier[runner]:
                    frontier[runner][block] = None
                    runner = self.parent[runner]
        return frontier


def post_dominators(function: Function) -> dict[Block, Block]:
    """For each block, the first where all paths from it meet. Paths that return apart never do."""
    end = Block()
    last = [block for block in function.blocks if not block.successors]
    meetings = _immediate_dominators(
        end,
        lambda block: last if block is end else block.predecessors,
        lambda block: block.successors or [end],
    )
    return {block: meeting for block, meeting in meetings.items() if meeting is not end}


def always_run(function: Function) -> list[Block]:
    """The blocks that every call passes through."""
    meetings, blocks = post_dominators(function), [function.blocks[0]]
    while blocks[-1] in meetings:
        blocks.append(meetings[blocks[-1]])
    return blocks


def _immediate_dominators(
    entry: Block, after: Neighbours, before: Neighbours
) -> dict[Block, Block]:
    """By the algorithm of Lengauer and Tarjan."""
    blocks: list[Block] = []
    number: dict[Block, int] = {}
    parent: list[int] = []
    pending = [(entry, 0)]
    while pending:
        block, source = pending.pop()
        if block not in number:
            number[block] = len(blocks)
            blocks.append(block)
            parent.append(source)
            pending += [(successor, number[block]) for successor in after(block)]

    semi, best, ancestor = list(range(len(blocks))), list(range(len(blocks))), parent.copy()
    dominator = parent.copy()
    waiting: list[list[int]] = [[] for _ in blocks]

    def lowest(node: int, linked: int) -> int:
        """The node of least semidominator on the path up through the nodes from `linked` on."""
        path = []
        top = node
        while top >= linked and ancestor[top] >= linked:
            path.append(top)
            top = ancestor[top]
        for step in reversed(path):
            if semi[best[ancestor[step]]] < semi[best[step]]:
                best[step] = best[ancestor[step]]
            ancestor[step] = ancestor[ancestor[step]]
        return best[node]

    for node in range(len(blocks) - 1, 0, -1):
        sources = (number[p] for p in before(blocks[node]) if p in number)
        semi[node] = min(semi[lowest(source, node + 1)] for source in sources)
        waiting[semi[node]].append(node)
        while waiting[parent[node]]:
            other = waiting[parent[node]].pop()
            found = lowest(other, node)
            dominator[other] = found if semi[found] < semi[other] else parent[node]
    for node in range(1, len(blocks)):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
    return {blocks[node]: blocks[dominator[node]] for node in range(1, len(blocks))}
