"""Which address spaces a generic pointer may point into."""

from __future__ import annotations

from typing import Any

from spirkit.analysis.pointers import sources
from spirkit.grammar import traits
from spirkit.ir.types import boolean
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Function, Instruction, Undef, Value

GLOBAL = "CrossWorkgroup"
_ON_ADDRESSES = traits.ACCESS_CHAINS | traits.POINTER_CASTS | traits.POINTER_COMPARISONS
_ON_ADDRESSES |= traits.CHOICES | traits.COMPOSITES | {"ConvertPtrToU", "GenericPtrMemSemantics"}
"""They do not touch what a pointer points to."""


def is_generic(operand: object) -> bool:
    if not isinstance(operand, Value) or isinstance(operand, Function):
        return False
    return storage_of(operand.type) == "Generic"


def reads_or_writes(instruction: Instruction) -> list[int]:
    """The positions of the generic pointers through which it does."""
    operands = instruction.operands[: 1 if instruction.op == "Store" else None]
    places = [place for place, each in enumerate(operands) if is_generic(each)]
    return [] if instruction.op in _ON_ADDRESSES else places


def possible_spaces(unit: Unit) -> dict[Instruction, set[str]]:
    """One from memory or from an integer is global, or else one that the kernel put there."""
    generic = [each for each in unit.instructions() if is_generic(each)]
    spaces = _propagate(generic, {GLOBAL})
    escaped = (spaces[each] for each in generic if any(_escapes(each, use) for use in each.uses))
    return _propagate(generic, {GLOBAL}.union(*escaped))


def _escapes(pointer: Value, use: Instruction) -> bool:
    if use.op == "Store":
        return use.operands[1] is pointer
    if use.op in ("ConvertPtrToU", "Bitcast") and not storage_of(use.type):
        return any(each.type is not boolean for each in use.uses)
    return use.op in traits.COMPOSITES


def _propagate(generic: list[Instruction], unknown: set[str]) -> dict[Instruction, set[str]]:
    spaces: dict[Any, set[str]] = {each: set() if sources(each) else {*unknown} for each in generic}
    pending = generic[::-1]
    while pending:
        value = pending.pop()
        before = len(spaces[value])
        for source in sources(value):
            if not is_generic(source):
                spaces[value].add(str(storage_of(source.type)))
            elif not isinstance(source, Constant | Undef):
                spaces[value] |= spaces.get(source, unknown)
        if len(spaces[value]) > before:
            pending += [use for use in value.uses if use in spaces]
    # What only null reaches can be anything.
    return {value: found or {GLOBAL} for value, found in spaces.items()}
