"""How much of a stack a work-item's private arrays take."""

from __future__ import annotations

from spirkit.analysis.pointers import final_uses
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Opaque, Pointer, reachable_types
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction


def array_bytes(unit: Unit) -> int:
    return sum(_array_bytes(each) for function in unit.functions for each in function.variables)


def _array_bytes(variable: Instruction) -> int:
    """A table that is only filled and read takes none: the driver makes a constant of it."""
    assert isinstance(variable.type, Pointer)
    kinds = set(map(type, reachable_types(variable.type.pointee, through_pointers=False)))
    uses = (
        use
        for use in final_uses(variable)
        if use.op not in ("Load", "CopyMemorySized", "LifetimeStart")
    )
    is_altered = not all(use.op == "Store" and use in variable.uses for use in uses)
    is_counted = is_altered and Array in kinds and Opaque not in kinds
    return layout(variable.type.pointee).size if is_counted else 0
