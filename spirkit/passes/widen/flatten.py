"""Replaces branches that lanes will disagree on by computing every arm and selecting."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from operator import or_

from spirkit.ir.builder import Builder
from spirkit.ir.effects import is_pure
from spirkit.ir.expr import Expr
from spirkit.ir.types import Bool, Float, Int, boolean
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Constant, Function, Instruction, Value
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.widen.analysis import erratic, root

_LARGEST_REGION = 600
_DIVISIONS = ("SDiv", "UDiv", "SRem", "SMod", "UMod")

Edges = dict[Block, dict[Block, Expr]]
"""By target and then by source, the condition under which control takes an edge."""


def flatten_erratic_branches(unit: Unit, function: Function, inputs: Collection[Value]) -> None:
    """`inputs` are the pointers that any work-item may load from, whichever way it branches."""
    changed = True
    while changed:
        changed, unruly = False, erratic(function)
        order = {block: index for index, block in enumerate(function.blocks)}
        for head in function.blocks:
            if head.body and head.body[-1] in unruly and (found := _region(head, order, inputs)):
                _flatten(Builder(unit, function, head), *found)
                changed = True
        cleanup_function(unit, function)


def _is_safe(instruction: Instruction, inputs: Collection[Value]) -> bool:
    if instruction.op in _DIVISIONS:
        divisor = instruction.operands[1]
        return isinstance(divisor, Constant) and divisor.type.lanes == 1 and divisor.signed > 0
    if instruction.op == "Load":
        pointer = instruction.operands[0]
        return root(pointer) in inputs or getattr(pointer, "op", None) == "Variable"
    return is_pure(instruction.op) or instruction.op in ("Branch", "BranchConditional")


def _region(
    head: Block, order: dict[Block, int], inputs: Collection[Value]
) -> tuple[list[Block], Block] | None:
    """The blocks between a branch and the place where its arms meet, and that place."""
    inside, frontier, size = {head: None}, set(head.successors), 0
    while len(frontier) > 1 and head.body[-1].op == "BranchConditional":
        block = min(frontier, key=order.__getitem__)
        size += len(block.body)
        if (
            block in inside
            or not inside.keys() >= set(block.predecessors)
            or size > _LARGEST_REGION
        ):
            return None
        if not all(_is_safe(instruction, inputs) for instruction in block.body):
            return None
        inside[block] = None
        frontier = frontier - {block} | set(block.successors)
    phis = (phi for block in (*list(inside)[1:], *frontier) for phi in block.phis)
    if len(frontier) != 1 or not all(
        isinstance(phi.type.scalar, Bool | Int | Float) for phi in phis
    ):
        return None
    return list(inside)[1:], frontier.pop()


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
