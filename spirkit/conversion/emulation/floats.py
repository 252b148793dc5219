"""Half, and narrowed double: a value is kept as its bits, and each operation is done in float."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from spirkit.conversion.convert import Parts, convert
from spirkit.conversion.emulation.lanes import MOVES_LANES, again, singles
from spirkit.conversion.half import float_to_half, half_to_float
from spirkit.conversion.type_converter import TypeConverter
from spirkit.grammar import INSTRUCTIONS, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Float, Int, Pointer, f16, f32, f64, i16, i32, i64, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Instruction

_KEEPS_BITS = {
    *MOVES_LANES,
    "Bitcast",
    "cl.vloadn",
    "cl.vstoren",
    "GroupBroadcast",
    "GroupAsyncCopy",
}
_COMPUTES = (
    "Arithmetic",
    "Conversion",
    "Relational_and_Logical",
    "Group",
    "Non-Uniform",
    "Image",
    "",
)


class Encoding(NamedTuple):
    type: Float
    mantissa_bits: int
    to_float: Callable[[Expr], Expr]
    from_float: Callable[[Expr], Expr]


def _double_to_float(bits: Expr) -> Expr:
    """Rounds to nearest. What is below the smallest normal float becomes zero."""
    b, magnitude = bits.builder, bits & 2**63 - 1
    rounded = (magnitude - (1023 - 127 << 52) + 2**28 - 1 + (magnitude >> 29 & 1)) >> 29
    result = b.select(rounded < 1 << 23, 0, b.min(rounded, 0x7F800000))
    result = b.select(magnitude > 0x7FF << 52, 0x7FC00000, result)
    return (result | bits >> 32 & 2**31).to(i32).bitcast(bits.type.with_scalar(f32))


def _float_to_double(value: Expr) -> Expr:
    b, bits = value.builder, value.bitcast(value.type.with_scalar(i32)).unsigned.to(i64)
    magnitude = bits & 2**31 - 1
    result = (magnitude << 29) + b.select(
        magnitude >= 0x7F800000, b.constant(bits.type, 2047 - 255 << 52), 1023 - 127 << 52
    )
    return (b.select(magnitude < 1 << 23, 0, result) | bits >> 31 << 63).signed


def _loaded_as_half(bits: Expr) -> Expr:
    b, lanes = bits.builder, bits.type.lanes
    if lanes == 1:
        return HALF.to_float(bits)
    start, slot = b.constant(b.unit.size_type, 0), b.variable(bits.type, bits)
    return b.op("cl.vload_halfn", bits.type.with_scalar(f32), start, slot.pointing_to(f16), lanes)


def _stored_as_half(value: Expr) -> Expr:
    if value.type.lanes == 1:
        return HALF.from_float(value)
    b = value.builder
    slot = b.variable(value.type.with_scalar(i16))
    b.do("cl.vstore_halfn", value, b.constant(b.unit.size_type, 0), slot.pointing_to(f16))
    return slot.load()


HALF = Encoding(
    f16,
    10,
    lambda bits: half_to_float(bits.unsigned.to(i32).signed),
    lambda x: float_to_half(x).to(i16),
)
HALF_BY_ACCESSES = HALF._replace(to_float=_loaded_as_half, from_float=_stored_as_half)
"""A CPU's driver converts with the processor's instructions there, and keeps the place in a register."""
DOUBLE = Encoding(f64, 52, _double_to_float, _float_to_double)


def emulate_float(unit: Unit, encoding: Encoding) -> None:
    emulation = _Emulation(encoding)
    ops = [
        op for op, entry in INSTRUCTIONS.items() if entry.category in _COMPUTES or op in _KEEPS_BITS
    ]
    convert(
        unit,
        emulation.converter,
        dict.fromkeys(ops, emulation.pattern),
        f"the emulation of {encoding.type}",
    )


class _Emulation:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self.bits = encoding, Int(encoding.type.width)
        self.converter = TypeConverter(
            lambda type: [self.bits] if type is encoding.type else None,
            lambda value: [Constant(self.bits, value.data)],
        )

    def is_emulated(self, value: Any) -> bool:
        return getattr(value, "type", void).scalar is self.encoding.type

    def pattern(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
        if not any(
            self.converter.changes(getattr(each, "type", void)) for each in (old, *old.operands)
        ):
            return None
        values, type = singles(operands), self.converter.packed(old.type)
        if old.op in _KEEPS_BITS or old.op in traits.POINTER_CASTS | traits.ADDRESS_CONVERSIONS:
            return [b.op(old.op, type, *values)]
        if special := _SPECIAL.get(old.op):
            return [special(self, *values)]

        computed, outputs = [], []
        for before, value in zip(old.operands, values, strict=True):
            pointee = (
                before.type.pointee if isinstance(getattr(before, "type", None), Pointer) else void
            )
            if pointee is f16 and old.op in traits.HALF_ACCESSES:
                value = value.pointing_to(f16)
            elif pointee.scalar is self.encoding.type:
                outputs.append((value, b.variable(pointee.with_scalar(f32))))
                value = outputs[-1][1]
            computed.append(self.encoding.to_float(value) if self.is_emulated(before) else value)
        if (
            self.is_emulated(old)
            and old.op in traits.CONVERSIONS_TO_FLOAT
            and self.encoding.type is f16
        ):
            return [_round_to_half(b, old, computed[0], self.encoding)]
        wide = old.type.with_scalar(f32) if self.is_emulated(old) else old.type
        result = (
            computed[0]
            if old.op == "FConvert" and computed[0].type is wide
            else again(b, old, wide, computed)
        )
        for pointer, temporary in outputs:
            pointer.store(self.encoding.from_float(temporary.load()))
        return [self.encoding.from_float(result) if self.is_emulated(old) else result]

    @property
    def sign(self) -> int:
        return 1 << self.bits.width - 1

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.encoding.mantissa_bits)

    def is_normal(self, x: Expr) -> Expr:
        magnitude = x & self.sign - 1
        return (magnitude >= 1 << self.encoding.mantissa_bits) & (magnitude < self.infinity)

    def next_after(self, x: Expr, y: Expr) -> Expr:
        b, (start, goal) = x.builder, map(self.encoding.to_float, (x, y))
        moved = b.select(
            start == 0, y & self.sign | 1, b.select((start < goal) == (start > 0), x + 1, x - 1)
        )
        return b.select(start != start, x, b.select((start == goal) | (goal != goal), y, moved))


def _round_to_half(b: Builder, old: Instruction, source: Expr, encoding: Encoding) -> Expr:
    """`vstore_half` has every rounding mode, rounds a double only once, and needs no arithmetic."""
    mode = (old.decoration("FPRoundingMode") or ("RTE",))[0]
    if old.op != "FConvert":
        source = again(b, old, old.type.with_scalar(f32), [source])
    if mode == "RTE" and source.type.scalar is f32:
        return encoding.from_float(source)
    slot, lanes = b.variable(i16), []
    for lane in source:
        b.do("cl.vstore_half_r", lane, b.constant(b.unit.size_type, 0), slot.pointing_to(f16), mode)
        lanes.append(slot.load())
    return b.vector(*lanes)


_SPECIAL: dict[str, Callable[..., Expr]] = {
    "FNegate": lambda self, x: x ^ self.sign,
    "cl.fabs": lambda self, x: x & self.sign - 1,
    "cl.nan": lambda self, code: code | self.infinity | self.infinity >> 1,
    "IsNormal": _Emulation.is_normal,
    "cl.nextafter": _Emulation.next_after,
}
