"""What a unit holds, without repetition. Checks on a large module then look at little of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from spirkit.grammar import traits
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction

_MAY_HOLD_SAMPLER = ("SampledImage", "Variable", "Phi", "Select", "CopyObject")
_DETAILS: dict[str, Callable[[Any], Iterable[Any]]] = {
    **dict.fromkeys(
        traits.ACCESS_CHAINS, lambda operands: [getattr(o, "data", None) for o in operands]
    ),
    **dict.fromkeys(_MAY_HOLD_SAMPLER, partial(map, type)),
    "FunctionCall": lambda operands: (*operands[:1], *map(type, operands)),
}
"""What matters of the operands besides their types: which member, literal or function they are."""


class Survey(NamedTuple):
    global_values: list[Instruction]
    kinds: list[Instruction]
    """Of instructions that are alike in opcode, types, literals and decorations, the first."""


def survey(unit: Unit) -> Survey:
    first: dict[Any, Instruction] = {}
    name = repeat("type")
    for function in unit.functions:
        for each in function.instructions():
            op, operands = each.op, each.operands
            key = (op, each.type, each.decorations, *map(getattr, operands, name, operands))
            first.setdefault((key, *_DETAILS[op](operands)) if op in _DETAILS else key, each)
    return Survey(unit.global_values(), list(first.values()))
