"""Makes one work-item compute several neighbours in x at once, as the lanes of vectors.

The wide code speculates: that all lanes take a branch on their position alike, and that no clamp
touches them. So it has no border handling, and neighbouring texels are one load. Where a guard
finds otherwise, the work-item starts again and runs the original code for each of its lanes.
That is sound because the kernel writes only to memory that it does not read. Branches on data get
masks, since lanes cannot be hoped to agree on those.

It analyses a copy of the kernel, decides, and emits. Only the last phase changes the unit.
"""

from __future__ import annotations

from spirkit.ir.unit import Unit
from spirkit.passes.widen.analysis import analyse
from spirkit.passes.widen.candidate import Candidate
from spirkit.passes.widen.decision import Refusal, decide, refuse_outright
from spirkit.passes.widen.emission import emit
from spirkit.passes.widen.request import Request

__all__ = ["Refusal", "Request", "widen"]


def widen(unit: Unit, request: Request) -> Refusal | None:
    """Widens the unit's only kernel, or says why not.

    It then takes two more arguments, the global size and offset that the user asked for, each as
    four `size_t`s. It needs one work-item for every `lanes` in x, and ignores any beyond the size.
    """
    if refusal := refuse_outright(unit):
        return refusal
    with Candidate(unit, request) as candidate:
        analysis = analyse(candidate.flat, candidate.masks, request)
        decision = decide(analysis, request)
        if isinstance(decision, Refusal):
            return decision
        emit(unit, candidate, decision, request)
    return None
