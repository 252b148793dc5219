"""The ways in which the work-items of a group can get at each other's values."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

from spirkit.ir import Array, Builder, Expr, Type, boolean, i32, local_memory, vector
from spirkit.ir import work_items as w
from spirkit.ir.collectives import NON_UNIFORM_SINCE
from spirkit.ir.layout import layout, round_up
from spirkit.ir.values import Instruction

BALLOT = vector(i32, 4)
_ROW = 32
"""A work-group combines rows of this many values first, and then their totals."""
_SCRATCH_BYTES = 4096
_MOST_SLOTS = 1024


class Operator(NamedTuple):
    combine: Callable[[Expr, Expr], Expr]
    identity: Any


LATEST = Operator(lambda _, value: value, 0)


class Members(ABC):
    """Of the group that this work-item is in. `width` is the size of a full one."""

    id: Expr
    size: Expr
    width: Expr

    @abstractmethod
    def fold(self, value: Expr, operator: Operator, first: Any, stop: Any) -> Expr:
        """Combines the values of the active members from `first` to before `stop`."""

    def read(self, value: Expr, index: Expr) -> Expr:
        return self.fold(value, LATEST, index, index + 1)

    def active(self) -> Expr:
        """As a ballot."""
        return bits_below(self.size)


def bits_below(count: Expr) -> Expr:
    b = count.builder
    ones = b.clamp(b.splat(count.signed, 4) - [0, 32, 64, 96], 0, 32)
    return b.select(ones == 32, -1, (1 << ones) - 1).unsigned


def has_bit(ballot: Expr, index: Expr) -> Expr:
    return ballot.builder.pick(list(ballot), index >> 5).unsigned >> (index & 31) & 1 == 1


class Alone(Members):
    """It needs no barrier, so it is right wherever the work-items of a work-group part ways."""

    def __init__(self, b: Builder) -> None:
        self.id = b.constant(i32, 0).unsigned
        self.size = self.width = b.constant(i32, 1).unsigned

    def fold(self, value: Expr, operator: Operator, first: Any, stop: Any) -> Expr:
        return value.builder.select((self.id >= first) & (self.id < stop), value, operator.identity)

    def read(self, value: Expr, index: Expr) -> Expr:
        return value


class Shuffling(Members):
    """The device's own sub-group, of which only shuffles and ballots are asked."""

    def __init__(self, b: Builder) -> None:
        self.b, self.scope = b, b.constant(i32, w.SUB_GROUP)
        b.unit.version = max(b.unit.version, NON_UNIFORM_SINCE)
        names = ("SubgroupLocalInvocationId", "SubgroupSize", "SubgroupMaxSize")
        self.id, self.size, self.width = (b.builtin(name, i32).unsigned for name in names)

    def fold(self, value: Expr, operator: Operator, first: Any, stop: Any) -> Expr:
        b, active = self.b, self.active()
        total = b.variable(value.type, operator.identity)
        with b.for_range(0, self.size) as index:
            counts = has_bit(active, index) & (index >= first) & (index < stop)
            more = operator.combine(total.load(), self.read(value, index))
            total.store(b.select(counts, more, total.load()))
        return total.load()

    def read(self, value: Expr, index: Expr) -> Expr:
        return self.b.op("GroupNonUniformShuffle", value.type, self.scope, value, index)

    def active(self) -> Expr:
        truth = self.b.constant(boolean, True)
        return self.b.op("GroupNonUniformBallot", BALLOT, self.scope, truth).unsigned


