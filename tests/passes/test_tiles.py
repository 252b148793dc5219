"""Local arrays of vectors shrink to the one lane that matters."""

import numpy as np
import pytest
from support import BOTH_PRODUCERS, lowered_as_at_launch, need_clang, produce

import spirkit
from opaque_types import Format
from spirkit.analysis.groups import local_bytes

SOURCE = """
kernel void k(read_only image2d_t src, write_only image2d_t dst, int taps) {{
    local float4 tile[4][8];
    int x = get_local_id(0), y = get_local_id(1);
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    tile[y][x] = read_imagef(src, at){swizzle};
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 sum = 0;
    for (int i = 0; i < taps; i++) sum = fmax(sum, tile[3 - y][(x + i) & 7]) + 1;
    write_imagef(dst, at, {result});
}}"""
CASES = {
    "one channel": (1, "", "sum", 4),
    "another lane": (1, ".wzyx", "sum.wzyx", 4),
    "four channels": (4, "", "sum", 16),
    "two lanes": (1, "", "sum + 0 * sum.w", 16),
    "steps of any bytes": (
        1,
        "",
        "sum + 0 * *(local float4 *)((local char *)tile + taps + 13)",
        16,
    ),
    "a lane by its address": (1, "", "sum + 0 * ((local float *)tile)[taps]", 16),
}


def module_of(case, producer="clang22-O2"):
    return produce(SOURCE.format(swizzle=CASES[case][1], result=CASES[case][2]), producer)


@pytest.mark.parametrize("case", CASES)
def test_a_tile_shrinks_only_where_one_lane_matters(case):
    channels, *_, size = CASES[case]
    known = dict.fromkeys((0, 1), Format.default(np.dtype("f4"), channels))
    unit, _ = lowered_as_at_launch(module_of(case), spirkit.Target(), known=known)
    assert local_bytes(unit) == 32 * size


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize("case", CASES)
def test_the_result_stays(queue, run, route, case, producer):
    pixels = np.random.default_rng(0).normal(size=(4, 8, CASES[case][0])).astype(np.float32)
    src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
    run(module_of(case, producer), (8, 4), src, dst, 3, route=route, local=(8, 4))
    expected = np.zeros_like(pixels)
    for tap in range(3):
        expected = np.maximum(expected, np.roll(pixels[::-1], -tap, axis=1)) + 1
    np.testing.assert_array_equal(dst.get(), expected)


@pytest.mark.once
def test_a_lane_that_a_shuffle_leaves_undefined_is_not_needed(run):
    need_clang()
    source = """kernel void k(global int *a) { local int8 t[4]; int l = get_local_id(0);
        t[l].lo = (int4)(l); t[l].hi.x = 3; t[l].odd.yz = (int2)(1);
        barrier(CLK_LOCAL_MEM_FENCE); a[l] = t[3 - l].s1; }"""
    assert run(source, (4,), np.zeros(4, np.int32), local=(4,))[0].tolist() == [3, 2, 1, 0]
