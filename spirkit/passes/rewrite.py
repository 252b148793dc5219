"""The walk that most passes share: offer each instruction to a rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from spirkit.errors import ModuleError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.flow import reverse_postorder
from spirkit.ir.types import Type, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Value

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


@contextmanager
def inserting(unit: Unit, function: Function, block: Block, position: int) -> Iterator[Builder]:
    """A builder for straight code before this position of the block's body. -1 is its branch."""
    block.body, rest = block.body[:position], block.body[position:]
    yield Builder(unit, function, block)
    block.body += rest


def phi_beside(old: Instruction, type: Type) -> Instruction:
    """It has no operands until `fill_phi`, since a loop computes them from the phi itself."""
    assert old.block
    return old.block.append(Instruction("Phi", type, (), old.name))


def fill_phi(
    unit: Unit,
    function: Function,
    phi: Instruction,
    old: Instruction,
    convert: Callable[[Builder, Value], Expr],
) -> None:
    """Gives it what each edge brings to the old one, converted at the start of that edge."""
    for value, source in old.incoming:
        with inserting(unit, function, source, -1) as b:
            phi.set_incoming([*phi.incoming, (convert(b, value).value, source)])
