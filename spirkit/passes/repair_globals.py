"""The repairs of constant addresses, which stand outside functions."""

from __future__ import annotations

from collections.abc import Sequence

from spirkit.codec.declarations import as_null_pointer
from spirkit.grammar import traits
from spirkit.ir.types import Pointer, Struct, Type, i8, i32, i64
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Value, null


def repair_globals(unit: Unit) -> None:
    if unit.memory_model != "OpenCL":
        return
    for value in unit.global_values():
        if value.op in traits.ACCESS_CHAINS:
            _repair_byte_offset(unit, value)
        elif value.op == "Variable" and value.operands[1:] and storage_of(value.type):
            _cast_addresses(unit, value, [None, value.type.children[0]])
        elif value.op == "PtrCastToGeneric" and isinstance(value.type, Pointer):
            _cast_addresses(unit, value, [Pointer("CrossWorkgroup", value.type.pointee)])
        elif value.op == "CompositeConstruct":
            _cast_addresses(unit, value, [*map(value.type.member, range(len(value.operands)))])


def _repair_byte_offset(unit: Unit, chain: Instruction) -> None:
    """LLVM counts constant offsets in bytes. Both of its writers keep the base's type with them."""
    base, *indices = chain.operands
    storage = storage_of(base.type)
    if storage is None or chain.op not in traits.STEPPING_CHAINS or not indices:
        return
    *leading, offset = indices
    to_bytes, pointee = Pointer(storage, i8), base.type.pointee
    if leading not in ([], [null(i32)], [null(i64)]):
        return
    if chain.type is base.type and leading:  # No index into a composite gives that composite.
        counted = Instruction(chain.op, to_bytes, [_cast(base, to_bytes), offset])
        chain.op = "Bitcast"
        chain.set_operands([counted])
    elif chain.type is to_bytes and not _leads_to_a_byte(pointee, offset, bool(leading)):
        chain.set_operands([_cast(base, to_bytes), offset])
    else:
        return
    unit.defects.append((chain.origin, "a constant address counts bytes from another type"))


def _leads_to_a_byte(pointee: Type, index: Value, is_of_a_member: bool) -> bool:
    if is_of_a_member and isinstance(pointee, Struct):
        return index.type is i32 and pointee.member(getattr(index, "data", 0)) is i8
    return i8 is (pointee.member(0) if is_of_a_member else pointee)


def _cast_addresses(unit: Unit, user: Instruction, wanted: Sequence[Type | None]) -> None:
    """LLVM's pointers have no types, and its writers do not always cast one that they guessed."""
    operands = list(user.operands)
    for place, (operand, type) in enumerate(zip(user.operands, wanted, strict=False)):
        storage = storage_of(operand.type) if isinstance(operand, Instruction) else None
        if storage and type and storage == storage_of(type) and operand.type is not type:
            operands[place] = _cast(operand, type)
            unit.defects.append((user.origin, "a constant address points to another type"))
        elif type and (pointer := as_null_pointer(operand, type)) is not operand:
            operands[place] = pointer
            unit.defects.append((user.origin, "a pointer starts as the integer zero"))
    user.set_operands(operands)


def _cast(address: Value, type: Type) -> Instruction:
    return Instruction("Bitcast", type, [address])
