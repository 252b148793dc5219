"""Passes arrays and structs to a kernel in the one way that every driver takes."""

from __future__ import annotations

from spirkit.ir.builder import Builder
from spirkit.ir.signature import by_value_parameter
from spirkit.ir.types import Array, Struct
from spirkit.ir.unit import Unit


def pass_aggregates_as_structs(unit: Unit) -> None:
    """For kernels that nothing calls. The host passes the same bytes as before."""
    for kernel in (entry.function for entry in unit.entry_points):
        for position, old in enumerate(kernel.parameters):
            held = old.type.children[0] if old.by_value else old.type
            if not isinstance(held, Array if old.by_value else Array | Struct):
                continue
            new = kernel.parameters[position] = by_value_parameter(held, old.name)
            entry = kernel.blocks[0]
            rest, entry.body = entry.body, []
            copy = Builder(unit, kernel, entry)(new).field(0)
            old.replace_uses((copy if old.by_value else copy.load()).value)
            entry.body += rest
