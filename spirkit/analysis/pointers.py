"""Where a pointer comes from, and where it goes."""

from __future__ import annotations

from collections.abc import Iterator

from spirkit.grammar import traits
from spirkit.ir.layout import layout, member_offset
from spirkit.ir.types import Pointer, Struct
from spirkit.ir.values import Constant, Instruction, Node, Value, defined_by

_STEPS = traits.ACCESS_CHAINS | traits.POINTER_CASTS


def _is_step(value: Value) -> bool:
    """Whether it is a pointer that is computed from one other."""
    if not isinstance(value, Instruction) or value.op not in _STEPS:
        return False
    return isinstance(value.type, Pointer) and isinstance(value.operands[0].type, Pointer)


def steps_back(pointer: Value) -> Iterator[Instruction]:
    """The access chains and casts that lead to a pointer, the last one first."""
    while isinstance(pointer, Instruction) and _is_step(pointer):
        yield pointer
        pointer = pointer.operands[0]


def before_generic_cast(pointer: Value) -> Value:
    """OpenCL C 2.0 has many functions only for generic pointers."""
    cast = defined_by(pointer, "PtrCastToGeneric")
    return cast.operands[0] if cast else pointer


def root(pointer: Value) -> Value:
    """What those start from: an argument or a variable, unless it is a choice, a load or a number."""
    for step in steps_back(pointer):
        pointer = step.operands[0]
    return pointer


def sources(pointer: Instruction) -> list[Value]:
    """The pointers that this one is computed or chosen from. With none, its origin is lost."""
    if pointer.op in traits.CHOICES:
        return [each for each in pointer.operands if isinstance(each.type, Pointer)]
    return [pointer.operands[0]] if _is_step(pointer) else []


def origins(pointer: Value) -> set[Value]:
    """Every root that it may come from, through choices too."""
    found, seen, pending = set[Value](), set[Value](), [pointer]
    while pending:
        if (each := root(pending.pop())) not in seen:
            seen.add(each)
            if choice := defined_by(each, *traits.CHOICES):
                pending += sources(choice)
            else:
                found.add(each)
    return found


def final_uses(pointer: Node) -> Iterator[Instruction]:
    """What uses this pointer or one that is computed from it, other than to compute another."""
    pending = list(pointer.uses)
    while pending:
        use = pending.pop()
        if _is_step(use):
            pending += use.uses
        else:
            yield use


def indices_from_root(pointer: Value) -> list[Value] | None:
    """Which part of its root it points to. None if it is cast, or steps out of the root."""
    path: list[Value] = []
    for step in steps_back(pointer):
        indices = list(step.operands[1:])
        if step.op not in traits.ACCESS_CHAINS:
            return None
        if step.op in traits.STEPPING_CHAINS and getattr(indices.pop(0), "data", None) != 0:
            return None
        path = indices + path
    return path


def strides(chain: Instruction, address_bits: int) -> tuple[int, dict[int, int]]:
    """The bytes that its members of structs add, and by position those of a unit of each other index."""
    fixed, scales, part = 0, {}, chain.operands[0].type.pointee
    for position, index in enumerate(chain.operands[1:], 1):
        if position == 1 and chain.op in traits.STEPPING_CHAINS:
            scales[position] = layout(part, address_bits).size
        elif isinstance(part, Struct):
            fixed += member_offset(part, index.data, address_bits)
            part = part.members[index.data]
        else:
            scales[position] = member_offset(part, 1, address_bits)
            part = part.children[0]
    return fixed, scales


def index_of(chain: Instruction, position: int) -> tuple[Value, bool]:
    """An index before its extension from 32 bits, and whether it is signed."""
    extension = defined_by(chain.operands[position], "SConvert", "UConvert")
    if extension and extension.operands[0].type.bits == 32 < extension.type.bits:
        return extension.operands[0], extension.op == "SConvert"
    return chain.operands[position], True


def offset_from_root(pointer: Value, address_bits: int) -> int | None:
    """In bytes. None unless every index is a constant."""
    offset = 0
    for chain in (step for step in steps_back(pointer) if step.op in traits.ACCESS_CHAINS):
        if not all(isinstance(index, Constant) for index in chain.operands[1:]):
            return None
        fixed, scales = strides(chain, address_bits)
        offset += fixed + sum(chain.operands[n].signed * scale for n, scale in scales.items())
    return offset
