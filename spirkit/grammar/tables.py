"""The generated tables, as objects."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

Version = tuple[int, int]
SET_OF_PREFIX = {"cl": "OpenCL.std", "glsl": "GLSL.std.450"}
_OF_SAMPLERS = ("SamplerAddressingMode", "SamplerFilterMode")
"""The Khronos translator writes any bits of a literal sampler, such as -1 for no filter."""
_DEBUG_SETS = ("DebugInfo", "OpenCL.DebugInfo.100")


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    """The place of one operand."""

    kind: str
    name: str
    quantifier: str
    """Empty for a required operand, `?` for an optional one, `*` for any number."""
    is_id: bool


@cache
def slot(kind: str, name: str = "", quantifier: str = "") -> Slot:
    return Slot(kind, name or kind, quantifier, kind.startswith("Id"))


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """An instruction with its operands, or an enumerant with the operands that it adds."""

    name: str
    number: int
    slots: tuple[Slot, ...]
    has_type: bool
    has_result: bool
    category: str
    version: Version | None
    """The first version with this in its core; None if only an extension provides it."""
    capabilities: tuple[str, ...]
    """Any one of these enables it."""
    extensions: tuple[str, ...]


class _AnyNumber(dict[int, Entry]):
    """Gives a number without a name the one that assembly text has for it."""

    def __missing__(self, number: int) -> Entry:
        return Entry(f"!{number}", number, (), False, False, "", (1, 0), (), ())


class Table:
    """An instruction set or an enumeration."""

    def __init__(self, name: str, rows: list[Any], is_mask: bool) -> None:
        self.name = name
        self.is_mask = is_mask
        self.by_name: dict[str, Entry] = {}
        # Producers put numbers of their own into debug information, which nothing here reads.
        is_open = name in _OF_SAMPLERS or (name.rpartition(":")[0] in _DEBUG_SETS and not is_mask)
        self.by_number: dict[int, Entry] = _AnyNumber() if is_open else {}
        prefix = "Op" if name == "core" else ""
        for title, number, operands, category, version, capabilities, extensions, aliases in rows:
            kinds = [kind for kind, _, _ in operands]
            has_type, has_result = "IdResultType" in kinds, "IdResult" in kinds
            entry = Entry(
                title.removeprefix(prefix),
                number,
                tuple(slot(*operand) for operand in operands[has_type + has_result :]),
                has_type,
                has_result,
                category,
                None if version == "None" else (int(version[0]), int(version[2])),
                tuple(capabilities),
                tuple(extensions),
            )
            self.by_number.setdefault(number, entry)
            for alias in (title, *aliases):
                self.by_name[alias.removeprefix(prefix)] = entry

    def members(self, number: int) -> list[Entry]:
        """The enumerant with this number, or the bits of a mask. Raises KeyError if unknown."""
        if not self.is_mask:
            return [self.by_number[number]]
        return [self.by_number[1 << bit] for bit in range(number.bit_length()) if number >> bit & 1]

    def to_names(self, number: int) -> str | frozenset[str]:
        members = self.members(number)
        return frozenset(m.name for m in members) if self.is_mask else members[0].name

    def to_number(self, names: str | Iterable[str]) -> int:
        listed = {names} if isinstance(names, str) else names
        return sum({self.by_name[name].number for name in listed})


def _load() -> tuple[dict[str, Table], dict[str, Table]]:
    sets: dict[str, Table] = {}
    enums: dict[str, Table] = {}
    tables = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    for name in _DEBUG_SETS:
        _give_own_copies(tables, name)
    for title, rows in tables.items():
        category, _, name = title.partition(" ")
        if category != "Credit":
            group = sets if category == "Instructions" else enums
            group[name] = Table(name, rows, category == "BitEnum")
    return sets, enums


def _give_own_copies(tables: dict[str, Any], debug_set: str) -> None:
    """Of the core's enumerations that the set uses, so that they can take any number there."""
    for row in tables[f"Instructions {debug_set}"]:
        for operand in row[2]:
            if ":" not in operand[0] and (rows := tables.get(f"ValueEnum {operand[0]}")):
                operand[0] = f"{debug_set}:{operand[0]}"
                tables[f"ValueEnum {operand[0]}"] = rows


EXTENDED, ENUMS = _load()
CORE = EXTENDED.pop("core")
INSTRUCTIONS = CORE.by_name | {
    f"{prefix}.{name}": entry
    for prefix, set_name in SET_OF_PREFIX.items()
    for name, entry in EXTENDED[set_name].by_name.items()
}


def spelling(op: str) -> str:
    """An instruction's name as the specifications write it."""
    prefix, dot, name = op.partition(".")
    return f"{SET_OF_PREFIX[prefix]} {name}" if dot else f"Op{op}"


def implied_capabilities(declared: Iterable[str]) -> frozenset[str]:
    """These capabilities and all that declaring them declares too."""
    found: set[str] = set()
    pending = list(declared)
    while pending:
        entry = ENUMS["Capability"].by_name[pending.pop()]
        if entry.name not in found:
            found.add(entry.name)
            pending += entry.capabilities
    return frozenset(found)
