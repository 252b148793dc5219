"""Which values differ between neighbouring work-items, and whether a kernel can be widened."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from spirkit.ir.effects import has_effect, only_reads
from spirkit.ir.types import Pointer
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import TERMINATORS, Function, Instruction, Value, defined_by

_HARMLESS_BUILTINS = {"GlobalInvocationId", "GlobalSize", "GlobalOffset", "WorkDim"}
_PERIODIC = {"BitwiseAnd", "BitwiseXor", "SRem", "SMod", "UMod", "FRem", "FMod", "cl.fmod"}
_WRITES = ("Store", "CopyMemory", "CopyMemorySized")


def builtin_read(instruction: Instruction) -> str:
    """The name of the built-in variable that an instruction loads, or an empty string."""
    variable = defined_by(instruction.operands[0], "Variable") if instruction.op == "Load" else None
    builtin = variable.decoration("BuiltIn") if variable else None
    return str(builtin[0]) if builtin else ""


def observes_work_groups(unit: Unit) -> bool:
    if any("LocalSize" in entry.modes for entry in unit.entry_points):
        return True
    if any(
        each.op.startswith(("Group", "Subgroup", "ControlBarrier")) for each in unit.instructions()
    ):
        return True
    for variable in unit.global_variables():
        builtin = variable.decoration("BuiltIn")
        if builtin and (
            builtin[0] not in _HARMLESS_BUILTINS or not all(map(builtin_read, variable.uses))
        ):
            return True
        if storage_of(variable.type) == "Workgroup":
            return True
    return any(storage_of(p.type) == "Workgroup" for f in unit.functions for p in f.parameters)


def root(pointer: Value) -> Value:
    """The argument or variable that a pointer was computed from, if there is just one."""
    while isinstance(pointer, Instruction) and (
        pointer.op.endswith("Chain") or pointer.op == "Bitcast"
    ):
        pointer = pointer.operands[0]
    return pointer


def _dependents(sources: Iterable[Instruction]) -> set[Instruction]:
    pending = list(sources)
    found = set(pending)
    while pending:
        fresh = [use for use in pending.pop().uses if use not in found]
        found.update(fresh)
        pending += fresh
    return found


def varying(function: Function) -> set[Instruction]:
    """The instructions that depend on the work-item's x."""
    loads = [i for i in function.instructions() if builtin_read(i) == "GlobalInvocationId"]
    uses = (use for load in loads for use in load.uses)
    return _dependents(u for u in uses if u.op != "CompositeExtract" or u.operands[1] == 0)


def erratic(function: Function) -> set[Instruction]:
    """Those that depend on data or on a pattern in x, so that neighbours cannot be hoped to agree."""
    return _dependents(i for i in varying(function) if only_reads(i) or i.op in _PERIODIC)


def can_widen(function: Function, outputs: Collection[Value]) -> bool:
    differing, unruly = varying(function), erratic(function)

    def is_fine(instruction: Instruction) -> bool:
        if instruction.op in TERMINATORS:
            return instruction not in unruly
        if instruction.op in _WRITES and defined_by(
            target := root(instruction.operands[0]), "Variable"
        ):
            # The lanes share private variables, so they all have to store the same.
            return storage_of(target.type) == "Function" and instruction not in differing
        if instruction.op == "Store":
            return root(instruction.operands[0]) in outputs
        return not has_effect(instruction)

    reads = (i for i in function.instructions() if only_reads(i))
    pointers = (
        o for i in reads for o in i.operands if isinstance(getattr(o, "type", None), Pointer)
    )
    return all(map(is_fine, function.instructions())) and not any(
        root(p) in outputs for p in pointers
    )
