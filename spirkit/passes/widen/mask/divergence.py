"""Finds the code in which lanes go different ways, and the variables in which they differ."""

from __future__ import annotations

from typing import NamedTuple

from spirkit.analysis.dominance import Dominators, post_dominators
from spirkit.analysis.effects import only_reads
from spirkit.analysis.pointers import final_uses, root
from spirkit.analysis.uniformity import with_dependents
from spirkit.grammar import traits
from spirkit.ir.flow import reached
from spirkit.ir.values import Block, Function, Instruction
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.rules import Method


class Region(NamedTuple):
    """Blocks that control enters only at the first, and leaves only for `merge`.

    A loop lies wholly inside the region or around it, and no inner loop has the first block.
    """

    blocks: list[Block]
    """The blocks in reverse postorder."""
    merge: Block


class Divergence(NamedTuple):
    regions: list[Region]
    """The smallest regions that hold all branches that lanes may disagree on. None overlap."""
    variables: list[Instruction]
    """The private variables whose contents may differ between lanes."""


def find_divergence(analysis: Analysis) -> Divergence:
    """The analysis knows of no masks yet, so all that depends on a finding is taken to differ."""
    function, tree = analysis.function, Dominators(analysis.function)
    finder, regions = _Finder(function, tree), dict[Block, Region]()
    differing = {block.body[-1] for block in tree.order if analysis.diverges(block)}
    variables: list[Instruction] = []

    def may_differ(use: Instruction, variable: Instruction) -> bool:
        if only_reads(use) or (use.op in traits.COPIES and root(use.operands[0]) is not variable):
            return False
        if use.op not in traits.STORES or root(use.operands[0]) is not variable:
            return True  # Its address goes where it cannot be followed.
        is_masked = use.block in regions and use.block is not regions[use.block].blocks[0]
        return is_masked or use in differing or analysis.steps[use].method is not Method.ONCE

    found = -1
    while found < len(regions) + len(variables):  # Each finding may lead to more.
        found = len(regions) + len(variables)
        for block in tree.order:
            if block.body[-1] not in differing or block in regions:
                continue
            region = finder.around({block})
            while region and (shared := _overlapping(region, regions)):
                region = finder.around({*region.blocks, *shared})
            if region:
                regions |= dict.fromkeys(region.blocks, region)
                made = (each for inner in region.blocks[1:] for each in (*inner.phis, *inner.body))
                with_dependents([*made, *region.merge.phis], differing)
        for each in function.variables:
            if each not in variables and any(may_differ(use, each) for use in final_uses(each)):
                variables.append(each)
                with_dependents([each], differing)
    return Divergence(
        [each for block, each in regions.items() if block is each.blocks[0]], variables
    )


def _overlapping(region: Region, regions: dict[Block, Region]) -> set[Block]:
    """The other blocks of the regions that share some with this one."""
    touched = {regions[each].blocks[0] for each in region.blocks if each in regions}
    return {block for first in touched for block in regions[first].blocks} - set(region.blocks)


class _Finder:
    def __init__(self, function: Function, tree: Dominators) -> None:
        self.tree, self.meetings = tree, post_dominators(function)
        self.position = {block: index for index, block in enumerate(tree.order)}

    def around(self, wanted: set[Block]) -> Region | None:
        """The smallest region with these blocks. An endless loop has none, as no paths meet."""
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
        """The nearest block that dominates all of these. It is also added to them."""
        above = min(blocks, key=self.position.__getitem__)
        while not all(self.tree.dominates(above, each) for each in blocks):
            above = self.tree.parent[above]
        blocks.add(above)
        return above

    @staticmethod
    def _ends_all(merge: Block, blocks: set[Block]) -> bool:
        """Whether no path from the blocks ends before `merge`."""
        return all(each.successors for each in reached(blocks, merge))
