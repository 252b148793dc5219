"""Reads assembly text, as `spirv-dis` writes it. Ids are numbered as `spirv-as` numbers them."""

from __future__ import annotations

import re
from difflib import get_close_matches
from typing import Any, NoReturn

from spirkit.base import limits
from spirkit.codec.context import Definitions
from spirkit.codec.listing import LATEST_VERSION, Listing, Number, Record
from spirkit.codec.literals import FLOAT_WORD, WORD, NumberType, parse_number, unquote
from spirkit.errors import ReadError
from spirkit.grammar import CORE, ENUMS, Entry, Slot, Table, Version, walk

_TOKEN = re.compile(r';[^\n]*|("(?:[^"\\]++|\\.)*+"|"|=|[^\s;"=]+)', re.S)
_OPCODE = re.compile("Op[A-Z]")
_GENERATORS = {"LLVM LLVM SPIR-V Backend": "43"}
"""The one whose defects repair has to know of, as `spirv-dis` writes it."""


def assemble(text: str, file: str = "<text>", version: Version | None = None) -> Listing:
    """Without `version`, it is the lowest that will do, and at least that of a `; Version:` comment."""
    limits.check_size(len(text), f"{file}: the text")
    parser = _Parser(text, file)
    records = parser.records()
    if version is None:
        stated = re.search(r"^[ \t]*;[ \t]*Version:[ \t]*([0-9])\.([0-9])", text[:1000], re.M)
        version = max(
            _lowest_version(records), (int(stated[1]), int(stated[2])) if stated else (1, 0)
        )
    if not (1, 0) <= version <= LATEST_VERSION:
        raise ReadError("{}: SPIR-V has the versions 1.0 to 1.6, not {}.{}".format(file, *version))
    tool = re.search(r"^; Generator: (.*); ([0-9]{1,4})\s*$", text[:1000], re.M)
    number = _GENERATORS.get(tool[1], tool[1]) if tool else ""
    generator = (
        int(number) << 16 | int(tool[2]) if tool and re.fullmatch("[0-9]{1,4}", number) else 0
    )
    return Listing(version, generator, len(parser.ids) + 1, records)


def _lowest_version(records: list[Record]) -> Version:
    extensions = {record.operands[0] for record in records if record.entry.name == "Extension"}
    used = {record.entry for record in records}
    for record in records:
        for slot, operand in zip(record.slots, record.operands, strict=True):
            used.update(ENUMS[slot.kind].members(operand) if slot.kind in ENUMS else ())
    return max(
        [
            (1, 0),
            *(e.version for e in used if e.version and not extensions.intersection(e.extensions)),
        ]
    )


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = text, file
        found = [match for match in _TOKEN.finditer(text) if match[1]]
        self.tokens = [match[1] for match in found] + ["", ""]
        self.offsets = [match.start() for match in found] + [len(text.rstrip())]
        self.next = 0
        self.ids: dict[str, int] = {}
        self.definitions = Definitions()

    def fail(self, message: str, token: int | None = None) -> NoReturn:
        """By default at the token just taken."""
        offset = self.offsets[min(self.next - 1 if token is None else token, len(self.offsets) - 1)]
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.text.count("\n", 0, offset) + 1
        raise ReadError(f"{self.file}:{line}:{offset - start + 1}: {message}")

    def take(self) -> str:
        self.next += 1
        return self.tokens[self.next - 1]

    def has_operand(self, _: int = 0) -> bool:
        token = self.tokens[self.next]
        return bool(token) and self.tokens[self.next + 1] != "=" and not _OPCODE.match(token)

    def records(self) -> list[Record]:
        records = []
        while self.tokens[self.next]:
            records.append(self.record())
            self.definitions[records[-1].id] = records[-1]
        return records

    def record(self) -> Record:
        start, result = self.next, None
        if self.tokens[start + 1] == "=":
            result, self.next = start, start + 2
        name = self.take()
        if not _OPCODE.match(name):
            self.fail(
                f"expected an instruction, got {name[:40]!r}; does the one before have too many operands?"
            )
        entry = self.choose(CORE, name[2:], "an instruction", "Op")
        if entry.has_result != (result is not None):
            self.fail(
                f"{name} needs a result: %name = {name}"
                if entry.has_result
                else f"{name} has no result"
            )
        type = self.id(self.operand_token(entry, "Result Type")) if entry.has_type else 0
        id = 0 if result is None else self.id(self.tokens[result], result)
        if id and id in self.definitions:
            self.fail(f"{self.tokens[start]} is defined twice", start)
        operands: list[Any] = []
        slots = []
        for slot in walk(entry, operands, self.has_operand, self.definitions.extended_set):
            operands.append(
                self.operand(slot, self.operand_token(entry, slot.name), type, operands)
            )
            slots.append(slot)
        return Record(entry, type, id, operands, tuple(slots))

    def operand_token(self, entry: Entry, name: str) -> str:
        if not self.has_operand():
            self.fail(f"Op{entry.name} lacks its operand {name} after this")
        return self.take()

    def id(self, token: str, position: int | None = None) -> int:
        if not token.startswith("%") or len(token) == 1:
            self.fail(f"expected an id such as %name, got {token[:40]!r}", position)
        if len(self.ids) + 1 >= limits.ID_BOUND:
            self.fail(f"the module has more ids than the limit of {limits.ID_BOUND}", position)
        return self.ids.setdefault(token, len(self.ids) + 1)

    def choose(self, table: Table, name: str, what: str, prefix: str = "") -> Entry:
        if name not in table.by_name:
            advice = "".join(
                f"; did you mean {prefix}{m}?"
                for m in get_close_matches(name[:60], table.by_name, 1)
            )
            self.fail(f"{prefix + name[:60]!r} is not {what}{advice}")
        return table.by_name[name]

    def number(self, token: str, type: NumberType) -> Number:
        try:
            return parse_number(token, type)
        except ValueError as error:
            self.fail(f"{token[:40]!r} {error}")

    def operand(self, slot: Slot, token: str, type: int, earlier: list[Any]) -> Any:
        if slot.is_id:
            return self.id(token)
        if slot.kind == "LiteralString":
            if not token.startswith('"') or len(token) == 1 or "\0" in token:
                self.fail(
                    "this string is never closed"
                    if token == '"'
                    else f"expected a string in quotes, got {token[:40]!r}"
                )
            return unquote(token)
        if table := ENUMS.get(slot.kind):
            return self.enumerant(table, token)
        if slot.kind == "LiteralSpecConstantOpInteger":
            return self.choose(CORE, token, "an instruction's name without Op").number
        if slot.kind == "LiteralExtInstInteger" and (
            table := self.located(self.definitions.extended_set, earlier[0])
        ):
            return self.choose(table, token, f"an instruction of {table.name}").number
        if slot.kind != "LiteralContextDependentNumber":
            return self.number(
                token.removeprefix("!"), FLOAT_WORD if slot.kind == "LiteralFloat" else WORD
            ).bits
        number_type = self.located(self.definitions.number_type, type, earlier and earlier[0])
        return (
            self.number(token[1:], WORD)
            if token.startswith("!") and number_type.words == 1
            else self.number(token, number_type)
        )

    def located(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except ReadError as error:
            self.fail(str(error))

    def enumerant(self, table: Table, token: str) -> int:
        if not token.startswith("!"):
            names = token.split("|") if table.is_mask else [token]
            return sum({self.choose(table, name, f"a known {table.name}").number for name in names})
        number = self.number(token[1:], WORD).bits
        try:
            table.members(number)
        except KeyError:
            self.fail(f"{number} is not a known {table.name}")
        return number
