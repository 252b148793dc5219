"""Makes every use of an image or a sampler name one argument or literal.

Drivers take no phi or select of these, and a strategy can specialise only on what it can name.
So a choice between them becomes a choice between small integers, and each use a switch.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from spirkit.errors import VerifyError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import i32, is_sampled_image, sampler, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Undef, Value, constant, defined_by
from spirkit.passes.cleanup import remove_dead_instructions
from spirkit.passes.handles import is_handle
from spirkit.passes.rewrite import rewrite_function


def dispatch(unit: Unit) -> None:
    """Afterwards an OpSampledImage also stands right before its only use."""
    for function in unit.functions:
        _split_sampled_images(unit, function)
        choices = [
            i for i in function.instructions() if i.op in traits.CHOICES and is_handle(i.type)
        ]
        _Dispatcher(choices).run(unit, function)
        remove_dead_instructions(function)


def _split_sampled_images(unit: Unit, function: Function) -> None:
    """A choice of sampled images becomes a choice of images and a choice of samplers."""
    halves: dict[Value, list[Value]] = {}

    def split(value: Value) -> list[Value]:
        if paired := defined_by(value, "SampledImage"):
            return list(paired.operands)
        if isinstance(value, Undef):
            return [Undef(value.type.children[0]), Undef(sampler)]
        if value not in halves:
            raise VerifyError("a sampled image is kept in memory or passed to an imported function")
        return halves[value]

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if old.op == "Select" and is_sampled_image(old.type):
            condition, chosen, other = old.operands
            pairs = zip(split(chosen), split(other), strict=True)
            halves[old] = [b.op("Select", x.type, condition, x, y).value for x, y in pairs]
        elif old.op == "Image":
            return b(split(old.operands[0])[0])
        elif old.operands and is_sampled_image(getattr(old.operands[0], "type", void)):
            paired = b.op("SampledImage", old.operands[0].type, *split(old.operands[0]))
            old.set_operands([paired.value, *old.operands[1:]])
        return None

    phis = [phi for block in function.blocks for phi in block.phis if is_sampled_image(phi.type)]
    for phi in phis:
        assert phi.block is not None
        types = (phi.type.children[0], sampler)
        halves[phi] = [phi.block.append(Instruction("Phi", type)) for type in types]
    rewrite_function(unit, function, rule)
    for phi in phis:
        for index, half in enumerate(halves[phi]):
            assert isinstance(half, Instruction)
            half.set_incoming((split(value)[index], parent) for value, parent in phi.incoming)
    remove_dead_instructions(function)


class _Dispatcher:
    def __init__(self, choices: list[Instruction]) -> None:
        self.choices = choices
        self.numbers: dict[Value, Value] = {}
        """The number of each root, and for each choice the number of the root that it chose."""
        self.roots: dict[Value, dict[Value, None]] = {choice: {} for choice in choices}

    def run(self, unit: Unit, function: Function) -> None:
        if not self.choices:
            return
        self.find_roots()
        twins = {
            phi: phi.block.append(Instruction("Phi", i32, (), phi.name))
            for phi in self.choices
            if phi.op == "Phi" and phi.block
        }
        self.numbers.update(twins.items())
        rewrite_function(unit, function, self.rule)
        for phi, twin in twins.items():
            twin.set_incoming((self.number(value), parent) for value, parent in phi.incoming)

    def find_roots(self) -> None:
        pending = list(self.choices)
        while pending:
            choice = pending.pop()
            found, before = self.roots[choice], len(self.roots[choice])
            for option in choice.operands[::2] if choice.op == "Phi" else choice.operands[1:]:
                found.update(
                    self.roots.get(option, {} if isinstance(option, Undef) else {option: None})
                )
            if len(found) > before:
                pending += [use for use in choice.uses if use in self.roots]

    def number(self, value: Value) -> Value:
        return self.numbers.setdefault(value, constant(i32, len(self.numbers)))

    def rule(self, b: Builder, old: Instruction) -> Expr | None:
        if old in self.roots:
            condition, chosen, other = old.operands
            self.numbers[old] = b.select(
                b(condition), b(self.number(chosen)), b(self.number(other))
            ).value
            return None
        paired = defined_by(old.operands[0], "SampledImage") if old.operands else None
        operands = [*(paired.operands if paired else ()), *old.operands]
        if old.op == "SampledImage" or not any(operand in self.roots for operand in operands):
            return None
        results = self.emit(b, old, paired, {})
        return results[0] if results else b.undef(void)

    def emit(
        self, b: Builder, use: Instruction, paired: Instruction | None, chosen: dict[Any, Value]
    ) -> list[Expr]:
        """A switch over the next choice that is still open, or else the instruction itself."""
        for operand in (*(paired.operands if paired else ()), *use.operands):
            if operand in self.roots and operand not in chosen:
                cases = {
                    b(self.number(root)).known or 0: partial(
                        self.emit, b, use, paired, chosen | {operand: root}
                    )
                    for root in self.roots[operand] or [Undef(operand.type)]
                }
                return b.match(b(self.numbers[operand]), cases)
        if paired:
            chosen[paired] = b.place(paired.copy(chosen.get(o, o) for o in paired.operands))
        result = b.place(use.copy(chosen.get(o, o) for o in use.operands))
        return [] if use.type is void else [b(result)]
