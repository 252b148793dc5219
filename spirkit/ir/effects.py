"""Which instructions do nothing but compute their result."""

from __future__ import annotations

from functools import cache

from spirkit.grammar import INSTRUCTIONS
from spirkit.ir.values import Instruction

_PURE_CATEGORIES = ("Arithmetic", "Bit", "Composite", "Conversion", "Relational_and_Logical")
_PURE = {"Phi", "Variable", "SampledImage", "Image", "PtrEqual", "PtrNotEqual", "PtrDiff"}
_READS = {"Load", "ImageRead", "ImageFetch", "ImageSampleExplicitLod"}
_WRITING_FUNCTIONS = (
    *("vstore", "printf", "prefetch", "fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"),
    *("Modf", "Frexp"),
)


@cache
def is_pure(op: str) -> bool:
    """Whether the result depends on the operands alone, and nothing else happens."""
    _, extended, name = op.partition(".")
    if extended:
        return not name.startswith((*_WRITING_FUNCTIONS, "vload"))
    return (
        op in _PURE
        or op.endswith("AccessChain")
        or op.startswith("ImageQuery")
        or INSTRUCTIONS[op].category in _PURE_CATEGORIES
    )


def only_reads(instruction: Instruction) -> bool:
    volatile = any(isinstance(o, frozenset) and "Volatile" in o for o in instruction.operands)
    return (instruction.op in _READS or instruction.op.startswith("cl.vload")) and not volatile


def has_effect(instruction: Instruction) -> bool:
    return not is_pure(instruction.op) and not only_reads(instruction)
