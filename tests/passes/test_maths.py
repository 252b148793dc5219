"""spirkit's own elementary functions, against the bounds and special values of the specification."""

import itertools

import numpy as np
import pyopencl as cl
import pytest
from support import has_feature, launch, need_clang, variants_of

import spirkit
from spirkit.passes.maths import FUNCTIONS
from spirkit.plan.schedule import Widening

pytestmark = [pytest.mark.needs("lowering"), pytest.mark.also_on("pocl7", "pocl3")]


def powr(x, y):
    is_open = ((x == 0) | np.isinf(x)) & (y == 0) | (x == 1) & np.isinf(y)
    return np.where((x < 0) | is_open | np.isnan(x) | np.isnan(y), np.nan, np.power(np.abs(x), y))


# The tables of ULP values in the specification of OpenCL C, for the full profile.
BOUNDS = {
    **dict.fromkeys(("cbrt", "log1p"), 2),
    **dict.fromkeys(("exp", "exp2", "exp10", "expm1", "log", "log2", "log10"), 3),
    **dict.fromkeys(("sin", "cos", "sinh", "cosh", "asin", "acos", "hypot"), 4),
    **dict.fromkeys(("tan", "tanh", "atan"), 5),
    "atan2": 6,
    **dict.fromkeys(("pow", "powr"), 16),
}
# It allows `half_` functions 8192, and leaves `native_` open. The manual promises these.
ROUGH, ROUGH_POWER = 128, 4096
OF_NUMPY = {"exp10": lambda x: 10.0**x, "pow": np.power, "powr": powr}
NAMES = [op.removeprefix("cl.") for op in FUNCTIONS]
OF_TWO = [name for name in NAMES if name.rpartition("_")[2] in ("pow", "powr", "atan2", "hypot")]
TINY, HUGE = np.finfo("f4").smallest_normal, np.finfo("f4").max
SIZES = [0, 1e-45, TINY / 3, TINY, 0.5, 1, 1.5, 2, 3, 27, 2**23 + 1, 2**24, HUGE, np.inf, np.nan]
SPECIAL = np.array([*SIZES, *(-each for each in np.array(SIZES))], "f4")


def bound_of(name):
    return BOUNDS.get(name) or (ROUGH_POWER if "powr" in name else ROUGH)


def exact(name, *arguments):
    plain = name.rpartition("_")[2]
    function = OF_NUMPY.get(plain) or getattr(np, plain.replace("a", "arc", plain[0] == "a"))
    with np.errstate(all="ignore"):
        return function(*(each.astype("f8") for each in arguments))


def ulps(got, expected):
    """An infinity counts as 2**128, as in Khronos' tests."""
    with np.errstate(all="ignore"):
        near, true = (np.clip(each.astype("f8"), -(2.0**128), 2.0**128) for each in (got, expected))
        exponent = np.clip(np.frexp(true)[1] - 1 - (true == 0) * 200, -126, 127)
        errors = np.abs(near - true) / 2.0 ** (exponent - 23)
    return np.where(np.isnan(got) & np.isnan(expected), 0, np.nan_to_num(errors, nan=np.inf))


def numbers(name, count, seed=0):
    """Any bits, usual sizes, and for a power those at which its result is near the ends of its range."""
    random = np.random.default_rng(seed)

    def some():
        any_bits = random.integers(0, 2**32, count, "u4").view("f4")
        usual = random.normal(size=count) * 2.0 ** random.integers(-8, 8, count)
        return np.concatenate([any_bits, usual, 1 + usual / 256], dtype="f4")

    with np.errstate(all="ignore"):
        x, y = some(), some()
        y[1::2] = random.uniform(-152, 130, len(x) // 2) / np.log2(np.abs(x[1::2]))
        y[1::4] = np.rint(y[1::4])
    pairs = np.array([*itertools.product(SPECIAL, SPECIAL)]).T
    columns = np.c_[pairs, [x, y if "pow" in name else some()]]
    return np.ascontiguousarray(columns[: 1 + (name in OF_TWO)])


def has_own(program, name):
    (variant,) = variants_of(program)
    return f"own_{name}" in str(variant.code.content)


@pytest.fixture
def computed(queue, widen_as):
    need_clang()
    widen_as(Widening(16))

    def computed(name, *arguments):
        call = f"{name}({', '.join(['x[i]', 'y[i]'][: len(arguments)])})"
        source = f"""kernel void k(global float *out, global float *x, global float *y) {{
            int i = get_global_id(0); out[i] = {call}; }}"""
        program = spirkit.Program(queue.context, source).build()
        x, y = arguments[0], arguments[-1]
        got, *_ = launch(program.k, queue, x.shape, np.zeros_like(x), x, y)
        assert has_own(program, name)
        return got

    return computed


def check(name, got, arguments):
    expected = exact(name, *arguments)
    errors = ulps(got, expected)
    worst = errors.argmax()
    assert errors[worst] <= bound_of(name), (arguments[:, worst], got[worst], expected[worst])
    is_special = np.isin(np.abs(arguments), [0, np.inf]).any(0) & ~np.isnan(expected)
    is_fixed = is_special & np.isin(np.abs(expected), [0, 1, np.inf])
    assert got[is_fixed].tobytes() == expected[is_fixed].astype("f4").tobytes()


IN_CI = [name for name in NAMES if not name.startswith("half_")]
ON_EVERY_DRIVER = ("pow", "cos", "expm1")


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n in ON_EVERY_DRIVER else pytest.mark.once) for n in IN_CI],
)
def test_a_function_keeps_its_bound_and_its_special_values(computed, name):
    arguments = numbers(name, 1 << 14)
    check(name, computed(name, *arguments), arguments)


