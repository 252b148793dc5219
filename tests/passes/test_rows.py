"""Work that neighbouring pixels share: several rows in a work-item, and loads from a window."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
import pyopencl.array
import pytest
from support import leave_out_the_narrow_code, produce, variants_of
from tunings import WITH_GUARDS

import spirkit
from passes.test_widening import FRAME, UNWRITTEN, Narrow
from spirkit.ir.types import Int, Type
from spirkit.passes import widen
from spirkit.passes.widen.emit import windows
from spirkit.plan.schedule import Widening
from spirkit.plan.tuning import Tuning

pytestmark = [pytest.mark.needs("lowering"), pytest.mark.also_on("pocl7")]

SHAPE = 23, 150
COLUMN = "c += AT(x, y - 1) + AT(x + 1, y + 1);"
ROLLED = '_Pragma("nounroll") for (int i = -2; i <= 2; i++)'
ROWS = {
    f"{COLUMN} PUT(c / 4);": 4,
    "for (int i = -n; i <= n; i++) c += read_imagef(src, border, (int2)(x, y + i)); PUT(c / 8);": 4,
    f"if (y >= 18 || y < n) return; {COLUMN} PUT(c / 4);": 4,
    "for (int i = 0; i < y; i += n) c += AT(x, y - i); PUT(c / 16);": 4,
    f"{COLUMN} write_imagef(dst, (int2)(x, 22 - y), c * y / 128);": 4,
    f"{ROLLED} c += AT(x + i, y + i); PUT(c / 8);": 4,
    f"PUT(1); if (x > 140 || x < 9) return; {COLUMN} PUT(c / 4);": 4,
    "PUT(1); if (x < 136 && x > 17) c += AT(x + 1, y) + AT(x - 1, y); PUT(c / 4);": 4,
    "PUT(c);": 1,
    f"{COLUMN} if (c.x > 1.5f) PUT(c / 4);": 1,
    f"{COLUMN} if (AT(0, y).x > 0.5f) return; PUT(c / 4);": 1,
}
RESIZE = "PUT(read_imagef(src, smooth, (float2)(x * (n / 16.0f) + 0.3f, y * 1.1f)));"
WARP = """float2 at = (float2)((x + y / 3.0f) * (n + 4) / 69 - 2, x / 5.0f - y / 4.0f);
    PUT(read_imagef(src, smooth, at));"""


class Seen(NamedTuple):
    op: str
    type: Type
    access: frozenset

    @classmethod
    def of(cls, instruction):
        masks = (each for each in instruction.operands if isinstance(each, frozenset))
        return cls(instruction.op, instruction.type, frozenset().union(*masks))


def result(queue, body, strategy, n=2, dtype=np.float32, channels=1, shape=SHAPE):
    pixels = np.random.default_rng(0).random((*shape, channels)) * (255 if dtype is np.uint8 else 1)
    src = spirkit.Image.from_array(queue, pixels.astype(dtype))
    dst = spirkit.Image.from_array(queue, np.full(src.shape, UNWRITTEN, dtype))
    program = spirkit.Program(queue.context, produce(FRAME.replace("BODY", body)), strategy).build()
    program.k(queue, (shape[1], shape[0] - 1), None, src, dst, n, global_offset=(0, 1))
    (variant,) = variants_of(program)
    return dst.get(), variant.plan.launch.schedule.rows


def registers(lanes):
    """The fields of a `Tuning` that follow from registers of so many floats."""
    tuning = Tuning.of(spirkit.Target(register_lanes=lanes))
    return {"register_lanes": tuning.register_lanes, "register_budget": tuning.register_budget}


@pytest.mark.parametrize(("type", "channels", "rows"), [("float", "x", 4), ("float4", "xyzw", 1)])
def test_the_sums_of_all_rows_have_to_fit_the_registers(queue, tune_as, type, channels, rows):
    tune_as("1280x720", **registers(8))
    body = f"{type} s = 0; for (int i = -n; i <= n; i++) s += AT(x, y + i).{channels}; PUT(s / 8);"
    assert result(queue, body, "buffer", channels=4)[1] == rows


@pytest.mark.oclgrind
@pytest.mark.parametrize("body", ROWS)
def test_rows_give_what_each_gives_alone(queue, monkeypatch, tune_as, body):
    tune_as("1280x720", **registers(16))
    (whole, rows), (narrow, _) = (result(queue, body, each) for each in ("buffer", Narrow()))
    assert rows == ROWS[body]
    np.testing.assert_array_equal(whole, narrow)
    leave_out_the_narrow_code(monkeypatch)
    assert (result(queue, body, "buffer")[0] != UNWRITTEN).mean() > 0.25


@pytest.mark.parametrize("place", ["x", "0", "y / 64 + x"])
def test_every_row_does_its_atomic(queue, tune_as, place):
    tune_as("1280x720")
    body = f"{COLUMN} PUT(c / 4); atomic_inc(counts + {place});"
    source = FRAME.replace("int n", "global int *counts").replace("BODY", body)
    images = [spirkit.Image.from_array(queue, np.ones(SHAPE, np.float32)) for _ in range(2)]
    counts = pyopencl.array.zeros(queue, SHAPE[1], np.int32)
    spirkit.Program(queue.context, produce(source)).build().k(
        queue, SHAPE[::-1], None, *images, counts
    )
    assert counts.get().sum() == SHAPE[0] * SHAPE[1]


def wide_pixels(queue, monkeypatch, body, shape):
    """Checks the result, and returns which pixels the wide code computes without its fallback."""
    whole, narrow = (result(queue, body, each, shape=shape)[0] for each in ("buffer", Narrow()))
    np.testing.assert_array_equal(whole, narrow)
    leave_out_the_narrow_code(monkeypatch)
    return (result(queue, body, "buffer", shape=shape)[0] != UNWRITTEN).reshape(shape)


@pytest.mark.oclgrind
@pytest.mark.parametrize(
    ("width", "tuning"),
    [*zip([7, 23, 24, 33, 36, 48, 53], cycle(WITH_GUARDS))],
)
def test_only_the_margins_of_a_row_run_narrow(queue, monkeypatch, tune_as, width, tuning):
    tune_as(tuning)
    body = "PUT((c + AT(x - 3, y) + AT(x + 3, y + 1)) / 4);"
    is_wide = wide_pixels(queue, monkeypatch, body, (5, width))[1]
    margin = 4 if tuning == "480x360" else 3  # A sweep needs none to spare.
    assert is_wide.nonzero()[0].tolist() == [*range(margin, width - margin)] * (
        width >= 16 + 2 * margin
    )


MARGINS = {
    "c += AT(x - 2, y) + AT(x + 2, y); if (x + 40 < n) return;": 3,
    "c += AT(x - 1, y) + AT(x + 1, y);": 2,
    "c += AT(x - 2, y) + AT(x + 9, y);": 10,
    '_Pragma("nounroll") for (int i = -6; i <= 6; i++) c += AT(x + i, y);': 7,
    "for (int i = -n; i <= n; i++) c += AT(x + i, y);": 4,
}


@pytest.mark.parametrize("reads", MARGINS)
def test_the_margin_follows_the_kernels_own_reach_where_that_shows(queue, monkeypatch, reads):
    is_wide = wide_pixels(queue, monkeypatch, f"{reads} PUT(c / 16);", (2, 80))[1]
    assert is_wide.nonzero()[0].tolist() == [*range(MARGINS[reads], 80 - MARGINS[reads])]


@pytest.mark.oclgrind
@pytest.mark.parametrize(("rows", "block"), [(3, 1), (7, 4), (10, 4)])
def test_no_row_is_left_over_to_run_narrow(queue, monkeypatch, tune_as, rows, block):
    tune_as("1280x720")
    body, shape = f"{COLUMN} PUT(c / 4);", (rows + 1, 40)
    assert result(queue, body, "buffer", shape=shape)[1] == block
    is_wide = wide_pixels(queue, monkeypatch, body, shape)
    assert is_wide[:, 20].tolist() == [False] + [True] * rows  # The launch begins at the second.


@pytest.mark.parametrize(("height", "rows"), [(8, 4), (7, 1)])
def test_rows_that_cannot_overlap_have_to_divide_a_low_launch(queue, tune_as, height, rows):
    tune_as("1280x720")
    body = f"{COLUMN} PUT(c / 4); sums[y * 48 + x] += c.x;"
    source = FRAME.replace("int n", "global float *sums").replace("BODY", body)
    images = [spirkit.Image.from_array(queue, np.ones((height, 48), np.float32)) for _ in range(2)]
    sums = pyopencl.array.zeros(queue, (height, 48), np.float32)
    program = spirkit.Program(queue.context, produce(source), "buffer").build()
    program.k(queue, (48, height), None, *images, sums)
    assert (sums.get() == 3).all()
    assert [each.plan.launch.schedule.rows for each in variants_of(program)] == [rows]


@pytest.mark.oclgrind
@pytest.mark.parametrize(
    ("dtype", "channels", "tuning"), [(np.float32, 1, "480x360"), (np.uint8, 4, "1280x720")]
)
def test_a_resize_is_right_at_every_scale(queue, tune_as, dtype, channels, tuning):
    tune_as(tuning)
    for sixteenths in (0, 5, 16, 31, 34, 70, -9):
        wide, narrow = (
            result(queue, RESIZE, each, sixteenths, dtype, channels)[0]
            for each in ("buffer", Narrow())
        )
        np.testing.assert_array_equal(wide, narrow)


@pytest.mark.parametrize(("sixteenths", "is_near"), [(12, True), (30, True), (40, False)])
@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_lanes_that_are_near_read_from_a_window(
    queue, monkeypatch, tune_as, sixteenths, is_near, lanes
):
    tune_as("480x360", **registers(lanes))
    expected, _ = result(queue, RESIZE, Narrow(), sixteenths)
    monkeypatch.setattr(
        windows, "_gathered", lambda _, start, indices: indices.to(start.type.pointee)
    )
    got, _ = result(queue, RESIZE, "buffer", sixteenths)
    # With the gather spoilt, only a window gives the right pixels, or code that has no window.
    assert (got == expected)[1:16, 16:48].all() == (is_near or lanes == 4)


@pytest.fixture
def widened(monkeypatch):
    """The instructions of the wide code that was made last."""
    found, order = [], widen.order_for_registers

    def watched(function, is_fixed):
        order(function, is_fixed)
        found[:] = map(Seen.of, function.instructions())

    monkeypatch.setattr(widen, "order_for_registers", watched)
    return found


def test_rows_load_the_texels_that_they_share_once(queue, tune_as, widened):
    tune_as("1280x720")
    result(queue, "for (int i = -2; i <= 2; i++) c += AT(x, y + i); PUT(c / 8);", "buffer")
    assert sum(each.op == "Load" and each.type.lanes == 16 for each in widened) == 4 + 2 * 2


@pytest.mark.once
@pytest.mark.oclgrind
@pytest.mark.parametrize("width", [1, 2, 40])
@pytest.mark.parametrize(
    ("dtype", "channels"),
    [(np.uint8, 1), (np.uint8, 2), (np.uint8, 4), (np.float16, 2), (np.float32, 1)],
)
def test_twins_are_right_up_to_the_ends_of_a_row(
    queue, monkeypatch, widened, dtype, channels, width
):
    pixels = np.random.default_rng(0).uniform(8, 255, (9, width, channels)).astype(dtype)
    module, src = produce(FRAME.replace("BODY", WARP)), spirkit.Image.from_array(queue, pixels)

    def warped(strategy):
        dst = spirkit.Image.from_array(queue, np.full((16, 64, 4), UNWRITTEN, np.float32))
        spirkit.Program(queue.context, module, strategy).build().k(
            queue, (64, 16), None, src, dst, width
        )
        return dst.get()

    narrow = warped(Narrow())
    np.testing.assert_array_equal(warped("buffer"), narrow)
    pair = Int(16 * pixels.itemsize * channels)
    assert sum(each.op == "Load" and each.type == pair for each in widened) >= 2 * 16
    leave_out_the_narrow_code(monkeypatch)
    np.testing.assert_array_equal(warped("buffer"), narrow if width > 1 else UNWRITTEN)


def test_a_window_of_four_channels_is_unrolled_only_after_a_trial(
    queue, tune_as, widen_as, widened
):
    tune_as("1280x720", uncached_pixels=0)
    body = f"{ROLLED} for (int j = -2; j <= 2; j++) c += AT(x + j, y + i); PUT(c / 26);"
    rolled, _ = result(queue, body, "buffer", channels=4)
    size = len(widened)
    widen_as(Widening(16, 4, unrolls=True))
    unrolled, _ = result(queue, body, "buffer", channels=4)
    assert len(widened) > size
    np.testing.assert_array_equal(unrolled, rolled)


def test_a_private_array_under_a_mask_is_blended(queue, widened, driver):
    body = f"""float a[8]; {ROLLED} a[i + 2] = AT(x + i, y).x;
        {ROLLED} if (a[i + 2] > c.x) a[n] = a[i + 2]; PUT(a[n] + a[4 - n]);"""
    got, _ = result(queue, body, "buffer", n=1)
    has_volatile_loads = any(each.op == "Load" and "Volatile" in each.access for each in widened)
    assert has_volatile_loads == (driver == "intel")
    np.testing.assert_array_equal(got, result(queue, body, Narrow(), n=1)[0])


@pytest.mark.parametrize(("channels", "streams"), [(4, True), (1, False)])
def test_large_texels_of_a_large_launch_go_past_the_cache(
    queue, tune_as, widened, channels, streams
):
    def launched():
        pixels, _ = result(queue, "PUT(c * n);", "buffer", channels=channels)
        return pixels, any("Nontemporal" in each.access for each in widened)

    expected, has_streamed = launched()
    assert not has_streamed
    tune_as("1920x1080")
    got, has_streamed = launched()
    assert has_streamed == streams
    np.testing.assert_array_equal(got, expected)
