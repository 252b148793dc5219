"""Gives each lane a copy of the private variables whose contents differ between lanes.

Where it can, it lays the copies out word by word, so that an element of all lanes is one vector.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import final_uses, root, steps_back, strides
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout, member_offset
from spirkit.ir.types import Array, Int, Struct, Type, i32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value
from spirkit.passes.cleanup import remove_dead_instructions
from spirkit.passes.rewrite import erase, rewrite_function
from spirkit.passes.widen.opcodes import LANE

_LONGEST_COPY = 256
"""The most words of a copy or an array that are spelled out one by one."""
_POINTERS = {"Load": 1, "Store": 1, "CopyMemorySized": 2}
"""How many pointers each access begins with."""


def give_each_lane_its_own(
    unit: Unit, function: Function, variables: Collection[Instruction], lanes: int
) -> set[Value]:
    """Returns the variables that take their places."""
    if not variables:
        return set()
    b = Builder(unit, function, function.blocks[0])
    rest, b.block.body = b.block.body, []
    lane = b(b.place(Instruction(LANE, unit.size_type)))
    own, woven = set(), {}
    for variable in variables:
        held, word = b(variable).pointer_type.pointee, _common_word(variable)
        if word:
            count = math.ceil(layout(held, unit.size_type.width).size * 8 / word.bits)
            copies = b.variable(Array(Array(word, lanes), count), name=variable.name)
            woven[variable] = copies
        else:
            copies = b.variable(Array(held, lanes), name=variable.name)
            variable.replace_uses(copies.field(lane).value)
        own.add(copies.value)
    b.block.body += rest
    rewrite_function(unit, function, lambda b, old: _Words(b, woven, lane.value).replace(old))
    remove_dead_instructions(function)
    return own


def _common_word(variable: Instruction) -> Int | None:
    """The integer that is as wide as every number that is loaded from it or stored into it."""
    widths, copied = set[int](), list[int]()
    for use in final_uses(variable):
        if use.op == "CopyMemorySized" and isinstance(use.operands[2], Constant):
            copied.append(use.operands[2].data * 8)
            continue
        is_access = use.op in ("Load", "Store") and root(use.operands[0]) is variable
        if not is_access or is_volatile(use):
            return None
        widths.update(_widths(use.type if use.op == "Load" else use.operands[1].type))
    if len(widths) != 1 or not (bits := widths.pop()):
        return None
    fits = all(each % bits == 0 and each <= _LONGEST_COPY * bits for each in copied)
    return Int(bits) if fits else None


def _widths(type: Type) -> Iterator[int]:
    """The bits of each number in a type. Zero stands for anything else, or too long a type."""
    if isinstance(type, Array | Struct) and not getattr(type, "packed", False):
        yield from (each for child in type.children for each in _widths(child))
        if _count(type) > _LONGEST_COPY:
            yield 0
    else:
        yield type.bits


def _count(type: Type) -> int:
    return (type.count or 0) if isinstance(type, Array) else max(type.lanes, len(type.children))


class _Words:
    """Turns accesses into those of single words."""

    def __init__(self, b: Builder, woven: dict[Instruction, Expr], lane: Value) -> None:
        self.b, self.woven, self.lane = b, woven, b(lane)
        self.address_bits = b.unit.size_type.width

    def replace(self, old: Instruction) -> Expr | None:
        pointers = old.operands[: _POINTERS.get(old.op, 0)]
        words = [self._word(each) for each in pointers if root(each) in self.woven]
        if not words:
            return None
        if old.op == "Load":
            return self._load(old.operands[0], old.type, 0)
        if old.op == "Store":
            self._store(old.operands[0], self.b(old.operands[1]), 0)
        else:
            target, source, size = old.operands[:3]
            word = max(words, key=lambda each: each.bits)
            for offset in range(0, size.data, word.bits // 8):
                self._store(target, self._load(source, word, offset), offset)
        return erase(self.b, old)

    def _word(self, pointer: Value) -> Type:
        return self._copies(pointer).pointer_type.pointee.children[0].children[0]

    def _copies(self, pointer: Value) -> Expr:
        variable = root(pointer)
        assert isinstance(variable, Instruction)
        return self.b(self.woven[variable].value)

    def _load(self, pointer: Value, type: Type, offset: int) -> Expr:
        if type.lanes == 1 and type.bits:
            return self._place(pointer, type, offset).load(1)
        parts = (self._load(pointer, part, offset + start) for part, start in self._parts(type))
        return self.b.op("CompositeConstruct", type, *parts)

    def _store(self, pointer: Value, value: Expr, offset: int) -> None:
        if value.type.lanes == 1 and value.type.bits:
            self._place(pointer, value.type, offset).store(value, 1)
            return
        for index, (_, start) in enumerate(self._parts(value.type)):
            self._store(pointer, value[index], offset + start)

    def _parts(self, type: Type) -> Iterator[tuple[Type, int]]:
        for index in range(_count(type)):
            part = type.children[index if isinstance(type, Struct) else 0]
            yield part, member_offset(type, index, self.address_bits)

    def _place(self, pointer: Value, type: Type, offset: int) -> Expr:
        b = self.b
        if root(pointer) not in self.woven:  # The other end of a copy.
            return b(pointer).pointing_to(type).at(offset * 8 // type.bits)
        total = b.constant(i32, offset)
        for chain in (each for each in steps_back(pointer) if each.op in traits.ACCESS_CHAINS):
            fixed, scales = strides(chain, self.address_bits)
            total += fixed
            for position, scale in scales.items():
                total += b(chain.operands[position]).to(i32) * scale
        row = self._copies(pointer).field(total // (type.bits // 8))
        return row.field(self.lane).pointing_to(type)
