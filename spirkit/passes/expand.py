"""Spells out valid instructions that some drivers fail on, and drops hints that few know."""

from __future__ import annotations

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction
from spirkit.passes.rewrite import Rule, by_opcode, erase, rewrite


_HINTS = ("Uniform", "NonUniform", "RelaxedPrecision", "UserSemantic", "UserTypeGOOGLE")


def expand(unit: Unit) -> None:
    rewrite(unit, by_opcode(_RULES))
    for function in unit.functions:
        for node in (function, *function.parameters, *function.instructions()):
            node.undecorate(*_HINTS)


def _add_carry(b: Builder, old: Instruction) -> Expr:
    x, y = (b(operand).unsigned for operand in old.operands)
    total = x + y
    return b.op("CompositeConstruct", old.type, total, (total < x).to(x.type))


def _subtract_borrow(b: Builder, old: Instruction) -> Expr:
    x, y = (b(operand).unsigned for operand in old.operands)
    return b.op("CompositeConstruct", old.type, x - y, (x < y).to(x.type))


def _multiply_extended(b: Builder, old: Instruction) -> Expr:
    x, y = map(b, old.operands)
    return b.op("CompositeConstruct", old.type, x * y, b.math(f"{old.op[0].lower()}_mul_hi", x, y))


_RULES: dict[str, Rule] = {
    "IAddCarry": _add_carry,
    "ISubBorrow": _subtract_borrow,
    "UMulExtended": _multiply_extended,
    "SMulExtended": _multiply_extended,
    "ExpectKHR": lambda b, old: b(old.operands[0]),
    "AssumeTrueKHR": erase,
}
