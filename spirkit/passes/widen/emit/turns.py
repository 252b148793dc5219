"""Lets one work-item of the device do a whole work-group's work, one row of lanes after another.

A turn lasts until the next barrier, and what is needed after that waits in arrays. So the driver
sees groups of one, and no barrier. PoCL's own code for barriers is wrong for many masked loops.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from operator import add, and_, or_, sub, xor
from typing import Any

from spirkit.analysis.dominance import Dominators
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Type, boolean, i8, i32, is_bool
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Block, Instruction
from spirkit.ir.work_items import WORK_GROUP
from spirkit.passes.rewrite import rewrite_function

_START, _FINISHED = 0, -1
_UPDATES: dict[str, Callable[..., Expr]] = {
    "AtomicIIncrement": lambda old: old + 1,
    "AtomicIDecrement": lambda old: old - 1,
    "AtomicIAdd": add,
    "AtomicISub": sub,
    "AtomicAnd": and_,
    "AtomicOr": or_,
    "AtomicXor": xor,
    "AtomicSMin": lambda old, new: old.builder.min(old, new),
    "AtomicSMax": lambda old, new: old.builder.max(old, new),
    "AtomicUMin": lambda old, new: old.builder.min(old.unsigned, new),
    "AtomicUMax": lambda old, new: old.builder.max(old.unsigned, new),
}


class Turns:
    """What the builder emits between this and `close` is run for each `number`."""

    def __init__(self, b: Builder, count: int) -> None:
        self.b, self.count, self.outside = b, count, set(b.function.blocks)
        self.places = self._array(i32)
        """Where each row of lanes goes on: at the start, or after one of the barriers."""
        with b.for_range(0, count) as number:
            self.places.field(number).store(_START)
        self.new_round, self.first, self.ended = (b.new_block() for _ in range(3))
        self.resumed: list[Block] = []
        b.jump(self.new_round)
        b.block = self.new_round
        self.is_waiting, self.counter = b.variable(boolean, False), b.variable(i32, 0)
        b.jump(self.first)
        b.block = self.first
        self.number = self.counter.load().unsigned
        """Whose turn it is. Its block runs again after each barrier, so that may only compute."""

    def close(self, private: Collection[Instruction]) -> None:
        """Ends the turns. `private` are the variables whose contents have to outlast a barrier."""
        b = self.b
        b.block = self.ended
        self.counter.store(self.number + 1)
        round_over, done = b.new_block(), b.new_block()
        b.do("BranchConditional", self.number + 1 < self.count, self.first, round_over)
        b.block = round_over
        b.do("BranchConditional", self.is_waiting.load(), self.new_round, done)
        b.block = done
        b.return_()
        self.outside.add(done)
        rewrite_function(b.unit, b.function, self._end_turn)
        if self.resumed:
            self._resume(private)
            self._keep_values()
        rewrite_function(b.unit, b.function, _plain_access)

    def _array(self, type: Type) -> Expr:
        return self.b.variable(Array(type, self.count))

    def _end_turn(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op not in ("Return", "ControlBarrier") or b.block in self.outside:
            return None
        place = b(self.places.value).field(b(self.number.value))
        if old.op == "Return":
            place.store(_FINISHED)
            return b.do("Branch", self.ended)
        if b(old.operands[1]).known != WORK_GROUP:
            b.do("MemoryBarrier", *old.operands[1:])
        place.store(len(self.resumed) + 1)
        b(self.is_waiting.value).store(True)
        left = b.do("Branch", self.ended)
        b.block = b.new_block()
        self.resumed.append(b.block)
        return left

    def _resume(self, private: Collection[Instruction]) -> None:
        b, (start,) = self.b, self.first.successors
        self.first.body.pop().detach()
        b.block = self.first
        for variable in private:
            variable.replace_uses(self._array(variable.type.children[0]).field(self.number).value)
        cases = [operand for pair in enumerate([start, *self.resumed]) for operand in pair]
        b.do("Switch", self.places.field(self.number).load(), self.ended, *cases)

    def _keep_values(self) -> None:
        """Keeps in arrays the values that outlast a barrier, and so no longer dominate a use."""
        b, tree = self.b, Dominators(self.b.function)
        kept: dict[Instruction, Expr] = {}

        def fetched(value: Any) -> Any:
            home = value.block if isinstance(value, Instruction) else None
            if home is None or tree.dominates(home, b.block):
                return value
            if value not in kept:
                kept[value] = self._array(_in_memory(value.type))
            held = kept[value].field(self.number).load()
            return (held != 0 if is_bool(value.type) else held).value

        def keep(value: Instruction) -> None:
            if value in kept:
                held = b(value).to(i8) if is_bool(value.type) else b(value)
                kept[value].field(self.number).store(held)

        for block in tree.order:
            b.block, successors, (*body, branch) = block, block.successors, block.body
            block.body = []
            for each in body:
                each.set_operands([*map(fetched, each.operands)])
                block.append(each)
            for phi in (phi for each in successors for phi in each.phis):
                phi.set_incoming([(fetched(v) if at is block else v, at) for v, at in phi.incoming])
            branch.set_operands([*map(fetched, branch.operands)])
            block.append(branch)
        for block in tree.order:
            b.block, waiting, block.body = block, block.body, []
            for phi in block.phis:
                keep(phi)
            for each in waiting:
                keep(block.append(each))


def _plain_access(b: Builder, atomic: Instruction) -> Expr | None:
    """An atomic on local memory becomes a load and a store, as no other thread sees that."""
    if atomic.op not in _UPDATES or storage_of(atomic.operands[0].type) != "Workgroup":
        return None
    place, _, _, *values = map(b, atomic.operands)
    before = place.load()
    place.store(_UPDATES[atomic.op](before, *values))
    return before


def _in_memory(type: Type) -> Type:
    return type.with_scalar(i8) if is_bool(type) else type
