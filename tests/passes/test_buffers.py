"""Kernels without images, widened in each way that a trial may choose."""

import numpy as np
import pyopencl as cl
import pytest
from random_buffer_kernels import WAYS, Branching, Strided
from support import (
    from_device,
    leave_out_the_narrow_code,
    need_clang,
    reference_queue,
    sampled,
    to_device,
    variants_of,
)

import spirkit
from spirkit.analysis.loops import loops
from spirkit.ir.unit import storage_of
from spirkit.passes import widen
from spirkit.passes.widen.emit import emission
from spirkit.plan.schedule import Widening

pytestmark = [
    pytest.mark.needs("lowering"),
    pytest.mark.also_on("pocl7", "pocl3"),
    pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning"),
]
NUMBERS = np.random.default_rng(0).integers(0, 256, 1 << 16)
WIDTH, HEIGHT = 64, 16
SHARED = "CrossWorkgroup", "Generic"


def results(queue, kernel, size, group, arguments, offset=None):
    """An array that is given twice is one buffer."""
    arrays = {id(each): each for each in arguments if each.ndim}
    buffers = {key: to_device(queue, each) for key, each in arrays.items()}
    given = [buffers.get(id(each), each) for each in arguments]
    kernel(queue, size, group, *given, global_offset=offset)
    return [from_device(queue, buffers[key], each) for key, each in arrays.items()]


def check(queue, source, *launch):
    """Returns the rule of the launch, once that has given what the driver's own build gives."""
    need_clang()
    context, reference = reference_queue()
    expected = results(reference, cl.Program(context, source).build("-w").k, *launch)
    program = spirkit.Program(queue.context, source).build("-w")
    for got, wanted in zip(results(queue, program.k, *launch), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, source)
    (variant,) = variants_of(program)
    assert variant.plan.launch.lanes > 1, variant.plan.launch.why_narrow
    return variant.plan.launch


def check_random(queue, widen_as, seed):
    made = (Strided if seed % 3 else Branching)(seed)
    widen_as(WAYS[seed % len(WAYS)])
    check(queue, made.source, made.size, made.group, made.arguments, made.offset)


@pytest.mark.parametrize("seed", sampled(range(1000), in_ci=range(10)))
def test_a_random_kernel(queue, widen_as, seed):
    check_random(queue, widen_as, seed)


@pytest.mark.oclgrind
@pytest.mark.parametrize("seed", sampled(range(1000, 1060), in_ci=[1000, 1001]))
def test_no_lane_leaves_its_buffer(queue, widen_as, seed):
    check_random(queue, widen_as, seed)


def test_a_struct_that_clang_declares_as_its_first_member(queue, widen_as):
    source = """typedef struct { global uint *p; int i; } Place;
        __attribute__((noinline)) Place place(global uint *p, int i) { Place s = {p, i}; return s; }
        kernel void k(global uint *a) { Place s = place(a, get_global_id(0)); s.p[s.i] = s.i; }"""
    widen_as(Widening(8))
    check(queue, source, (WIDTH,), None, [NUMBERS.astype("u4")])


def test_a_sparse_product_with_an_image_starts_narrow(queue):
    need_clang()
    source = """kernel void k(global int *starts, global int *columns, global int *out, read_only image2d_t by) {
        int sum = 0, row = get_global_id(0);
        for (int k = starts[row]; k < starts[row + 1]; k++) sum += columns[columns[k]];
        out[row] = sum * read_imagei(by, (int2)0).x; }"""
    kernel, buffer = (
        spirkit.Program(queue.context, source, "buffer").build().k,
        to_device(queue, NUMBERS),
    )
    image = spirkit.Image.empty(queue, (1, 1), np.int32)
    width = spirkit.explain(kernel, queue, (WIDTH,), None, *[buffer] * 3, image).facts()["Width"]
    assert "a loop on data mostly gathers from buffers" in width


