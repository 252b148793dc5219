"""The number rules and the library of Python kernels, against Python and NumPy."""

import inspect
import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from python_support import NAMES, kernel_of
from support import ROOT, spirv_val

from spirkit import lang
from spirkit.frontends.python.library import RULES

pytestmark = pytest.mark.once

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"long": "i8", "ulong": "u8", "float": "f4", "double": "f8"}
INTEGERS = [name for name, code in TYPES.items() if code[0] != "f"]


@pytest.fixture
def evaluate(run):
    """Each expression's value for each pair of elements, as a row for each expression."""

    def evaluate(expressions, x, y, result, **keywords):
        names = {np.dtype(code): name for name, code in TYPES.items()}
        lines = [f"out[{row * len(x)} + i] = {text}" for row, text in enumerate(expressions)]
        module = kernel_of(
            f"xs: Global[{names[x.dtype]}], ys: Global[{names[y.dtype]}], out: Global[{result}]",
            "\n".join(["i = get_global_id(0)", "x, y = xs[i], ys[i]", *lines]),
        )
        out = np.zeros((len(lines), len(x)), TYPES[result])
        return run(module, x.shape, x, y, out, **keywords)[2]

    return evaluate


def pairs(left, right, dtypes):
    columns = zip(*itertools.product(left, right), strict=True)
    return [np.array(each, dtype) for each, dtype in zip(columns, dtypes, strict=True)]


def edges(dtype):
    limits = np.iinfo(dtype)
    near = [limits.min + 1, -8, -7, -1, 1, 2, 7, 8, 100, limits.max]
    return [n for n in near if n > limits.min]


@pytest.mark.parametrize("route", ["auto", "source"])
@pytest.mark.parametrize("name", INTEGERS)
def test_integer_operators_are_numpy_s(evaluate, name, route):
    x, y = pairs([0, *edges(TYPES[name])], edges(TYPES[name]), [TYPES[name]] * 2)
    texts = [f"x {symbol} y" for symbol in ["+", "-", "*", "//", "%", "&", "|", "^", "<", ">="]]
    texts += ["x // 4", "x % 4", "x // 7", "x % 7", "100 // y", "x + 100", "-x", "~x", "x**3"]
    texts += ["x >> 2", "x << 3", "abs(x)", "divmod(x, y)[1]", "x**0"]
    got = evaluate(texts, x, y, "long", route=route)
    for text, row in zip(texts, got, strict=True):
        np.testing.assert_array_equal(row, eval(text, {"x": x, "y": y}).astype(np.int64), text)


