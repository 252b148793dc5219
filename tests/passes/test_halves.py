"""Halves in wide code round as NumPy's do, with or without a driver that has them."""

import numpy as np
import pytest
from support import launch, need_clang, variants_of

import spirkit
from spirkit.plan.schedule import Widening

pytestmark = [pytest.mark.needs("lowering"), pytest.mark.also_on("pocl7", "pocl3")]
EVERY = np.arange(2**16, dtype="u2").view("f2")
OTHERS = np.random.default_rng(0).permutation(EVERY)
SOURCE = """#pragma OPENCL FP_CONTRACT OFF
kernel void k(global half *out, global const half *first, global const half *second, int n) {
    int i = get_global_id(0); half a = first[i], b = second[i], c = 0; BODY; out[i] = c; }"""
ROUNDED = {
    "c = (a * b + a) - b": lambda a, b: (a * b + a) - b,
    "c = a; for (int j = 0; j < n; j++) c = c * b + (half)1": lambda a, b: (a * b + 1) * b + 1,
    "c = a + b > a ? -a : fabs(b)": lambda a, b: np.where(a + b > a, -a, abs(b)),
    "c = (half)((float)a * 1.001f) - a": lambda a, _: (a * np.float32(1.001)).astype("f2") - a,
}


def computed(queue, body, first=EVERY, second=OTHERS, count=2, options=""):
    need_clang()
    program = spirkit.Program(queue.context, SOURCE.replace("BODY", body)).build(options)
    out, *_ = launch(
        program.k, queue, first.shape, np.zeros_like(first), first, second, np.int32(count)
    )
    (variant,) = variants_of(program)
    assert variant.plan.launch.lanes == 16
    return out


@pytest.mark.parametrize("body", ROUNDED)
def test_each_operation_rounds(queue, widen_as, body):
    widen_as(Widening(16))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(computed(queue, body), ROUNDED[body](EVERY, OTHERS))


def test_a_copy_keeps_every_bit(queue, widen_as):
    widen_as(Widening(16))
    assert computed(queue, "c = n > 1 ? a : b").tobytes() == EVERY.tobytes()


@pytest.mark.once
@pytest.mark.parametrize(
    ("step", "options"), [("mad(a, b, c)", ""), ("c + a * b", "-cl-fast-relaxed-math")]
)
def test_a_sum_whose_precision_is_open_is_rounded_once(queue, widen_as, step, options):
    """Rounded in each step, it would stop growing at 2048."""
    widen_as(Widening(16))
    ones = np.ones(16, "f2")
    got = computed(queue, f"for (int j = 0; j < n; j++) c = {step}", ones, ones, 3000, options)
    assert (got == 3000).all()


@pytest.mark.parametrize("channels", [1, 4])
def test_every_half_of_an_image_is_read_and_written(queue, channels):
    need_clang()
    source = """kernel void k(image2d_t in, write_only image2d_t out) {
        int2 p = (int2)(get_global_id(0), get_global_id(1)); write_imagef(out, p, read_imagef(in, p)); }"""
    kernel = spirkit.Program(queue.context, source, "buffer").build().k
    halves = EVERY.reshape(64, -1, channels)
    with np.errstate(all="ignore"):
        between = (halves.astype("f4") + np.nextafter(halves, np.float16(np.inf))) / 2
        for pixels, dtype in (halves, "f4"), (between, "f2"):
            images = [
                spirkit.Image.from_array(queue, e) for e in (pixels, np.zeros_like(pixels, dtype))
            ]
            kernel(queue, pixels.shape[1::-1], None, *images)
            np.testing.assert_array_equal(
                images[1].get().reshape(pixels.shape), pixels.astype(dtype)
            )