@pytest.fixture
def wide_code(monkeypatch):
    """The accesses to buffers in the wide code, as (opcode, lanes, whether in a loop).

    No narrow code is emitted, so a right result also shows that no guard failed.
    """
    found, order = [], widen.order_for_registers

    def note(function, is_fixed):
        repeated = set().union(*loops(function))
        for each in function.instructions():
            if each.op in ("Load", "Store") and storage_of(each.operands[0].type) in SHARED:
                found.append((each.op, each.operands[0].type.pointee.lanes, each.block in repeated))
        order(function, is_fixed)

    monkeypatch.setattr(widen, "order_for_registers", note)
    leave_out_the_narrow_code(monkeypatch)
    monkeypatch.setattr(widen, "choose_margin", lambda *_: 0)
    return found


SPELLINGS = {
    "plain": "*(global uchar4 *)(b + y * step + x * 4) = *(global uchar4 *)(a + y * step + x * 4)",
    "mad24": "*(global uchar4 *)(b + mad24(y, step, x * 4)) = vload4(0, a + mad24(y, step, x << 2))",
    "mul24": "((global uint *)(b + mul24(y, step)))[x] = as_uint(vload4(x, a + mul24(y, step)).wzyx)",
    "vstore4": "vstore4(vload4(x, a + y * step).yxwz, 0, b + y * step + x * 4)",
    "three channels": "vstore3(vload3(x, a + y * step).zyx, x, b + y * step)",
    "channel by channel": "for (int c = 0; c < 3; c++) b[y * step + x * 3 + c] = a[y * step + x * 3 + 2 - c]",
    "in place": "for (int c = 0; c < 3; c++) b[y * step + x * 3 + c] += c + 1",
    "two pixels": "for (int i = 0; i < 2; i++) vstore3(vload3(2 * x + i, a + y * step), 2 * x + 1 - i, b + y * step)",
    "a helper": "put(b + y * step + x, a[y * step + x])",
    "every other": "b[y * step + x] = a[y * step + 2 * x] + a[y * step + (2 * x | 1)]",
    "mirrored": "b[y * step + x] = a[y * step + 63 - x]",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_no_spelling_goes_lane_by_lane(queue, widen_as, wide_code, name):
    source = f"""#ifndef __opencl_c_generic_address_space
        #define ANY global
        #else
        #define ANY
        #endif
        __attribute__((noinline)) void put(ANY uchar *p, uchar v) {{ *p = v; }}
        kernel void k(global uchar *a, global uchar *b, int step) {{
        int x = get_global_id(0), y = get_global_id(1); {SPELLINGS[name]}; }}"""
    widen_as(Widening(16))
    arguments = NUMBERS.astype("u1"), NUMBERS[::-1].astype("u1"), np.int32(512)
    check(queue, source, (WIDTH, HEIGHT), None, arguments)
    assert {(op, lanes) for op, lanes, _ in wide_code} == {("Load", 16), ("Store", 16)}


BORDERS = {
    "a choice": "at = x < 60 ? at : 0",
    "mirrored in a loop": "while (x < 0 || x >= 60) x = x < 0 ? -x : 118 - x; at = y * step + x * 4",
    "a remainder": "at = y * step + (x + 60) % 60 * 4",
}


@pytest.mark.parametrize("name", BORDERS)
def test_neighbours_are_one_load_where_a_barrier_allows_no_guard(queue, widen_as, wide_code, name):
    source = f"""kernel void k(global uchar *a, global uint *b, int step) {{
        local uint tile[{WIDTH}];
        int own = get_local_id(0), x = own - 2, y = get_global_id(1), at = y * step + x * 4 + 8;
        {BORDERS[name]}; tile[own] = *(global uint *)(a + at);
        barrier(CLK_LOCAL_MEM_FENCE); b[y * {WIDTH} + own] = tile[own ^ 1]; }}"""
    widen_as(Widening(16))
    arguments = NUMBERS.astype("u1"), NUMBERS.astype("u4"), np.int32(512)
    check(queue, source, (WIDTH, HEIGHT), (WIDTH, 1), arguments)
    assert {lanes for op, lanes, _ in wide_code if op == "Load"} == {1, 16}


PRODUCT = """kernel void k(global uint *a, global uint *b, global uint *c, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    c[i * n + j] *= 3;
    for (int k = 0; k < n; k++) c[i * n + j] += a[4096 + i * n + k] * b[4096 + k * n + j]; }"""


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_sum_in_a_buffer_stays_in_a_register_unless_another_pointer_reaches_it(
    queue, widen_as, wide_code, is_shared
):
    widen_as(Widening(16))
    a, b, c = (NUMBERS.astype("u4") for _ in range(3))
    check(queue, PRODUCT, (WIDTH, HEIGHT), None, (a, c if is_shared else b, c, np.int32(WIDTH)))
    assert (("Store", 16, True) in wide_code) == is_shared
    assert ("Store", 16, False) in wide_code


def test_rows_share_what_they_both_load(queue, widen_as, wide_code, monkeypatch):
    monkeypatch.setattr(emission, "_emit_row_by_row", lambda *_: None)
    widen_as(Widening(16, 4))
    arguments = *(NUMBERS.astype("u4") for _ in range(3)), np.int32(WIDTH)
    assert check(queue, PRODUCT, (WIDTH, HEIGHT), None, arguments).schedule.block == (16, 4, 1)
    assert sorted(each for each in wide_code if each[2]) == [("Load", 1, True)] * 4 + [
        ("Load", 16, True)
    ]


@pytest.mark.parametrize("way", [Widening(16, 4), Widening(16, 2, rows_follow_lanes=True)])
def test_a_bound_between_two_rows_of_a_block_leaves_both_wide(queue, widen_as, wide_code, way):
    source = """kernel void k(global uint *a, int w, int h) {
        int x = get_global_id(0), y = get_global_id(1); if (x < w && y < h) a[y * w + x] += x * y; }"""
    widen_as(way)
    launch = check(
        queue, source, (WIDTH, HEIGHT), None, (NUMBERS.astype("u4"), *np.int32([48, 10]))
    )
    assert launch.schedule.rows == way.rows


@pytest.mark.parametrize(("axis", "lanes"), [(0, 1), (1, 16)])
def test_lanes_lie_along_the_axis_that_is_contiguous(queue, widen_as, wide_code, axis, lanes):
    source = """kernel void k(global uint *a, global uint *b, int n) {
        int x = get_global_id(0), y = get_global_id(1); b[x * n + y] = a[x * n + y] + x; }"""
    widen_as(Widening(16, lane_axis=axis))
    arguments = NUMBERS.astype("u4"), NUMBERS.astype("u4"), np.int32(HEIGHT)
    launch = check(queue, source, (WIDTH, HEIGHT), None, arguments)
    assert {each[1] for each in wide_code} == {lanes}
    assert launch.is_scattered == (axis == 0)


@pytest.mark.parametrize(
    "group", [(1, 1, 1), (2, 16, 1), (3, 2, 2), (4, 4, 3), (16, 1, 2)], ids=str
)
@pytest.mark.parametrize(
    "shares", ["", "tile[own] = v; barrier(CLK_LOCAL_MEM_FENCE); v += tile[all - 1 - own];"]
)
def test_work_groups_of_any_shape(queue, widen_as, group, shares):
    source = f"""kernel void k(global uint *a) {{ {"local uint tile[64];" * bool(shares)}
        uint own = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
        uint all = get_local_size(0) * get_local_size(1) * get_local_size(2);
        uint at = (get_global_id(2) * 20 + get_global_id(1)) * 60 + get_global_id(0);
        uint v = a[at] + own * 7 + get_group_id(0) * 100 + get_group_id(1) * get_num_groups(2); {shares}
        a[at] = v; }}"""
    widen_as(Widening(16))
    launch = check(queue, source, (48, 16, 6), group, [NUMBERS.astype("u4")], (3, 1, 2))
    assert launch.is_whole_group == bool(shares or group[0] == 16)
