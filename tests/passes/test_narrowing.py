"""Kernels on 8- and 16-bit data keep the stated precision, and do compute in narrow integers."""

import numpy as np
import pytest
from random_narrow_kernels import RandomNarrowKernel
from support import need_clang, sampled, variants_of

import spirkit
from opaque_types import Format
from spirkit.plan.schedule import Widening

pytestmark = pytest.mark.also_on("pocl7", "pocl3")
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
    tune_as("1280x720", sweep=(2048, 48)[seed % 3 == 0])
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
