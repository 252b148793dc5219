"""A listing sorted into the sections of SPIR-V's logical layout, which it must follow."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from typing import Any

from spirkit.codec.listing import Listing, Record
from spirkit.errors import ReadError, VerifyError
from spirkit.grammar import ENUMS, SET_OF_PREFIX, implied_capabilities

_LAYOUT = {
    "capabilities": ("Capability",),
    "extensions": ("Extension",),
    "imports": ("ExtInstImport",),
    "the memory model": ("MemoryModel",),
    "entry points": ("EntryPoint",),
    "execution modes": ("ExecutionMode", "ExecutionModeId"),
    "sources": ("String", "Source", "SourceContinued", "SourceExtension"),
    "names": ("Name", "MemberName"),
    "processing notes": ("ModuleProcessed",),
    "annotations": (
        *("Decorate", "DecorateId", "DecorateString", "MemberDecorate", "MemberDecorateString"),
        *("DecorationGroup", "GroupDecorate", "GroupMemberDecorate"),
    ),
    "declarations": (),
}
_TITLES = list(_LAYOUT)
_RANKS = {op: rank for rank, ops in enumerate(_LAYOUT.values()) for op in ops}
_DEBUG_SETS = ("NonSemantic.", "DebugInfo", "OpenCL.DebugInfo.", "SPIRV.debug")
_PREFIXES = {name: prefix for prefix, name in SET_OF_PREFIX.items()}
ALIAS_DECLARATIONS = ("AliasDomainDeclINTEL", "AliasScopeDeclINTEL", "AliasScopeListDeclINTEL")
"""Producers put these before the annotations, or among the types."""
_LANDMARKS = ("Capability", "MemoryModel", "EntryPoint", "Function", "FunctionEnd")


def check_complete(listing: Listing) -> None:
    """Refuse a module that was cut off between two instructions."""
    landmarks: dict[str, list[Record]] = {op: [] for op in _LANDMARKS}
    for record in (record for record in listing.records if record.entry.name in landmarks):
        landmarks[record.entry.name].append(record)
    functions, entries = {record.id for record in landmarks["Function"]}, landmarks["EntryPoint"]
    if len(landmarks["FunctionEnd"]) < len(functions):
        raise ReadError("the module is truncated: it ends inside a function")
    if not landmarks["MemoryModel"]:
        raise ReadError("the module is truncated or incomplete: it has no OpMemoryModel")
    linkage = [ENUMS["Capability"].by_name["Linkage"].number]
    if not entries and not any(each.operands == linkage for each in landmarks["Capability"]):
        raise ReadError(
            "the module is truncated or incomplete: it has no entry point, and no Linkage"
        )
    for record in entries:
        if record.operands[1] not in functions:
            raise ReadError(
                f"the module is truncated or incomplete: the function %{record.operands[1]} "
                f"of its entry point {record.operands[2]!r} is not defined"
            )


class Sections:
    """Holds positions in the listing. Ids are unique and in range, and annotations hit one."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.records = listing.records
        self.definitions: dict[int, int] = {}
        self.sections: dict[str, list[int]] = {title: [] for title in _LAYOUT}
        self.functions: dict[int, range] = {}
        self._sort()

        self.addressing, self.memory_model = self._memory_model()
        self.capabilities = [self._enumerant(r, 0) for r in self.section("capabilities")]
        self.enabled = implied_capabilities(self.capabilities)
        self.extensions = [record.operands[0] for record in self.section("extensions")]
        self.imports = {record.id: record.operands[0] for record in self.section("imports")}
        self.entry_points = self._entry_points()
        self.models = {
            name: self._enumerant(self.records[at], 0) for name, at in self.entry_points.items()
        }
        """The execution model of each entry point."""
        self.names: dict[Any, str] = {}
        """By id, or by id and member."""
        self.decorations: dict[Any, list[int]] = defaultdict(list)
        """Likewise."""
        self.modes: dict[int, list[int]] = defaultdict(list)
        """By function."""
        self._annotate()

    def section(self, title: str) -> list[Record]:
        return [self.records[position] for position in self.sections[title]]

    @cached_property
    def stated_sources(self) -> list[Record]:
        """The OpSource instructions, without the strings that every kernel adds to their section."""
        return [record for record in self.section("sources") if record.entry.name == "Source"]

    def string_after(self, start: str) -> str | None:
        """The rest of the first OpString that begins with `start`."""
        first = bisect_left(self._strings, (start,))
        end = bisect_left(self._strings, True, first, key=lambda s: not s[0].startswith(start))
        earliest = min(self._strings[first:end], key=lambda string: string[1], default=None)
        return earliest[0].removeprefix(start) if earliest else None

    @cached_property
    def _strings(self) -> list[tuple[str, int]]:
        """Each with its position, in the order of their texts."""
        records = ((self.records[position], position) for position in self.sections["sources"])
        return sorted((r.operands[0], at) for r, at in records if r.entry.name == "String")

    def prefix(self, record: Record) -> str | None:
        """The prefix of an OpExtInst's set, or None if the set only carries debug information."""
        name = self.imports[record.operands[0]]
        return None if name.startswith(_DEBUG_SETS) else _PREFIXES.get(name, name)

    def describe(self, id: int) -> str:
        """An id and what it is, for a message."""
        name = f" ({self.names[id]})" if self.names.get(id) else ""
        if id not in self.definitions:
            return f"%{id}{name}, which is undefined"
        return f"%{id}{name}, an Op{self.records[self.definitions[id]].entry.name}"

    def kernel_reaching(self, position: int) -> str | None:
        """The first entry point that reaches the instruction at this position, if any does."""
        seen: set[int] = set()
        for name, entry in self.entry_points.items():
            pending = [self.records[entry].operands[1]]
            while pending:
                span = self.functions.get(id := pending.pop(), range(0))
                if position in span:
                    return name
                if id not in seen:
                    seen.add(id)
                    calls = (self.records[each] for each in span)
                    pending += [
                        call.operands[0] for call in calls if call.entry.name == "FunctionCall"
                    ]
        return None

    def _sort(self) -> None:
        rank, start, definitions = 0, None, self.definitions
        for position, (entry, _, id, _, _) in enumerate(self.records):
            op = entry.name
            if entry.has_result:
                if id in definitions:
                    raise VerifyError(f"%{id} is defined twice", position)
                if not 0 < id < self.listing.bound:
                    bound = self.listing.bound
                    raise VerifyError(f"the id %{id} is not below the bound, {bound}", position)
                definitions[id] = position
            if start is not None:
                if op == "FunctionEnd":
                    self.functions[self.records[start].id] = range(start, position)
                    start = None
                elif op == "Function":
                    raise VerifyError("OpFunction is inside another function", position)
            elif op == "Function":
                start = position
            elif op in ALIAS_DECLARATIONS:
                self.sections["declarations"].append(position)
            elif op not in ("Line", "NoLine", "Nop"):
                wanted = _RANKS.get(op, len(_TITLES) - 1)
                if wanted < rank or (self.functions and op != "ExtInst"):
                    later = "functions" if self.functions else _TITLES[rank]
                    raise VerifyError(f"Op{op} is out of place after {later}", position)
                rank = wanted
                self.sections[_TITLES[rank]].append(position)
        if start is not None:
            raise VerifyError("OpFunction has no OpFunctionEnd", start)

    @staticmethod
    def _enumerant(record: Record, index: int) -> str:
        return ENUMS[record.slots[index].kind].by_number[record.operands[index]].name

    @property
    def has_images(self) -> bool:
        """Or samplers."""
        declared = self.section("declarations")
        return any(each.entry.name in ("TypeImage", "TypeSampler") for each in declared)

    @property
    def has_variables(self) -> bool:
        """Those of program scope in global memory, which kernels share and which outlast them."""
        variables = (each for each in self.section("declarations") if each.entry.name == "Variable")
        return any(self._enumerant(each, 0) == "CrossWorkgroup" for each in variables)

    def has_mode(self, name: str) -> bool:
        """Whether any entry point has this execution mode."""
        positions = (position for each in self.modes.values() for position in each)
        return any(self._enumerant(self.records[position], 1) == name for position in positions)

    def _memory_model(self) -> tuple[str, str]:
        models = self.section("the memory model")
        if len(models) != 1:
            raise VerifyError(f"a module has one OpMemoryModel, not {len(models)}")
        return self._enumerant(models[0], 0), self._enumerant(models[0], 1)

    def _entry_points(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for position in self.sections["entry points"]:
            record = self.records[position]
            name, model = record.operands[2], self._enumerant(record, 0)
            if record.operands[1] not in self.functions:
                culprit = self.describe(record.operands[1])
                raise VerifyError(f"entry point {name!r} needs a function, not {culprit}", position)
            if name in found and self._enumerant(self.records[found[name]], 0) == model:
                raise VerifyError(f"two entry points are named {name!r}", position)
            if name not in found or model in ("Kernel", "GLCompute"):
                found[name] = position
        return found

    def _annotate(self) -> None:
        for title in ("entry points", "execution modes", "sources", "names", "annotations"):
            for position in self.sections[title]:
                entry, _, _, operands, slots = self.records[position]
                if entry.name == "Name" and operands[0] in self.definitions:  # Most are.
                    self.names[operands[0]] = operands[1]
                    continue
                for slot, operand in zip(slots, operands, strict=True):
                    if slot.is_id and operand not in self.definitions:
                        raise VerifyError(f"Op{entry.name} uses {self.describe(operand)}", position)
                self._attach(entry.name, operands, position)

    def _attach(self, op: str, operands: list[Any], position: int) -> None:
        if op.startswith("ExecutionMode"):
            if operands[0] not in self.functions:
                raise VerifyError(
                    f"Op{op} needs an entry point, not {self.describe(operands[0])}", position
                )
            self.modes[operands[0]].append(position)
        elif op == "MemberName":
            self.names[self._member(operands, position)] = operands[2]
        elif op.startswith("Decorate"):
            self.decorations[operands[0]].append(position)
        elif op.startswith("MemberDecorate"):
            self.decorations[self._member(operands, position)].append(position)
        elif op.startswith("Group"):
            group, *targets = operands
            if self.records[self.definitions[group]].entry.name != "DecorationGroup":
                raise VerifyError(f"Op{op} needs a group, not {self.describe(group)}", position)
            if op == "GroupMemberDecorate":
                pairs = range(0, len(targets), 2)
                targets = [self._member(targets[i:], position) for i in pairs]
            shared = list(self.decorations[group])
            for target in targets:
                self.decorations[target] += shared

    def _member(self, operands: list[Any], position: int) -> tuple[int, int]:
        id, index = operands[:2]
        struct = self.records[self.definitions[id]]
        if struct.entry.name != "TypeStruct" or index >= len(struct.operands):
            raise VerifyError(f"{self.describe(id)}, has no member {index}", position)
        return id, index
