"""Keeps small private arrays in registers, also where data chooses the element.

    before                              after
    float a[3];                         float a0, a1, a2;
    a[i] = v;                           a0 = i == 0 ? v : a0;  a1 = i == 1 ? v : a1;  ...
    w = a[j];                           w = j == 2 ? a2 : j == 1 ? a1 : a0;

In memory, each lane would have to take its turn at such an element.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import final_uses, steps_back, strides
from spirkit.analysis.ranges import Range, low_zeros, ranges_in, value_range
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Pointer
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, null
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.promote import promote_variables
from spirkit.passes.rewrite import erase, rewrite_function

_MOST_ELEMENTS = 32


class _Access(NamedTuple):
    index: Value | None
    """The one index that is no constant."""
    elements: dict[int, int]
    """The element for each value that it may have."""


def keep_arrays_in_registers(unit: Unit, function: Function, on_data: Container[Value]) -> bool:
    """Those whose indices are all constants or `on_data`. Returns whether there was one."""
    ranges = ranges_in(function)
    found: dict[Instruction, tuple[_Access, list[Instruction]]] = {}
    made: list[Instruction] = []
    for variable in [*function.variables]:
        accesses = _accesses(variable, unit.size_type.width, ranges)
        if accesses and all(not a.index or a.index in on_data for a in accesses.values()):
            zero = null(next(iter(accesses)).operands[0].type.pointee)
            count = 1 + max(n for each in accesses.values() for n in each.elements.values())
            # An undefined element could spoil the select that passes it over.
            type = Pointer("Function", zero.type)
            own = [Instruction("Variable", type, ["Function", zero]) for _ in range(count)]
            found |= {use: (access, own) for use, access in accesses.items()}
            made += own

    def rule(b: Builder, old: Instruction) -> Expr | None:
        return _in_registers(b, old, *found[old]) if old in found else None

    if made:
        function.variables += made
        rewrite_function(unit, function, rule)
        promote_variables(function, made)
        cleanup_function(unit, function)
    return bool(made)


def _accesses(
    variable: Instruction, address_bits: int, ranges: Mapping[Value, Range]
) -> dict[Instruction, _Access]:
    """There are none unless all are plain loads and stores of whole elements of one type."""
    held, uses = variable.type.children[0], [*final_uses(variable)]
    if (
        not isinstance(held, Array)
        or variable.operands[1:]
        or variable.decoration("Volatile") is not None
    ):
        return {}
    if any(use.op not in ("Load", "Store") or is_volatile(use) for use in uses):
        return {}
    types = {use.operands[0].type.pointee for use in uses}
    if len(types) != 1 or not (element := types.pop()).bits:
        return {}
    size, room = (layout(each, address_bits).size for each in (element, held))
    if room > _MOST_ELEMENTS * size:
        return {}
    found = {use: _access(use.operands[0], size, room, address_bits, ranges) for use in uses}
    return found if all(each.elements for each in found.values()) else {}


def _access(
    pointer: Value, size: int, room: int, address_bits: int, ranges: Mapping[Value, Range]
) -> _Access:
    start, moving = 0, []
    for chain in (each for each in steps_back(pointer) if each.op in traits.ACCESS_CHAINS):
        fixed, scales = strides(chain, address_bits)
        indices = [(chain.operands[position], scale) for position, scale in scales.items()]
        start += fixed + sum(i.signed * scale for i, scale in indices if isinstance(i, Constant))
        moving += [(i, scale) for i, scale in indices if not isinstance(i, Constant)]
    steps = (scale << low_zeros(index) for index, scale in moving)
    if len(moving) > 1 or any(each % size for each in (start, *steps)):
        return _Access(None, {})
    index, scale = moving[0] if moving else (None, size)
    possible = value_range(index, ranges) if index else Range(0, 0)
    places = ((divmod(at - start, scale), at // size) for at in range(0, room, size))
    return _Access(index, {n: at for (n, rest), at in places if not rest and possible.has(n)})


def _in_registers(b: Builder, old: Instruction, access: _Access, parts: list[Instruction]) -> Expr:
    places = {n: b(parts[element]) for n, element in access.elements.items()}
    if old.op == "Load":
        found = places.pop(min(places)).load()
        for n, place in places.items():
            assert access.index
            found = b.select(b(access.index) == n, place.load(), found)
        return found
    value = b(old.operands[1])
    for n, place in places.items():
        place.store(b.select(b(access.index) == n, value, place.load()) if access.index else value)
    return erase(b, old)
