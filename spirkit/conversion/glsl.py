"""GLSL.std.450 in terms of OpenCL.std, with GLSL's meaning where the two differ."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from operator import or_

from spirkit.conversion import matrices
from spirkit.conversion.half import float_to_half, half_to_float
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, f32, f64, i32, vector
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction
from spirkit.passes.rewrite import rewrite

_SAME_NAME = (
    "Trunc Floor Ceil Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh"
)
_SAME_NAME += " Atanh Atan2 Pow Exp Log Exp2 Log2 Sqrt Fma FAbs Cross"
_RENAMED = {
    **{name: name.lower() for name in _SAME_NAME.split()},
    **{sign + name: f"{sign}_{name}".lower() for sign in "SU" for name in ("Min", "Max")},
    # Round may take a tie either way, and GLSL drivers take it to even.
    **dict.fromkeys(("Round", "RoundEven"), "rint"),
    "InverseSqrt": "rsqrt",
    "SAbs": "s_abs",
    "NMin": "fmin",
    "NMax": "fmax",
}


def convert_glsl(unit: Unit) -> None:
    def rule(b: Builder, old: Instruction) -> Expr | None:
        prefix, _, name = old.op.rpartition(".")
        if prefix == "glsl" and name in _RENAMED:
            return b.math(_RENAMED[name], *map(b, old.operands))
        if (prefix == "glsl" or old.op == "QuantizeToF16") and name in _RULES:
            return _RULES[name](b, old.type, *map(b, old.operands))
        return None

    rewrite(unit, rule)


def _min(b: Builder, _: Type, x: Expr, y: Expr) -> Expr:
    return b.select(y < x, y, x)


def _max(b: Builder, _: Type, x: Expr, y: Expr) -> Expr:
    return b.select(x < y, y, x)


def _clamp_with(low: str, high: str) -> Callable[..., Expr]:
    return lambda b, _, x, lowest, highest: b.math(high, b.math(low, x, lowest), highest)


def _smooth_step(b: Builder, _: Type, low: Expr, high: Expr, x: Expr) -> Expr:
    t = b.clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _highest_bit(b: Builder, type: Type, x: Expr) -> Expr:
    return type.bits - 1 - b.math("clz", x)


def _two_results(function: str, as_struct: bool) -> Callable[..., Expr]:
    def rule(b: Builder, type: Type, x: Expr, *pointer: Expr) -> Expr:
        first, second = b.math_pair(function, x)
        if as_struct:
            return b.op("CompositeConstruct", type, first, second)
        pointer[0].store(second)
        return first

    return rule


def _ldexp(b: Builder, type: Type, x: Expr, exponent: Expr) -> Expr:
    # An exponent may have any width, and drivers overflow on the largest.
    wide = exponent if exponent.type.bits >= 32 else exponent.to(i32)
    return b.op("cl.ldexp", type, x, b.clamp(wide, -4096, 4096).to(i32))


def _pack(count: int, encode: Callable[[Expr], Expr]) -> Callable[..., Expr]:
    bits = 32 // count
    return lambda b, _, v: reduce(
        or_, ((lane & 2**bits - 1) << bits * i for i, lane in enumerate(encode(v)))
    )


def _normalized(lowest: int, scale: int, v: Expr) -> Expr:
    return v.builder.math("rint", v.builder.clamp(v, lowest, 1) * scale).to(i32)


def _fields(word: Expr, count: int) -> Expr:
    """Each is extended by the word's sign, if it has one."""
    bits = 32 // count
    return word.builder.vector(*(word << 32 - bits * (i + 1) >> 32 - bits for i in range(count)))


def _length(b: Builder, _: Type, x: Expr) -> Expr:
    return b.math("sqrt", matrices.dot(x, x)) if x.type.lanes > 1 else b.math("fabs", x)


