"""Which values differ between work-items that are neighbours in x.

It follows data alone, so it holds for as long as the neighbours take every branch alike.
"""

from __future__ import annotations

from collections.abc import Iterable

from spirkit.analysis.groups import builtin_read
from spirkit.ir.values import Function, Instruction


def varying(function: Function) -> set[Instruction]:
    """The instructions that depend on the work-item's x."""
    ids = [each for each in function.instructions() if builtin_read(each) == "GlobalInvocationId"]
    uses = (use for id in ids for use in id.uses)
    return with_dependents((use for use in uses if not _takes_another_axis(use)), set())


def _takes_another_axis(use: Instruction) -> bool:
    return use.op == "CompositeExtract" and use.operands[1] != 0


def with_dependents(sources: Iterable[Instruction], found: set[Instruction]) -> set[Instruction]:
    """Adds them to `found`, which has the dependents of all that is in it."""
    pending = [each for each in sources if each not in found]
    found.update(pending)
    while pending:
        fresh = [use for use in pending.pop().uses if use not in found]
        found.update(fresh)
        pending += fresh
    return found
