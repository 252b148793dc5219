"""OpenCL C has no constant expression for a NaN's bits, so a table with one is written as integers."""

from __future__ import annotations

import math

from spirkit.ir.types import Float, Int, Pointer, Type
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Instruction, Undef, Value, constituents


def is_nan(value: Value) -> bool:
    return isinstance(value, Constant) and isinstance(value.type, Float) and math.isnan(value.real)


def write_nans_as_integers(unit: Unit) -> None:
    for variable in unit.global_variables():
        storage, *contents = variable.operands
        if any(map(_holds_nan, contents)):
            bits = _as_integers(contents[0], {})
            twin = variable.copy([storage, bits], Pointer(storage, bits.type))
            variable.replace_uses(Instruction("Bitcast", variable.type, [twin]))


def _holds_nan(value: Value) -> bool:
    return is_nan(value) or any(map(_holds_nan, constituents(value)))


def _as_integers(value: Value, twins: dict[Type, Type]) -> Value:
    type = _integer_type(value.type, twins)
    parts = tuple(_as_integers(part, twins) for part in constituents(value))
    if isinstance(value, Constant):
        return Constant(type, parts or value.data)
    if isinstance(value, Instruction):
        return value.copy(parts, type) if parts else value
    return Undef(type)


def _integer_type(type: Type, twins: dict[Type, Type]) -> Type:
    """The same layout, with integers for floats. `twins` keeps one struct from getting two."""
    if isinstance(type, Float):
        return Int(type.width)
    if type not in twins and not isinstance(type, Pointer):
        twins[type] = type.with_children(tuple(_integer_type(c, twins) for c in type.children))
    return twins.get(type, type)
