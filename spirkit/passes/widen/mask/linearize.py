"""Lets lanes that go different ways go through a region together, each under its mask.

Every block is offered to all lanes in turn, and a loop goes on while any lane is in it. A phi
becomes selects. Their conditions count only the branches since the phi's dominator, so one that
only uniform branches lead to stays uniform. The result is still narrow code.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import reduce
from operator import or_
from typing import Any

from spirkit.analysis.dominance import Dominators
from spirkit.analysis.pointers import root
from spirkit.analysis.ranges import may_trap
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Struct, boolean, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Value
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.promote import promote_variables
from spirkit.passes.widen.analyse.analysis import Masks
from spirkit.passes.widen.mask.divergence import Region
from spirkit.passes.widen.mask.nesting import Nesting, Part
from spirkit.passes.widen.opcodes import ANY_LANE, UNDER_MASK

_WORTH_SKIPPING = 24
"""From how many instructions a part gets a branch around it. A library call counts as `_CALL`."""
_CALL = 8

_Since = dict[Part, Expr]
"""For each part above, whether a lane that ran it has come here."""
_Walk = Iterator[Any]
"""A walk yields the walks that it would call, since blocks nest deeper than Python's stack."""


def linearize(
    unit: Unit, function: Function, regions: list[Region], inputs: Collection[Value]
) -> Masks:
    """`inputs` are the pointers that any work-item may load from, whichever way it branches."""
    tree, known = Dominators(function), set(function.variables)
    for nesting in [Nesting(each, tree) for each in regions if _can_mask(each, tree)]:
        _Linearizer(Builder(unit, function, nesting.root.block), nesting, inputs).run()
    function.blocks = [block for block in function.blocks if block.body]
    promote_variables(function, [each for each in function.variables if each not in known])
    cleanup_function(unit, function)
    ties = [each for each in function.instructions() if each.op == UNDER_MASK]
    masks = {each.operands[0]: each.operands[1] for each in ties}
    for tie in ties:
        tie.detach()
    for block in function.blocks:
        block.body = [each for each in block.body if each.block]
    return masks


def _can_mask(region: Region, tree: Dominators) -> bool:
    """Each cycle has to be a loop with one entry, and each value one that can be selected."""
    earlier: set[Block] = set()
    for block in region.blocks:
        earlier.add(block)
        if any(each in earlier and not tree.dominates(each, block) for each in block.successors):
            return False
    values = (each for block in region.blocks[1:] for each in (*block.phis, *block.body))
    return not any(isinstance(each.type, Array | Struct) for each in (*values, *region.merge.phis))


def _is_harmless_elsewhere(instruction: Instruction, inputs: Collection[Value]) -> bool:
    """Whether the instruction may run for a work-item that would not have reached it."""
    if instruction.op in traits.INTEGER_DIVISIONS:
        return not may_trap(instruction)
    if instruction.op == "Load":
        pointer = instruction.operands[0]
        is_whole = isinstance(pointer, Instruction) and pointer.op == "Variable"
        return is_whole or root(pointer) in inputs
    return instruction.op in traits.PURE


