"""The one place that knows which operand comes next, for every reader and writer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from spirkit.grammar.tables import CORE, ENUMS, Entry, Slot, Table, slot

_PAIRS = {
    "PairLiteralIntegerIdRef": (
        slot("LiteralContextDependentNumber", "Literal"),
        slot("IdRef", "Label"),
    ),
    "PairIdRefLiteralInteger": (slot("IdRef", "Target"), slot("LiteralInteger", "Member")),
    "PairIdRefIdRef": (slot("IdRef", "Variable"), slot("IdRef", "Parent")),
}


def walk(
    entry: Entry,
    operands: Sequence[Any],
    more: Callable[[int], bool],
    extended_set: Callable[[int], Table | None] = lambda _: None,
) -> Iterator[Slot]:
    """Yield the slot of each operand in turn.

    An operand can decide what follows it, so a reader appends each to `operands` before it asks
    for the next. `more(count)` says whether input remains after that many operands. A required
    slot is yielded even when none does, so that the caller can name it.
    """
    pending = list(reversed(entry.slots))
    count = 0
    while pending:
        current = pending.pop()
        if current.quantifier and not more(count):
            continue
        if current.quantifier == "*":
            pending.append(current)
        if current.kind in _PAIRS:
            pending += reversed(_PAIRS[current.kind])
            continue
        yield current
        operand = operands[count]
        count += 1
        if table := ENUMS.get(current.kind):
            number = operand if isinstance(operand, int) else table.to_number(operand)
            for member in reversed(table.members(number)):
                pending += reversed(member.slots)
        elif current.kind == "LiteralSpecConstantOpInteger":
            pending = list(reversed(CORE.by_number[operand].slots))
        elif current.kind == "LiteralExtInstInteger" and (table := extended_set(operands[0])):
            pending = list(reversed(table.by_number[operand].slots))


def named_slots(entry: Entry, operands: Sequence[Any]) -> list[Slot]:
    """The slots of a complete list of operands. Raises IndexError if a required one is missing."""
    return list(walk(entry, operands, lambda count: count < len(operands)))
