"""What an instruction does besides computing its result."""

from __future__ import annotations

from spirkit.grammar import traits
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction, Value


def is_volatile(access: Instruction) -> bool:
    return any(isinstance(each, frozenset) and "Volatile" in each for each in access.operands)


def only_reads(instruction: Instruction) -> bool:
    return instruction.op in traits.READS_MEMORY and not is_volatile(instruction)


def has_effect(instruction: Instruction) -> bool:
    return instruction.op not in traits.PURE and not only_reads(instruction)


WRITES = traits.STORES | traits.VECTOR_STORES | traits.RETURNS_THROUGH_POINTER
"""They write through their first pointer, and do not read through it."""


def pointers_of(instruction: Instruction) -> list[Value]:
    return [
        each for each in instruction.operands if isinstance(each, Value) and storage_of(each.type)
    ]


def read_through(instruction: Instruction) -> list[Value]:
    """The pointers through which an instruction may read."""
    if instruction.op in traits.PURE or instruction.op == "Store":
        return []
    pointers = pointers_of(instruction)
    return pointers[1:] if instruction.op in WRITES else pointers


def written_through(instruction: Instruction) -> list[Value]:
    """The pointers through which an instruction may write, or see another's writes."""
    pointers = pointers_of(instruction) if has_effect(instruction) else []
    return pointers[:1] if instruction.op in WRITES else pointers
