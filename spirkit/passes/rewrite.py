"""The walk that most passes share: offer each instruction to a rule."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from spirkit.errors import ModuleError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.flow import reverse_postorder
from spirkit.ir.types import void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction

Rule = Callable[[Builder, Instruction], Expr | None]
"""Emits what replaces an instruction, and returns its result. None keeps the instruction."""


def by_opcode(rules: Mapping[str, Rule]) -> Rule:
    return lambda b, old: rules[old.op](b, old) if old.op in rules else None


def erase(b: Builder, _: Instruction) -> Expr:
    return b.undef(void)


def rewrite(unit: Unit, rule: Rule) -> None:
    for function in list(unit.functions):
        rewrite_function(unit, function, rule)


def rewrite_function(unit: Unit, function: Function, rule: Rule) -> None:
    """A rule sees definitions before their uses, and may emit control flow. It sees no phis."""
    for block in reverse_postorder(function):
        rewrite_block(unit, function, block, rule)


def rewrite_block(unit: Unit, function: Function, block: Block, rule: Rule) -> None:
    b = Builder(unit, function, block)
    waiting, block.body = block.body, []
    for old in waiting:
        b.origin = old.origin
        try:
            new = rule(b, old)
        except ModuleError as error:
            error.origin = old.origin if error.origin is None else error.origin
            raise
        if new is None:
            b.block.append(old)
        else:
            old.replace_uses(new.value)
            old.detach()
    if b.block is not block:
        for successor in b.block.successors:
            successor.rename_predecessor(block, b.block)
