"""Kernels on 8- and 16-bit data keep the stated precision, and do compute in narrow integers."""

import numpy as np
import pytest
from random_narrow_kernels import RandomNarrowKernel
from support import need_clang, sampled, variants_of

import spirkit
from opaque_types import Format
from passes.test_widening import Narrow
from spirkit.ir.types import boolean, i8, i16, i32
from spirkit.passes import widen
from spirkit.passes.widen.emit import emission
from spirkit.plan.schedule import Widening

pytestmark = [pytest.mark.needs("lowering"), pytest.mark.also_on("pocl7", "pocl3")]
WAYS = [
    Widening(16, 4, sweeps=True),
    None,
    Widening(16, 8, sweeps=True),
    Widening(8, 4),
    Widening(16, 4, sweeps=True, assumed=((3, 1),)),
    Widening(16, 2, rows_follow_lanes=True, sweeps=True),
    Widening(16, has_guards=False),
    Widening(8, 1, lane_axis=1, sweeps=True),
]


def stored_by_spirkit(queue, random):
    format = own = Format(random.order, random.type)
    dtype = random.dtype
    if random.is_wide:
        order = random.order.replace("BGRA", "RGBA")
        own, dtype = (
            (Format(order, "SIGNED_INT32"), "i4")
            if random.is_integer
            else (Format(order, "FLOAT"), "f4")
        )
    elif random.is_integer:
        own, dtype = (
            Format(random.order, random.type.removeprefix("UN")),
            dtype.str.replace("u", "i"),
        )
    a, b = (spirkit.Image.from_array(queue, each, format=format) for each in random.pixels)
    out = spirkit.Image.from_array(queue, np.zeros(random.expected.shape, dtype), format=own)
    program = spirkit.Program(queue.context, random.source, "buffer").build("-w")
    program.k(
        queue, (random.width, random.height), None, a, b, out, np.int32(random.radius), random.level
    )
    (variant,) = variants_of(program)
    assert variant.plan.launch.lanes > 1, variant.plan.launch.why_narrow
    got = out.get().reshape(random.expected.shape)
    return got[..., [2, 1, 0, 3]] if own.channel_order != random.order else got


def check(queue, seed, widen_as, tune_as):
    need_clang()
    random, way = RandomNarrowKernel(seed), WAYS[seed % len(WAYS)]
    tune_as("1280x720", sweep=(4096, 48)[seed % 3 == 0])
    if way:
        widen_as(way)
    got, expected = stored_by_spirkit(queue, random), random.expected
    if random.is_integer:
        expected, allowed = np.clip(expected, np.iinfo(got.dtype).min, np.iinfo(got.dtype).max), 0
    elif random.is_wide:
        allowed = 4e-6 * random.gain
    else:
        top = random.limits.max
        expected, allowed = np.clip(expected * top, random.limits.min, top), 0.6
    errors = np.nan_to_num(np.abs(got - expected))
    assert errors.max() <= allowed, (np.argwhere(errors > allowed)[:4], errors.max(), random.source)


@pytest.mark.parametrize("seed", sampled(range(1000), in_ci=range(8)))
def test_a_random_kernel(queue, widen_as, tune_as, seed):
    check(queue, seed, widen_as, tune_as)


@pytest.mark.oclgrind
@pytest.mark.parametrize("seed", sampled(range(1000, 1040), in_ci=[1000]))
def test_no_access_leaves_its_image(queue, widen_as, tune_as, seed):
    check(queue, seed, widen_as, tune_as)


FRAME = """
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
#define AT(dx, dy) read_imagef(first, edge, (int2)(x + (dx), y + (dy)))
#define OVER(r) for (int dy = -r; dy <= r; dy++) for (int dx = -r; dx <= r; dx++)
kernel void k(image2d_t first, image2d_t second, write_only image2d_t out, int r, float t) {
    int x = get_global_id(0), y = get_global_id(1);
    float4 a = AT(0, 0), b = read_imagef(second, edge, (int2)(x, y)), c = 0;
    BODY;
    write_imagef(out, (int2)(x, y), c); }"""
PAIRS = np.indices((256, 256), np.uint8)
"""Every pair of bytes."""


@pytest.fixture
def wide(monkeypatch):
    """Gets the opcode and the element's type of each instruction on whole vectors of lanes."""
    found, order = [], widen.order_for_registers

    def note(function, is_fixed):
        found[:] = [(e.op, e.type.scalar) for e in function.instructions() if e.type.lanes == 16]
        order(function, is_fixed)

    monkeypatch.setattr(widen, "order_for_registers", note)
    return found


@pytest.fixture
def computed(queue, tune_as):
    need_clang()
    tune_as("1280x720")

    def computed(body, pixels=PAIRS, dtype=None, r=0, t=0.0, strategy="buffer", options=""):
        images = [spirkit.Image.from_array(queue, each) for each in pixels]
        out = spirkit.Image.from_array(queue, np.zeros_like(pixels[0], dtype))
        program = spirkit.Program(queue.context, FRAME.replace("BODY", body), strategy).build(
            options
        )
        program.k(queue, pixels[0].shape[1::-1], None, *images, out, np.int32(r), np.float32(t))
        return out.get().reshape(pixels[0].shape)

    return computed


