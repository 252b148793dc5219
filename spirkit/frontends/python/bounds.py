"""`check_bounds=True`: an index that is outside is reported, and its access goes elsewhere.

The kernel gets more parameters: the size in bytes behind each of its pointers, and then a report.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from spirkit.frontends.python.flow import Flow, Label
from spirkit.ir import Expr, i32, i64, local_memory
from spirkit.ir.layout import layout
from spirkit.ir.module_builder import constant_variable
from spirkit.ir.types import Type
from spirkit.ir.values import Value, defined_by, null
from spirkit.ir.work_items import DEVICE, RELAXED

REPORT_WORDS = 32
"""Of 64 bits: the place's number from 1, the index and the length. Half of it is spare room."""
_MOST_FAILURES = 1 << 16
"""A work-item that has failed so often is taken to wait for a value from a spare place."""


class Bounds:
    def __init__(
        self, flow: Flow, sizes: Mapping[Value, Expr], report: Expr, may_stop: bool
    ) -> None:
        """A work-item that fails has to go on if others wait for it at a barrier."""
        self.flow, self.sizes, self.report = flow, sizes, report
        self.places: list[str] = []
        self.failures = None if may_stop else flow.b.variable(i64, 0)
        """How often the work-item has failed, if it has to go on."""

    def unless_stuck(self, condition: Expr) -> Expr:
        """That of a `while` loop, which could otherwise never end."""
        if self.failures is None or condition.known == 0:
            return condition
        goes_on = self.failures.load() < _MOST_FAILURES
        if condition.known is None:
            return condition & goes_on
        # What follows `while True` counts on the names at its breaks, so the work-item ends here.
        self.flow.fork(goes_on, after := Label(), stuck := Label())
        self.flow.enter(stuck)
        self.flow.stop()
        self.flow.enter(after)
        return condition

    def at(self, place: str) -> Check:
        if place not in self.places:
            self.places.append(place)
        return Check(self, self.places.index(place) + 1)


@dataclass(frozen=True)
class Check:
    bounds: Bounds
    place: int

    def index(self, index: Expr, count: int) -> Expr:
        """Into an array or a vector."""
        b, is_inside = index.builder, index.unsigned < count
        self._unless(is_inside, index, b.constant(i64, count))
        return b.select(is_inside, index, 0)

    def element(self, start: Expr, index: Expr) -> Expr:
        """The address of `start[index]`."""
        b, type = start.builder, start.pointer_type
        tests, reports = [], []
        for parameter in self._possible_roots(start):
            step = layout(type.pointee).size
            distance = (_as_integer(start) - _as_integer(b(parameter))).signed.to(i64)
            position, length = (
                distance // step + index.signed.to(i64),
                self.bounds.sizes[parameter] // step,
            )
            tests.append(position.unsigned < length.unsigned)
            reports.append((position, length))
        is_inside = reduce(operator.or_, tests)
        position, length = reports[0] if len(reports) == 1 else (index, b.constant(i64, -1))
        self._unless(is_inside, position, length)
        spare = self._spare(type.storage, type.pointee)
        return b.op("Select", type, is_inside, start.at(b.select(is_inside, index, 0)), spare)

    def _possible_roots(self, pointer: Expr) -> list[Value]:
        value = pointer.value
        while step := defined_by(value, "InBoundsPtrAccessChain"):
            value = step.operands[0]
        sizes = self.bounds.sizes
        return [value] if value in sizes else [each for each in sizes if each.type is value.type]

    def _spare(self, storage: str, element: Type) -> Expr:
        b = self.bounds.flow.b
        if storage == "CrossWorkgroup":
            return self.bounds.report.at(REPORT_WORDS // 2).pointing_to(element)
        is_local = storage == "Workgroup"
        return b(local_memory(element) if is_local else constant_variable(b.unit, null(element)))

    def _unless(self, is_inside: Expr, index: Expr, length: Expr) -> None:
        """Only the first work-item to fail writes the report."""
        flow, report = self.bounds.flow, self.bounds.report
        b, failed, first, reported, after = flow.b, Label(), Label(), Label(), Label()
        # A test that is known to fail would leave the rest of the statement without a block.
        flow.fork(is_inside, after, failed)
        if flow.enter(failed):
            numbers = (b.constant(i32, each) for each in (DEVICE, RELAXED, RELAXED, self.place, 0))
            earlier = b.op("AtomicCompareExchange", i32, report.pointing_to(i32), *numbers)
            flow.branch(earlier == 0, first, reported)
            flow.enter(first)
            report[1], report[2] = index.signed.to(i64), length
            flow.enter(reported)
            if (failures := self.bounds.failures) is None:
                flow.stop()
            else:
                failures.store(failures.load() + 1)
        flow.enter(after)


def _as_integer(pointer: Expr) -> Expr:
    return pointer.builder.op("ConvertPtrToU", pointer.builder.unit.size_type, pointer)
