"""Gives each loop a single entry, which makes the control flow reducible.

before                          after
if (c) goto b;                  way = c ? 1 : 0;
a: ...                          hub: switch (way) {
b: ...                          a: ...
if (d) goto a;                  b: ...
                                if (d) { way = 0; goto hub; } }
"""

from __future__ import annotations

from operator import attrgetter

from spirkit.analysis.dominance import Dominators, Neighbours
from spirkit.ir.builder import Builder
from spirkit.ir.types import i32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function
from spirkit.passes.cleanup import remove_unreachable_blocks
from spirkit.passes.promote import demote, promote_variables


def jumps_into_a_loop(unit: Unit) -> bool:
    return any(_entries_of_one_loop(each) for each in unit.functions if each.blocks)


def merge_loop_entries(unit: Unit) -> None:
    for function in (each for each in unit.functions if each.blocks):
        remove_unreachable_blocks(function)
        if not _entries_of_one_loop(function):
            continue
        known = {*function.variables}
        demote(function, function.blocks[1:])
        while entries := _entries_of_one_loop(function):
            _lead_through_a_hub(Builder(unit, function, function.blocks[0]), entries)
        function.blocks = Dominators(function).order
        promote_variables(function, [each for each in function.variables if each not in known])


def _entries_of_one_loop(function: Function) -> list[Block]:
    """Of a loop that has several. Empty if there is none."""
    tree, passed = Dominators(function), set[Block]()
    for block in tree.order:
        passed.add(block)
        for earlier in (each for each in block.successors if each in passed):
            above = earlier
            while not tree.dominates(above, block):
                above = tree.parent[above]
            if above is not earlier:
                loop = _reached(earlier, above, attrgetter("successors"))
                loop &= _reached(earlier, above, attrgetter("predecessors"))
                return [e for e in tree.order if e in loop and not loop.issuperset(e.predecessors)]
    return []


def _reached(start: Block, avoided: Block, neighbours: Neighbours) -> set[Block]:
    found, pending = set[Block](), [start]
    while pending:
        if (block := pending.pop()) is not avoided and block not in found:
            found.add(block)
            pending += neighbours(block)
    return found


def _lead_through_a_hub(b: Builder, entries: list[Block]) -> None:
    way, hub = b.variable(i32), b.new_block()
    for number, entry in enumerate(entries):
        for branch in [source.body[-1] for source in dict.fromkeys(entry.predecessors)]:
            b.block = detour = b.new_block()
            way.store(number)
            b.jump(hub)
            branch.set_operands([detour if each is entry else each for each in branch.operands])
    b.block = hub
    cases = (operand for case in enumerate(entries[1:], 1) for operand in case)
    b.do("Switch", way.load(), entries[0], *cases)
