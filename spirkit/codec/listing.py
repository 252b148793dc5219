"""A module exactly as written: a header and a flat list of instructions that refer by id."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from spirkit.grammar import Entry, Slot, Version

ByteOrder = Literal["little", "big"]
LATEST_VERSION = (1, 6)
TRANSLATOR, LLVM_BACK_END = 6, 43
"""The two writers of SPIR-V from LLVM IR, in the registry of generators."""
SURPLUS = Slot("LiteralInteger", "surplus word", "", False)


class Number(NamedTuple):
    """A literal whose size follows from a type."""

    bits: int
    words: int


class Record(NamedTuple):
    """One instruction. `type` and `id` are zero where it has none."""

    entry: Entry
    type: int
    id: int
    operands: list[Any]
    """Ids, enumerants and one-word literals as integers, then strings and Numbers."""
    slots: tuple[Slot, ...]


@dataclass(frozen=True, eq=False)
class Listing:
    version: Version
    generator: int
    bound: int
    records: list[Record]
    schema: int = 0
    byte_order: ByteOrder = "little"
    source_lines: Mapping[int, str] = field(default_factory=dict)
    """By position, the place in Python or GLSL that an instruction comes from, above that line's text."""
