"""Assembly text, as `spirv-as` reads it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from spirkit.codec.context import Definitions
from spirkit.codec.listing import SURPLUS, Listing, Record
from spirkit.codec.literals import FLOAT_WORD, format_number, quote
from spirkit.grammar import CORE, ENUMS, Slot

_RESULT_COLUMN = 14
_LONGEST_NAME = 60
_SCALARS = {
    "TypeInt": {8: "char", 16: "short", 32: "int", 64: "long"},
    "TypeFloat": {16: "half", 32: "float", 64: "double"},
}


class Disassembler:
    def __init__(self, listing: Listing, raw_ids: bool = False) -> None:
        self.listing = listing
        self.definitions = Definitions({record.id: record for record in reversed(listing.records)})
        self.names: dict[int, str] = {}
        if not raw_ids:
            self._choose_names()

    def text(self) -> str:
        major, minor = self.listing.version
        tool, version = divmod(self.listing.generator, 1 << 16)
        header = ["; SPIR-V", f"; Version: {major}.{minor}", f"; Generator: {tool}; {version}"]
        return "\n".join([*header, *map(self.line, self.listing.records)]) + "\n"

    def line(self, record: Record) -> str:
        result = f"{self.id(record.id)} =" if record.entry.has_result else ""
        words = [f"Op{record.entry.name}", *[self.id(record.type)] * record.entry.has_type]
        pairs = zip(record.slots, record.operands, strict=True)
        words += [
            self._operand(record, slot, operand) for slot, operand in pairs if slot is not SURPLUS
        ]
        return f"{result:>{_RESULT_COLUMN}} {' '.join(words)}"

    def id(self, id: int) -> str:
        return f"%{self.names.get(id, id)}"

    def _operand(self, record: Record, slot: Slot, operand: Any) -> str:
        if slot.is_id:
            return self.id(operand)
        if slot.kind in ENUMS:
            table = ENUMS[slot.kind]
            return "|".join(
                member.name for member in table.members(operand) or [table.by_number[0]]
            )
        match slot.kind:
            case "LiteralString":
                return quote(operand)
            case "LiteralFloat":
                return format_number(operand, FLOAT_WORD)
            case "LiteralContextDependentNumber":
                return format_number(
                    operand.bits, self.definitions.number_type(record.type, record.operands[0])
                )
            case "LiteralSpecConstantOpInteger":
                return CORE.by_number[operand].name
            case "LiteralExtInstInteger" if known := self.definitions.extended_set(
                record.operands[0]
            ):
                return known.by_number[operand].name
        return str(operand)

    def _choose_names(self) -> None:
        counts: dict[str, int] = {}

        def give(id: int, wanted: str) -> None:
            stem = name = re.sub(r"\W", "_", wanted, flags=re.A)[:_LONGEST_NAME]
            if stem and id not in self.names:
                while name in counts or name.isdigit():
                    counts[stem] = counts.get(stem, -1) + 1
                    name = f"{stem}_{counts[stem]}"
                counts[name], self.names[id] = -1, name

        for op in ("Name", "EntryPoint"):
            for record in self.listing.records:
                if record.entry.name == op:
                    give(*(record.operands[:2] if op == "Name" else record.operands[1:3]))
        for record in self.listing.records:
            if record.id and record.id not in self.names:
                give(record.id, "_".join(self._description(record)))

    def _description(self, record: Record) -> Iterable[str]:
        """What to call a type or a constant."""
        op, operands = record.entry.name, record.operands
        if not op.startswith(("Type", "Constant")):
            return []
        parts = [
            self._operand(record, *pair).lstrip("%")
            for pair in zip(record.slots, operands, strict=True)
        ]
        match op:
            case "TypeInt" | "TypeFloat":
                return [
                    "u" * (operands[1:] == [0] and op == "TypeInt")
                    + _SCALARS[op].get(operands[0], f"bits{operands[0]}")
                ]
            case "TypeVector":
                return [f"v{parts[1]}{parts[0]}"]
            case "TypePointer" | "TypeArray":
                return ["_ptr" if op == "TypePointer" else "_arr", *parts]
            case "TypeImage":
                return ["image", parts[1], *parts[7:]]
            case "Constant":
                return [self.id(record.type)[1:], parts[0].replace("-", "n")]
            case (
                "TypeVoid"
                | "TypeBool"
                | "TypeSampler"
                | "TypeEvent"
                | "ConstantTrue"
                | "ConstantFalse"
            ):
                return [op.removeprefix("Type").removeprefix("Constant").lower()]
        return []

    def excerpt(self, position: int) -> str:
        """The instruction's source line, if the module has one, above the lines around it."""
        records = self.listing.records
        lines = [
            f"{'>' if index == position else ' '} {self.line(records[index]).strip()[:160]}"
            for index in range(max(0, position - 2), min(len(records), position + 2))
        ]
        return "\n".join([f"at {self.place(position)}", *lines])

    def place(self, position: int) -> str:
        return self.source_line(position) or f"instruction {position}"

    def source_line(self, position: int) -> str | None:
        return self._source(position)[0] or None

    def quoted(self, position: int) -> str:
        """The instruction's place, above the text of that line or else the instruction itself."""
        text = self._source(position)[1] or self.line(self.listing.records[position]).strip()[:160]
        return f"{self.place(position)}\n    {text}"

    def _source(self, position: int) -> tuple[str, str]:
        """The place and the line's text, which follows the file's name after a line break."""
        ends = ("Line", "NoLine", "Label", "FunctionEnd")
        earlier = map(self.listing.records.__getitem__, reversed(range(position)))
        latest = next((record for record in earlier if record.entry.name in ends), None)
        if latest and latest.entry.name == "Line":
            file, line, column = latest.operands
            name = self.definitions.get(file)
            if name and name.entry.name == "String":
                path, _, text = name.operands[0].partition("\n")
                return f"{path}:{line}:{column}", text
        place, _, text = self.listing.source_lines.get(position, "").partition("\n")
        return place, text
