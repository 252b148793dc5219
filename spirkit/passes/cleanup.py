"""Constant folding and the removal of dead code."""

from __future__ import annotations

from spirkit.analysis.effects import has_effect
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.flow import reverse_postorder
from spirkit.ir.simplify import simplify
from spirkit.ir.unit import Unit, callees_first
from spirkit.ir.values import ROUNDING_DECORATIONS, Block, Constant, Function, Instruction, Undef
from spirkit.passes.rewrite import erase, rewrite_function


def cleanup(unit: Unit) -> None:
    """Also drops merge and lifetime markers, which a kernel does not need and passes would break."""
    for function in unit.functions:
        if function.blocks:
            cleanup_function(unit, function)
    remove_dead_functions(unit)


def cleanup_function(unit: Unit, function: Function) -> None:
    remove_unreachable_blocks(function)
    rewrite_function(unit, function, _fold)
    while remove_unreachable_blocks(function) | _remove_trivial_phis(function):
        rewrite_function(unit, function, _fold)
    _merge_blocks(function)
    remove_dead_instructions(function)


def _fold(b: Builder, old: Instruction) -> Expr | None:
    if old.op in traits.MARKERS:
        return erase(b, old)
    if old.op in ("BranchConditional", "Switch"):
        return _fold_branch(b, old)
    if old.decorations and any(
        decoration[0] in ROUNDING_DECORATIONS for decoration in old.decorations
    ):
        return None
    result = simplify(old.op, old.type, old.operands)
    return None if result is None else b(result)


def _fold_branch(b: Builder, branch: Instruction) -> Expr | None:
    selector, first, *rest = branch.operands
    targets = {operand for operand in branch.operands if isinstance(operand, Block)}
    if isinstance(selector, Constant) and branch.op == "Switch":
        taken = dict(zip(rest[::2], rest[1::2], strict=True)).get(selector.data, first)
    elif isinstance(selector, Constant):
        taken = first if selector.data else rest[0]
    elif len(targets) == 1:
        taken = first
    else:
        return None
    for target in targets - {taken}:
        _forget_predecessor(target, b.block)
    return b.do("Branch", taken)


def _forget_predecessor(block: Block, predecessor: Block) -> None:
    for phi in block.phis:
        phi.set_incoming(pair for pair in phi.incoming if pair[1] is not predecessor)


def remove_unreachable_blocks(function: Function) -> bool:
    """Also puts the others in reverse postorder."""
    reachable = reverse_postorder(function)
    dead = set(function.blocks).difference(reachable)
    for block in dead:
        for successor in block.successors:
            _forget_predecessor(successor, block)
    for block in dead:
        for instruction in (*block.phis, *block.body):
            instruction.detach()
    function.blocks = reachable
    return bool(dead)


def _remove_trivial_phis(function: Function) -> bool:
    pending = [phi for block in reversed(function.blocks) for phi in block.phis]
    changed = False
    while pending:
        phi = pending.pop()
        sources = set(phi.operands[::2]) - {phi}
        if phi.block is not None and len(sources) <= 1:
            pending += [use for use in phi.uses if use.op == "Phi"]
            phi.replace_uses(sources.pop() if sources else Undef(phi.type))
            phi.detach()
            changed = True
    for block in function.blocks:
        block.phis = [phi for phi in block.phis if phi.block]
    return changed


def _merge_blocks(function: Function) -> None:
    absorbed = set()
    for block in function.blocks:
        while block not in absorbed and block.body[-1].op == "Branch":
            (follower,) = block.successors
            if follower.predecessors != [block] or follower is block or follower.phis:
                break
            block.body.pop().detach()
            for instruction in follower.body:
                block.append(instruction)
            follower.replace_uses(block)
            absorbed.add(follower)
    function.blocks = [block for block in function.blocks if block not in absorbed]


def remove_dead_instructions(function: Function) -> None:
    pending = [instruction for instruction in function.instructions() if has_effect(instruction)]
    live = set(pending)
    while pending:
        for operand in pending.pop().operands:
            if isinstance(operand, Instruction) and operand not in live:
                live.add(operand)
                pending.append(operand)
    for instruction in function.instructions():
        if instruction not in live:
            instruction.detach()
    function.variables = [variable for variable in function.variables if variable in live]
    for block in function.blocks:
        block.phis = [phi for phi in block.phis if phi in live]
        block.body = [instruction for instruction in block.body if instruction in live]


def remove_dead_functions(unit: Unit) -> None:
    live = callees_first(*(entry.function for entry in unit.entry_points))
    for function in set(unit.functions).difference(live):
        for instruction in function.instructions():
            instruction.detach()
    unit.functions = live
    unit.helpers.clear()
