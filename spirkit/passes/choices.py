"""Turns short branches into selects, which lanes and rows can take without masks.

    before                              after
    if (a > b) { t = a; a = b; }        t = a > b ? a : t;  a = a > b ? b : a;

Both ways then run, so they may neither touch memory nor trap.
"""

from __future__ import annotations

from collections.abc import Container

from spirkit.analysis.ranges import may_trap
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Value
from spirkit.passes.cleanup import cleanup_function

_LONGEST_ARM = 24
"""Selects, which earlier branches may have left, do not count."""
_CHEAP_FUNCTIONS = {
    *(f"cl.{sign}_{name}" for sign in "su" for name in ("min", "max", "clamp", "abs")),
    *("cl.fmin", "cl.fmax", "cl.fmin_common", "cl.fmax_common", "cl.fabs", "cl.fma", "cl.mad"),
}


def select_for_branches(unit: Unit, function: Function, on_data: Container[Value]) -> None:
    """Only branches that are `on_data`. The function has to be cleaned up, and is left so."""
    forks = {block for block in function.blocks if block.body[-1] in on_data}
    while sum(_absorb_an_arm(unit, function, b) for b in function.blocks[::-1] if b in forks):
        ends = {block.body[-1] for block in forks if block.body}
        cleanup_function(unit, function)
        forks = {block for block in function.blocks if block.body[-1] in ends}


def _absorb_an_arm(unit: Unit, function: Function, fork: Block) -> bool:
    """Runs one way's block before the branch, where that leaves at most two ways."""
    if fork.body[-1].op != "BranchConditional" or len(fork.successors) != 2:
        return False
    condition, taken, untaken, *_ = fork.body[-1].operands
    for arm, other in (taken, untaken), (untaken, taken):
        if _may_run_anyway(arm, fork) and len({other, *arm.successors}) <= 2:
            b = Builder(unit, function, fork)
            fork.body.pop().detach()
            _merge(b, b(condition) if arm is taken else ~b(condition), arm, other)
            return True
    return False


def _may_run_anyway(arm: Block, fork: Block) -> bool:
    *body, end = arm.body
    if arm.predecessors != [fork] or arm.phis or end.op not in ("Branch", "BranchConditional"):
        return False
    # A select needs numbers, and a loop keeps its one way back.
    are_numbers = all(
        phi.type.bits or phi.type is boolean for after in arm.successors for phi in after.phis
    )
    work = sum(each.op != "Select" for each in body)
    is_short = work <= _LONGEST_ARM and all(map(_is_cheap, body))
    return are_numbers and is_short and fork not in arm.successors


def _is_cheap(each: Instruction) -> bool:
    if each.op in traits.INTEGER_DIVISIONS:
        return not may_trap(each)
    return each.op in _CHEAP_FUNCTIONS or each.op in traits.PURE - traits.EXTENDED


def _merge(b: Builder, enters: Expr, arm: Block, other: Block) -> None:
    *body, end = arm.body
    targets, test = arm.successors, end.operands[0]
    for each in body:
        b.block.append(each)
    for phi in (phi for after in targets for phi in after.phis):
        values = {source: value for value, source in phi.incoming}
        own = b(values.pop(arm))
        values[b.block] = b.select(enters, own, b(values.get(b.block, own.value))).value
        phi.set_incoming((value, source) for source, value in values.items())
    further = next((each for each in targets if each is not other), None)
    if further and len(targets) == 2:
        enters = b.select(enters, b(test) if further is end.operands[1] else ~b(test), False)
    end.detach()
    arm.body = [Instruction("Unreachable", end.type)]
    if further:
        b.do("BranchConditional", enters, further, other)
    else:
        b.do("Branch", other)
