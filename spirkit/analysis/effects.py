"""What an instruction does besides computing its result."""

from __future__ import annotations

from spirkit.grammar import traits
from spirkit.ir.values import Instruction


def is_volatile(access: Instruction) -> bool:
    return any(isinstance(each, frozenset) and "Volatile" in each for each in access.operands)


def only_reads(instruction: Instruction) -> bool:
    return instruction.op in traits.READS_MEMORY and not is_volatile(instruction)


def has_effect(instruction: Instruction) -> bool:
    return instruction.op not in traits.PURE and not only_reads(instruction)
