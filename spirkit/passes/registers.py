"""Keeps small private arrays in registers, also where data chooses the element.

    before                              after
    float a[3];                         float a0, a1, a2;
    a[i] = v;                           a0 = i == 0 ? v : a0;  a1 = i == 1 ? v : a1;  ...
    w = a[j];                           w = j == 2 ? a2 : j == 1 ? a1 : a0;

In memory, each lane would have to take its turn at such an element.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from itertools import product
from typing import NamedTuple

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import final_uses, steps_back, strides
from spirkit.analysis.ranges import Range, low_zeros, ranges_in, value_range
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Pointer, Type, boolean, is_float
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, null
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.promote import promote_variables
from spirkit.passes.rewrite import erase, rewrite_function

_MOST_ELEMENTS = 32


class _Access(NamedTuple):
    chooser: Value | None
    """The one index that is no constant."""
    elements: dict[int, int]
    """The element for each value that it may have."""


def keep_arrays_in_registers(unit: Unit, function: Function, on_data: Container[Value]) -> bool:
    """Those whose indices are all constants or `on_data`. Returns whether there was one."""
    ranges = ranges_in(function)
    found: dict[Instruction, tuple[_Access, list[Instruction]]] = {}
    made: list[Instruction] = []
    for variable in [*function.variables]:
        element = _element_of(variable)
        accesses = _accesses(variable, element, unit.size_type.width, ranges) if element else {}
        if (
            element
            and accesses
            and all(not a.chooser or a.chooser in on_data for a in accesses.values())
        ):
            zero, count = (
                null(element),
                _bytes(variable.type.children[0], unit.size_type.width) // _bytes(element, 64),
            )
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


def _bytes(type: Type, address_bits: int) -> int:
    return layout(type, address_bits).size


def _element_of(variable: Instruction) -> Type | None:
    """The type that all its accesses are made of. An optimiser may move floats as integers or vectors."""
    uses = [*final_uses(variable)]
    is_plain = not variable.operands[1:] and variable.decoration("Volatile") is None
    if not is_plain or not isinstance(variable.type.children[0], Array) or not uses:
        return None
    if any(use.op not in ("Load", "Store") or is_volatile(use) for use in uses):
        return None
    types: set[Type] = {use.operands[0].type.pointee for use in uses}
    if len({each.bits for each in types}) > 1 or not min(each.bits for each in types):
        return None
    return types.pop() if len(types) == 1 else max((each.scalar for each in types), key=is_float)


def _accesses(
    variable: Instruction, element: Type, address_bits: int, ranges: Mapping[Value, Range]
) -> dict[Instruction, _Access]:
    """There are none unless each is to whole elements."""
    size, room = (_bytes(each, address_bits) for each in (element, variable.type.children[0]))
    if room > _MOST_ELEMENTS * size:
        return {}
    found = {}
    for use in final_uses(variable):
        beyond = (use.operands[0].type.pointee.lanes // element.lanes - 1) * size
        found[use] = _access(use.operands[0], size, room - beyond, address_bits, ranges)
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
    type, element = old.operands[0].type.pointee, parts[0].type.children[0]

    def is_at(n: int) -> Expr:
        return b(access.chooser) == n if access.chooser else b.constant(boolean, True)

    def loaded(offset: int) -> Expr:
        found = b.undef(element)
        for n, first in access.elements.items():
            found = b.select(is_at(n), b(parts[first + offset]).load(), found)
        return found

    if old.op == "Load":
        return b.vector(*map(loaded, range(type.lanes // element.lanes))).bitcast(type)
    value = b(old.operands[1])
    pieces = [value] if type is element else [each.bitcast(element) for each in value]
    for (n, first), (offset, piece) in product(access.elements.items(), enumerate(pieces)):
        place = b(parts[first + offset])
        place.store(b.select(is_at(n), piece, place.load()))
    return erase(b, old)
