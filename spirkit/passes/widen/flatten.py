"""Replaces branches that lanes will disagree on by computing every arm and selecting."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from operator import or_

from spirkit.analysis.dominance import post_dominators
from spirkit.analysis.pointers import root
from spirkit.analysis.ranges import may_trap
from spirkit.analysis.uniformity import erratic
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.widen.shapes import is_number

_LARGEST_REGION = 600
"""In instructions."""

Edges = dict[Block, dict[Block, Expr]]
"""By target and then by source, the condition under which control takes an edge."""


def flatten_erratic_branches(unit: Unit, function: Function, inputs: Collection[Value]) -> None:
    """`inputs` are the pointers that any work-item may load from, whichever way it branches."""
    changed = True
    while changed:
        changed = False
        unruly, meetings = erratic(function), post_dominators(function)
        for head in function.blocks:
            is_candidate = head.body and head.body[-1] in unruly and head in meetings
            if not is_candidate or head.body[-1].op != "BranchConditional":
                continue
            arms = _between(function, head, meetings[head])
            if _can_flatten(head, arms, meetings[head], inputs):
                _flatten(Builder(unit, function, head), arms, meetings[head])
                changed = True
        cleanup_function(unit, function)


def _between(function: Function, head: Block, merge: Block) -> list[Block]:
    """The blocks on the ways from a branch to where they meet, in the function's order."""
    found: set[Block] = set()
    pending = head.successors
    while pending:
        block = pending.pop()
        if block is not merge and block not in found:
            found.add(block)
            pending += block.successors
    return [block for block in function.blocks if block in found]


def _can_flatten(head: Block, arms: list[Block], merge: Block, inputs: Collection[Value]) -> bool:
    earlier = {head}
    for block in arms:
        if block is head or not earlier.issuperset(block.predecessors):
            return False  # It is a loop, or has another way in.
        earlier.add(block)
    instructions = [each for block in arms for each in block.body]
    return (
        len(instructions) <= _LARGEST_REGION
        and all(_is_harmless_elsewhere(each, inputs) for each in instructions)
        and all(is_number(phi.type) for block in (*arms, merge) for phi in block.phis)
    )


def _is_harmless_elsewhere(instruction: Instruction, inputs: Collection[Value]) -> bool:
    """Whether it may run for a work-item that would not have reached it."""
    if instruction.op in traits.INTEGER_DIVISIONS:
        return not may_trap(instruction)
    if instruction.op == "Load":
        pointer = instruction.operands[0]
        return root(pointer) in inputs or defined_by(pointer, "Variable") is not None
    return instruction.op in traits.PURE or instruction.op in ("Branch", "BranchConditional")


def _flatten(b: Builder, blocks: list[Block], merge: Block) -> None:
    head, edges = b.block, Edges()

    def leave(block: Block, branch: Instruction, reached: Expr) -> None:
        if branch.op == "Branch":
            ways = [(branch.operands[0], reached)]
        else:
            test = b(branch.operands[0])
            ways = [(branch.operands[1], reached & test), (branch.operands[2], reached & ~test)]
        for target, condition in ways:
            edges.setdefault(target, {})[block] = condition
        branch.detach()

    def choose(phi: Instruction, block: Block) -> Value:
        (chosen, _), *others = (pair for pair in phi.incoming if pair[1] in edges[block])
        for value, source in others:
            chosen = b.select(edges[block][source], b(value), b(chosen)).value
        return chosen

    leave(head, head.body.pop(), b.constant(boolean, True))
    for block in blocks:
        for phi in block.phis:
            phi.replace_uses(choose(phi, block))
            phi.detach()
        *body, branch = block.body
        for instruction in body:
            # Its promise not to overflow held only where it was reached.
            instruction.undecorate("NoSignedWrap", "NoUnsignedWrap")
            head.append(instruction)
        leave(block, branch, reduce(or_, edges[block].values()))
        block.phis, block.body = [], []
    for phi in merge.phis:
        others = [pair for pair in phi.incoming if pair[1] not in edges[merge]]
        phi.set_incoming([*others, (choose(phi, merge), head)])
    b.jump(merge)
    b.function.blocks = [block for block in b.function.blocks if block.body]
