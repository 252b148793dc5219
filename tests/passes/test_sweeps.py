"""Work-items that sweep along a row, and the transposes that go by blocks within them."""

import numpy as np
import pytest
from support import launch, leave_out_the_narrow_code, need_clang, variants_of

import spirkit
from spirkit.passes.widen.emit.crossings import Crossing
from spirkit.plan.schedule import Widening

pytestmark = [pytest.mark.needs("lowering"), pytest.mark.also_on("pocl7", "pocl3")]


def swept(queue, source, size, *arguments):
    need_clang()
    program = spirkit.Program(queue.context, source).build()
    results = launch(program.k, queue, size, *arguments)
    (variant,) = variants_of(program)
    assert variant.plan.launch.schedule.block[0] > 64
    return results


BOUNDED = """kernel void k(global int *out, global const int *in, int low, int high) {
    int x = get_global_id(0), at = get_global_id(1) * get_global_size(0) + x;
    if (x >= low && x < high) out[at] = in[at - low] + in[at + (int)get_global_size(0) - high]; }"""


@pytest.mark.oclgrind
@pytest.mark.parametrize(
    ("way", "width", "low", "high"),
    [
        (Widening(16, 4, sweeps=True), 2100, 37, 2083),
        pytest.param(Widening(8, sweeps=True), 100, 1, 99, marks=pytest.mark.once),
        pytest.param(Widening(16, 2, 0, True, sweeps=True), 300, 100, 133, marks=pytest.mark.once),
    ],
)
def test_a_sweep_finds_the_bounds_within_a_row_and_needs_no_narrow_code_between_them(
    queue, widen_as, monkeypatch, way, width, low, high
):
    widen_as(way)
    leave_out_the_narrow_code(monkeypatch)
    numbers = np.arange(4 * width, dtype="i4").reshape(4, width) ** 2
    out, _ = swept(
        queue, BOUNDED, (width, 4), np.full_like(numbers, -1), numbers, *np.int32([low, high])
    )
    expected = np.full_like(numbers, -1)
    expected[:, low:high] = numbers[:, : high - low] + numbers[:, low - high :]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.once
def test_an_index_that_wraps_within_a_stretch_is_right(queue, widen_as):
    widen_as(Widening(16, sweeps=True))
    source = """kernel void k(global int *out, global const int *in) {
        int x = get_global_id(0); out[x] = in[(uchar)(x + 5)] + ((short)(x * 60) < 0); }"""
    x = np.arange(3000, dtype="i4")
    out, _ = swept(queue, source, x.shape, np.zeros_like(x), x * 2)
    np.testing.assert_array_equal(out, (x + 5) % 256 * 2 + ((x * 60).astype("i2") < 0))


TURNS = {
    "read": ("out[y * w + x] = in[x * h + y]", lambda a: a.reshape(80, 48, -1).swapaxes(0, 1)),
    "read backwards": (
        "out[y * w + x] = in[x * h + (h - 1 - y)]",
        lambda a: a.reshape(80, 48, -1)[:, ::-1].swapaxes(0, 1),
    ),
    "write": ("out[x * h + y] = in[y * w + x]", lambda a: a.reshape(48, 80, -1).swapaxes(0, 1)),
    "write backwards": (
        "out[(w - 1 - x) * h + (h - 1 - y)] = in[y * w + x]",
        lambda a: a.reshape(48, 80, -1)[::-1, ::-1].swapaxes(0, 1),
    ),
}
TYPES = {"uchar": ("u1", 1), "uchar4": ("u1", 4), "ushort": ("u2", 1), "float": ("f4", 1)}


def turned(queue, body, type):
    source = f"""kernel void k(global {type} *out, global const {type} *in, int w, int h) {{
        int x = get_global_id(0), y = get_global_id(1); {body}; }}"""
    dtype, channels = TYPES[type]
    numbers = np.random.default_rng(0).integers(0, 256, 80 * 48 * channels).astype(dtype)
    return swept(queue, source, (80, 48), np.zeros_like(numbers), numbers, *np.int32([80, 48]))


@pytest.mark.once
@pytest.mark.parametrize(
    ("turn", "type", "lanes"),
    [
        *zip(TURNS, TYPES, [16] * 4, strict=True),
        *zip(TURNS, reversed(TYPES), [8, 16] * 2, strict=True),
    ],
)
def test_a_transpose_goes_by_blocks(queue, widen_as, monkeypatch, turn, type, lanes):
    widen_as(Widening(lanes, 4, sweeps=True))
    leave_out_the_narrow_code(monkeypatch)
    crossed = []
    monkeypatch.setattr(Crossing, "_in_turns", lambda crossing, *_, **__: crossed.append(crossing))
    body, function = TURNS[turn]
    out, numbers = turned(queue, body, type)
    np.testing.assert_array_equal(out, function(numbers).ravel())
    assert crossed


@pytest.mark.oclgrind
def test_rows_that_turn_out_not_to_be_neighbours_go_one_by_one(queue, widen_as):
    widen_as(Widening(16, 4, sweeps=True))
    out, numbers = turned(queue, "out[y * w + x] = in[x * h + min(y, 21)]", "uchar")
    np.testing.assert_array_equal(
        out, numbers.reshape(80, 48)[:, np.arange(48).clip(0, 21)].T.ravel()
    )
