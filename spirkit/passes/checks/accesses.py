"""Which bytes an instruction reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from spirkit.analysis.effects import has_effect, pointers_of
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Opaque, Type, Vector, reachable_types
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction, Value

_HARMLESS = {"cl.printf", "cl.prefetch", "GroupWaitEvents", *traits.MARKERS}
"""Their pointers lead to strings, to events, or nowhere."""


class Way(Enum):
    READ = "a read"
    WRITE = "a write"
    ATOMIC = "an atomic operation"


class Access(NamedTuple):
    pointer: Value
    way: Way
    width: Expr
    shift: Expr
    """It takes `width` bytes, from so many behind the pointer on."""


def followed_pointers(instruction: Instruction) -> list[Value]:
    """Those through which it reaches memory that a mistake can lead out of."""
    op, pointers = instruction.op, pointers_of(instruction)
    if op in _HARMLESS or not (has_effect(instruction) or op in traits.READS_MEMORY):
        return []
    return [each for each in pointers[: 1 if op == "Store" else None] if _leads_to_data(each)]


def _leads_to_data(pointer: Value) -> bool:
    held = reachable_types(*pointer.type.children, through_pointers=False)
    is_opaque = any(isinstance(each, Opaque) for each in held)
    return storage_of(pointer.type) not in ("Input", "Image") and not is_opaque


def accesses(b: Builder, instruction: Instruction) -> list[Access]:
    """For an instruction in `RULES`."""
    followed = followed_pointers(instruction)
    found = RULES[instruction.op](b, instruction) if followed else []
    return [each for each in found if each.pointer in followed]


def _bytes(b: Builder, type: Type) -> int:
    """A vector of three leaves its padding alone."""
    if isinstance(type, Vector):
        return type.count * _bytes(b, type.element)
    return layout(type, b.unit.size_type.width).size


def _size(b: Builder, number: int | Value) -> Expr:
    type = b.unit.size_type
    return (
        b(number).unsigned.to(type) if isinstance(number, Value) else b.constant(type, number)
    ).signed


def _whole(b: Builder, pointer: Value, way: Way) -> Access:
    return Access(pointer, way, _size(b, _bytes(b, *pointer.type.children)), _size(b, 0))


_Rule = Callable[[Builder, Instruction], list[Access]]


def _through(position: int, way: Way) -> _Rule:
    return lambda b, old: [_whole(b, pointers_of(old)[position], way)]


def _copy(b: Builder, old: Instruction) -> list[Access]:
    both = _whole(b, old.operands[1], Way.READ), _whole(b, old.operands[0], Way.WRITE)
    if old.op == "CopyMemory":
        return [*both]
    return [each._replace(width=_size(b, old.operands[2])) for each in both]


def _vector(b: Builder, old: Instruction) -> list[Access]:
    is_store = old.op in traits.VECTOR_STORES
    lanes, (index, pointer, *_) = (old, *old.operands)[is_store].type.lanes, old.operands[is_store:]
    step = 4 if lanes == 3 and "a_half" in old.op else lanes
    one = _whole(b, pointer, Way.WRITE if is_store else Way.READ)
    return [one._replace(width=one.width * lanes, shift=_size(b, index) * one.width * step)]


def _group_copy(b: Builder, old: Instruction) -> list[Access]:
    """The stride is that in global memory."""
    _, target, source, count, stride, _ = old.operands
    element, number = layout(*target.type.children).size, _size(b, count)
    spread = b.select(number == 0, 0, (number - 1) * _size(b, stride) + 1)
    return [
        Access(each, way, element * (number if is_local else spread), _size(b, 0))
        for each, way in ((source, Way.READ), (target, Way.WRITE))
        for is_local in [storage_of(each.type) == "Workgroup"]
    ]


RULES: dict[str, _Rule] = {
    "Load": _through(0, Way.READ),
    "Store": _through(0, Way.WRITE),
    "GroupAsyncCopy": _group_copy,
    **dict.fromkeys(traits.COPIES, _copy),
    **dict.fromkeys(traits.VECTOR_ACCESSES, _vector),
    **dict.fromkeys(traits.ATOMICS, _through(0, Way.ATOMIC)),
    **dict.fromkeys(traits.RETURNS_THROUGH_POINTER, _through(-1, Way.WRITE)),
}
