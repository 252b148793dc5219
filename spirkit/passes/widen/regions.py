"""Finds the parts of a function in which lanes go different ways, and so need masks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from spirkit.analysis.dominance import Dominators, post_dominators
from spirkit.analysis.uniformity import erratic, with_dependents
from spirkit.ir.values import Block, Function


class Region(NamedTuple):
    """Control enters it only at its first block, and leaves it only for `merge`.

    A loop lies wholly inside it or around it, and the first block is in none of those inside.
    """

    blocks: list[Block]
    """In reverse postorder."""
    merge: Block


def divergent_regions(function: Function, tree: Dominators) -> list[Region]:
    """The smallest that hold all erratic branches. No two share a block."""
    finder, unruly = _Finder(function, tree), erratic(function)
    regions: dict[Block, Region] = {}
    changed = True
    while changed:
        changed = False
        for block in tree.order:
            if block.body[-1] not in unruly or block in regions:
                continue
            region = finder.around({block})
            while region and (shared := _overlapping(region, regions)):
                region = finder.around({*region.blocks, *shared})
            if region:
                regions |= dict.fromkeys(region.blocks, region)
                # What comes out of a region depends on the way that each lane took.
                made = (each for inner in region.blocks[1:] for each in (*inner.phis, *inner.body))
                with_dependents([*made, *region.merge.phis], unruly)
                changed = True
    return [region for block, region in regions.items() if block is region.blocks[0]]


def _overlapping(region: Region, regions: dict[Block, Region]) -> set[Block]:
    """The other blocks of the regions that share some with this one."""
    touched = {regions[each].blocks[0] for each in region.blocks if each in regions}
    return {block for first in touched for block in regions[first].blocks} - set(region.blocks)


class _Finder:
    def __init__(self, function: Function, tree: Dominators) -> None:
        self.tree, self.meetings = tree, post_dominators(function)
        self.position = {block: index for index, block in enumerate(tree.order)}

    def around(self, wanted: set[Block]) -> Region | None:
        """None if their paths never meet, as in an endless loop."""
        while True:
            first = self._common_dominator(wanted)
            merge: Block | None = first
            while merge and (merge in wanted or not self._ends_all(merge, wanted)):
                merge = self.meetings.get(merge)
            if merge is None:
                return None
            after_first = reached(first.successors, merge)
            inside = after_first | {first}
            entries = {source for each in after_first for source in each.predecessors} - inside
            if not entries and wanted <= inside:
                return Region(sorted(inside, key=self.position.__getitem__), merge)
            wanted = wanted | inside | (entries - wanted or {merge})

    def _common_dominator(self, blocks: set[Block]) -> Block:
        above = min(blocks, key=self.position.__getitem__)
        while not all(self.tree.dominates(above, each) for each in blocks):
            above = self.tree.parent[above]
        blocks.add(above)
        return above

    @staticmethod
    def _ends_all(merge: Block, blocks: set[Block]) -> bool:
        return all(each.successors for each in reached(blocks, merge))


def reached(starts: Iterable[Block], stop: Block) -> set[Block]:
    """These blocks and those after them, short of `stop`."""
    found, pending = {stop}, list(starts)
    while pending:
        if (block := pending.pop()) not in found:
            found.add(block)
            pending += block.successors
    return found - {stop}
