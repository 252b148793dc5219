"""Splits a private aggregate into a variable for each part that is loaded or stored."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import final_uses, offset_from_root, root
from spirkit.ir import Builder, Expr, i8, void
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Opaque, Pointer, Struct, Type, reachable_types
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Value, defined_by
from spirkit.passes.rewrite import rewrite

_Parts = dict[tuple[int, Type], list[Instruction]]
"""The accesses, by their offset and their type."""


def split_variables(unit: Unit, wanted: Callable[[Type], bool]) -> None:
    """Those that hold a wanted type, and whose accesses are all at known places."""
    places: dict[Instruction, Instruction] = {}
    for function in unit.functions:
        for variable in list(function.variables):
            (held,) = variable.type.children
            is_whole = all(use.op in ("Load", "Store") for use in variable.uses)
            if not is_whole and wanted(held) and not variable.operands[1:]:
                for accesses in _parts(variable, unit.size_type.width).values():
                    type = Pointer("Function", _accessed(accesses[0]))
                    function.variables.append(
                        Instruction("Variable", type, ["Function"], variable.name)
                    )
                    places |= dict.fromkeys(accesses, function.variables[-1])

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if old not in places:
            return None
        part = b(places[old])
        if old.op == "Load":
            return part.load().bitcast(old.type) if storage_of(old.type) else part.load()
        value = b(old.operands[1])
        return part.store(
            value.bitcast(part.pointer_type.pointee) if storage_of(value.type) else value
        )

    if places:
        rewrite(unit, rule)


def split_copies(unit: Unit, wanted: Callable[[Type], bool]) -> None:
    """A copy to or from a variable that holds a wanted struct becomes one for each member in it."""
    bits = unit.size_type.width

    def members_at(pointer: Value, size: int) -> list[tuple[int, Type]] | None:
        """Each with its offset from the pointer. None unless these bytes are whole members and padding."""
        variable, start = defined_by(root(pointer), "Variable"), offset_from_root(pointer, bits)
        if not variable or storage_of(variable.type) != "Function" or start is None:
            return None
        (held,) = variable.type.children
        if not wanted(held) or not 0 <= start <= layout(held, bits).size - size:
            return None
        spans = [(at - start, layout(type, bits).size, type) for at, type in _members(held, bits)]
        met = [(at, length, type) for at, length, type in spans if -length < at < size]
        are_whole = all(
            0 <= at <= size - length and not isinstance(t, Array | Opaque) for at, length, t in met
        )
        return [(at, type) for at, _, type in met] if are_whole else None

    def rule(b: Builder, old: Instruction) -> Expr | None:
        load = defined_by(old.operands[1], "Load") if old.op == "Store" else None
        if load and isinstance(load.type, Struct) and b.block.body[-1:] == [load]:
            source, size = load.operands[0], layout(load.type, bits).size
        elif old.op == "CopyMemorySized":
            source, size = old.operands[1], b(old.operands[2]).known or 0
        else:
            return None
        found = (members_at(each, size) for each in (old.operands[0], source) if size)
        if (members := next((each for each in found if each is not None), None)) is None:
            return None
        for offset, type in members:
            to, of = (
                b(e).pointing_to(i8).at(offset).pointing_to(type) for e in (old.operands[0], source)
            )
            to.store(of.load(1), 1)
        return b.undef(void)

    rewrite(unit, rule)


def _members(type: Type, bits: int) -> list[tuple[int, Type]]:
    if not isinstance(type, Struct):
        return [(0, type)]
    pairs = zip(layout(type, bits).offsets, type.members, strict=True)
    return [(start + at, part) for start, member in pairs for at, part in _members(member, bits)]


def _accessed(access: Instruction) -> Type:
    type: Type = access.operands[0].type.pointee
    return type


def _parts(variable: Instruction, address_bits: int) -> _Parts:
    """There are none if any two overlap, or if its address goes elsewhere."""
    types = reachable_types(*variable.type.children, through_pointers=False)
    if variable.decoration("Volatile") is not None or any(isinstance(t, Opaque) for t in types):
        return {}
    parts: _Parts = {}
    for use in final_uses(variable):
        if use.op not in ("Load", "Store") or is_volatile(use):
            return {}
        if use.op == "Store" and root(use.operands[1]) is variable:
            return {}
        offset, type = offset_from_root(use.operands[0], address_bits), _accessed(use)
        if offset is None or isinstance(type, Array | Struct):
            return {}
        # A producer's guesses at what a pointer points to differ from one access to the next.
        type = Pointer(type.storage, i8) if isinstance(type, Pointer) else type
        parts.setdefault((offset, type), []).append(use)
    spans = sorted((offset, offset + layout(type, address_bits).size) for offset, type in parts)
    return {} if any(end > start for (_, end), (start, _) in pairwise(spans)) else parts
