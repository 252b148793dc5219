"""Joins modules by their linkage names. It works on listings, so nothing in them is lost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from spirkit.base import limits
from spirkit.codec.declarations import Declarations
from spirkit.codec.listing import Listing, Record
from spirkit.errors import VerifyError
from spirkit.grammar import ENUMS
from spirkit.grammar.tables import slot
from spirkit.ir.types import FunctionType, Pointer, Type

_PRECEDENCE = {"Export": 0, "LinkOnceODR": 1, "Import": 2}
_INTERFACE = slot("IdRef", "Interface", "*")


class _Symbol(NamedTuple):
    id: int
    linkage: str
    type: Type | None


def link(modules: Sequence[Declarations]) -> Listing:
    models = {(m.sections.addressing, m.sections.memory_model) for m in modules}
    if len(models) != 1:
        raise VerifyError(
            f"modules to link need one addressing and memory model; these have {sorted(models)}"
        )
    linker = _Linker()
    for module in modules:
        linker.add(module)
    if linker.bound > limits.ID_BOUND:
        raise VerifyError(f"together the modules have more ids than the limit of {limits.ID_BOUND}")
    linker.resolve()
    version = max(module.sections.listing.version for module in modules)
    generators = {module.sections.listing.generator for module in modules}
    return Listing(version, max(generators), linker.bound, linker.records(version >= (1, 4)))


def _with_ids(record: Record, new_id: Any) -> Record:
    pairs = zip(record.slots, record.operands, strict=True)
    operands = [new_id(operand) if slot.is_id else operand for slot, operand in pairs]
    return record._replace(
        type=record.type and new_id(record.type),
        id=record.id and new_id(record.id),
        operands=operands,
    )


def _shape(type: Type | None, depth: int = 0) -> Any:
    """What has to agree. Producers guess at what a parameter points to, so that need not."""
    if isinstance(type, Pointer) and depth:
        return type.storage
    if type is None or not type.children:
        return type
    own = (
        getattr(type, "count", None),
        getattr(type, "storage", None),
        isinstance(type, FunctionType),
    )
    return own, [_shape(child, depth + 1) for child in type.children]


class _Linker:
    def __init__(self) -> None:
        self.bound = 1
        self.sections: dict[str, list[Record]] = {}
        self.functions: list[list[Record]] = []
        self.symbols: dict[str, list[_Symbol]] = {}
        self.replaced: dict[int, int] = {}
        self.declared: dict[Any, int] = {}
        """Types, constants and instruction sets, by all that defines them."""

    def final(self, id: int) -> int:
        return self.replaced.get(id, id)

    def add(self, module: Declarations) -> None:
        sections, base = module.sections, self.bound - 1
        self.bound += sections.listing.bound - 1
        records = [_with_ids(record, base.__add__) for record in sections.records]
        for title, positions in sections.sections.items():
            self.sections.setdefault(title, []).extend(records[position] for position in positions)
        self.functions += [
            records[span.start : span.stop + 1] for span in sections.functions.values()
        ]

        for position in (*sections.sections["imports"], *sections.sections["declarations"]):
            record, id = _with_ids(records[position], self.final), sections.records[position].id
            if id and record.entry.name.startswith(("Type", "Constant", "ExtInstImport")):
                members = [module.decorations((id, i)) for i in range(len(record.operands))]
                key = (
                    record.entry,
                    record.type,
                    *record.operands,
                    module.decorations(id),
                    *members,
                )
                self.declared.setdefault(key, record.id)
                if self.declared[key] <= base:
                    self.replaced[record.id] = self.declared[key]
        for id in (*sections.functions, *module.addresses):
            own = sections.records[sections.definitions[id]]
            type = module.types.get(own.operands[1] if id in sections.functions else own.type)
            for _, name, linkage in (
                d for d in module.decorations(id) if d[0] == "LinkageAttributes"
            ):
                self.symbols.setdefault(name, []).append(_Symbol(id + base, linkage, type))

    def resolve(self) -> None:
        for name, symbols in self.symbols.items():
            chosen, *others = sorted(symbols, key=lambda symbol: _PRECEDENCE[symbol.linkage])
            for other in others:
                if other.linkage == "Export":
                    raise VerifyError(f"two modules export {name!r}")
                if _shape(other.type) != _shape(chosen.type):
                    raise VerifyError(
                        f"{name!r} is {chosen.type} in one module and {other.type} in another"
                    )
                self.replaced[other.id] = chosen.id

    def records(self, lists_all_variables: bool) -> list[Record]:
        gone = set(self.replaced)
        gone.update(
            record.id for body in self.functions if body[0].id in self.replaced for record in body
        )
        gone.discard(0)
        kept = sorted((body for body in self.functions if body[0].id not in gone), key=_has_blocks)
        unique: dict[Any, Record] = {}
        for title, records in self.sections.items():
            for index, record in enumerate(records):
                is_about = (
                    title in ("names", "annotations") and record.entry.name != "DecorationGroup"
                )
                if record.id not in gone and not (is_about and record.operands[0] in gone):
                    is_setting = title in ("capabilities", "extensions", "the memory model")
                    unique[title, *(record.operands if is_setting else [index])] = _with_ids(
                        record, self.final
                    )
        header = list(unique.values())
        names = Counter(
            record.operands[2] for record in header if record.entry.name == "EntryPoint"
        )
        if twice := [name for name, count in names.items() if count > 1]:
            raise VerifyError(f"two modules have a kernel named {twice[0]!r}")
        bodies = {body[0].id: [_with_ids(record, self.final) for record in body] for body in kept}
        exposed = {ENUMS["StorageClass"].to_number(name) for name in ("Input", "Output")}
        variables = {
            r.id
            for r in header
            if r.entry.name == "Variable" and (lists_all_variables or r.operands[0] in exposed)
        }
        definitions = {record.id: [record] for record in header if record.id} | bodies
        header = [
            _with_interface(r, definitions, variables) if r.entry.name == "EntryPoint" else r
            for r in header
        ]
        return header + [record for body in bodies.values() for record in body]


def _has_blocks(body: list[Record]) -> bool:
    return any(record.entry.name == "Label" for record in body)


def _with_interface(
    entry: Record, definitions: dict[int, list[Record]], variables: set[int]
) -> Record:
    """A kernel may now reach another module's variables."""
    reached = [entry.operands[1], *entry.operands[3:]]
    seen = set(reached)
    for id in reached:
        pairs = (
            pair
            for record in definitions.get(id, ())
            for pair in zip(record.slots, record.operands, strict=True)
        )
        fresh = {operand for slot, operand in pairs if slot.is_id and operand in definitions} - seen
        seen |= fresh
        reached += fresh
    interface = sorted(seen & variables)
    return entry._replace(
        operands=entry.operands[:3] + interface,
        slots=entry.slots[:3] + (_INTERFACE,) * len(interface),
    )
