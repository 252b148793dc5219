"""Stands in for the types that a target lacks. What lies in memory keeps its layout."""

from __future__ import annotations

from spirkit.conversion.emulation.floats import DOUBLE, HALF, HALF_BY_ACCESSES, emulate_float
from spirkit.conversion.emulation.integers import emulate_integers
from spirkit.conversion.emulation.memory import address_by_bytes
from spirkit.conversion.emulation.vectors import unroll_vectors
from spirkit.conversion.target import Target
from spirkit.ir.types import VECTOR_LENGTHS, Type, Vector, f16, f64, i8, i16, reachable_types
from spirkit.ir.unit import Unit
from spirkit.ir.values import Value
from spirkit.passes.cleanup import cleanup


def emulate(unit: Unit, target: Target) -> bool:
    """Returns whether arguments that are values now have to be padded to whole 32-bit words."""
    has = target.capabilities
    values = _value_types(unit)
    if "Float16" not in has and any(f16 in _held(type) for type in values):
        emulate_float(unit, HALF_BY_ACCESSES if unit.converts_halves else HALF)
    if "Float64" not in has and target.narrow_doubles and f64 in reachable_types(*values):
        emulate_float(unit, DOUBLE)

    lengths = VECTOR_LENGTHS if "Vector16" in has else VECTOR_LENGTHS[:3]
    narrow = {type for type in (i8, i16) if f"Int{type.width}" not in has}
    used = reachable_types(*(_value_types(unit) if narrow else values))
    long = {type for type in used if isinstance(type, Vector) and type.count not in lengths}
    narrow &= set(used)
    if long or narrow:
        address_by_bytes(unit, lambda type: bool((long | narrow) & _held(type)), narrow)
        cleanup(unit)
        if long:
            unroll_vectors(unit, lengths)
        if narrow:
            emulate_integers(unit, narrow)
    return bool(long or narrow)


def _value_types(unit: Unit) -> set[Type]:
    users = [each for function in unit.functions for each in function.instructions()]
    types = {v.type for user in users for v in (user, *user.operands) if isinstance(v, Value)}
    return types | {
        parameter.type for function in unit.functions for parameter in function.parameters
    }


def _held(type: Type) -> set[Type]:
    """The type and its parts, but not what it points to."""
    return set(reachable_types(type, through_pointers=False))
