"""Finds whether a kernel's guards can be tested once for a long stretch of a row."""

from __future__ import annotations

from spirkit.ir.values import Instruction
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.rows import may_overlap
from spirkit.passes.widen.analyse.rules import Method
from spirkit.passes.widen.analyse.shapes import Run
from spirkit.passes.widen.request import Request

_AT_THE_ENDS = {
    *(Method.ASSUME_NO_WRAP, Method.ASSUME_SAME_SIDE),
    *(Method.ASSUME_RAMP_IS_CHOSEN, Method.ASSUME_UNCLAMPED),
}
_OF_EVERY_LANE = {Method.ASSUME_RAMP, Method.ANY_LANE}
"""Through these, a branch or a guard could come out differently within a stretch."""


def choose_sweep(analysis: Analysis, request: Request) -> int:
    """The pixels of a row that one work-item computes, or 0 for only its lanes."""
    function = analysis.function
    if function.variables or analysis.masks:
        return 0
    if not may_overlap(function, request) or any(_with(analysis, _OF_EVERY_LANE)):
        return 0
    if request.is_for_a_trial or analysis.crossings:
        return request.sweep
    # What reads along a slope needs work-groups that keep its input in the cache.
    loads = (each for each, step in analysis.steps.items() if step.method is Method.LOAD)
    reads_along_rows = all(isinstance(analysis.shape(each.operands[0]), Run) for each in loads)
    return request.sweep * reads_along_rows


def deciding(analysis: Analysis) -> set[Instruction]:
    """The guards and branches, with all that they need."""
    pending = [*_with(analysis, _AT_THE_ENDS), *(b.body[-1] for b in analysis.function.blocks)]
    found = {*pending}
    while pending:
        fresh = {o for o in pending.pop().operands if isinstance(o, Instruction)} - found
        found |= fresh
        pending += fresh
    return found


def _with(analysis: Analysis, methods: set[Method]) -> list[Instruction]:
    steps = analysis.steps.items()
    return [
        each for each, step in steps if any(s.method in methods for s in (step, *step.components))
    ]
