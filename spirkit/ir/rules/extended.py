"""The signatures of OpenCL.std and GLSL.std.450: the result, then each operand that is a value."""

from __future__ import annotations

from spirkit.ir import types as t
from spirkit.ir.rules import needs as n
from spirkit.ir.rules.needs import (
    ANY,
    FLOAT,
    FLOATS,
    INT,
    INT32,
    INTS,
    NUMBERS,
    VOID,
    Need,
    R,
    same,
    same_lanes,
)

_EXPONENTS = INTS & n.width(32) & same_lanes(0)
_TO_HALF = Need("a pointer to half", lambda type: n.pointee(type) is t.f16)
_TO_WRITABLE_HALF = n.WRITABLE & Need("and holds half", lambda type: n.pointee(type) is t.f16)
_NUMBER_VECTOR = Need("a vector of integers or floats", lambda type: type.bits and type.lanes > 1)
_SHUFFLED = Need(
    "a vector of 2, 4, 8 or 16 numbers", lambda type: type.bits and type.lanes in (2, 4, 8, 16)
)
_MASK = INTS & same_lanes(R) & n.same_width(R)
_GEOMETRIC = FLOATS & n.lanes(1, 2, 3, 4)
_SQUARE = Need(
    "a square matrix", lambda type: isinstance(type, t.Matrix) and type.count == type.column.lanes
)
_FLOAT2, _FLOAT4 = n.exactly(t.Vector(t.f32, 2)), n.exactly(t.Vector(t.f32, 4))
_FAST = "cos divide exp exp2 exp10 log log2 log10 powr recip rsqrt sin sqrt tan"


def _variants(prefixes: str, names: str) -> str:
    return " ".join(f"{prefix}_{name}" for prefix in prefixes.split() for name in names.split())


_OPENCL: dict[str, tuple[Need, ...]] = {
    """acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign cos
    cosh cospi erfc erf exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod hypot lgamma log log2
    log10 log1p logb mad maxmag minmag nextafter pow powr remainder rint round rsqrt sin sinh sinpi
    sqrt tan tanh tanpi tgamma trunc fclamp degrees fmax_common fmin_common mix radians step
    smoothstep sign""": (FLOATS, same(R)),
    _variants("half native", _FAST): (FLOATS, same(R)),
    "fract modf sincos": (
        FLOATS,
        same(R),
        n.WRITABLE & Need("and holds the type of {}", n.pointer_to(0).test, (0,)),
    ),
    "frexp lgamma_r": (FLOATS, same(R), n.pointer_to_exponents(0)),
    "remquo": (FLOATS, same(R), same(R), n.pointer_to_exponents(0)),
    "ilogb": (_EXPONENTS, FLOATS),
    "ldexp pown rootn": (same(0), FLOATS, _EXPONENTS),
    "nan": (FLOATS, _MASK),
    "cross": (FLOATS & n.lanes(3, 4), same(R)),
    "distance length fast_distance fast_length": (n.component_of(0), _GEOMETRIC, same(0)),
    "normalize fast_normalize": (_GEOMETRIC, same(R)),
    _variants(
        "s u", "abs abs_diff add_sat hadd rhadd clamp mad_hi mad_sat max min mul_hi sub_sat"
    ): (INTS, same(R)),
    "clz ctz rotate popcount": (INTS, same(R)),
    _variants("s u", "mad24 mul24"): (INTS & n.width(32), same(R)),
    _variants("s u", "upsample"): (
        INTS
        & same_lanes(0)
        & Need("and twice the width of {}", lambda r, x: r.bits == 2 * x.bits, (0,)),
        INTS,
        same(0),
    ),
    "bitselect": (NUMBERS, same(R)),
    "select": (NUMBERS, same(R), same(R), _MASK),
    "shuffle": (_SHUFFLED, _SHUFFLED & n.same_component(R), _MASK),
    "shuffle2": (_SHUFFLED, _SHUFFLED & n.same_component(R), same(0), _MASK),
    "vloadn": (_NUMBER_VECTOR, INT, n.pointer_to_component(R)),
    "vstoren": (
        VOID,
        _NUMBER_VECTOR,
        INT,
        n.WRITABLE
        & Need("and holds the component type of {}", n.pointer_to_component(0).test, (0,)),
    ),
    "vload_half": (FLOAT, INT, _TO_HALF),
    "vload_halfn vloada_halfn": (FLOATS, INT, _TO_HALF),
    "vstore_half vstore_half_r": (VOID, FLOAT, INT, _TO_WRITABLE_HALF),
    "vstore_halfn vstore_halfn_r vstorea_halfn vstorea_halfn_r": (
        VOID,
        FLOATS,
        INT,
        _TO_WRITABLE_HALF,
    ),
    "printf": (INT32, n.POINTER, ANY),
    "prefetch": (VOID, n.pointing_into("CrossWorkgroup"), INT),
}

_GLSL: dict[str, tuple[Need, ...]] = {
    """Round RoundEven Trunc FAbs FSign Floor Ceil Fract Sqrt InverseSqrt FMin FMax FClamp FMix Step
    SmoothStep Fma NMin NMax NClamp Normalize FaceForward Reflect Radians Degrees Sin Cos Tan Asin
    Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2 Pow Exp Log Exp2 Log2""": (FLOATS, same(R)),
    "SAbs SSign UMin SMin UMax SMax UClamp SClamp IMix": (INTS, same(R)),
    "FindILsb FindSMsb FindUMsb": (INTS, same(R)),
    "Determinant": (
        Need("of the component type of {}", lambda r, m: r is m.column.scalar, (0,)),
        _SQUARE,
    ),
    "MatrixInverse": (_SQUARE, same(R)),
    "Modf": (FLOATS, same(R), n.pointer_to(0)),
    "ModfStruct": (n.pair_of(0), FLOATS),
    "Frexp": (FLOATS, same(R), n.pointer_to_exponents(0)),
    "FrexpStruct": (
        Need(
            "a struct of the type of {} and as many 32-bit integers",
            lambda r, x: isinstance(r, t.Struct) and r.members == (x, x.with_scalar(t.i32)),
            (0,),
        ),
        FLOATS,
    ),
    "Ldexp": (same(0), FLOATS, INTS & same_lanes(0)),
    "PackSnorm4x8 PackUnorm4x8": (INT32, _FLOAT4),
    "PackSnorm2x16 PackUnorm2x16 PackHalf2x16": (INT32, _FLOAT2),
    "UnpackSnorm4x8 UnpackUnorm4x8": (_FLOAT4, INT32),
    "UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16": (_FLOAT2, INT32),
    "PackDouble2x32": (n.exactly(t.f64), n.exactly(t.Vector(t.i32, 2))),
    "UnpackDouble2x32": (n.exactly(t.Vector(t.i32, 2)), n.exactly(t.f64)),
    "Length Distance": (n.component_of(0), FLOATS, same(0)),
    "Cross": (FLOATS & n.lanes(3), same(R)),
    "Refract": (FLOATS, same(R), same(R), FLOAT),
    "InterpolateAtCentroid InterpolateAtSample InterpolateAtOffset": (
        FLOATS,
        n.pointer_to(R),
        NUMBERS,
    ),
}

SIGNATURES = {
    " ".join(f"{prefix}.{name}" for name in names.split()): needs
    for prefix, table in (("cl", _OPENCL), ("glsl", _GLSL))
    for names, needs in table.items()
}
