"""The capabilities, extensions and version that a unit needs, from what it uses."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from spirkit.grammar import ENUMS, INSTRUCTIONS, Entry, Version, named_slots, spelling, traits
from spirkit.ir.survey import Survey, survey
from spirkit.ir.types import (
    Array,
    Float,
    Int,
    Matrix,
    Opaque,
    Pointer,
    Struct,
    Type,
    Vector,
    f16,
    image_type,
    reachable_types,
    sampler,
)
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Instruction, Node, Value

_CAPABILITIES = ENUMS["Capability"].by_name


class Requirement(NamedTuple):
    what: str
    capabilities: tuple[str, ...] = ()
    """Any one will do."""
    extensions: tuple[str, ...] = ()
    """Any one will do in place of the version."""
    version: Version | None = (1, 0)

    @classmethod
    def of(cls, what: str, entry: Entry) -> Requirement:
        return cls(what, entry.capabilities, entry.extensions, entry.version)


def requirements(unit: Unit, contents: Survey) -> dict[Requirement, Node | None]:
    """Each requirement, with the first thing in the unit that has it."""
    shader = unit.memory_model != "OpenCL"
    needs: list[tuple[Node | None, Iterator[Requirement]]] = [(None, _of_header(unit))]
    seen: set[Any] = set()

    def is_new(key: Any) -> bool:
        return key not in seen and not seen.add(key)  # type: ignore[func-returns-value]

    signatures = (node for f in unit.functions for node in (f, *f.parameters))
    for node in (*contents.kinds, *signatures, *contents.global_values):
        operands = node.operands if isinstance(node, Instruction) else ()
        for value in (node, *operands):
            if isinstance(value, Value) and is_new(value.type):
                needs.append((node, _of_value_type(value.type, shader)))
            if isinstance(value, Constant) and value.type is sampler:
                needs.append((node, iter([Requirement("a literal sampler", ("LiteralSampler",))])))
        for decoration in filter(is_new, node.decorations):
            needs.append((node, _of_operands(INSTRUCTIONS["Decorate"], (node, *decoration))))
        if isinstance(node, Instruction):
            names = [o for o in operands if isinstance(o, str | frozenset)]
            if is_new((node.op, node.type, operands and _type_of(operands[0]), *names)):
                needs.append((node, _of_instruction(node)))

    found: dict[Requirement, Node | None] = {}
    for user, each in needs:
        for requirement in each:
            found.setdefault(requirement, user)
    return found


def _type_of(operand: Any) -> Type | None:
    return operand.type if isinstance(operand, Value) else None


def _of_header(unit: Unit) -> Iterator[Requirement]:
    yield from _of_operands(INSTRUCTIONS["MemoryModel"], (unit.addressing, unit.memory_model))
    if not unit.entry_points:
        yield Requirement("a module with no entry point", ("Linkage",))
    for entry in unit.entry_points:
        yield from _of_operands(INSTRUCTIONS["EntryPoint"], (entry.model, entry, entry.name))
        for mode, operands in entry.modes.items():
            yield from _of_operands(INSTRUCTIONS["ExecutionMode"], (entry, mode, *operands))


def _of_operands(entry: Entry, operands: tuple[Any, ...]) -> Iterator[Requirement]:
    for slot, operand in zip(named_slots(entry, operands), operands, strict=True):
        if table := ENUMS.get(slot.kind):
            for member in table.members(table.to_number(operand)):
                yield Requirement.of(f"{slot.kind} {member.name}", member)


def _of_instruction(instruction: Instruction) -> Iterator[Requirement]:
    op, entry = instruction.op, INSTRUCTIONS[instruction.op]
    yield Requirement.of(spelling(op), entry)
    yield from _of_operands(entry, instruction.operands)
    if op in traits.ATOMICS:
        target = instruction.operands[0].type.pointee
        if isinstance(target, Int) and target.width == 64:
            yield Requirement("a 64-bit atomic", ("Int64Atomics",))
        elif isinstance(target, Float) and op in (
            "AtomicFAddEXT",
            "AtomicFMinEXT",
            "AtomicFMaxEXT",
        ):
            kind = "Add" if op == "AtomicFAddEXT" else "MinMax"
            yield Requirement(f"an atomic on {target}", (f"AtomicFloat{target.width}{kind}EXT",))


def _of_value_type(root: Type, shader: bool) -> Iterator[Requirement]:
    if root.scalar is f16:
        yield Requirement("arithmetic on half", ("Float16",))
    for type in reachable_types(root):
        for capability in _capabilities_of(type, shader):
            # Arithmetic on halves includes keeping them in memory.
            others = ("Float16",) * (capability == "Float16Buffer")
            yield Requirement(f"the type {type}", (capability, *others))
        if isinstance(type, Pointer):
            storage = ENUMS["StorageClass"].by_name[type.storage]
            yield Requirement.of(f"the type {type}", storage)
        elif isinstance(type, Opaque):
            yield Requirement.of(f"the type {type}", INSTRUCTIONS[type.op])


def _capabilities_of(type: Type, shader: bool) -> list[str]:
    """What a type needs that the grammar leaves to the specification's text."""
    match type:
        case Int(8 | 16 | 64 as width):
            return [f"Int{width}"]
        case Int(width) if width != 32:
            return ["ArbitraryPrecisionIntegersINTEL"]
        case Float(16):
            return ["Float16" if shader else "Float16Buffer"]
        case Float(64):
            return ["Float64"]
        case Vector(_, 8 | 16):
            return ["Vector16"]
        case Vector(_, count) if count > 4:
            return ["VectorAnyINTEL"]
        case Matrix():
            return ["Matrix"]
        case Array(_, None):
            return ["Shader"]
        case Struct(forward=True):
            return ["Addresses"]
    if image := image_type(type):
        kind = "Image" if shader and image.access != "read_only" else "Sampled"
        by_dim = [kind + image.dim] * (image.dim in ("1D", "Buffer"))
        by_access = ["ImageReadWrite"] * (image.access == "read_write")
        return by_dim if shader else ["ImageBasic", *by_dim, *by_access]
    return []


def declare_requirements(
    unit: Unit, capabilities: Container[str] | None = None, extensions: Container[str] | None = None
) -> list[tuple[Requirement, Node | None]]:
    """Declare exactly what the unit uses, choosing among what is available (by default, all).

    Returns the requirements that nothing available meets.
    """
    declared: dict[str, None] = {}
    enabled: dict[str, None] = {}
    unmet = []

    def has_version(need: Requirement) -> bool:
        if need.version is None and not need.extensions:
            return True  # Its capability says which extension provides it.
        if need.version is not None and need.version <= unit.version:
            return True
        usable = [e for e in need.extensions if extensions is None or e in extensions]
        enabled.update(dict.fromkeys(usable[:1]))
        return bool(usable)

    # Requirements without a choice go first, so that the others can lean on them.
    needs = requirements(unit, survey(unit))
    for need, user in sorted(needs.items(), key=lambda pair: len(pair[0].capabilities)):
        usable = [c for c in need.capabilities if capabilities is None or c in capabilities]
        if (need.capabilities and not usable) or not has_version(need):
            unmet.append((need, user))
        elif usable and not any(capability in declared for capability in usable):
            chosen = max(usable, key=lambda capability: capability in unit.capabilities)
            declared[chosen] = None
            enabler = Requirement.of(need.what, _CAPABILITIES[chosen])._replace(capabilities=())
            if not has_version(enabler):
                unmet.append((enabler, user))
    unit.capabilities, unit.extensions = list(declared), list(enabled)
    return unmet
