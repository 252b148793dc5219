"""8- and 16-bit integers as 32-bit ones whose upper bits are zero. Memory holds none by now."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any

from spirkit.conversion.convert import Parts, convert
from spirkit.conversion.emulation.lanes import again, regroup, singles
from spirkit.conversion.type_converter import TypeConverter
from spirkit.grammar import INSTRUCTIONS, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Int, Type, i32, is_float, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Instruction

_SIGNED = re.compile(
    r"S(Div|Rem|Mod|Convert|Less\w+|Greater\w+)|ConvertSToF|SatConvertSToU|cl\.s_\w+|cl\.select|Group\w*SM..|\w*AccessChain|ShiftRightArithmetic"
)
_LEFT_TO_MOVE = {
    "FunctionCall",
    "ReturnValue",
    "CompositeConstruct",
    "CompositeExtract",
    "CompositeInsert",
    "cl.printf",
}


def emulate_integers(unit: Unit, narrow: Collection[Type]) -> None:
    converter = TypeConverter(
        lambda type: [i32] if type in narrow else None, lambda value: [Constant(i32, value.data)]
    )

    def is_narrow(value: Any) -> bool:
        return getattr(value, "type", void).scalar in narrow

    def pattern(b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
        if not any(map(is_narrow, (old, *old.operands))):
            return None
        values, type = singles(operands), converter.packed(old.type)
        if _SIGNED.fullmatch(old.op):
            pairs = zip(old.operands, values, strict=True)
            values = [
                _extended(v, before.type.bits) if is_narrow(before) else v for before, v in pairs
            ]
        rule: Callable[..., Expr] = _RULES.get(old.op, _plain)
        result = rule(b, old, type, *values)
        return [result & 2**old.type.bits - 1 if is_narrow(old) else result]

    convert(
        unit,
        converter,
        dict.fromkeys(INSTRUCTIONS.keys() - _LEFT_TO_MOVE, pattern),
        "the emulation of narrow integers",
    )


def _extended(value: Expr, bits: int) -> Expr:
    return value.signed << 32 - bits >> 32 - bits


def _plain(b: Builder, old: Instruction, type: Type, *values: Any) -> Expr:
    return again(b, old, type, values)


def _saturated(value: Expr, bits: int, signed: bool) -> Expr:
    b = value.builder
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return b.min(value, high) if value.is_unsigned else b.clamp(value, low, high)


def _convert(b: Builder, old: Instruction, type: Type, x: Expr) -> Expr:
    saturates = (
        old.op in traits.SATURATING_CONVERSIONS or ("SaturatedConversion",) in old.decorations
    )
    to_signed = old.op in ("SConvert", "SatConvertUToS", "ConvertFToS")
    if is_float(x.type):
        x = again(b, old, type, [x])
        x = x if to_signed else x.unsigned
    elif old.op in ("UConvert", "SatConvertUToS"):
        x = x.unsigned
    if saturates and old.type.bits <= x.type.bits:
        x = _saturated(x, old.type.bits, to_signed)
    elif old.op == "SatConvertSToU":
        x = b.max(x, 0)
    return x.to(type)


def _bitcast(b: Builder, old: Instruction, type: Type, x: Expr) -> Expr:
    source = old.operands[0].type
    integers = x.bitcast(x.type.with_scalar(Int(x.type.bits)))
    lanes = regroup(list(integers), source.bits, old.type.bits)
    return b.vector(*lanes).to(Int(type.bits)).bitcast(type)


def _exactly(compute: Callable[..., Expr], saturates: bool = False) -> Callable[..., Expr]:
    """For what fits in 32 bits, with the sign that the instruction names."""

    def rule(b: Builder, old: Instruction, type: Type, *values: Expr) -> Expr:
        signed, bits = old.op.startswith("cl.s_"), old.operands[0].type.bits
        result = compute(bits, *(v if signed or "sub" in old.op else v.unsigned for v in values))
        return _saturated(result, bits, signed) if saturates else result.to(type)

    return rule


def _upsample(b: Builder, old: Instruction, type: Type, high: Expr, low: Expr) -> Expr:
    bits: int = old.operands[0].type.bits
    return high.to(type) << bits | low.to(type) & (1 << bits) - 1


def _rotate(bits: int, x: Expr, count: Expr) -> Expr:
    return x << count % bits | x >> bits - count % bits


_RULES: dict[str, Callable[..., Expr]] = {
    **dict.fromkeys(
        ("UConvert", "SConvert", "SatConvertSToU", "SatConvertUToS", "ConvertFToS", "ConvertFToU"),
        _convert,
    ),
    "Bitcast": _bitcast,
    "cl.clz": _exactly(lambda bits, x: x.builder.math("clz", x) - (32 - bits)),
    "cl.ctz": _exactly(lambda bits, x: x.builder.math("ctz", x | 1 << bits)),
    "cl.rotate": _exactly(_rotate),
    **{
        f"cl.{sign}_{name}": rule
        for sign in "su"
        for name, rule in {
            "add_sat": _exactly(lambda _, x, y: x + y, saturates=True),
            "sub_sat": _exactly(lambda _, x, y: x - y, saturates=True),
            "mad_sat": _exactly(lambda _, x, y, z: x * y + z, saturates=True),
            "mul_hi": _exactly(lambda bits, x, y: x * y >> bits),
            "mad_hi": _exactly(lambda bits, x, y, z: (x * y >> bits) + z),
            "upsample": _upsample,
        }.items()
    },
}
