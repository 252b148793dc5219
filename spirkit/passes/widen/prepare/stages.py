"""Splits a rectangle into two kernels, which a work-item runs one after the other on a tile.

    before                              after
    for (dy = -r; dy <= r; dy++)        for (dy = -r; dy <= r; dy++)      // for 2r more pixels
      for (dx = -r; dx <= r; dx++)        columns[x] += at(x - r, y + dy);
        sum += at(x + dx, y + dy);
                                        for (dx = -r; dx <= r; dx++)
                                          sum += columns[x + dx + r];

A sum of integers can also be undone, so it *runs*. Each row of a tile then only adds the newest term
to the columns of the row before and takes the oldest away, and the second kernel takes the difference
of two totals of columns. Neither has a loop.
"""

from __future__ import annotations

from typing import NamedTuple

from spirkit.analysis.counted_loops import Counted
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Pointer, Type, boolean, i16, i64
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Parameter, Value, constant, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.promote import promote_variables
from spirkit.passes.rewrite import inserting
from spirkit.passes.widen.analyse.rectangles import Rectangle

TILE = 512
MOST_TAPS = 256
"""Along either axis. The sum of so many bytes fits 16 bits."""
PITCH = TILE + MOST_TAPS
RUNNING_ROWS = 16
"""The rows of a tile whose sums run. Only the first takes a time that grows with the radius."""


class Kept(NamedTuple):
    """The private arrays for one result of the rectangle."""

    columns: Parameter
    columns_before: Parameter
    """Those of the row above."""
    totals: Parameter
    """For each column, the sum of those to its left."""


class Stages(NamedTuple):
    """The parameters stand for values of the widened kernel, which replace them in the end."""

    columns: Function
    rest: Function
    next_columns: Function | None
    """For all rows but a tile's first, if the sums run."""
    rectangle: Rectangle
    """As the kernel itself has it."""
    kept: list[Kept]
    corner: list[Parameter]
    """The global ids of the arrays' first pixel."""
    extents: list[Parameter]
    """The rectangle's width and height."""

    @property
    def functions(self) -> list[Function]:
        return [*filter(None, (self.columns, self.rest, self.next_columns))]


def split_in_stages(unit: Unit, rectangle: Rectangle, copy: Function, own: Rectangle) -> Stages:
    """`copy` is one of the kernel, with its `own` rectangle. It becomes the second stage."""
    types = ((_kept_as(step, term),) * 2 + (step.type,) for step, term in own.terms.items())
    stages = Stages(
        Function(),
        copy,
        Function() if own.can_run else None,
        rectangle,
        [Kept(*(Parameter(Pointer("Function", type)) for type in each)) for each in types],
        [Parameter(unit.size_type) for _ in range(2)],
        [Parameter(each.counter.type) for each in (own.across, own.down)],
    )
    _write_columns(Builder(unit, stages.columns), own, stages)
    if stages.next_columns:
        _write_next_columns(Builder(unit, stages.next_columns), own, stages)
    _read_columns(unit, own, stages)
    for each in stages.functions:
        cleanup_function(unit, each)
    return stages


def rounds_of(b: Builder, loop: Counted, known: dict[Value, Expr]) -> tuple[Expr, Expr]:
    """Their number, and whether the stages can have so many."""
    start, bound = (again(b, each, known) for each in (loop.start, loop.bound))
    count = bound - start + (loop.beyond + 1)
    test = loop.latch.body[-1].operands[0]
    least = 0 if test.op.startswith("U") else -(2**30)
    fits = (start.to(i64) >= least) & (start.to(i64) < 2**30) & (count > 0) & (count <= MOST_TAPS)
    return count, fits


def again(b: Builder, value: Value, known: dict[Value, Expr]) -> Expr:
    """The value with all that it needs, from those that are known."""
    if value not in known and isinstance(value, Instruction) and value.block:
        operands = [again(b, o, known).value if isinstance(o, Value) else o for o in value.operands]
        known[value] = b(b.place(value.copy(operands)))
    return known[value] if value in known else b(value)


def _kept_as(step: Instruction, term: Value) -> Type:
    byte = defined_by(term, "UConvert")
    is_of_bytes = step.op == "IAdd" and byte and byte.operands[0].type.bits == 8 < step.type.bits
    return step.type.with_scalar(i16) if is_of_bytes else step.type


def _place(b: Builder, array: Parameter, stages: Stages) -> Expr:
    x, y = (b.global_id(axis) - b(start) for axis, start in enumerate(stages.corner))
    return b(array).at(y * PITCH).at(x)


def _terms(b: Builder, own: Rectangle, row: Expr | int) -> list[Expr]:
    """Those in this row of the rectangle's first column."""
    left, top = (again(b, each.start, {}) for each in (own.across, own.down))
    known: dict[Value, Expr] = {own.across.counter: left, own.down.counter: top + row}
    return [
        again(b, term, known).unsigned.to(_kept_as(step, term)) for step, term in own.terms.items()
    ]


def _write_columns(b: Builder, own: Rectangle, stages: Stages) -> None:
    """The first row starts each column, so that none needs a neutral value."""
    totals = [b.variable(each.type, each) for each in _terms(b, own, 0)]
    with b.for_range(1, b(stages.extents[1])) as row:
        for step, total, term in zip(own.terms, totals, _terms(b, own, row), strict=True):
            total.store(b.op(step.op, term.type, total.load(), term))
    for kept, total in zip(stages.kept, totals, strict=True):
        _place(b, kept.columns, stages).store(total.load())
    b.return_()
    cleanup_function(b.unit, b.function)
    promote_variables(b.function, [*b.function.variables])


def _write_next_columns(b: Builder, own: Rectangle, stages: Stages) -> None:
    """They go to another array than those before, since a sweep may compute a pixel twice."""
    newest, oldest = (_terms(b, own, row) for row in (b(stages.extents[1]) - 1, -1))
    for kept, new, old in zip(stages.kept, newest, oldest, strict=True):
        before = _place(b, kept.columns_before, stages).load()
        _place(b, kept.columns, stages).store(before + new - old)
    b.return_()


def _read_columns(unit: Unit, own: Rectangle, stages: Stages) -> None:
    across, function = own.across, stages.rest
    for (step, term), kept in zip(own.terms.items(), stages.kept, strict=True):
        assert step.block
        with inserting(unit, function, step.block, step.block.body.index(step)) as b:
            if own.can_run:
                first = _place(b, kept.totals, stages)
                read = first[b(stages.extents[0])] - first[0]
            else:
                read = _place(b, kept.columns, stages)[b(across.counter) - b(across.start)]
            read = read.unsigned.to(step.type)
        step.set_operands([read.value if each is term else each for each in step.operands])
    for loop in (own.down, across) if own.can_run else (own.down,):
        branch = loop.latch.body[-1]
        branch.set_operands(
            [constant(boolean, branch.operands[1] is loop.after), *branch.operands[1:]]
        )
