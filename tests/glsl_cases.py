"""Each GLSL.std.450 instruction in NumPy, from its specification, with inputs at its edges.

Every array has a row for each work-item and a column for each lane.
"""

import numpy as np

f32, i32 = np.float32, np.int32
FINITE = [
    0,
    -0.0,
    0.5,
    -0.5,
    1,
    -1,
    1.5,
    2.5,
    -2.5,
    -1e-9,
    0.3,
    0.999,
    7.25,
    -100.75,
    1e-20,
    12345.678,
]
ANY = [*FINITE, np.inf, -np.inf]
WITH_NAN = [*ANY, np.nan]
UNIT = [0, -0.0, 0.5, -0.5, 0.999, -0.999, 1e-9, 0.1]
POSITIVE = [1, 0.5, 2, 1e-10, 7.25, 100.5]
INTEGERS = [0, 1, -1, 2, -2, 96, -96, 2**31 - 1, -(2**31), 0x00FF8001, -0x7F7F0100]


def dot(x, y):
    return (x * y).sum(axis=1, keepdims=True)


def unsigned(function):
    return lambda *values: function(*(v.view(np.uint32) for v in values)).view(i32)


def each_integer(function):
    return np.vectorize(lambda n: function(int(n)), [i32])


def smooth_step(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def refract(i, n, eta):
    k = 1 - eta**2 * (1 - dot(n, i) ** 2)
    return np.where(k < 0, 0, eta * i - (eta * dot(n, i) + np.sqrt(k)) * n)


def packing(dtype, lowest):
    return lambda v: (
        np.rint(np.clip(v, lowest, 1) * f32(np.iinfo(dtype).max)).astype(dtype).view(i32)
    )


def unpacking(dtype):
    return lambda word: np.maximum(word.view(dtype) / f32(np.iinfo(dtype).max), -1)


# The function, then the values of each operand. Operands and result all have the lanes under test.
LANEWISE = {
    "Round": (np.rint, ANY), "RoundEven": (np.rint, ANY), "Trunc": (np.trunc, ANY), "FAbs": (np.abs, ANY),
    "FSign": (np.sign, ANY), "Floor": (np.floor, ANY), "Ceil": (np.ceil, ANY),
    "Fract": (lambda x: x - np.floor(x), FINITE),
    "Radians": (np.radians, ANY), "Degrees": (np.degrees, ANY),
    "Sin": (np.sin, FINITE), "Cos": (np.cos, FINITE), "Tan": (np.tan, FINITE),
    "Asin": (np.arcsin, [*UNIT, 1]), "Acos": (np.arccos, [*UNIT, -1]), "Atan": (np.arctan, ANY),
    "Sinh": (np.sinh, ANY), "Cosh": (np.cosh, ANY), "Tanh": (np.tanh, ANY),
    "Asinh": (np.arcsinh, ANY), "Acosh": (np.arccosh, [1, 1.5, 1e10]), "Atanh": (np.arctanh, UNIT),
    "Atan2": (np.arctan2, FINITE, [1, -1, 1e-9]), "Pow": (np.power, POSITIVE, UNIT),
    "Exp": (np.exp, [*UNIT, -np.inf, 80]), "Exp2": (np.exp2, [*UNIT, 127, np.inf]),
    "Log": (np.log, POSITIVE), "Log2": (np.log2, POSITIVE),
    "Sqrt": (np.sqrt, [0, *POSITIVE]), "InverseSqrt": (lambda x: 1 / np.sqrt(x), [*POSITIVE, np.inf]),
    "FMin": (np.minimum, ANY, ANY), "FMax": (np.maximum, ANY, ANY),
    "NMin": (np.fmin, WITH_NAN, WITH_NAN), "NMax": (np.fmax, WITH_NAN, WITH_NAN),
    "FClamp": (np.clip, ANY, UNIT, [1.0, 2]),
    "NClamp": (lambda x, low, high: np.fmin(np.fmax(x, low), high), WITH_NAN, UNIT, [1, np.nan]),
    "FMix": (lambda x, y, a: x * (1 - a) + y * a, [1e10, 1, 0], [1.0, -2], [0, 1, 0.25, 2]),
    "Step": (lambda edge, x: (x >= edge).astype(f32), ANY, ANY),
    "SmoothStep": (smooth_step, UNIT, [1.0, 3], FINITE),
    "Fma": (lambda x, y, z: (x.astype(float) * y + z).astype(f32), FINITE, UNIT, FINITE),
    "Ldexp": (np.ldexp, FINITE, [0, 1, -3, 20, 128]),
    "SAbs": (np.abs, INTEGERS), "SSign": (np.sign, INTEGERS),
    "SMin": (np.minimum, INTEGERS, INTEGERS), "SMax": (np.maximum, INTEGERS, INTEGERS),
    "UMin": (unsigned(np.minimum), INTEGERS, INTEGERS), "UMax": (unsigned(np.maximum), INTEGERS, INTEGERS),
    "SClamp": (np.clip, INTEGERS, [-5, 0], [2, 100]), "UClamp": (unsigned(np.clip), INTEGERS, [1, 5], [90, -2]),
    "IMix": (lambda x, y, a: np.where(a, y, x), INTEGERS, INTEGERS, [0, 1]),
    "FindILsb": (each_integer(lambda n: (n & -n).bit_length() - 1), INTEGERS),
    "FindSMsb": (each_integer(lambda n: (~n if n < 0 else n).bit_length() - 1), INTEGERS),
    "FindUMsb": (each_integer(lambda n: (n % 2**32).bit_length() - 1), INTEGERS),
    "Modf": (np.modf, ANY), "ModfStruct": (np.modf, ANY),
    "Frexp": (np.frexp, FINITE), "FrexpStruct": (np.frexp, FINITE),
    "Length": (lambda x: np.sqrt(dot(x, x)), UNIT),
    "Distance": (lambda x, y: np.sqrt(dot(x - y, x - y)), UNIT, POSITIVE),
    "Normalize": (lambda x: x / np.sqrt(dot(x, x)), [-3.0, *POSITIVE]),
    "FaceForward": (lambda n, i, other: np.where(dot(other, i) < 0, n, -n), FINITE, [1.0, -2, 0], [4.0, -1, 0]),
    "Reflect": (lambda i, n: i - 2 * dot(n, i) * n, [1.0, -2, 0.5], [0.5, 0, -1]),
    "Refract": (refract, [0.5, -0.25, 0], [0.5, -0.5, 0], [0.5, 1, 3]),
}  # fmt: skip

# The lanes of the first operand, then as above.
FIXED = {
    "Cross": (3, np.cross, [1.0, -2, 0.5], [0.25, 0, 8]),
    "PackUnorm4x8": (4, packing(np.uint8, 0), ANY), "PackSnorm4x8": (4, packing(np.int8, -1), ANY),
    "PackUnorm2x16": (2, packing(np.uint16, 0), ANY), "PackSnorm2x16": (2, packing(np.int16, -1), ANY),
    "PackHalf2x16": (2, lambda v: v.astype(np.float16).view(i32), [*ANY, 1e-6, 65520]),
    "UnpackUnorm4x8": (1, unpacking(np.uint8), INTEGERS), "UnpackSnorm4x8": (1, unpacking(np.int8), INTEGERS),
    "UnpackUnorm2x16": (1, unpacking(np.uint16), INTEGERS), "UnpackSnorm2x16": (1, unpacking(np.int16), INTEGERS),
    "UnpackHalf2x16": (1, lambda word: word.view(np.float16).astype(f32), INTEGERS),
    "PackDouble2x32": (2, lambda v: v.view(np.float64), [0, 1, 0x3FF00000, -0x3FF00000]),
    "UnpackDouble2x32": (1, lambda x: x.view(i32), [np.float64(n) for n in ANY]),
}  # fmt: skip
