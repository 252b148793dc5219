"""What the emulations share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, i32, i64
from spirkit.ir.values import Instruction

MOVES_LANES = {"VectorShuffle", "VectorExtractDynamic", "VectorInsertDynamic", "Select"}
MOVES_LANES |= {"cl.shuffle", "cl.shuffle2", "cl.select", "cl.bitselect"}


def singles(operands: list[Any]) -> list[Any]:
    """A pattern's operands, when each value has one part."""
    return [operand[0] if isinstance(operand, list) else operand for operand in operands]


def again(b: Builder, old: Instruction, type: Type, operands: Sequence[Any]) -> Expr:
    """The same instruction, with its rounding and saturation, on other operands."""
    twin = old.copy([o.value if isinstance(o, Expr) else o for o in operands], type)
    twin.undecorate("NoSignedWrap", "NoUnsignedWrap")
    return b(b.place(twin))


def regroup(lanes: Sequence[Expr], width: int, wanted: int) -> list[Expr]:
    """The bits of zero-extended integers of one width, as integers of another, in 32 or 64 bits."""
    type = i64 if wanted > 32 else i32
    if wanted <= width:
        fields = (lane.unsigned >> shift for lane in lanes for shift in range(0, width, wanted))
        return [field.to(type) & 2**wanted - 1 for field in fields]
    count = wanted // width
    shifted = [lane.unsigned.to(type) << index % count * width for index, lane in enumerate(lanes)]
    return [reduce(or_, shifted[start : start + count]) for start in range(0, len(lanes), count)]
