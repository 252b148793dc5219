"""Runs the stages of a rectangle, tile by tile."""

from __future__ import annotations

from collections.abc import Sequence

from spirkit.analysis.groups import builtin_read
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, vector
from spirkit.ir.values import Function, Parameter, Value
from spirkit.passes.widen.analyse.analysis import analyse
from spirkit.passes.widen.emit.sweeps import each_row, sweep
from spirkit.passes.widen.emit.wide_code import Lanes
from spirkit.passes.widen.prepare.stages import PITCH, TILE, Stages, rounds_of
from spirkit.passes.widen.request import Request

_SCANNED = 16
"""The numbers in a vector of totals."""


def emit_tiles(b: Builder, whole: Function, stages: Stages, request: Request, lanes: Lanes) -> None:
    """It returns from the kernel, unless the rectangle is too large."""
    (x, y, z), loops = lanes.first_ids["GlobalInvocationId"], stages.rectangle[:2]
    builtins = lanes.launch | {"GlobalInvocationId": b.vector(x, y, z)}
    reads = ((each, builtin_read(each)) for each in whole.instructions())
    known: dict[Value, Expr] = {each: builtins[name] for each, name in reads if name in builtins}
    (width, is_narrow), (height, is_low) = (rounds_of(b, each, known) for each in loops)
    given = dict(zip(stages.extents, (width, height), strict=True))
    with b.if_(is_narrow & is_low):
        with b.for_range(0, lanes.number.signed, TILE) as start:
            number = b.min(lanes.number.signed - start, TILE)
            tile = lanes._replace(
                number=number, first_ids={"GlobalInvocationId": [x + start, y, z]}
            )
            with each_row(b, request, tile) as (row, own):
                given |= _emit_stages(b, stages, request, own, row, number + width.to(x.type) - 1)
        b.return_()
    for parameter, value in given.items():
        parameter.replace_uses(value.value)


def _emit_stages(
    b: Builder, stages: Stages, request: Request, lanes: Lanes, row: Expr, columns: Expr
) -> dict[Parameter, Expr]:
    """Returns what the stages' parameters stand for."""
    given = dict(zip(stages.corner, lanes.first_ids["GlobalInvocationId"], strict=False))

    def array(like: Parameter, room: int) -> Expr:
        return b.variable(Array(like.type.children[0], room)).field(0)

    def run(stage: Function, count: Expr) -> None:
        own = lanes._replace(number=count)
        sweep(b, stage, analyse(stage, request), request, own, count * 0, count)

    if following := stages.next_columns:
        for kept in stages.kept:
            both, half = array(kept.columns, 2 * PITCH), row % 2 * PITCH
            given |= {kept.columns: both.at(half), kept.columns_before: both.at(PITCH - half)}
            given[kept.totals] = array(kept.totals, PITCH + 1)
        b.either(row == 0, lambda: run(stages.columns, columns), lambda: run(following, columns))
        _add_up([(given[each.columns], given[each.totals]) for each in stages.kept], columns)
    else:
        given |= {each.columns: array(each.columns, request.rows * PITCH) for each in stages.kept}
        run(stages.columns, columns)
    run(stages.rest, lanes.number)
    return given


def _add_up(arrays: Sequence[tuple[Expr, Expr]], count: Expr) -> None:
    """Fills each array of totals from its columns, a vector at a time, by doubling the reach of each lane."""
    b, lanes = count.builder, range(_SCANNED)
    for columns, totals in arrays:
        kept, total = (each.pointer_type.pointee for each in (columns, totals))
        channels, type = total.lanes, vector(total.scalar, _SCANNED)
        totals.store(0)
        carried = b.variable(type, 0)
        with b.for_range(0, count, _SCANNED // channels) as at:
            place = columns.at(at).pointing_to(vector(kept.scalar, _SCANNED))
            sums = place.load(kept.bits // 8).unsigned.to(type)
            for reach in (each for each in (1, 2, 4, 8) if each >= channels):
                moved = (n - reach if n >= reach else _SCANNED for n in lanes)
                sums += b.op("VectorShuffle", type, sums, b.constant(type, 0), *moved)
            totals.at(at + 1).pointing_to(type).store(sums + carried.load(), total.bits // 8)
            last = (_SCANNED - channels + n % channels for n in lanes)
            carried.store(carried.load() + b.op("VectorShuffle", type, sums, sums, *last))
