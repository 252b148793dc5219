"""Dominators, post-dominators and loops of random graphs, against their definitions."""

import random

import pytest

from spirkit.analysis.dominance import Dominators, post_dominators
from spirkit.analysis.loops import loops
from spirkit.ir import ModuleBuilder, i32
from spirkit.ir.flow import reverse_postorder
from spirkit.ir.values import Block, Function, Instruction
from spirkit.passes.cleanup import remove_unreachable_blocks


def random_function(seed):
    chance, module = random.Random(seed), ModuleBuilder()
    with module.kernel("k", n=i32) as (b, n):
        blocks = [b.new_block() for _ in range(chance.randint(2, 9))]
        b.jump(blocks[0])
        for index, b.block in enumerate(blocks):
            if index + 1 == len(blocks) or chance.random() < 0.1:
                b.return_()
            else:  # One way always leads on, so every block reaches a return.
                b.do(
                    "BranchConditional",
                    n == index,
                    chance.choice(blocks[index + 1 :]),
                    chance.choice(blocks),
                )
    remove_unreachable_blocks(b.function)
    return b.function


def reached(start, avoiding=None):
    found, pending = set(), [start]
    while pending:
        block = pending.pop()
        if block is not avoiding and block not in found:
            found.add(block)
            pending += block.successors
    return found


@pytest.mark.parametrize("seed", range(40))
def test_post_dominators(seed):
    function = random_function(seed)
    meetings = post_dominators(function)
    for block in function.blocks:
        others = (other for other in function.blocks if other is not block)
        expected = {other for other in others if all(b.successors for b in reached(block, other))}
        found = set()
        while block := meetings.get(block):
            found.add(block)
        assert found == expected


@pytest.mark.parametrize("seed", range(40))
def test_loops(seed):
    function = random_function(seed)
    expected = []
    for header in reverse_postorder(function):
        dominated = set(function.blocks) - reached(function.blocks[0], header)
        latches = dominated.intersection(header.predecessors)
        inside = {block for block in dominated if latches & reached(block, header)}
        expected += [(header, inside | {header})] * bool(latches)
    assert [(loop[0], set(loop)) for loop in loops(function)] == expected


@pytest.mark.parametrize("seed", range(30))
def test_dominators_agree_with_their_definition(seed):
    chance, function = random.Random(seed), Function()
    function.blocks = [Block() for _ in range(14)]
    for block in function.blocks:
        block.append(
            Instruction("Switch", i32, chance.choices(function.blocks[1:], k=chance.randint(1, 3)))
        )

    tree, entry = Dominators(function), function.blocks[0]
    for above in tree.order:
        assert {b for b in tree.order if tree.dominates(above, b)} == reached(entry) - reached(
            entry, above
        )