@pytest.mark.once
@pytest.mark.parametrize("name", ["exp", "log", "pow", "sin", "cbrt", "hypot"])
def test_a_result_depends_neither_on_the_other_lanes_nor_on_the_code_that_computes_it(
    computed, name
):
    """Each ordinary number comes in a vector of its like, beside a NaN, and in the narrow tail."""
    ordinary = np.linspace(0.1, 9, 15, dtype="f4")
    x = np.r_[ordinary, 1, ordinary, np.nan, ordinary].astype("f4")
    got = computed(name, *[x] * (1 + (name in OF_TWO)))
    assert got[:15].tobytes() == got[16:31].tobytes() == got[32:].tobytes()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", OF_TWO)
def test_a_large_sample_of_pairs(computed, name, record_property):
    arguments = numbers(name, 1 << 22, seed=1)
    got = computed(name, *arguments)
    record_property("ulps", ulps(got, exact(name, *arguments)).max())
    check(name, got, arguments)


WORST_OF_EACH_STRETCH = """
kernel void k(global const float *got, global float *worst, uint first) {
    size_t i = get_global_id(0) * 4096;
    double8 most = 0;
    for (size_t end = i + 4096; i < end; i += 8) {
        uint8 bits = first + (uint)i + (uint8)(0, 1, 2, 3, 4, 5, 6, 7);
        double8 exact = FUNCTION(convert_double8(as_float8(bits))), own = convert_double8(vload8(0, got + i));
        double8 near = clamp(own, -0x1p128, 0x1p128), bounded = clamp(exact, -0x1p128, 0x1p128);
        double8 power = clamp(as_double8(as_long8(bounded) & 0x7FF0000000000000), 0x1p-126, 0x1p127);
        double8 error = fabs(near - bounded) / power * 0x1p23;
        error = isnan(own) != isnan(exact) ? INFINITY : isnan(exact) ? 0 : error;
        most = max(most, error);
    }
    double4 four = max(most.lo, most.hi);
    worst[get_global_id(0)] = max(max(four.x, four.y), max(four.z, four.w));
}"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", [n for n in NAMES if n not in OF_TWO and "native_" not in n])
def test_all_floats(queue, device, widen_as, name, record_property):
    """The oracle is the driver's function of doubles. A `native_` form has the code of the `half_` one."""
    if not has_feature(device, "cl_khr_fp64"):
        pytest.skip("the device lacks doubles")
    widen_as(Widening(16))
    context, count = queue.context, 1 << 22
    source = f"""kernel void k(global float *out, uint first) {{
        uint i = get_global_id(0); out[i] = {name}(as_float(first + i)); }}"""
    ours = spirkit.Program(context, source).build()
    oracle = (
        cl.Program(context, WORST_OF_EACH_STRETCH)
        .build([f"-DFUNCTION={name.rpartition('_')[2]}"])
        .k
    )
    got, kept = (cl.Buffer(context, 0, size) for size in (4 * count, count // 1024))
    worst, largest = np.empty(count // 4096, "f4"), 0
    for first in map(np.uint32, range(0, 2**32, count)):
        ours.k(queue, (count,), None, got, first)
        oracle(queue, worst.shape, None, got, kept, first)
        cl.enqueue_copy(queue, worst, kept)
        assert worst.max() <= bound_of(name), hex(first + 4096 * worst.argmax())
        largest = max(largest, worst.max())
    assert has_own(ours, name)
    record_property("ulps", largest)
