"""Finds the barriers that not all work-items of a group reach, which a driver may not survive.

Where that cannot be ruled out, the kernel becomes a loop around one barrier that all do reach:

    for (;;) {
        if (state == vote) switch (state) { ... }    // on to the next barrier, or to the end
        vote = work_group_reduce_max(state);
        if (vote == ENDED) return;
        if (state != vote) note(...);
    }

The likeliest culprit wins the vote. The others wait for its work-items, so one mistake stays one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_

from spirkit.analysis.dominance import always_run
from spirkit.analysis.loops import loops
from spirkit.analysis.uniformity import divergent_blocks
from spirkit.grammar import spelling, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.module_builder import local_memory
from spirkit.ir.types import Array, boolean, i32, void
from spirkit.ir.unit import Unit, imported_symbol
from spirkit.ir.values import Block, Constant, Function, Instruction
from spirkit.ir.work_items import BOTH_FENCES, IMAGE_MEMORY, RELAXED, SEQUENTIAL, WORK_GROUP
from spirkit.passes.checks.findings import Findings
from spirkit.passes.cleanup import remove_unreachable_blocks
from spirkit.passes.promote import demote, promote_variables

_MISSED = "this barrier is not reached by all work-items of a group: one "
_HAS_ENDED, _WAITS_ELSEWHERE = "has ended", "waits at {0:place}"
_ENDED = 0


def barrier(b: Builder, fences: int) -> None:
    b.do(
        "ControlBarrier",
        *(b.constant(i32, n) for n in (WORK_GROUP, WORK_GROUP, SEQUENTIAL | fences)),
    )


def is_of_the_group(each: Instruction) -> bool:
    return each.op == "ControlBarrier" and getattr(each.operands[0], "data", None) == WORK_GROUP


def meets_otherwise(kernel: Function) -> str:
    """A clause on where its work-items may meet, other than at a barrier of the group. Or nothing."""
    for each in kernel.instructions():
        if each.op in traits.CONVERGENT and not is_of_the_group(each):
            what = "a barrier of sub-groups" if each.op == "ControlBarrier" else spelling(each.op)
            return f"it uses {what}"
        if each.op == "FunctionCall" and "group" in imported_symbol(each.operands[0]):
            return f"it calls {imported_symbol(each.operands[0])}"
    return ""


def check_barriers(
    unit: Unit,
    findings: Findings,
    obstacle: str,
    wait: Callable[[Builder], None],
    avoids_skipping: bool,
) -> None:
    """`wait` emits what a work-item does for each barrier that only others pass.

    With `avoids_skipping`, the driver is not left a barrier that a whole group may skip either.
    """
    kernel = unit.kernel.function
    barriers = [*filter(is_of_the_group, kernel.instructions())]
    if not barriers:
        return
    divergent = divergent_blocks(kernel)
    doubtful = [each for each in barriers if each.block in divergent]
    if obstacle:
        if doubtful:
            findings.remark(doubtful[0].origin, f"its barriers are not checked, since {obstacle}")
    elif doubtful or (avoids_skipping and _may_be_skipped(kernel, barriers)):
        ranked = [*dict.fromkeys([*doubtful, *barriers])][::-1]
        _Machine(unit, findings, ranked, wait).build()


def _may_be_skipped(kernel: Function, barriers: list[Instruction]) -> bool:
    return not {each.block for each in barriers}.issubset(always_run(kernel))


class _Machine:
    """The state of a work-item that waits is its barrier's position in the list, counted from one."""

    def __init__(
        self,
        unit: Unit,
        findings: Findings,
        barriers: list[Instruction],
        wait: Callable[[Builder], None],
    ) -> None:
        self.kernel, self.findings, self.barriers = unit.kernel.function, findings, barriers
        self.b, self.wait = Builder(unit, self.kernel, self.kernel.blocks[0]), wait
        self.fences = reduce(or_, map(_fences, barriers), BOTH_FENCES)

    def build(self) -> None:
        b, kernel, known = self.b, self.kernel, {*self.kernel.variables}
        entry = kernel.blocks[0]
        resumed, others = self._cut()
        demote(kernel, blocks := kernel.blocks[1:])
        states = {block: number for number, block in enumerate([*resumed, *others], 1)}
        state, goes_on, round = b.variable(i32), b.variable(boolean), b.variable(i32)
        outer, switch, again, meeting = (b.new_block() for _ in range(4))

        def leave_for(target: Block, number: int) -> Block:
            b.block = way = b.new_block()
            state.store(number)
            b.jump(target)
            return way

        ways = {
            each: leave_for(meeting if each in resumed else again, n) for each, n in states.items()
        }
        end = leave_for(meeting, _ENDED)
        for block in blocks:
            last = block.body[-1]
            if not block.successors:
                last.op = "Branch"
                last.set_operands([end])
            last.set_operands(
                [ways.get(o, o) if isinstance(o, Block) else o for o in last.operands]
            )

        b.block = entry
        entry.body.pop().detach()
        votes = b(local_memory(Array(i32, 3), "votes"))
        for slot in range(3):
            votes.field(slot).store(_ENDED)
        barrier(b, BOTH_FENCES)
        for variable, first in (state, states[others[0]]), (goes_on, True), (round, 0):
            variable.store(first)
        b.jump(outer)
        b.block = outer
        b.do("BranchConditional", goes_on.load(), switch, meeting)
        b.block = again
        b.jump(switch)
        b.block = switch
        b.do(
            "Switch", state.load(), meeting, *(o for block, n in states.items() for o in (n, block))
        )
        b.block = meeting
        goes_on.store(self._has_won(state.load(), self._vote(votes, round, state.load())))
        b.jump(outer)
        remove_unreachable_blocks(kernel)
        promote_variables(kernel, [each for each in kernel.variables if each not in known])

    def _cut(self) -> tuple[list[Block], list[Block]]:
        """Takes the barriers out. Returns the blocks behind them, and the others that have a state."""
        kernel, entry = self.kernel, self.kernel.blocks[0]
        # What the kernel begins with stays above the loop, and so needs no phis.
        first = next(each for each in entry.body if each in (*self.barriers, entry.body[-1]))
        start, waits = _split(kernel, first), {each.block for each in self.barriers}
        # A loop that is entered in its middle would be irreducible, unless it too goes by the switch.
        headers = [loop[0] for loop in loops(kernel) if not waits.isdisjoint(loop)]
        resumed = [_split(kernel, each) for each in self.barriers]
        for block in resumed:
            block.body.pop(0).detach()
        return resumed, [start, *headers]

    def _vote(self, votes: Expr, round: Expr, own: Expr) -> Expr:
        """Three slots take turns, so that one barrier is enough to fill, read and clear them."""
        b, now = self.b, round.load()
        slot = votes.field(now)
        with b.if_(slot.load() < own):
            b.op(
                "AtomicUMax", i32, slot, b.constant(i32, WORK_GROUP), b.constant(i32, RELAXED), own
            )
        barrier(b, self.fences)
        voted = slot.load()
        votes.field(b.select(now == 0, 2, now - 1)).store(_ENDED)
        round.store(b.select(now == 2, 0, now + 1))
        with b.if_(voted == _ENDED):
            b.return_()
        return voted

    def _has_won(self, own: Expr, voted: Expr) -> Expr:
        b, findings = self.b, self.findings

        def place(ending: str, state: Expr) -> Expr:
            places = (findings.place(each.origin, _MISSED + ending) for each in self.barriers)
            return b.pick([b.constant(i32, each) for each in places], state - 1)

        with b.if_(own != voted):
            self.wait(b)
            with b.if_(~findings.has_given_up(b)):
                missed = b.select(
                    own == _ENDED, *(place(e, voted) for e in (_HAS_ENDED, _WAITS_ELSEWHERE))
                )
                findings.note(b, missed, place(_HAS_ENDED, own))
        return own == voted


def _fences(barrier: Instruction) -> int:
    semantics = barrier.operands[2]
    return int(semantics.data) & IMAGE_MEMORY if isinstance(semantics, Constant) else IMAGE_MEMORY


def _split(function: Function, first: Instruction) -> Block:
    """Moves the rest of the block, from this instruction on, to a new one."""
    block = first.block
    assert block
    rest, position = Block(), block.body.index(first)
    for each in block.body[position:]:
        rest.append(each)
    del block.body[position:]
    block.append(Instruction("Branch", void, [rest]))
    for successor in rest.successors:
        successor.rename_predecessor(block, rest)
    function.blocks.append(rest)
    return rest
