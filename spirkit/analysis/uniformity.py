"""Which values differ between work-items that are neighbours in x.

It follows data alone, so it holds for as long as the neighbours take every branch alike.
"""

from __future__ import annotations

from collections.abc import Iterable

from spirkit.analysis.effects import only_reads
from spirkit.analysis.groups import builtin_read
from spirkit.ir.values import Function, Instruction

_PERIODIC = {"BitwiseAnd", "BitwiseXor", "SRem", "SMod", "UMod", "FRem", "FMod", "cl.fmod"}


def varying(function: Function) -> set[Instruction]:
    """The instructions that depend on the work-item's x."""
    ids = [each for each in function.instructions() if builtin_read(each) == "GlobalInvocationId"]
    uses = (use for id in ids for use in id.uses)
    return _with_dependents(use for use in uses if not _takes_another_axis(use))


def erratic(function: Function) -> set[Instruction]:
    """Those that depend on data or on a pattern in x, so that neighbours cannot be hoped to agree."""
    sources = (each for each in varying(function) if only_reads(each) or each.op in _PERIODIC)
    return _with_dependents(sources)


def _takes_another_axis(use: Instruction) -> bool:
    return use.op == "CompositeExtract" and use.operands[1] != 0


def _with_dependents(sources: Iterable[Instruction]) -> set[Instruction]:
    pending = list(sources)
    found = set(pending)
    while pending:
        fresh = [use for use in pending.pop().uses if use not in found]
        found.update(fresh)
        pending += fresh
    return found
