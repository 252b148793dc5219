"""Writes the widened kernel: the wide code, and the narrow code that it falls back on."""

from __future__ import annotations

import math
from operator import add

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import vector
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Parameter
from spirkit.passes.cleanup import remove_dead_functions
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.restart import has_barrier
from spirkit.passes.widen.analyse.rows import may_overlap
from spirkit.passes.widen.emit.forms import Forms
from spirkit.passes.widen.emit.guards import Guards
from spirkit.passes.widen.emit.sweeps import emit_sweeps
from spirkit.passes.widen.emit.tiles import emit_tiles
from spirkit.passes.widen.emit.turns import Turns
from spirkit.passes.widen.emit.wide_code import Lanes, WideCode, emit_narrow_code
from spirkit.passes.widen.prepare.stages import Stages
from spirkit.passes.widen.prepare.work_items import local_extents
from spirkit.passes.widen.request import Request

_HINT_OF_FLOATS = 5


def emit(
    unit: Unit, narrow: Function, analysis: Analysis, request: Request, stages: Stages | None
) -> None:
    entry, width = unit.kernel, request.lanes
    added = [Parameter(vector(unit.size_type, 4), name) for name in ("size", "offset")]
    kernel = Function(narrow.type, [*narrow.parameters, *added], narrow.name)
    b = Builder(unit, kernel)
    lanes, turns = _find_lanes(b, added, request, may_overlap(analysis.function, request))
    if request.sweep:
        if stages:
            emit_tiles(b, analysis.function, stages, request, lanes)
        emit_sweeps(b, narrow, analysis, request, lanes)
        b.return_()
    else:
        _emit_one_block(b, narrow, analysis, request, lanes, turns)

    entry.function = kernel
    remove_dead_functions(unit)
    # A vector hint tells a driver not to vectorise across work-items on top of this.
    entry.modes["VecTypeHint"] = (width << 16 | _HINT_OF_FLOATS,)
    entry.modes.pop("LocalSizeHint", None)
    entry.modes.pop("LocalSize", None)


def _emit_one_block(
    b: Builder,
    narrow: Function,
    analysis: Analysis,
    request: Request,
    lanes: Lanes,
    turns: Turns | None,
) -> None:
    fallback = None if has_barrier(narrow) else b.new_block("one_by_one")
    wide = WideCode(b, analysis, request, lanes, Guards(Forms(b, request.lanes), fallback))
    if fallback:
        wide.guards.require(lanes.is_whole)
    wide.emit()
    if fallback and request.is_for_a_trial and request.rows > 1 and not request.margin:
        b.return_()
        b.block = fallback
        _emit_row_by_row(b, narrow, analysis, request, lanes)
    elif fallback:
        emit_narrow_code(b, narrow, lanes, _lanes_left(b, lanes, request, fallback))
    b.return_()
    if turns:
        turns.close(wide.variables)


def _find_lanes(
    b: Builder, added: list[Parameter], request: Request, overlaps: bool
) -> tuple[Lanes, Turns | None]:
    size, offset = (b.vector(*request.turned(list(b(each))[:3])).unsigned for each in added)
    launch, block = {"GlobalSize": size, "GlobalOffset": offset}, request.block
    numbers = request.turned(b.builtin("GlobalInvocationId").unsigned)
    corner = [number * extent for number, extent in zip(numbers, block, strict=True)]
    # No work-group is beyond the size, but behind this test PoCL puts no barriers into loops.
    with b.if_((corner[0] >= size[0]) | (corner[1] >= size[1])):
        b.return_()
    width, height, _ = local_extents(request)
    if overlaps and height > 1:
        # The last block moves up until it is full, so that no rows are left over to run narrow.
        corner[1] = b.min(corner[1], b.max(size[1], height) - height)
    start = [each + shift for each, shift in zip(corner, offset, strict=True)]
    one = b.constant(b.unit.size_type, 1)
    if not request.takes_whole_groups:
        number = b.min(size[0] - corner[0], width)
        rows = b.min(size[1] - corner[1], height) if height > 1 else one
        is_whole, shift = number == width, one * 0
        if (margin := request.margin) and not request.sweep:
            is_whole = size[0] >= width + 2 * margin
            inside = b.clamp(corner[0], margin, size[0] - (width + margin))
            shift = b.select(is_whole, inside - corner[0], 0)
        ids = {"GlobalInvocationId": start}
        return Lanes(number, rows, ids, launch, shift, is_whole & (rows == height)), None
    turns = Turns(b, math.prod(local_extents(request)) // request.lanes)
    n = turns.number.to(b.unit.size_type) * request.lanes
    local = [n % width, n // width % height, n // (width * height)]
    ids = {"GlobalInvocationId": [*map(add, start, local)], "LocalInvocationId": local}
    return Lanes(one * request.lanes, one, ids, launch, one * 0, one == 1), turns


def _lanes_left(b: Builder, lanes: Lanes, request: Request, fallback: Block) -> Expr:
    """Ends the wide code. Returns the first and the end of the lanes that have to run narrow."""
    if not request.margin:
        b.return_()
        b.block = fallback
        return b.vector(0, lanes.number)
    with b.if_(lanes.shift == 0):
        b.return_()
    shift, width, merge = lanes.shift.signed, request.block[0], b.new_block()
    at_the_right = b.vector(b.max(shift + width, 0), lanes.number)
    margin = b.select(shift > 0, b.vector(0, shift), at_the_right).value, b.block
    b.jump(merge)
    b.block = fallback
    # The wide code may have written a first value to its neighbour's pixels. Finish those too.
    end = b.select(shift > 0, shift + width, lanes.number)
    every = b.vector(b.min(shift, 0), end).value, fallback
    b.jump(merge)
    b.block = merge
    return b.phi([margin, every])


def _emit_row_by_row(
    b: Builder, narrow: Function, analysis: Analysis, request: Request, lanes: Lanes
) -> None:
    """A bound mostly cuts through one row of a block, and only that one has to run narrow."""
    width, ((x, y, z),) = request.lanes, lanes.first_ids.values()
    count = lanes.rows if request.row_axis else (lanes.number + (width - 1)) // width
    with b.for_range(0, count) as row:
        moved = row * (0 if request.row_axis else width)
        number = b.min(lanes.number - moved, width)
        ids = {"GlobalInvocationId": [x + moved, y + row * request.row_axis, z]}
        one = Lanes(
            number, b.constant(row.type, 1), ids, lanes.launch, lanes.shift, number == width
        )
        fallback, done = b.new_block(), b.new_block()
        guards = Guards(Forms(b, width), fallback)
        wide = WideCode(b, analysis, request._replace(rows=1), one, guards)
        wide.guards.require(one.is_whole)
        wide.emit()
        b.jump(done)
        b.block = fallback
        emit_narrow_code(b, narrow, one, b.vector(0, number))
        b.jump(done)
        b.block = done
