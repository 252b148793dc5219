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

from spirkit.ir.unit import Unit
from spirkit.ir.values import Undef, null
from spirkit.passes.numbering import number_values
from spirkit.passes.widen.analyse.analysis import Analysis, analyse
from spirkit.passes.widen.analyse.decision import (
    Refusal,
    gains_from_guards,
    is_too_long,
    refuse_branches,
    refuse_code,
    refuse_outright,
    refuse_result,
)
from spirkit.passes.widen.analyse.rows import choose_margin, choose_rows
from spirkit.passes.widen.emit.emission import emit
from spirkit.passes.widen.emit.order import order_for_registers
from spirkit.passes.widen.mask.divergence import find_divergence
from spirkit.passes.widen.mask.linearize import linearize
from spirkit.passes.widen.mask.private import give_each_lane_its_own
from spirkit.passes.widen.prepare.candidate import Candidate
from spirkit.passes.widen.request import Request

__all__ = ["Refusal", "Request", "is_too_long", "widen"]


def widen(unit: Unit, request: Request) -> int | Refusal:
    """Widens the unit's only kernel and returns its number of rows, or says why not.

    The widened kernel takes two more arguments, the global size and offset that the user asked for,
    each as four `size_t`s. It needs one work-item for every `lanes` in x and those rows in y, and
    ignores any beyond the size. A kernel that uses its work-groups needs one group of one
    work-item for each of the user's groups.
    """
    if refusal := refuse_outright(unit, request):
        return refusal
    with Candidate(unit, request) as candidate:
        if refusal := refuse_code(candidate.flat):
            return refusal
        request = request._replace(has_guards=gains_from_guards(candidate.flat, request))
        analysis = analyse(candidate.flat, request)
        if refusal := refuse_branches(analysis):
            return refusal
        analysis = _with_masks(unit, analysis, request)
        if refusal := refuse_result(analysis, request):
            return refusal
        request = request._replace(
            rows=choose_rows(analysis, request), margin=choose_margin(analysis, request)
        )
        emit(unit, candidate.narrow, analysis, request)
    _define_all_lanes(unit)
    number_values(unit, unit.kernel.function, request.is_fixed)
    order_for_registers(unit.kernel.function, request.is_fixed)
    return request.rows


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
