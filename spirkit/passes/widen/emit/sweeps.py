"""Lets one work-item sweep along a row, with its guards tested once for a whole stretch.

A guard compares a ramp with a bound, so it holds between any two lanes at which it holds. A *probe*
is the wide code with only its guards and branches, for all the lanes of a stretch at once. If that
gets through, a loop without guards computes the stretch. If not, half of the stretch is probed, and
a pixel that no vector can cover runs narrow.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.values import Function
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.sweeps import deciding
from spirkit.passes.widen.emit.forms import Forms
from spirkit.passes.widen.emit.guards import Guards, Probed
from spirkit.passes.widen.emit.wide_code import Lanes, WideCode, emit_narrow_code
from spirkit.passes.widen.request import Request


def emit_sweeps(
    b: Builder, narrow: Function, analysis: Analysis, request: Request, lanes: Lanes
) -> None:
    before = (lanes.first_ids["GlobalInvocationId"][0] - lanes.launch["GlobalOffset"][0]).signed
    behind = lanes.launch["GlobalSize"][0].signed - before
    inside = request.margin - before, b.min(lanes.number.signed, behind - request.margin)
    with each_row(b, request, lanes) as (_, own):
        sweep(b, narrow, analysis, request, own, *inside)


@contextmanager
def each_row(b: Builder, request: Request, lanes: Lanes) -> Iterator[tuple[Expr, Lanes]]:
    """A loop over the rows of a block, with their numbers, unless the code computes all at once."""
    if not request.rows_in_turn:
        yield lanes.rows * 0, lanes
        return
    (x, y, z), one = lanes.first_ids["GlobalInvocationId"], b.constant(lanes.rows.type, 1)
    with b.for_range(0, lanes.rows) as row:
        yield row, lanes._replace(rows=one, first_ids={"GlobalInvocationId": [x, y + row, z]})


def sweep(
    b: Builder,
    narrow: Function,
    analysis: Analysis,
    request: Request,
    lanes: Lanes,
    low: Expr,
    high: Expr,
) -> None:
    """Wide code keeps from `low` to before `high`, counted from the first of the lanes."""
    forms, number = Forms(b, request.lanes), lanes.number.signed
    width = request.lanes * (1 if request.row_axis else request.rows)
    probed = request if request.row_axis else request._replace(rows=1)
    has_room = (high - low >= width) & (lanes.rows == probed.rows)
    position, longest, shortest = (b.variable(number.type, n) for n in (0, request.sweep, width))

    with b.loop() as loop:
        done, failed, one_pixel = position.load(), b.new_block(), b.new_block()
        loop.break_unless(done < number)
        Guards(forms, one_pixel).require(has_room & (done >= low) & (done < high))
        # A short stretch begins early, so as to be full. Another leads up to an aligned position.
        wanted = b.min(longest.load(), high - done)
        start = b.max(b.min(done, done + wanted - width), low)
        length = b.select(start % width == 0, b.max(wanted & -width, width), width)
        probe = WideCode(
            b, analysis, probed, lanes._replace(shift=start), Guards(forms, failed, length)
        )
        probe.emit(only=deciding(analysis))
        with b.for_range(0, length, width) as step:
            moved = lanes._replace(shift=start + step)
            WideCode(b, analysis, request, moved, Probed(forms, step)).emit()
        end = start + length
        position.store(b.select((wanted > width) & (end & -width > done), end & -width, end))
        longest.store(request.sweep)
        shortest.store(1)
        loop.continue_()

        b.block = failed
        tried = b.min(wanted, length)
        longest.store(b.select(tried > width, b.max(tried >> 1, width), tried >> 1))
        Guards(forms, one_pixel).require(tried > shortest.load())
        loop.continue_()

        b.block = one_pixel
        emit_narrow_code(b, narrow, lanes, b.vector(done, done + 1))
        position.store(done + 1)
        longest.store(b.max(longest.load(), width))
        shortest.store(width)
