"""Splits a rectangle into two kernels, which a work-item runs one after the other on a tile.

before                              after
for (dy = -r; dy <= r; dy++)        for (dy = -r; dy <= r; dy++)      // for 2r more pixels
  for (dx = -r; dx <= r; dx++)        columns[x] += at(x - r, y + dy);
    sum += at(x + dx, y + dy);
                                    for (dx = -r; dx <= r; dx++)
                                      sum += columns[x + dx + r];
"""

from __future__ import annotations

from typing import NamedTuple

from spirkit.analysis.counted_loops import Counted
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Pointer, Type, i16, i64
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Parameter, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.promote import promote_variables
from spirkit.passes.rewrite import inserting
from spirkit.passes.widen.analyse.rectangles import Rectangle

TILE = 512
MOST_TAPS = 256
"""Along either axis. The sum of so many bytes fits 16 bits."""


class Stages(NamedTuple):
    """The parameters stand for values of the widened kernel, which replace them in the end."""

    columns: Function
    rest: Function
    rectangle: Rectangle
    """As the kernel itself has it."""
    arrays: list[Parameter]
    corner: list[Parameter]
    """The global ids of the tile's first pixel."""
    height: Parameter
    """That of the rectangle."""


def split_in_stages(unit: Unit, rectangle: Rectangle, copy: Function, own: Rectangle) -> Stages:
    """`copy` is one of the kernel, with its `own` rectangle. It becomes the second stage."""
    arrays = [Parameter(Pointer("Function", _kept_as(*each))) for each in own.terms.items()]
    corner, height = [Parameter(unit.size_type) for _ in range(2)], Parameter(own.down.counter.type)
    stages = Stages(Function(), copy, rectangle, arrays, corner, height)
    _write_columns(Builder(unit, stages.columns), own, stages)
    _read_columns(unit, own, stages)
    for each in stages.columns, copy:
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
    return b(array).at(y * (TILE + MOST_TAPS)).at(x)


def _write_columns(b: Builder, own: Rectangle, stages: Stages) -> None:
    """The first row starts each column, so that none needs a neutral value."""
    left = again(b, own.across.start, {})

    def terms(row: Expr | int) -> list[Expr]:
        known = {own.across.counter: left, own.down.counter: again(b, own.down.start, {}) + row}
        found = (again(b, each, known).unsigned for each in own.terms.values())  # type: ignore[arg-type]
        return [
            each.to(array.type.children[0])
            for each, array in zip(found, stages.arrays, strict=True)
        ]

    totals = [b.variable(each.type, each) for each in terms(0)]
    with b.for_range(1, b(stages.height)) as row:
        for step, total, term in zip(own.terms, totals, terms(row), strict=True):
            total.store(b.op(step.op, term.type, total.load(), term))
    for array, total in zip(stages.arrays, totals, strict=True):
        _place(b, array, stages).store(total.load())
    b.return_()
    cleanup_function(b.unit, b.function)
    promote_variables(b.function, [*b.function.variables])


def _read_columns(unit: Unit, own: Rectangle, stages: Stages) -> None:
    across, down, function = own.across, own.down, stages.rest
    for (step, term), array in zip(own.terms.items(), stages.arrays, strict=True):
        assert step.block
        with inserting(unit, function, step.block, step.block.body.index(step)) as b:
            column = _place(b, array, stages).at(b(across.counter) - b(across.start)).load()
            read = column.unsigned.to(step.type).value
        step.set_operands([read if each is term else each for each in step.operands])
    branch = down.latch.body[-1]
    leaves = Builder(unit, function, down.latch).constant(
        branch.operands[0].type, branch.operands[1] is down.after
    )
    branch.set_operands([leaves.value, *branch.operands[1:]])
