"""The binary form, in either byte order."""

from __future__ import annotations

import struct
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from spirkit.base import limits
from spirkit.base.collector import collector_paused
from spirkit.codec.context import Definitions
from spirkit.codec.listing import LATEST_VERSION, SURPLUS, ByteOrder, Listing, Number, Record
from spirkit.codec.other_formats import refuse_other_formats
from spirkit.errors import ReadError, UnknownCapabilityError
from spirkit.grammar import CORE, ENUMS, Entry, Slot, walk

MAGIC = 0x07230203
_HEADER_WORDS = 5
_DTYPES: dict[ByteOrder, str] = {"little": "<u4", "big": ">u4"}
_CHOOSERS = {*ENUMS, "LiteralExtInstInteger", "LiteralSpecConstantOpInteger"}
_SIZED = ("LiteralString", "LiteralContextDependentNumber")
_NAME = CORE.by_name["Name"]
"""By far the most common of the instructions that have no fixed shape."""


@collector_paused()
def decode(data: bytes) -> Listing:
    limits.check_size(len(data), "the module")
    order = next((o for o in _DTYPES if data[:4] == MAGIC.to_bytes(4, o)), None)
    if order is None:
        refuse_other_formats(data)
        start = f"starts with {data[:4]!r}" if data else "is empty"
        raise ReadError(f"this is not a SPIR-V binary: it {start}, not the magic number {MAGIC:#x}")
    if len(data) % 4 or len(data) < 4 * _HEADER_WORDS:
        raise ReadError(f"the module is truncated: {len(data)} bytes are no header and whole words")
    words: list[int] = np.frombuffer(data, _DTYPES[order]).tolist()
    _, version_word, generator, bound, schema = words[:_HEADER_WORDS]
    version = (version_word >> 16, version_word >> 8 & 0xFF)
    if version_word & 0xFF or not (1, 0) <= version <= LATEST_VERSION:
        raise ReadError(f"the version word {version_word:#010x} is not one of SPIR-V 1.0 to 1.6")
    if bound > limits.ID_BOUND:
        raise ReadError(f"the id bound {bound} is above the limit of {limits.ID_BOUND}")
    return Listing(version, generator, bound, _Decoder().records(words), schema, order)


class _Shapes(NamedTuple):
    entry: Entry
    head: int
    """How many words come before the operands."""
    key: Callable[[Any], Any]
    slots: dict[Any, tuple[Slot, ...]]


class _Decoder:
    def __init__(self) -> None:
        self.definitions = Definitions()
        # Walking the grammar is slow. Instructions with the same first word and the same
        # operands in the places that choose what follows have the same slots.
        self.shapes: dict[int, _Shapes] = {}
        self.places: dict[int, list[int]] = {}

    def records(self, words: list[int]) -> list[Record]:
        records: list[Record] = []
        start, definitions, shapes = _HEADER_WORDS, self.definitions, self.shapes
        new, total = tuple.__new__, len(words)
        try:
            while start < total:
                first = words[start]
                entry, head, key, known = shapes.get(first) or self.meet(first)
                body, end = start + head, start + (first >> 16)
                if end > total:
                    raise ReadError(f"the module is truncated in the middle of Op{entry.name}")
                type = words[start + 1] if entry.has_type else 0
                id = words[body - 1] if entry.has_result else 0
                operands = words[body:end]
                if (slots := known.get(key(operands))) is None:
                    operands, slots = self.parse(entry, type, operands)
                    self.remember(first, operands, slots)
                definitions[id] = record = new(Record, (entry, type, id, operands, slots))
                records.append(record)
                start = end
        except ReadError as error:
            raise error.__class__(
                f"instruction {len(records)}, at byte {4 * start}: {error}"
            ) from None
        return records

    def meet(self, first: int) -> _Shapes:
        entry = CORE.by_number.get(first & 0xFFFF)
        if entry is None:
            raise ReadError(f"SPIR-V has no opcode {first & 0xFFFF}")
        head = 1 + entry.has_type + entry.has_result
        if head > first >> 16:
            raise ReadError(f"a word count of {first >> 16} is too few for Op{entry.name}")
        return self.shapes.setdefault(first, _Shapes(entry, head, len, {}))

    def remember(self, first: int, operands: list[Any], slots: tuple[Slot, ...]) -> None:
        if slots is _NAME.slots or any(slot.kind in _SIZED for slot in slots):
            return
        places = [i for i, s in enumerate(slots) if s.kind in _CHOOSERS or s.name == "Set"]
        if first not in self.places and places:
            self.shapes[first] = self.shapes[first]._replace(key=itemgetter(*places))
        if self.places.setdefault(first, places) == places:
            _, _, key, known = self.shapes[first]
            known[key(operands)] = slots

    def parse(
        self, entry: Entry, type: int, words: list[int]
    ) -> tuple[list[Any], tuple[Slot, ...]]:
        if entry is _NAME:
            name, size = _decode_string(words[1:])
            if size == len(words) - 1:
                return [words[0], name], entry.slots
        operands: list[Any] = []
        slots: list[Slot] = []
        used = 0

        def more(_: int) -> bool:
            return used < len(words)

        try:
            for slot in walk(entry, operands, more, self.definitions.extended_set):
                operand: Any = words[used] if used < len(words) else None
                size = 1
                if slot.kind == "LiteralString":
                    operand, size = _decode_string(words[used:])
                elif slot.kind == "LiteralContextDependentNumber":
                    size = self.definitions.number_type(type, words and words[0]).words
                    parts = enumerate(words[used : used + min(size, 64)])
                    operand = Number(sum(word << 32 * i for i, word in parts), size)
                used += size
                if used > len(words):
                    raise ReadError(f"Op{entry.name} ends before its operand {slot.name} does")
                operands.append(operand)
                slots.append(slot)
        except KeyError:
            raise (UnknownCapabilityError if entry.name == "Capability" else ReadError)(
                f"Op{entry.name} has {operands[-1]} as its {slots[-1].name}, which is not a known one"
            ) from None
        # LLVM 22's back end adds its type to a null event, once for each use.
        if entry.name == "ConstantNull" and (len(words) == 1 or set(words) == {type}):
            return words, (SURPLUS,) * len(words)
        if used < len(words):
            raise ReadError(f"Op{entry.name} has {len(words) - used} more words than operands")
        return operands, tuple(slots)


def _decode_string(words: list[int]) -> tuple[str, int]:
    text = struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]
    return text.decode("utf-8", "surrogateescape"), len(text) // 4 + 1


def encode(listing: Listing, byte_order: ByteOrder | None = None) -> bytes:
    major, minor = listing.version
    words = [MAGIC, major << 16 | minor << 8, listing.generator, listing.bound, listing.schema]
    for entry, type, id, operands, _ in listing.records:
        body = [type] * entry.has_type + [id] * entry.has_result
        for operand in operands:
            if isinstance(operand, int):
                body.append(operand)
            elif isinstance(operand, str):
                text = operand.encode("utf-8", "surrogateescape")
                body += np.frombuffer(text + bytes(4 - len(text) % 4), "<u4").tolist()
            else:
                body += [operand.bits >> 32 * i & 0xFFFFFFFF for i in range(operand.words)]
        if len(body) >= 0xFFFF:
            raise ReadError(f"Op{entry.name} is longer than the 65,535 words that SPIR-V allows")
        words += [(len(body) + 1) << 16 | entry.number, *body]
    return np.array(words, _DTYPES[byte_order or listing.byte_order]).tobytes()
