"""Decides how a kernel that reads neighbours is laid over them: its rows, and its margins.

The rows go through the code side by side. So they share the texels that more than one of them reads
and all that depends on x alone, and one row's sum fills the time that another's waits.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from spirkit.analysis.effects import has_effect, is_volatile
from spirkit.analysis.groups import builtin_read
from spirkit.analysis.loops import leaving_branches, loops
from spirkit.analysis.pointers import root
from spirkit.analysis.uniformity import with_dependents
from spirkit.grammar import traits
from spirkit.ir.types import is_float
from spirkit.ir.values import Function, Instruction, Value
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.reach import reaches
from spirkit.passes.widen.analyse.restart import past_return
from spirkit.passes.widen.analyse.shapes import (
    Indexed,
    Ramp,
    Run,
    Shape,
    Slope,
    Trend,
    Uniform,
    component,
)
from spirkit.passes.widen.request import Request

_FEWEST_READS = 3
"""So many reads of one image make a window. A read in a loop counts as that many."""
_CROSSED_BYTES = 32
"""The rows of a transpose fill so much of each row of its input."""
_LIGHT = 128
"""For so few instructions on bytes, the counting of a sweep is a good part of the time."""
_IDEMPOTENT = traits.STORES | traits.VECTOR_STORES | traits.TERMINATORS
_TESTS_A_BORDER = {
    *("IAdd", "ISub", "SConvert", "UConvert", "Select", "LogicalAnd", "LogicalOr", "LogicalNot"),
    *("CompositeExtract", "CompositeInsert", "CompositeConstruct", "VectorShuffle"),
    *traits.INTEGER_ORDERINGS,
}


def depending_on_axis(function: Function, axis: int) -> set[Instruction]:
    ids = [each for each in function.instructions() if builtin_read(each) == "GlobalInvocationId"]
    uses = (use for id in ids for use in id.uses)
    along = (use for use in uses if use.op != "CompositeExtract" or use.operands[1] == axis)
    return with_dependents(along, set()).union(ids)


def choose_rows(analysis: Analysis, request: Request) -> int:
    function = analysis.function
    if request.takes_whole_groups or analysis.masks or function.variables:
        return 1
    if any(map(_counts_each_time, function.instructions())):
        return 1
    by_row = depending_on_axis(function, request.row_axis)
    if not _branch_alike(function, by_row, request):
        return 1
    if analysis.crossings and request.rows > 1 and may_overlap(function, request):
        rows = min(_CROSSED_BYTES // min(analysis.crossings.values()), request.lanes)
        if rows * len(by_row) <= request.most_repeated:
            return rows
    if request.is_for_a_trial:
        return request.rows if request.rows * len(by_row) <= 2 * request.most_repeated else 1
    if request.has_rows_left_over and not may_overlap(function, request):
        return 1
    if not _reads_neighbours(analysis, _is_along_a_row):
        return 1
    rows = request.rows
    carried = _carried_floats(analysis, by_row) * request.lanes
    while rows > 1 and (
        rows * len(by_row) > request.most_repeated or rows * carried > request.register_budget
    ):
        rows //= 2
    return rows


def choose_vectors(analysis: Analysis, request: Request) -> int:
    """For a sweep along one row: vectors in x share a loop's counting, and hide each other's waits."""
    function, count = analysis.function, 4
    moving = depending_on_axis(function, 0)
    carried = _carried_floats(analysis, moving) * request.lanes
    is_light = request.is_narrowed and len(moving) <= _LIGHT
    if not (carried or is_light) or any(map(_counts_each_time, function.instructions())):
        return 1
    while count > 1 and (
        count * len(moving) > request.most_repeated or count * carried > request.register_budget
    ):
        count //= 2
    return count


def choose_margin(analysis: Analysis, request: Request) -> int:
    """With a margin, the lanes at an end of a row move inwards, to where their guards hold."""
    if not may_overlap(analysis.function, request):
        return 0
    if not _reads_neighbours(analysis, lambda shape: isinstance(shape, Run)):
        return 0
    # A read from further away fails the guards of whole work-items, wherever their lanes lie.
    near = [each for each in reaches(analysis, request.usual_reach) if each < request.lanes]
    # One more, because a clamp may be a test that the outermost pixel fails, such as `x > 0`.
    # A sweep finds that out by itself.
    return max(near, default=0) + (not request.sweep)


def may_overlap(function: Function, request: Request) -> bool:
    """Whether two work-items may compute the same pixel, as they do where one moves inwards."""
    return not request.takes_whole_groups and not past_return(function, request)


def _carried_floats(analysis: Analysis, by_row: set[Instruction]) -> float:
    """The most that a loop keeps from round to round for one pixel, in the room of floats."""

    def varying(phi: Instruction) -> float:
        whole, lanes = analysis.shape(phi), range(phi.type.lanes)
        shapes = [component(whole, index) for index in lanes] if lanes[1:] else [whole]
        share = 1 if is_float(phi.type) else max(phi.type.bits, 16) / 32
        return share * sum(not isinstance(each, Uniform | Ramp | Slope | Run) for each in shapes)

    carried = (by_row.intersection(loop[0].phis) for loop in loops(analysis.function))
    return max((sum(map(varying, phis)) for phis in carried), default=0)


def _counts_each_time(instruction: Instruction) -> bool:
    """Rows do once what they have in common, which is wrong for an atomic or a `printf`."""
    return has_effect(instruction) and (
        is_volatile(instruction) or instruction.op not in _IDEMPOTENT
    )


def _is_along_a_row(shape: Shape) -> bool:
    return isinstance(shape, Run) or (isinstance(shape, Indexed) and shape.trend >= Trend.SMOOTH)


def _reads_neighbours(analysis: Analysis, counts: Callable[[Shape], bool]) -> bool:
    """Whether the kernel reads one image several times, through pointers of such a shape."""
    repeated, reads = set().union(*loops(analysis.function)), Counter[Value]()
    for load in (each for each in depending_on_axis(analysis.function, 1) if each.op == "Load"):
        if not builtin_read(load) and counts(analysis.shape(load.operands[0])):
            reads[root(load.operands[0])] += _FEWEST_READS if load.block in repeated else 1
    return max(reads.values(), default=0) >= _FEWEST_READS


def _branch_alike(function: Function, by_row: set[Instruction], request: Request) -> bool:
    """Whether the rows nearly always take the same way. Where they disagree, they run narrow."""
    others = (each for each in by_row if each.op not in _TESTS_A_BORDER and not builtin_read(each))
    erratic = with_dependents((each for each in others if each.op not in traits.TERMINATORS), set())
    erratic |= by_row & set().union(*map(leaving_branches, loops(function)))
    erratic |= by_row & past_return(function, request)
    return not any(block.body[-1] in erratic for block in function.blocks)