def types_in(wide):
    return {type for _, type in wide} - {boolean}


# Each has its exact value, and the widest type that it may compute in.
POINTWISE = {
    "c = fmax(a, b)": (np.maximum, i8),
    "c = fabs(a - b)": (lambda a, b: abs(a - b), i8),
    "c = a > b ? a : 1 - b": (lambda a, b: np.where(a > b, a, 1 - b), i8),
    "c = clamp(a, 0.2f, 0.6f)": (lambda a, _: a.clip(0.2, 0.6), i8),
    "c = a + b": (np.add, i16),
    "c = (a + b) / 2": (lambda a, b: (a + b) / 2, i16),
    "c = fabs(a - b) > 0.1f ? 1.0f : 0.0f": (lambda a, b: abs(a - b) > 0.1, i8),
    "c = a * 0.299f + b * 0.587f + 0.05f": (lambda a, b: a * 0.299 + b * 0.587 + 0.05, i32),
    "c = (a - 0.5f) * 1.7f + 0.5f": (lambda a, _: (a - 0.5) * 1.7 + 0.5, i32),
    "c = a * b": (np.multiply, i32),
}


@pytest.mark.once
@pytest.mark.parametrize("body", POINTWISE)
def test_a_rewrite_holds_for_every_pair_of_bytes(computed, wide, body):
    """32 bits are for the upper half of a product, which is one instruction on 16."""
    function, widest = POINTWISE[body]
    exact = np.clip(function(*PAIRS / 255), 0, 1) * 255
    assert np.abs(computed(body) - exact).max() <= 0.6
    assert types_in(wide) <= {each for each in (i8, i16, i32) if each.bits <= widest.bits}


@pytest.mark.once
@pytest.mark.parametrize("test", ["a > t", "a >= t", "t > a", "!(a > t)"])
def test_a_level_from_an_argument_cuts_where_the_floats_do(queue, tune_as, wide, test):
    need_clang()
    tune_as("1280x720")
    source = FRAME.replace("BODY", f"c = {test} ? 1.0f : 0.0f")
    kernel, row = spirkit.Program(queue.context, source, "buffer").build().k, PAIRS[1, :1]
    image, out = (spirkit.Image.from_array(queue, row) for _ in "ab")
    decoded = row * np.float32(1 / 255)
    near = [np.nextafter(decoded[0], np.float32(side)) for side in (-1, 2)]
    for t in np.concatenate([decoded[0], *near, [np.nan, np.inf, -np.inf, -0.0, 1e30]], dtype="f4"):
        kernel(queue, (256, 1), None, image, image, out, np.int32(0), t)
        expected = eval(test.replace("!", "~"), {"a": decoded, "t": t})
        np.testing.assert_array_equal(out.get().reshape(row.shape), expected * 255, str(t))
    assert types_in(wide) == {i8}


@pytest.mark.once
@pytest.mark.parametrize(
    "body",
    [
        "c = fmax(a, b) * 3 - fmin(a, b)",
        "c = a + b + AT(1, 0) + AT(0, 1)",
        "c = fabs(a - b) > 0.2f ? a : b",
        "OVER(r) c += AT(dx, dy)",
        "c = -fmin(a, b)",
    ],
)
def test_a_float_that_is_stored_keeps_its_bits(computed, body):
    body = f'{{ _Pragma("OPENCL FP_CONTRACT OFF") {body}; }}'
    ours, narrow = (computed(body, dtype="f4", r=1, strategy=each) for each in ("buffer", Narrow()))
    assert ours.tobytes() == narrow.tobytes()


NOISE = np.random.default_rng(0).integers(0, 256, (2, 24, 700, 4), np.uint8)


