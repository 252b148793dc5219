"""Loops that count up by one, and test the counter at their end, as an optimiser leaves them."""

from __future__ import annotations

from typing import NamedTuple

from spirkit.analysis.loops import Loop, exits
from spirkit.grammar import traits
from spirkit.ir.values import Block, Constant, Instruction, Value, defined_by


class Counted(NamedTuple):
    loop: Loop
    latch: Block
    after: Block
    counter: Instruction
    start: Value
    bound: Value
    beyond: int
    """The counter's last value, less the bound."""


def counted(loop: Loop) -> Counted | None:
    """That holds if it starts at most at that value, and nothing wraps."""
    header, ways_out = loop[0], exits(loop)
    if len(ways_out) != 1 or len(header.predecessors) != 2:
        return None
    ((latch, after),) = ways_out
    branch = defined_by(latch.body[-1], "BranchConditional")
    test = branch and defined_by(
        branch.operands[0], "IEqual", "INotEqual", *traits.INTEGER_ORDERINGS
    )
    if not branch or not test or header not in latch.successors:
        return None
    for phi in header.phis:
        (following,), (start,) = (
            [value for value, source in phi.incoming if (source is latch) == is_back]
            for is_back in (True, False)
        )
        for side, tested in enumerate(test.operands):
            last = _last_that_goes_on(test.op, side, goes_on=branch.operands[1] is header)
            if _is_one_more(following, phi) and tested in (phi, following) and last is not None:
                bound = test.operands[1 - side]
                if getattr(bound, "block", None) not in loop:
                    return Counted(loop, latch, after, phi, start, bound, last + (tested is phi))
    return None


def _is_one_more(following: Value, phi: Instruction) -> bool:
    made = defined_by(following, "IAdd")
    return bool(made and phi.type.lanes == 1 and made.operands == (phi, Constant(phi.type, 1)))


def _last_that_goes_on(op: str, side: int, goes_on: bool) -> int | None:
    """For a number that rises to the bound, counted from that. `side` is its place in the test."""
    if op in ("IEqual", "INotEqual"):
        return -1 if goes_on == (op == "INotEqual") else None
    is_below = ("Less" in op) == (side == 0)
    return -(op.endswith("Equal") != goes_on) if is_below == goes_on else None
