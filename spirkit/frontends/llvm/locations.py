"""Carries source lines through LLVM's SPIR-V back end, which writes no OpLine for `-g`.

In the IR, each instruction with a location gets a call of a marker before it. In the SPIR-V, those
calls become OpLines.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from spirkit.codec.binary import decode, encode
from spirkit.codec.listing import Listing, Record
from spirkit.grammar import CORE, named_slots

_MARKER = "spirkit.line"
_BEFORE_STRINGS = ("Mode-Setting", "Extension")
_LOCATED = re.compile(r"^  (?!.* = (?:phi|alloca) )[%a-z].*, !dbg !(\d+)", re.M)
_LOCATION = re.compile(
    r"^!(\d+) = .*DILocation\(line: ([1-9]\d*), column: (\d+), scope: !(\d+)", re.M
)
_SCOPE = re.compile(r"^!(\d+) = .*\bfile: !(\d+)", re.M)
_FILE = re.compile(r'^!(\d+) = !DIFile\(filename: "([^"]*)"', re.M)


class Location(NamedTuple):
    file: str
    line: int
    column: int


def mark_lines(ir: str) -> tuple[str, dict[int, Location]]:
    """The IR with markers, and the location that each marker's number stands for."""
    files, scopes = dict(_FILE.findall(ir)), dict(_SCOPE.findall(ir))
    locations = {
        int(number): Location(unescaped(files[scopes[scope]]), int(line), int(column))
        for number, line, column, scope in _LOCATION.findall(ir)
        if scope in scopes
    }

    def marked(instruction: re.Match[str]) -> str:
        if int(instruction[1]) not in locations:
            return instruction[0]
        return f"  call spir_func void @{_MARKER}(i32 {instruction[1]})\n{instruction[0]}"

    if not locations:
        return ir, {}
    return f"{_LOCATED.sub(marked, ir)}\ndeclare spir_func void @{_MARKER}(i32)\n", locations


def unescaped(name: str) -> str:
    """A name or a string of LLVM IR, with its hexadecimal escapes undone."""
    data = re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes.fromhex(code[1].decode()), name.encode())
    return data.decode(errors="replace")


def restore_lines(binary: bytes, locations: dict[int, Location]) -> bytes:
    if not locations:
        return binary
    listing = decode(binary)
    by_id = {record.id: record for record in listing.records}
    names = (record for record in listing.records if record.entry.name == "Name")
    markers = [record.operands[0] for record in names if record.operands[1] == _MARKER]
    paths = dict.fromkeys(each.file for each in locations.values())
    files = {path: id for id, path in enumerate(paths, listing.bound)}

    def restored(record: Record) -> Record:
        if record.entry.name != "FunctionCall" or record.operands[0] not in markers:
            return record
        file, line, column = locations[by_id[record.operands[1]].operands[0].bits]
        return _record("Line", 0, files[file], line, column)

    return encode(with_strings(replace(listing, records=[*map(restored, listing.records)]), files))


def with_strings(listing: Listing, strings: Collection[str]) -> Listing:
    """The listing with more OpStrings, whose ids count from its bound."""
    records = list(listing.records)
    start = next(i for i, each in enumerate(records) if each.entry.category not in _BEFORE_STRINGS)
    records[start:start] = [_record("String", *each) for each in enumerate(strings, listing.bound)]
    lines = {position + len(strings): line for position, line in listing.source_lines.items()}
    return replace(listing, records=records, bound=listing.bound + len(strings), source_lines=lines)


def _record(op: str, id: int, *operands: Any) -> Record:
    entry = CORE.by_name[op]
    return Record(entry, 0, id, list(operands), tuple(named_slots(entry, operands)))
