"""Splits a private aggregate into a variable for each part that is loaded or stored."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import final_uses, offset_from_root, root
from spirkit.ir import Builder, Expr, i8
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Opaque, Pointer, Struct, Type, reachable_types
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction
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