@pytest.mark.parametrize(
    "names", [("int", "uint"), ("char", "uchar"), ("ushort", "int"), ("uint", "long")]
)
def test_mixed_integers_meet_in_a_type_that_holds_both(evaluate, names):
    dtypes = [TYPES[name] for name in names]
    x, y = pairs(*map(edges, dtypes), dtypes)
    got = evaluate(["x < y", "x + y", "x // y", "min(x, y)", "max(x, y, 0)"], x, y, "long")
    expected = [x < y, x + y, x // y, np.minimum(x, y), np.maximum(np.maximum(x, y), 0)]
    np.testing.assert_array_equal(got, expected)


def test_true_division_of_integers_gives_floats(evaluate):
    x, y = pairs([-7, 7, 0], [-2, 2, 4], ["i4", "i4"])
    got = evaluate(["x / y", "x * 0.5", "x / 2", "y**-1", "(x < y) + (x > 0)"], x, y, "float")
    np.testing.assert_allclose(got, [x / y, x / 2, x / 2, 1 / y, (x < y) + 1.0 * (x > 0)], 1e-6)


@pytest.mark.parametrize("name", ["float", "double"])
def test_float_floor_division_and_remainder_are_python_s(evaluate, name):
    x, y = pairs([-7.5, -1, 0, 1, 7.5, 6], [-2, 0.1, 2, math.inf], [TYPES[name]] * 2)
    np.testing.assert_array_equal(evaluate(["x // y", "x % y"], x, y, name), [x // y, x % y])


def test_a_literal_takes_the_other_operand_s_type(evaluate):
    x = np.array([1.0, 3.0])
    assert evaluate(["x * 0.1"], x, x, "double").tolist() == [[0.1, 3 * 0.1]]
    x = np.uint8([200, 10])
    assert evaluate(["x + 100", "int(x) + 100"], x, x, "int").tolist() == [[44, 110], [300, 110]]


def test_bytes_add_up_as_int_in_a_variable_and_in_sum(run):
    body = """
        total = 0
        for i in (0, 1):
            total += data[i].x
        out[0], out[1], out[2] = total, sum(data[0]), data[0].x if out[2] else -1
    """
    module = kernel_of("data: Global[uchar2], out: Global[int]", body)
    _, out = run(module, (1,), np.full(4, 200, np.uint8), np.zeros(3, np.int32))
    assert out.tolist() == [400, 400, -1]


def test_a_literal_stays_one_when_its_name_is_used_again(run):
    body = """
        for e in (200,):
            out[0] = data[0] + e
        for e in (-1,):
            out[1] = int4(1, 2, 3, 4)[e]
        straight, summed = 0, 0
        straight += data[0]
        straight += data[0]
        for e in (0, 0):
            summed = summed + data[e]
        out[2], out[3] = straight, summed
    """
    module = kernel_of("data: Global[uchar], out: Global[int]", body)
    _, out = run(module, (1,), np.uint8([200]), np.zeros(4, np.int32))
    assert out.tolist() == [144, 4, 400, 400]


@pytest.mark.parametrize("name", ["char", "uchar", "int", "uint"])
def test_comparisons_masks_and_shifts_of_literals_are_python_s(evaluate, name):
    x = np.array(edges(TYPES[name]), TYPES[name])
    texts = ["x < 256", "x > -1", "x == 2**32 - 1", "x & ~3", "0xFFFFFFFF & x", "1 << x % 30"]
    expected = [[eval(text, {"x": n}) for n in x.tolist()] for text in texts]
    assert evaluate(texts, x, x, "long").tolist() == expected


def test_a_product_is_fused_into_a_sum_unless_it_has_a_name(evaluate):
    x = np.float32([1 + 2**-12])
    got = evaluate(["x * x - y", "y - x * x", "(p := x * x) - y"], x, x * x, "float")
    assert got.tolist() == [[2**-24], [-(2**-24)], [0]]


def test_shift_counts_wrap_at_the_width(evaluate):
    x, y = np.int32([1, -8, 1]), np.uint8([33, 1, 31])
    assert evaluate(["x << y", "x >> y"], x, y, "long").tolist() == [[2, -16, -(2**31)], [0, -4, 0]]


def test_an_integer_divided_by_zero_leaves_the_process_alive(evaluate):
    x, y = np.int32([7, -(2**31), 7]), np.int32([0, -1, 2])
    assert evaluate(["x // y", "x % y"], x, y, "int")[:, 2].tolist() == [3, 1]


WITHOUT_HANDLER = """
import signal, numpy as np, pyopencl as cl, spirkit
from python_support import kernel_of
from support import launch
queue = cl.CommandQueue(spirkit.create_context())
signal.signal(signal.SIGFPE, signal.SIG_DFL)
for name, dtype in (("int", "i4"), ("uint", "u4"), ("long", "i8"), ("long2", "i8")):
    x, y = (np.array(each).astype(dtype) for each in ([7, np.iinfo(dtype).min, 7, 7], [0, -1, 2, 2]))
    body = "i = get_global_id(0)\\nx[i] = x[i] // y[i] + x[i] % y[i]"
    kernel = kernel_of(f"x: Global[{name}], y: Global[{name}]", body)
    print(launch(kernel, queue, (2 if name == "long2" else 4,), x, y)[0][2])
"""


def test_dividing_by_zero_needs_no_signal_handler(context):
    """A second driver in the process replaces PoCL's."""
    command = [sys.executable, "-c", WITHOUT_HANDLER]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["4"] * 4), done.stderr


def test_conversions(evaluate):
    x = np.float32([-2.5, -0.5, 0.5, 1.5, 2.5, 300.7])
    on_host = ["int(x)", "round(x)", "math.floor(x)", "math.ceil(x)", "math.trunc(x)", "bool(x)"]
    expected = [[eval(text, {"x": float(n), "math": math}) for n in x] for text in on_host]
    np.testing.assert_array_equal(evaluate(on_host, x, x, "int"), expected)
    texts = ["round_away(x)", "convert_sat(uchar, x)", "convert_sat(uchar, int(x))"]
    texts += ["uchar(int(x))", "as_type(float, as_type(uint, x) & 0x7FFFFFFF)", "np.int8(int(x))"]
    clipped, whole = [0, 0, 0, 1, 2, 255], x.astype(int)
    expected = [[-3, -1, 1, 2, 3, 301], clipped, clipped, whole % 256, abs(x), whole.astype("i1")]
    np.testing.assert_array_equal(evaluate(texts, x, x, "float"), expected)


FLOAT_ORACLES = {
    **{f"{n}(x)": f"math.{n}(x)" for n in ["acos", "asin", "asinh", "atan", "atanh", "cbrt"]},
    **{f"{n}(x)": f"math.{n}(x)" for n in ["cos", "cosh", "sin", "sinh", "tan", "tanh", "erf"]},
    **{f"{n}(x)": f"math.{n}(x)" for n in ["exp", "exp2", "expm1", "log", "log2", "log10"]},
    **{f"{n}(x)": f"math.{n}(x)" for n in ["log1p", "sqrt", "degrees", "radians", "erfc"]},
    **{f"{n}(x, y)": f"math.{n}(x, y)" for n in ["atan2", "hypot", "fmod", "remainder"]},
    **{text: text for text in ["math.sin(x)", "math.pow(x, y)", "x**y", "pow(x, 2.5)", "2**x"]},
    **{text: text for text in ["math.gamma(x)", "math.modf(y)[0]", "math.frexp(y)[1]", "abs(-x)"]},
    **{text: text for text in ["min(x, y, 0.5)", "max((x, y))", "sum((x, y, 1))", "x * math.pi"]},
    "ldexp(x, 3)": "x * 8",
    "pown(x, -2)": "x**-2",
    "rootn(x, 3)": "x ** (1 / 3)",
    "ilogb(y)": "math.floor(math.log2(y))",
    "fract(-y)": "-y % 1",
    "sincos(x)[1]": "math.cos(x)",
    "mix(1, y, x)": "1 + (y - 1) * x",
    "step(0.5, x)": "x >= 0.5",
    "smoothstep(0, 1, x)": "x * x * (3 - 2 * x)",
    "clamp(y, 1, 2)": "min(max(y, 1), 2)",
    "select(x, y, x < 0.5)": "y if x < 0.5 else x",
    "select(0, float2(x, y), (x, y) > float2(1)).y": "y * (y > 1)",
    "dot((x, y), (2, 3))": "2 * x + 3 * y",
    "length((x, y, 1))": "math.hypot(x, y, 1)",
    "distance((x, 0), (0, y))": "math.hypot(x, y)",
    "normalize((x, y)).x": "x / math.hypot(x, y)",
    "cross((x, 0, 0), (0, y, 0)).z": "x * y",
    "isnan(sqrt(x - 0.5))": "x < 0.5",
    "signbit(0.5 - x)": "x > 0.5",
    "any(float2(x, y) > 2) + 2 * all((x > 0.5, y))": "(y > 2) + 2 * (x > 0.5)",
}


@pytest.mark.parametrize("route", ["auto", "source"])
def test_maths_on_floats(evaluate, route):
    x, y = np.float32([0.1, 0.4, 0.9]), np.float32([0.7, 1.75, 2.5])
    got = evaluate(FLOAT_ORACLES, x, y, "float", route=route)
    for (text, oracle), row in zip(FLOAT_ORACLES.items(), got, strict=True):
        names = ({"x": float(a), "y": float(b), "math": math} for a, b in zip(x, y, strict=True))
        np.testing.assert_allclose(row, [eval(oracle, each) for each in names], 1e-5, err_msg=text)


@pytest.mark.parametrize("name", ["int", "uint"])
def test_maths_on_integers_follows_the_sign(evaluate, name):
    x, y = pairs(edges(TYPES[name]), edges(TYPES[name]), [TYPES[name]] * 2)
    low, high = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    oracles = {
        "add_sat(x, y)": lambda x, y: min(max(x + y, low), high),
        "sub_sat(x, y)": lambda x, y: min(max(x - y, low), high),
        "abs_diff(x, y)": lambda x, y: abs(x - y),
        "hadd(x, y)": lambda x, y: (x + y) >> 1,
        "mul_hi(x, y)": lambda x, y: x * y >> 32,
        "clamp(x, 2, 7)": lambda x, y: min(max(x, 2), 7),
        "popcount(x)": lambda x, y: (x % 2**32).bit_count(),
        "clz(x)": lambda x, y: 32 - (x % 2**32).bit_length(),
        "uint(rotate(x, 4))": lambda x, y: (x << 4 | x % 2**32 >> 28) % 2**32,
        "bitselect(x, y, 15)": lambda x, y: x & ~15 | y & 15,
        "convert_sat(short, x)": lambda x, y: min(max(x, -32768), 32767),
    }
    expected = [list(map(oracle, x.tolist(), y.tolist())) for oracle in oracles.values()]
    np.testing.assert_array_equal(evaluate(oracles, x, y, "long"), expected)


def test_each_declared_function_has_a_rule():
    declared = {name for name, value in NAMES.items() if inspect.isfunction(value)}
    assert declared == set(RULES)


def test_every_maths_function_makes_valid_spirv():
    lines = []
    for name, function in vars(lang).items():
        if str(inspect.getdoc(function)).startswith("OpenCL C's `") and name != "select":
            on_integers = getattr(RULES[name], "func", RULES[name]).__name__ == "_on_integers"
            kind = "n" if on_integers else "f"
            arguments = ["n" if p == "n" else kind for p in inspect.signature(function).parameters]
            first = "[0]" * (name in ("frexp", "modf", "sincos"))
            lines.append(f"out[{len(lines)}] = {name}({', '.join(arguments)}){first}")
    assert len(lines) > 100
    assert spirv_val(kernel_of("out: Global[float4], f: float4, n: int4", "\n".join(lines))) == ""