class _Linearizer:
    """All that passes from one part to another goes through variables, which are promoted later."""

    def __init__(self, b: Builder, nesting: Nesting, inputs: Collection[Value]) -> None:
        self.b, self.nesting = b, nesting
        self.true, self.false = b.constant(boolean, True), b.constant(boolean, False)
        targets = [*nesting.parts[1:], nesting.end]
        self.arrived = {part: b.variable(boolean) for part in targets}
        self.passed = {phi: b.variable(phi.type) for part in targets for phi in part.block.phis}
        self.kept: dict[Instruction, dict[Part, Expr]] = defaultdict(dict)
        """For a value that is used after a loop, what it last was in each lane."""
        self.kept_by: dict[Part, list[Expr]] = defaultdict(list)
        for block in (each for each in nesting.of_block if nesting.loops_around[each]):
            for each in (*block.phis, *block.body):
                self._keep_for_later(each, block)
        inner = (each for part in nesting.parts[1:] for each in part.block.body[:-1])
        self.masked = {each for each in inner if not _is_harmless_elsewhere(each, inputs)}
        self.cost: dict[Part, int] = {}
        for part in reversed(nesting.parts):
            own = _WORTH_SKIPPING if part.loop else sum(map(self._cost, part.block.body[:-1]))
            self.cost[part] = own + sum(self.cost[child] for child in part.children)

    def _cost(self, instruction: Instruction) -> int:
        if instruction in self.masked:
            return _WORTH_SKIPPING
        return _CALL if instruction.op in traits.EXTENDED or instruction.op == "Load" else 1

    def _keep_for_later(self, value: Instruction, home: Block) -> None:
        """Uses after the value's loop get it from a variable, as lanes leave at different times."""
        for use in list(value.uses):
            operands = list(use.operands)
            for index in (index for index, each in enumerate(operands) if each is value):
                place: Any = operands[index + 1] if use.op == "Phi" else use.block
                if loop := self.nesting.loop_left(home, place):
                    if loop not in self.kept[value]:
                        self.kept[value][loop] = self.b.variable(value.type)
                        self.kept_by[loop].append(self.kept[value][loop])
                    load = Instruction("Load", value.type, [self.kept[value][loop].value])
                    load.block, operands[index] = place, load
                    place.body.insert(-1 if use.op == "Phi" else place.body.index(use), load)
            use.set_operands(operands)

    def run(self) -> None:
        b, first, end = self.b, self.nesting.root, self.nesting.end
        branch, since = first.block.body.pop(), {first: self.true}
        self._reset([*first.children, end])
        self._leave(first.block, branch, since)
        walks = [self._children(first.children, since)]
        while walks:
            if walk := next(walks[-1], None):
                walks.append(walk)
            else:
                walks.pop()
        for phi in end.block.phis:
            others = [pair for pair in phi.incoming if pair[1] not in self.nesting.of_block]
            phi.set_incoming([*others, (self.passed[phi].load().value, b.block)])
        b.jump(end.block)
        for block in list(self.nesting.of_block)[1:]:
            for phi in block.phis:
                phi.detach()
            block.phis, block.body = [], []

    def _children(self, parts: list[Part], since: _Since) -> _Walk:
        b = self.b
        for part in parts:
            arrived = self.true if part.is_certain else self.arrived[part].load()
            if part.is_certain or self.cost[part] < _WORTH_SKIPPING:
                yield self._part(part, since, arrived)
            else:
                with b.if_(self._any_lane(since, arrived)):
                    yield self._part(part, since, arrived)

    def _part(self, part: Part, before: _Since, arrived: Expr) -> _Walk:
        above = (each for each in before if each in part.anchors)
        since = {each: self._both(before[each], arrived) for each in above} | {part: self.true}
        if not part.loop:
            self._block(part, since)
            yield self._children(part.children, since)
            return
        header, *after = part.children
        self._reset(after)
        for variable in self.kept_by[part]:
            variable.store(self.b.undef(variable.pointer_type.pointee))
        self.arrived[header].store(True)
        with self.b.loop() as loop:
            yield self._part(header, since, self.arrived[header].load())
            loop.break_unless(self._any_lane(since, self.arrived[header].load()))
        yield self._children(after, since)

    def _block(self, part: Part, since: _Since) -> None:
        b, block = self.b, part.block
        for phi in block.phis:
            value = self.passed[phi].load()
            self._keep(phi, value, since)
            phi.replace_uses(value.value)
        is_header = block in self.nesting.of_loop
        self._reset([*part.children, part] if is_header else part.children)
        *body, branch = block.body
        for instruction in body:
            # Its promise not to overflow or leave its bounds held only where it was reached.
            instruction.undecorate("NoSignedWrap", "NoUnsignedWrap")
            instruction.op = instruction.op.removeprefix("InBounds")
            b.place(instruction)
            if instruction in self.masked:
                mask = since[self.nesting.root].value
                b.place(Instruction(UNDER_MASK, void, [instruction, mask]))
            self._keep(instruction, b(instruction), since)
        self._leave(block, branch, since)

    def _reset(self, parts: list[Part]) -> None:
        for part in parts:
            self.arrived[part].store(False)
            for phi in part.block.phis:
                self.passed[phi].store(self.b.undef(phi.type))

    def _keep(self, original: Instruction, value: Expr, since: _Since) -> None:
        for loop, variable in self.kept.get(original, {}).items():
            variable.store(self.b.select(since[loop], value, variable.load()))

    def _leave(self, block: Block, branch: Instruction, since: _Since) -> None:
        """In place of the branch, notes which lanes arrive where, and what they pass to phis."""
        for successor, condition in self._ways(branch).items():
            target = self.nesting.target(block, successor)
            taken = self._both(since[self.nesting.anchor(target)], condition)
            self.arrived[target].store(self.arrived[target].load() | taken)
            for phi in successor.phis:
                value = next(value for value, source in phi.incoming if source is block)
                self.passed[phi].store(self.b.select(taken, self.b(value), self.passed[phi].load()))
        branch.detach()

    def _ways(self, branch: Instruction) -> dict[Block, Expr]:
        """For each target of a branch, the condition on which a lane goes there."""
        if branch.op == "Branch":
            return {branch.operands[0]: self.true}
        selector, first, *rest = branch.operands
        test = self.b(selector)
        if branch.op == "BranchConditional":
            cases = [(first, test), (rest[0], ~test)]
        else:
            cases = [(target, test == n) for n, target in zip(rest[::2], rest[1::2], strict=True)]
            cases.append((first, ~reduce(or_, (each for _, each in cases), self.false)))
        ways: dict[Block, Expr] = {}
        for target, condition in cases:
            ways[target] = ways.get(target, self.false) | condition
        return ways

    def _both(self, outer: Expr, inner: Expr) -> Expr:
        """`outer and inner` as a select, since `inner` may be poison in the lanes that are off."""
        return outer if inner.known == 1 else self.b.select(outer, inner, self.false)

    def _any_lane(self, since: _Since, condition: Expr) -> Expr:
        operands = [since[self.nesting.root].value, condition.value]
        return self.b(self.b.place(Instruction(ANY_LANE, boolean, operands)))
