"""Makes one work-item compute several neighbours in x at once, as the lanes of vectors.

The wide code speculates: that a comparison of x with a bound comes out alike in all lanes, and that
no clamp touches them. So it has no border handling, and neighbouring texels are one load. Where a
guard finds otherwise, the work-item starts again and runs the original code for each of its lanes.
It stops speculating once it has done something that cannot be done twice. Any other branch that
lanes may disagree on gets masks.

The phases are the packages `prepare`, `analyse`, `mask` and `emit`, each of which begins with an
example. They work on a copy of the kernel, and only the last changes the unit.
"""

from __future__ import annotations

from typing import NamedTuple

from spirkit.ir.unit import Unit
from spirkit.ir.values import Undef, null
from spirkit.passes.numbering import number_values
from spirkit.passes.widen.analyse.analysis import Analysis, analyse
from spirkit.passes.widen.analyse.crossings import find_crossings
from spirkit.passes.widen.analyse.decision import (
    Refusal,
    gains_from_guards,
    is_too_long,
    refuse_branches,
    refuse_code,
    refuse_outright,
    refuse_result,
)
from spirkit.passes.widen.analyse.restart import past_return
from spirkit.passes.widen.analyse.rows import choose_margin, choose_rows, choose_vectors
from spirkit.passes.widen.analyse.sweeps import choose_sweep
from spirkit.passes.widen.emit.emission import emit
from spirkit.passes.widen.emit.order import order_for_registers
from spirkit.passes.widen.mask.divergence import find_divergence
from spirkit.passes.widen.mask.linearize import linearize
from spirkit.passes.widen.mask.private import give_each_lane_its_own
from spirkit.passes.widen.prepare.copies import Copies
from spirkit.passes.widen.prepare.indices import extend_before_offsets, extend_early
from spirkit.passes.widen.prepare.stages import RUNNING_ROWS, Stages
from spirkit.passes.widen.request import Request

__all__ = ["Refusal", "Request", "Widened", "is_too_long", "widen"]


class Widened(NamedTuple):
    rows: int
    row_axis: int
    block: tuple[int, ...]
    """The user's work-items that one of the device computes, on the user's three axes."""
    sweeps: bool
    is_scattered: bool
    """Whether its lanes reach for places that lie far apart, so that another axis may do better."""


def widen(unit: Unit, request: Request) -> Widened | Refusal:
    """Widens the unit's only kernel, or says why not.

    The widened kernel takes two more arguments, the global size and offset that the user asked for,
    each as four `size_t`s. It needs one work-item for each block, and ignores any beyond the size.
    If the block is a whole work-group, the device's groups have to be of one work-item.
    """
    if refusal := refuse_outright(unit, request):
        return refusal
    with Copies(unit, request) as copies:
        if refusal := refuse_code(copies.flat):
            return refusal
        request = copies.request._replace(has_guards=gains_from_guards(copies.flat, request))
        if request.has_guards:
            extend_early(copies.flat, past_return(copies.flat, request))
        analysis = analyse(copies.flat, request)
        if refusal := refuse_branches(analysis):
            return refusal
        analysis = _with_masks(unit, analysis, request)
        if refusal := refuse_result(analysis, request):
            return refusal
        analysis.crossings = find_crossings(analysis, request)
        request = _with_its_block(analysis, request, copies.stages)
        widened = Widened(
            request.rows,
            request.row_axis,
            request.turned(request.block),
            bool(request.sweep),
            analysis.is_scattered,
        )
        emit(unit, copies.narrow, analysis, request, copies.stages)
    _define_all_lanes(unit)
    number_values(unit, unit.kernel.function, request.is_fixed)
    if request.sweep and request.is_small:
        extend_before_offsets(unit, unit.kernel.function)
    order_for_registers(unit.kernel.function, request.is_fixed)
    return widened


def _with_its_block(analysis: Analysis, request: Request, stages: Stages | None) -> Request:
    """Decides which pixels one work-item computes."""
    request = request._replace(sweep=choose_sweep(analysis, request))
    request = request._replace(
        rows=choose_rows(analysis, request), margin=choose_margin(analysis, request)
    )
    if not request.sweep:
        return request
    if stages and stages.next_columns:
        return request._replace(rows=1, rows_in_turn=RUNNING_ROWS)
    if request.rows == 1 and not (request.is_for_a_trial or stages or analysis.crossings):
        return request._replace(rows=choose_vectors(analysis, request), row_axis=0)
    return request


def _define_all_lanes(unit: Unit) -> None:
    """Lanes that are off still read images, and no clamp holds an undefined coordinate inside."""
    for each in unit.instructions():
        is_building = each.op in ("CompositeInsert", "VectorShuffle")
        if not is_building and any(isinstance(operand, Undef) for operand in each.operands):
            each.set_operands([null(o.type) if isinstance(o, Undef) else o for o in each.operands])


def _with_masks(unit: Unit, first: Analysis, request: Request) -> Analysis:
    """Masks the function where its lanes diverge, and returns the analysis that then holds."""
    regions, variables = find_divergence(first)
    if not regions and not variables:
        return first
    own = give_each_lane_its_own(unit, first.function, variables, request.lanes)
    masks = linearize(unit, first.function, regions, request.inputs)
    return analyse(first.function, request, masks, own)