@dataclass
class Scratch:
    """A kernel's local memory for exchanges. It is small, so a large group takes turns at it."""

    local_size: tuple[int, ...] | None
    arrays: dict[Type, Instruction] = field(default_factory=dict)

    def place(self, b: Builder) -> tuple[Expr, Expr]:
        """The work-item's number in its work-group, and how many there are."""
        sizes = b.builtin("WorkgroupSize").to(i32).unsigned
        x, y, z = b.builtin("LocalInvocationId").to(i32).unsigned
        return (z * sizes[1] + y) * sizes[0] + x, reduce(mul, sizes)

    def fold(self, value: Expr, slot: Expr, count: Expr, operator: Operator, span: Any) -> Expr:
        """Each offers its value in a slot, if that is below `count`, and combines a span of slots.

        The whole work-group has to come here together.
        """
        b, (first, stop) = value.builder, span
        type = value.type.with_scalar(i32) if value.type.scalar is boolean else value.type
        most = round_up(math.prod(self.local_size or [1 << 30]), _ROW)
        slots = min(most, _MOST_SLOTS, _SCRATCH_BYTES // layout(type).size)
        array = b(self.arrays.setdefault(type, local_memory(Array(type, slots), "exchanged")))
        total = b.variable(value.type, operator.identity)

        def take_turn(start: Expr) -> None:
            end = b.min(start + slots, count)
            with b.if_((slot >= start) & (slot < end)):
                array.field(slot - start).store(value.to(type))
            _barrier(b)
            with b.for_range(b.max(start, first), b.min(end, stop)) as index:
                offered = array.field(index - start).load().to(value.type)
                total.store(operator.combine(total.load(), offered))
            _barrier(b)

        if slots == most or count.known == 1:
            take_turn(b.constant(i32, 0).unsigned)
        else:
            # PoCL copies all that follows a barrier that can be skipped, so the test comes last.
            counter = b.variable(i32, 0)
            with b.loop() as loop:
                take_turn(start := counter.load().unsigned)
                counter.store(start + slots)
                loop.break_unless(start + slots < count)
        return total.load()


def _barrier(b: Builder) -> None:
    numbers = (w.WORK_GROUP, w.WORK_GROUP, w.SEQUENTIAL | w.LOCAL_MEMORY)
    b.do("ControlBarrier", *(b.constant(i32, each) for each in numbers))


class InMemory(Members):
    """Neighbours in a work-group, which exchange values through local memory."""

    def __init__(self, b: Builder, scratch: Scratch, width: int) -> None:
        self.scratch, self.width = scratch, b.constant(i32, width).unsigned
        self.number, self.count = scratch.place(b)
        self.id = self.number % width
        self.start = self.number - self.id
        self.size = b.min(self.count - self.start, width)

    def fold(self, value: Expr, operator: Operator, first: Any, stop: Any) -> Expr:
        b = value.builder
        span = (self.start + b.min(self.size, each) for each in (first, stop))
        return self.scratch.fold(value, self.number, self.count, operator, span)


class WorkGroup:
    """All of it, through local memory."""

    def __init__(self, b: Builder, scratch: Scratch) -> None:
        self.b, self.scratch, self.row = b, scratch, InMemory(b, scratch, _ROW)

    def combine(self, value: Expr, operator: Operator, operation: str) -> Expr:
        b, row = self.b, self.row
        is_last, is_scan = row.id + 1 == row.size, operation != "Reduce"
        before = row.fold(value, operator, 0, b.select(is_last | is_scan, row.id, 0))
        with_own, rows = operator.combine(before, value), (row.count + (_ROW - 1)) // _ROW
        span = 0, row.number // _ROW if is_scan else rows
        slot = b.select(is_last, row.number // _ROW, rows)
        earlier = self.scratch.fold(with_own, slot, rows, operator, span)
        own = with_own if operation == "InclusiveScan" else before
        return operator.combine(earlier, own) if is_scan else earlier

    def broadcast(self, value: Expr, source: Expr) -> Expr:
        b, is_other = self.b, self.b.constant(boolean, False)
        for own, wanted in zip(b.builtin("LocalInvocationId"), source, strict=False):
            is_other |= own.to(i32) != wanted.to(i32)
        if source.type.lanes == 1:  # SYCL gives the number in a group of several axes.
            is_other = self.row.number != source.to(i32)
        slot, one = is_other.to(i32).unsigned, b.constant(i32, 1).unsigned
        return self.scratch.fold(value, slot, one, LATEST, (0, 1))
