"""Puts the addresses of variables where passes see them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from spirkit.ir.builder import Builder
from spirkit.ir.unit import is_global
from spirkit.ir.values import Function, Instruction, defined_by


def compute_addresses_in(function: Function, wanted: Callable[[Instruction], bool]) -> None:
    """Moves the constants that depend on a variable's address into the function."""
    made: dict[Instruction, Instruction] = {}

    def own(operand: Any) -> Any:
        if (
            is_global(operand)
            and operand.op != "Variable"
            and operand not in made
            and wanted(operand)
        ):
            made[operand] = operand.copy([*map(own, operand.operands)])
            made[operand].block = function.blocks[0]
        return made.get(operand, operand)

    for each in (each for block in function.blocks for each in (*block.phis, *block.body)):
        each.set_operands([*map(own, each.operands)])
    if made:
        function.blocks[0].body[:0] = made.values()


def bypass_generic_cast(b: Builder, access: Instruction) -> None:
    """A variable whose address was made generic only to be passed on can then be promoted."""
    is_access = access.op in ("Load", "Store")
    cast = defined_by(access.operands[0], "PtrCastToGeneric") if is_access else None
    if cast and cast.type.children == cast.operands[0].type.children:
        access.set_operands([cast.operands[0], *access.operands[1:]])