def windows_of(pixels, radius):
    padded = np.pad(pixels, [(radius, radius)] * 2 + [(0, 0)], "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (2 * radius + 1,) * 2, (0, 1))


@pytest.mark.once
@pytest.mark.parametrize("alpha", ["", "c.w = 1", "c.w = a.w"])
def test_channels_that_are_treated_alike_are_never_taken_apart(computed, wide, alpha):
    expected = windows_of(NOISE[0], 1).max((3, 4))
    expected[..., 3] = {"": expected[..., 3], "c.w = 1": 255, "c.w = a.w": NOISE[0, ..., 3]}[alpha]
    got = computed(f"OVER(1) c = fmax(c, AT(dx, dy)); {alpha}", NOISE)
    np.testing.assert_array_equal(got, expected)
    assert types_in(wide) == {i8}


@pytest.mark.once
@pytest.mark.parametrize(
    ("body", "dtype", "op", "options", "is_shared"),
    [
        ("c = fmax(c, AT(dx, dy))", "u1", "cl.u_max", "", True),
        ("c += AT(dx, dy) / 25", "u1", "IAdd", "", True),
        ("c = fmax(c, AT(dx, dy))", "f4", "cl.fmax", "", True),
        ("c += AT(dx, dy)", "f4", "FAdd", "", False),
        ("c += AT(dx, dy)", "f4", "FAdd", "-cl-fast-relaxed-math", True),
    ],
)
def test_rows_share_a_window_where_the_order_is_free(
    computed, wide, body, dtype, op, options, is_shared
):
    """Four rows of 25 terms take at least 96 steps alone, and about half as many together."""
    pixels = NOISE[..., :1].astype(dtype)
    windows = windows_of(pixels[0], 2).astype("f8")
    exact = windows.max((3, 4)) if "max" in op else windows.sum((3, 4)) / (25 if "/" in body else 1)
    assert np.abs(computed(f"OVER(2) {body}", pixels, options=options) - exact).max() <= 0.5
    assert ([each for each, _ in wide].count(op) < 60) == is_shared


@pytest.mark.oclgrind
@pytest.mark.parametrize("radius", [-1, 0, 2])
def test_a_rectangle_goes_in_two_stages(computed, monkeypatch, radius):
    body, pixels = "OVER(r) c += AT(dx, dy); c /= (2 * r + 1) * (2 * r + 1)", NOISE[:, :4, :550, :1]
    exact = windows_of(pixels[0], radius).mean((3, 4)) if radius >= 0 else 0
    leave_out_all_but_the_stages(monkeypatch)
    assert np.abs(computed(body, pixels, r=radius) - exact).max() <= 0.5


def leave_out_all_but_the_stages(monkeypatch):
    monkeypatch.setattr(emission, "emit_sweeps", lambda *_: None)


@pytest.mark.once
@pytest.mark.parametrize("radius", [127, 128])
def test_the_largest_rectangle_does_not_overflow_and_a_larger_one_is_right_too(computed, radius):
    pixels = np.full((2, 4, 20), 255, np.uint8)
    got = computed(
        "OVER(r) c += AT(dx, dy); c /= 2 * (2 * r + 1) * (2 * r + 1) + 1", pixels, r=radius
    )
    assert (got == 127).all()


@pytest.mark.once
@pytest.mark.parametrize(
    "loops",
    [
        "OVER(r) c += AT(dx, dy) * (dx == 0 ? 0.0f : 1.0f)",
        "OVER(r) c += AT(2 * dx, dy)",
        "OVER(r) c += AT(dx + dy, dy)",
        "OVER(r) c += fmin(a, AT(dx, dy))",
        "OVER(r) if (dx * dx + dy * dy <= r * r) c += AT(dx, dy)",
        "for (int dy = 0; dy <= r; dy++) for (int dx = 0; dx <= dy; dx++) c += AT(dx, dy)",
        "for (int dy = 0; dy <= r; dy++) { c = 0; for (int dx = 0; dx <= r; dx++) c += AT(dx, dy); }",
        "for (int dy = 0; dy <= r; dy++) { a = c; for (int dx = 0; dx <= r; dx++) c += AT(dx, dy); } c = a",
        "for (int v = y - r; v <= y + r; v++) for (int u = x - r; u < x + r; u++) c += AT(u - x, v - y)",
        "for (int u = max(x - r, 0); u < min(x + r, 699); u++) c += AT(u - x, 0)",
    ],
)
def test_a_window_that_only_looks_like_a_rectangle_is_right(computed, loops):
    body, pixels = f"{loops}; c /= 32", NOISE[..., :1]
    ours, narrow = (computed(body, pixels, r=2, strategy=each) for each in ("buffer", Narrow()))
    assert np.abs(ours.astype(int) - narrow).max() <= 1


INSERTION = """float sorted[9]; int count = 0;
    OVER(REACH) { float v = AT(dx, dy).x; int i = count++;
        for (; i > 0 && sorted[i - 1] > v; i--) sorted[i] = sorted[i - 1];
        sorted[i] = v; }
    c = sorted[count / 2]"""


@pytest.mark.once
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_an_array_that_data_indexes_stays_in_registers(computed, monkeypatch, dtype):
    monkeypatch.setattr(widen, "give_each_lane_its_own", None)
    pixels = NOISE[..., :1].astype(dtype)
    got = computed(INSERTION.replace("REACH", "1"), pixels)
    np.testing.assert_array_equal(got, np.median(windows_of(pixels[0], 1), (3, 4)))


@pytest.mark.once
@pytest.mark.parametrize("t", [0.3, 0.9])
def test_an_assumed_weight_blends_in_integers(computed, widen_as, wide, t):
    widen_as(Widening(16, assumed=((4, int(np.float32(0.3).view("u4"))),)))
    got = computed("c = mix(a, b, t)", t=t)
    assert np.abs(got - (PAIRS[0] * (1 - t) + PAIRS[1] * t)).max() <= 0.6
    assert ("ShiftRightLogical", i16) in wide


@pytest.mark.once
@pytest.mark.parametrize("radius", [0, 1])
def test_an_assumed_argument_may_turn_out_otherwise(computed, widen_as, wide, radius):
    widen_as(Widening(16, assumed=((3, 1),)))
    got = computed(INSERTION.replace("REACH", "r"), NOISE[..., :1], r=radius)
    np.testing.assert_array_equal(got, np.median(windows_of(NOISE[0, ..., :1], radius), (3, 4)))
    assert ("Select", i8) in wide
