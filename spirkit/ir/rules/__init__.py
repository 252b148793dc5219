"""The operand and result types of each instruction. The builder and the verifier both apply them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from spirkit.errors import VerifyError
from spirkit.grammar import ENUMS, INSTRUCTIONS, Slot, named_slots, spelling, traits
from spirkit.ir.rules import composites, core, extended, images
from spirkit.ir.rules.needs import RESULT, Check, Need, Use
from spirkit.ir.types import Type, void
from spirkit.ir.values import Constant, Function, Value

_SIGNATURES: dict[str, tuple[Need, ...]] = {
    op: needs
    for table in (core.SIGNATURES, extended.SIGNATURES, images.SIGNATURES)
    for ops, needs in table.items()
    for op in ops.split()
}
"""What the result needs to be, then each operand that is a value. The last one repeats."""
_CHECKS: dict[str, Check] = {
    op: check
    for table in (composites.CHECKS, images.CHECKS)
    for ops, check in table.items()
    for op in ops.split()
}
"""For what a signature cannot say."""


def check_types(op: str, type: Type, operands: Sequence[Any]) -> None:
    """Raises VerifyError. Most instructions repeat one seen before in all that matters here."""
    if op == "FunctionCall" and operands and isinstance(operands[0], Function):
        shapes = [operands[0].signature, *(getattr(o, "type", o) for o in operands[1:])]
    elif op in traits.ACCESS_CHAINS:
        shapes = [o if o.__class__ is Constant else getattr(o, "type", o) for o in operands]
    else:
        shapes = [getattr(o, "type", o) for o in operands]
    _check(op, type, *shapes)


@lru_cache(maxsize=1 << 14, typed=True)
def _check(op: str, type: Type, *operands: Any) -> None:
    use = Use(op, type, operands, _slots(op, type, operands))
    if needs := _SIGNATURES.get(op):
        places = [index for index, slot in enumerate(use.slots) if slot.is_id]
        listed = [
            *zip(places, [*needs[1:], *needs[-1:] * len(places)], strict=False),
            (RESULT, needs[0]),
        ]
        # What stands alone comes first, since the others lean on it.
        for place, need in sorted(listed, key=lambda pair: bool(pair[1].refers_to)):
            use.require(place, need)
    if op in _CHECKS:
        _CHECKS[op](use)


def _slots(op: str, type: Type, operands: tuple[Any, ...]) -> list[Slot]:
    entry = INSTRUCTIONS[op]
    try:
        slots = named_slots(entry, operands)
    except (IndexError, KeyError, TypeError):
        slots = []
    if len(slots) != len(operands) or (
        entry.slots and not operands and not entry.slots[0].quantifier
    ):
        listed = ", ".join(slot.name + slot.quantifier for slot in entry.slots) or "no operands"
        raise VerifyError(
            f"{spelling(op)} takes {listed}; these {len(operands)} operands do not fit that"
        )
    for slot, operand in zip(slots, operands, strict=True):
        kinds = (
            (Type, Value) if slot.is_id else (str, frozenset) if slot.kind in ENUMS else (int, str)
        )
        if not isinstance(operand, kinds) or operand is void:
            wanted = "a value" if slot.is_id else f"a {slot.kind}"
            raise VerifyError(f"{spelling(op)} needs {wanted} as `{slot.name}`, not {operand!r}")
    return slots
