"""Words what a checked kernel has noted in its report. The native layer follows the same pieces."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from string import Formatter
from typing import NamedTuple

from spirkit.module import Module
from spirkit.passes.checks.findings import FIRST_VALUE, SLOTS, Checks, Place

_WITNESS = (("\n  first in work-item (", 1), (", ", 2), (", ", 3), ("); count: ", 0))


class Piece(NamedTuple):
    """Text, and then what one slot of a record holds."""

    text: str
    has_slot: bool = False
    slot: int = 0
    is_name: bool = False
    first_name: int = 0
    """A name's number counts from this one."""


class Wording(NamedTuple):
    pieces: tuple[Piece, ...]
    is_mistake: bool


class Wordings(NamedTuple):
    places: tuple[Wording, ...]
    names: tuple[str, ...]
    remarks: tuple[str, ...]
    """What is not checked in any launch."""

    @classmethod
    def of(cls, kernel: str, checks: Checks, module: Module) -> Wordings:
        head, lines = f"kernel {kernel!r}: ", module.disassembler

        def at(origin: int | None) -> str:
            return "" if origin is None else f"\n  at {lines.quoted(origin)}"

        def wording(place: Place) -> Wording:
            pieces = [
                Piece(head),
                *_pieces(place.wording, len(checks.names)),
                Piece(at(place.origin)),
            ]
            pieces += [Piece(text, True, slot) for text, slot in _WITNESS * place.is_mistake]
            return Wording((*pieces,), place.is_mistake)

        places = ("" if e.origin is None else lines.place(e.origin) for e in checks.places)
        remarks = (head + text + at(origin) for origin, text in checks.remarks)
        return cls((*map(wording, checks.places),), (*checks.names, *places), (*remarks,))

    def found_in(self, report: Sequence[int]) -> Iterator[tuple[str, bool]]:
        """The text of each place that has failed, with whether it is a mistake."""
        first: dict[Wording, list[int]] = {}  # An unrolled loop has one place several times.
        for number, wording in enumerate(self.places):
            count, *rest = report[number * SLOTS : (number + 1) * SLOTS]
            if count:
                first.setdefault(wording, [0, *rest])[0] += count
        for (pieces, is_mistake), record in first.items():
            yield "".join(e.text + self._shown(e, record[e.slot]) for e in pieces), is_mistake

    def _shown(self, piece: Piece, value: int) -> str:
        if not piece.is_name:
            return str(value) * piece.has_slot
        # A pointer that is not checked may have written anything there.
        number = piece.first_name + value
        return self.names[number] if 0 <= number < len(self.names) else "?"


def unbounded(kernel: str, argument: str) -> str:
    return f"kernel {kernel!r}: {argument!r} is shared virtual memory of an unknown size, and is not checked"


def _pieces(wording: str, names: int) -> Iterator[Piece]:
    for text, field, kind, _ in Formatter().parse(wording):
        slot = FIRST_VALUE + int(field) if field else 0
        yield Piece(text, bool(field), slot, bool(kind), names if kind == "place" else 0)
