"""Puts the blocks of a region in one order, nested so that what no lane needs can be skipped."""

from __future__ import annotations

from dataclasses import dataclass, field

from spirkit.analysis.dominance import Dominators
from spirkit.analysis.loops import natural_loop
from spirkit.ir.values import Block
from spirkit.passes.widen.mask.divergence import Region


@dataclass(eq=False)
class Part:
    """A block, or a whole loop. The tree of parts is that of dominators, with loops as nodes.

    A loop's first child is its header. Its other children come after it.
    """

    block: Block
    parent: Part | None
    loop: set[Block] | None = None
    children: list[Part] = field(default_factory=list)
    is_certain: bool = False
    """Whether each lane that runs its parent comes here, in the same round of any loop."""
    anchors: set[Part] = field(default_factory=set)
    """The parts above it that are the parents of where its edges, and its children's, lead."""


class Nesting:
    def __init__(self, region: Region, tree: Dominators) -> None:
        self.tree = tree
        first, *others = region.blocks
        self.root = Part(first, None, is_certain=True)
        self.parts = [self.root]
        """All parts, each before its children."""
        self.of_block, self.of_loop = {first: self.root}, dict[Block, Part]()
        self.loops_around: dict[Block, list[Part]] = {first: []}
        """The region's loops that hold each block, the outermost first."""
        for block in others:
            self._add(block)
        self.end = Part(region.merge, self.root, is_certain=True)
        for block in region.blocks:
            self.of_block[block].anchors |= {self.root, *self.loops_around[block]}
            for successor in block.successors:
                self.of_block[block].anchors.add(self.anchor(self.target(block, successor)))
        for part in reversed(self.parts[1:]):
            self.anchor(part).anchors |= part.anchors - {part}

    def target(self, source: Block, block: Block) -> Part:
        """Where an edge leads: from outside a loop, that is to the loop as a whole."""
        if block is self.end.block:
            return self.end
        is_entry = block in self.of_loop and self.of_loop[block] not in self.loops_around[source]
        return self.of_loop[block] if is_entry else self.of_block[block]

    def anchor(self, part: Part) -> Part:
        return part.parent or self.root

    def loop_left(self, source: Block, target: Block) -> Part | None:
        """The outermost loop that has `source` and lacks `target`."""
        return next((p for p in self.loops_around[source] if target not in (p.loop or ())), None)

    def _add(self, block: Block) -> None:
        above = self.tree.parent[block]
        parent = self.loop_left(above, block) or self.of_block[above]
        around = [each for each in self.loops_around[above] if block in (each.loop or ())]
        is_certain = self._always_leads(parent, block)
        if loop := natural_loop(self.tree, block):
            parent = self.of_loop[block] = self._new(Part(block, parent, loop), is_certain)
            around, is_certain = [*around, parent], False
        self.of_block[block] = self._new(Part(block, parent), is_certain)
        self.loops_around[block] = around

    def _new(self, part: Part, is_certain: bool) -> Part:
        part.is_certain = is_certain
        self.anchor(part).children.append(part)
        self.parts.append(part)
        return part

    def _always_leads(self, parent: Part, goal: Block) -> bool:
        """Whether every lane that runs `parent` comes to `goal` before it can come back."""
        start = parent.block
        seen = {goal, start} if parent.loop else {goal}
        pending = start.successors
        while pending:
            if (block := pending.pop()) not in seen:
                if block is start or not block.successors or not self.tree.dominates(start, block):
                    return False
                seen.add(block)
                pending += block.successors
        return True