def _refract(b: Builder, type: Type, incident: Expr, normal: Expr, eta: Expr) -> Expr:
    eta, cosine = eta.to(type.scalar), matrices.dot(normal, incident)
    k = 1 - eta * eta * (1 - cosine * cosine)
    return b.select(k < 0, 0, eta * incident - (eta * cosine + b.math("sqrt", k)) * normal)


def _quantize(b: Builder, _: Type, x: Expr) -> Expr:
    flushed = b.select(b.math("fabs", x) < 2.0**-14, x * 0, x)
    return half_to_float(float_to_half(flushed))


_RULES: dict[str, Callable[..., Expr]] = {
    "FSign": lambda b, _, x: b.select(x > 0, 1, b.select(x < 0, -1, x)),
    "SSign": lambda b, _, x: b.clamp(x, -1, 1),
    "Fract": lambda b, _, x: x - b.math("floor", x),
    "FMin": _min,
    "FMax": _max,
    "FClamp": lambda b, type, x, low, high: _min(b, type, _max(b, type, x, low), high),
    "NClamp": _clamp_with("fmax", "fmin"),
    "SClamp": _clamp_with("s_max", "s_min"),
    "UClamp": _clamp_with("u_max", "u_min"),
    # OpenCL's mix is x + (y - x) * a, which misses y at a = 1 and is undefined outside 0 to 1.
    **dict.fromkeys(("FMix", "IMix"), lambda b, _, x, y, a: x * (1 - a) + y * a),
    "Step": lambda b, type, edge, x: b.select(x < edge, b.constant(type, 0), 1),
    "SmoothStep": _smooth_step,
    "Modf": _two_results("modf", as_struct=False),
    "ModfStruct": _two_results("modf", as_struct=True),
    "Frexp": _two_results("frexp", as_struct=False),
    "FrexpStruct": _two_results("frexp", as_struct=True),
    "Ldexp": _ldexp,
    "FindILsb": lambda b, type, x: _highest_bit(b, type, x & -x),
    "FindUMsb": _highest_bit,
    "FindSMsb": lambda b, type, x: _highest_bit(b, type, x ^ x >> type.bits - 1),
    "PackUnorm4x8": _pack(4, partial(_normalized, 0, 255)),
    "PackSnorm4x8": _pack(4, partial(_normalized, -1, 127)),
    "PackUnorm2x16": _pack(2, partial(_normalized, 0, 65535)),
    "PackSnorm2x16": _pack(2, partial(_normalized, -1, 32767)),
    "PackHalf2x16": _pack(2, float_to_half),
    "PackDouble2x32": lambda b, _, v: v.bitcast(f64),
    "UnpackUnorm4x8": lambda b, _, word: _fields(word.unsigned, 4).to(f32) / 255,
    "UnpackSnorm4x8": lambda b, _, word: b.max(_fields(word, 4).to(f32) / 127, -1),
    "UnpackUnorm2x16": lambda b, _, word: _fields(word.unsigned, 2).to(f32) / 65535,
    "UnpackSnorm2x16": lambda b, _, word: b.max(_fields(word, 2).to(f32) / 32767, -1),
    "UnpackHalf2x16": lambda b, _, word: half_to_float(_fields(word.unsigned, 2)),
    "UnpackDouble2x32": lambda b, _, x: x.bitcast(vector(i32, 2)),
    "Length": _length,
    "Distance": lambda b, type, x, y: _length(b, type, x - y),
    "Normalize": lambda b, type, x: x / _length(b, type, x),
    "FaceForward": lambda b, _, n, i, reference: b.select(matrices.dot(reference, i) < 0, n, -n),
    "Reflect": lambda b, _, i, n: i - 2 * matrices.dot(n, i) * n,
    "Refract": _refract,
    "Determinant": lambda b, _, m: matrices.determinant(matrices.elements(m)),
    "MatrixInverse": lambda b, _, m: matrices.inverse(m),
    "QuantizeToF16": _quantize,
}
