"""Drops the hints that a target lacks. Code means the same without them, so none is refused."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from spirkit.conversion.target import Target
from spirkit.grammar import ENUMS, INSTRUCTIONS, Entry, Version, named_slots
from spirkit.ir.types import Decoration
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction, Node

_FOR_FPGAS = """Register Memory Numbanks Bankwidth MaxPrivateCopies Singlepump Doublepump
    MaxReplicates SimpleDualPort Merge BankBits ForcePow2Depth Stridesize Wordsize TrueDualPort
    BurstCoalesce CacheSize DontStaticallyCoalesce Prefetch StallEnable StallFree
    FuseLoopsInFunction MathOpDSPMode InitiationInterval MaxConcurrency PipelineEnable"""
_HINTS = {
    "Decoration": {
        *("NoSignedWrap", "NoUnsignedWrap", "MaxByteOffset", "ReferencedIndirectlyINTEL"),
        *("CacheControlLoadINTEL", "CacheControlStoreINTEL"),
        *(f"{name}ALTERA" for name in _FOR_FPGAS.split()),
    },
    "ExecutionMode": {
        *("MaxWorkgroupSizeINTEL", "MaxWorkDimINTEL", "NoGlobalOffsetINTEL"),
        *("NumSIMDWorkitemsINTEL", "SchedulerTargetFmaxMhzINTEL"),
        *("MaximumRegistersINTEL", "MaximumRegistersIdINTEL", "NamedMaximumRegistersINTEL"),
    },
    "FunctionParameterAttribute": {"RuntimeAlignedALTERA"},
    "FPFastMathMode": {"AllowContract", "AllowReassoc", "AllowTransform"},
    "ImageOperands": {"Nontemporal", "SignExtend", "ZeroExtend"},
}
"""By kind of operand, the enumerants that stay only where the target has them."""
_NEVER_KEPT = {
    "Decoration": {"Uniform", "NonUniform", "RelaxedPrecision"},
    "MemoryAccess": {"AliasScopeINTELMask", "NoAliasINTELMask"},
}
"""OpenCL has no use for the first, and inlining would make the others untrue."""

Unwanted = dict[str, frozenset[str]]


def drop_hints(unit: Unit, target: Target) -> None:
    unwanted = _unwanted(target, min(unit.version, target.version))
    for entry in unit.entry_points:
        for mode in unwanted["ExecutionMode"].intersection(entry.modes):
            del entry.modes[mode]
    nodes: list[Node] = [*unit.global_values(), *unit.instructions()]
    for function in unit.functions:
        nodes += [function, *function.parameters]
    in_masks = unwanted["MemoryAccess"] | unwanted["ImageOperands"]
    for node in nodes:
        if node.decorations:
            node.decorations = tuple(_kept_decorations(node.decorations, unwanted))
        masks = (o for o in getattr(node, "operands", ()) if isinstance(o, frozenset))
        if isinstance(node, Instruction) and any(mask & in_masks for mask in masks):
            node.set_operands(list(_kept_operands(node, unwanted)))


@cache
def _unwanted(target: Target, version: Version) -> Unwanted:
    found: Unwanted = {}
    for kind in (*_HINTS, *_NEVER_KEPT):
        entries = (ENUMS[kind].by_name[name] for name in _HINTS.get(kind, ()))
        lacking = {entry.name for entry in entries if not _has(target, version, entry)}
        found[kind] = frozenset(lacking | _NEVER_KEPT.get(kind, set()))
    return found


def _has(target: Target, version: Version, entry: Entry) -> bool:
    def is_provided(entry: Entry) -> bool:
        if entry.version is not None and entry.version <= version:
            return True
        if not entry.extensions:
            return entry.version is None  # Its capability says which extension provides it.
        return target.extensions is None or any(e in target.extensions for e in entry.extensions)

    offered = [
        ENUMS["Capability"].by_name[c] for c in entry.capabilities if c in target.capabilities
    ]
    return is_provided(entry) and (not entry.capabilities or any(map(is_provided, offered)))


def _kept_decorations(
    decorations: tuple[Decoration, ...], unwanted: Unwanted
) -> Iterator[Decoration]:
    for name, *operands in decorations:
        if name == "FPFastMathMode":
            yield name, operands[0] - unwanted[name]
        elif name == "FuncParamAttr" and operands[0] in unwanted["FunctionParameterAttribute"]:
            continue
        elif name not in unwanted["Decoration"]:
            yield name, *operands


def _kept_operands(instruction: Instruction, unwanted: Unwanted) -> Iterator[Any]:
    """A mask loses its unwanted bits, and the operands that follow it for those."""
    slots = named_slots(INSTRUCTIONS[instruction.op], instruction.operands)
    pairs = zip(slots, instruction.operands, strict=True)
    for slot, operand in pairs:
        if slot.kind not in unwanted:
            yield operand
            continue
        table = ENUMS[slot.kind]
        yield operand - unwanted[slot.kind]
        for member in table.members(table.to_number(operand)):
            parameters = [parameter for _, parameter in islice(pairs, len(member.slots))]
            if member.name not in unwanted[slot.kind]:
                yield from parameters
