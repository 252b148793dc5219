"""`@spirkit.kernel` on real drivers. Where it can, Python running the same function is the oracle."""

import pickle
import random
import re
import subprocess
import sys
import textwrap
import warnings

import jedi
import numpy as np
import pyopencl as cl
import pytest
from python_support import define, kernel_of
from support import launch, need_clang, opcodes, sampled, spirv_val

import spirkit
from opaque_types import IMAGE_TYPES, reference
from spirkit import lang as k
from spirkit.bench.contenders import Arena
from spirkit.bench.languages import TWINS, twins

pytestmark = pytest.mark.once

INPUTS = np.arange(-9, 10, dtype=np.int32)
CALLER = """
@spirkit.kernel
def k(xs: Global[int], out: Global[float]):
    i = get_global_id(0)
    out[i] = f(xs[i])
"""
FUNCTIONS = {
    "branches": """
def f(x):
    if x < -5:
        return -1
    elif x == 0:
        return 0.5
    if 2 <= x < 5 != x:
        y = x
    else:
        y = x / 4
    return y if x % 2 else -y
""",
    "while": """
def f(x):
    steps = 0
    while x > 1:
        x = 3 * x + 1 if x % 2 else x // 2
        steps += 1
        if steps > 12:
            break
    else:
        steps += 100
    while True:
        steps += 1
        if steps % 5 == 0:
            return steps
""",
    "ranges": """
def f(x):
    total = 0
    for i in range(x):
        if i == 2:
            continue
        total += i
        i = 50
    for i in range(x, -3, -2):
        total += 0.5 * i
    for j in range(-5, 6, x or 1):
        total += j
    for j in range(2**31 - 20, 2**31 - 1, 7):
        total += 1
    for j in reversed(range(4)):
        if j == x:
            break
    else:
        total += 1000
    return total + j
""",
    "short circuits": """
def f(x):
    n = 0
    if x != 0 and 12 // x > 2 or (n := x * 2) > 10:
        n += 1
    return n + (x and 0.25) + (x % 3 or x % 2 or 7) + (not x) + (x in (1, 4)) + (x not in [2])
""",
    "tuples": """
PAIRS = ((1, 2), (3, -4))
def swap(a, b):
    if a > b:
        return b, a
    return a, b
def f(x):
    low, high = swap(x, 2)
    low, high = high, low
    for n, (a, b) in enumerate(PAIRS, 1):
        if a == x:
            continue
        low += n * a * b
    for w, v in zip((0.5, 2), (x, high)):
        if w > x:
            break
    return low * 10 + high + w + v + ((x, 2) == (1, 2)) + sum(swap(*PAIRS[1]))
""",
    "tables": """
GRID = np.arange(12).reshape(3, 4) * 0.25
BYTES = np.uint8([200, 100, 3])
NAMED = {"gain": 3}
def f(x):
    a, b, c, d = GRID[x % 3]
    return GRID[x % 3, x % 4] + GRID[1][x % 4] + BYTES[x % 3] + [5, 6][int(x > 0)] + d * NAMED["gain"]
""",
    "helpers": """
def twice(function, x, *, times=2):
    for _ in range(times):
        x = function(x)
    return x
def square(x: float) -> float:
    return x * x
halve = lambda x: x / 2
def first_above(limit):
    for i in range(20):
        for j in range(i):
            if i * j > limit:
                return i
    return -1
def f(x):
    return twice(square, float(x)) + twice(halve, 1.0 * x, times=3) + first_above(x * x)
""",
    "a name changes its type": """
def f(x):
    x = x / 2
    x = int(x)
    total = 0
    for i in range(3):
        t = i * 0.75
        t = int(t)
        total += (4, 5, 6)[t]
    for i in range(3):
        t = i / 2
        total += t
    return total + (7, 8)[x % 2]
""",
    "a loop carries tuples and widens types": """
def f(x):
    pair, best, scale = (0, 1), None, 1
    for i in range(x % 5 + 1):
        pair = pair[1], pair[0] + pair[1] / 2
        best = i
        for j in range(i):
            scale = scale * 1.5 if j % 2 else scale + x
            if scale > 20:
                return scale
    return pair[0] + scale
""",
    "names that are used again": """
def f(x):
    v, s, n = (1, 2, x, 4), 0, 100000
    for j in (-1, -2):
        s = s * 10 + v[j]
    for j in (0,):
        n = 3 * 10**9
    n = n * n
    return s + n // 10**18 + (x > 0) * min(x, float("inf")) + (5, 6)[x > 1] + math.log(x * x + 1, 2)
""",
    "tuples are equal item by item": """
GRID, MODE = np.zeros((3, 3)), ("a", "b")
def f(x):
    tests = (GRID.shape == (3,), (x, (x, 1)) == ((3, 3), 1), (x, (x, 1)) != (3, (3, 1)))
    more = (MODE == ("a", "b"), MODE == (), MODE != None, (1, 1) == 1, (x, 2) in ((1, 2), (3,)))
    total = 0
    for test in (*tests, *more):
        total = 2 * total + test
    return total
""",
    "a wrapper has its own annotations": """
import functools
def whole(x: float) -> int:
    return int(x)
@functools.wraps(whole)
def halved(x):
    return whole(x) / 2
def f(x):
    return halved(x)
""",
    "constant conditions": """
MODE, EXTRA = "fast", None
def f(x):
    if MODE == "slow" or EXTRA is not None:
        return undefined(x)
    return x if MODE in ("fast", "quick") else undefined
""",
}


def check_against_python(run, text, **keywords):
    names = define(text + CALLER)
    assert spirv_val(names["k"]) == ""
    _, got = run(names["k"], INPUTS.shape, INPUTS, np.zeros(len(INPUTS), np.float32), **keywords)
    names["barrier"] = lambda: None
    np.testing.assert_allclose(got, [names["f"](x) for x in INPUTS.tolist()], 1e-6, err_msg=text)


@pytest.mark.oclgrind
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_gives_what_python_gives(run, name):
    check_against_python(run, FUNCTIONS[name])


def random_function(seed):
    pick = random.Random(seed).choice

    def number(depth=2):
        if not depth:
            return pick(["a", "b", "c", "x", "3", "-2", "8"])
        x, y = number(depth - 1), number(depth - 1)
        forms = [f"({x} {pick('+-*&^')} {y})", f"({x} {pick(['//', '%'])} ({y} | 1))", x]
        return pick([*forms, f"({x} if {test(0)} else {y})", f"({x} {pick(['and', 'or'])} {y})"])

    def test(depth=1):
        x, y = (number(depth) for _ in range(2))
        return pick([f"{x} < {y}", f"not {x}", f"-4 < {x} <= {y}", f"{x} > 0 or {y} % 3 == 1"])

    def block(depth, in_loop):
        lines = []
        for _ in range(pick([1, 2, 3])):
            kind = pick(["set", "set", "leave", "if", "for", "tuple", "while"][: 7 if depth else 3])
            name, n = pick("abc"), f"n{depth}"
            if kind == "set":
                lines.append(f"{name} = {pick([number(), number(), '5'])} % 23 - 11")
                continue
            exits = ["break", "continue"] * 2 * in_loop + [f"return {number()}"]
            head = {
                "for": [f"for {name} in range({number(0)}, {number(0)}, {pick([1, -1, 3, -4])}):"],
                "tuple": [f"for {name} in (2, -5):"],
                "while": [f"{n} = 0", f"while {n} < 3 and ({test()}):", f"    {n} += 1"],
            }.get(kind, [f"if {test()}:"])
            body = [pick(exits)] if kind == "leave" else block(depth - 1, in_loop or kind != "if")
            lines += [*head, *(f"    {line}" for line in body)]
            if kind != "leave" and pick([False, True]):
                lines += ["else:", *(f"    {line}" for line in block(depth - 1, in_loop))]
        return lines

    body = ["a, b, c = x, 1, -x", *block(3, False), *block(2, False), "return a + 30 * b + 900 * c"]
    return "\n    ".join(["def f(x):", *body])


SEEDS = [*range(12), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(12, 400))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_functions_give_what_python_gives(run, seed):
    check_against_python(run, random_function(seed), route=("auto", "source")[seed % 2])


@pytest.mark.parametrize("route", ["auto", "source"])
def test_swizzles(run, route):
    @spirkit.kernel
    def shuffle(data: k.Global[k.float4], v: k.float4, lane: k.uchar):
        data[0] = v.wzyx
        data[1] = k.float4(v.bg, v.s3, v[-4])
        c = v
        c.xz = c.zx
        c.w += 10
        c[lane] = -1
        data[2] = c
        data[3].hi = v.even * (2, 3)
        data[3][lane] = v[lane + 1]
        wide = k.float8(v, v * 10)
        wide.hi.odd = 0
        data[4] = (*wide[4:7], wide.s7)
        x, _, z, _ = v
        data[5] = k.int4(x, z, 2.9, True)

    (data,) = run(shuffle, (1,), np.full((6, 4), 9, np.float32), (1, 2, 3, 4), 1, route=route)
    expected = [[4, 3, 2, 1], [3, 2, 4, 1], [3, -1, 1, 14], [9, 3, 2, 9], [10, 0, 30, 0]]
    assert data.tolist() == [*expected, [1, 3, 2, 1]]


def test_parameters_and_captured_constants(run):
    weights, mask = k.float2(0.5, 2), np.uint32(2**31)

    @spirkit.kernel
    def fill(out: k.Global[np.float64], table: k.Constant[k.ushort], flag: bool, n: k.uint):
        out[0] = table[1] if flag else -1
        out[1] = n & mask
        out[2] = weights.y
        rest = out + 5
        (rest - 2)[0] = k.get_work_dim() + k.get_global_offset(0) * 10 + k.get_global_size(0)

    arguments = np.zeros(4), np.uint16([0, 65535]), True, 2**32 - 1
    out, _ = run(fill, (1,), *arguments, global_offset=(3,))
    assert out.tolist() == [65535, 2**31, 2, 32]
    assert [each.name for each in fill.kernels["fill"]] == ["out", "table", "flag", "n"]


@pytest.mark.oclgrind
@pytest.mark.parametrize("route", ["auto", "source"])
def test_private_arrays(run, route):
    def sort(values):
        for i in range(1, len(values)):
            while i > 0 and values[i - 1] > values[i]:
                values[i - 1], values[i] = values[i], values[i - 1]
                i -= 1

    @spirkit.kernel
    def median(data: k.Global[k.uchar], out: k.Global[int]):
        window, counts = k.private_array(k.uchar, 5), k.private_array(int, 256)
        for i in range(5):
            window[i] = data[5 * k.get_global_id(0) + i]
            counts[window[i]] += 1
        sort(window)
        out[k.get_global_id(0)] = 10 * int(window[2]) + counts[window[-1]]

    data = np.random.default_rng(0).integers(250, 256, (20, 5), np.uint8)
    _, out = run(median, (20,), data, np.zeros(20, np.int32), route=route)
    most = (data == data.max(axis=1, keepdims=True)).sum(axis=1)
    np.testing.assert_array_equal(out, 10 * np.median(data, axis=1) + most)


@pytest.mark.oclgrind
@pytest.mark.parametrize("route", ["auto", "source"])
def test_local_arrays(run, route):
    def first(row: k.Local[int]) -> int:
        return row[0]

    @spirkit.kernel(local_size=(4, 4))
    def transpose(data: k.Global[int], scratch: k.Local[int]):
        tile = k.local_array(int, (4, 4))
        x, y = k.get_local_id(0), k.get_local_id(1)
        at = 16 * k.get_group_id(0) + 4 * y + x
        tile[y, x] = scratch[4 * y + x] = data[at]
        k.barrier()
        data[at] = tile[x][y] + 100 * first(tile[1]) + 10000 * first(scratch + k.get_num_groups(0))

    data = np.arange(32, dtype=np.int32).reshape(2, 4, 4)
    (got,) = run(transpose, (8, 4), data, cl.LocalMemory(64), route=route)
    expected = data.transpose(0, 2, 1) + 100 * data[:, 1:2, :1] + 10000 * data[:, :1, 2:3]
    np.testing.assert_array_equal(got, expected)


def test_a_loop_reads_each_item_of_an_array_in_its_round(run):
    body = """
        v = private_array(int, 4)
        v[0] = out[0]
        for i, (e, _) in enumerate(zip(v, range(3))):
            v[i + 1] = e + 1
        out[0] = v[3]
    """
    assert run(kernel_of("out: Global[int]", body), (1,), np.int32([5]))[0] == 8


@pytest.mark.parametrize("kind", [np.array, np.matrix, list])
def test_a_table_s_row_is_a_vector(run, kind):
    palette = [[1, 2, 3, 4], [5, 6, 7, 8]]
    body = "i = get_global_id(0)\nout[i] = 2 * P[i] + P[i][3 - i] + P[i, 0]"
    with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
        module = kernel_of("out: Global[int4]", body, P=kind(palette))
    (got,) = run(module, (2,), np.zeros((2, 4), np.int32))
    assert got.tolist() == [[7, 9, 11, 13], [22, 24, 26, 28]]


def test_a_dtype_is_a_type(run):
    data = np.uint8([200])
    module = kernel_of("out: Global[T]", "out[0] //= 2", T=data.dtype)
    assert run(module, (1,), data)[0] == 100


@pytest.mark.needs("large private arrays")
def test_large_private_arrays_leave_the_process_alive(run, device):
    body = """
        a, i = private_array(int, 4096), get_global_id(0)
        for j in range(9 + out[i]):
            a[j * i % 4096] += 1
        out[i] = a[i % 4096]
    """
    module, i = kernel_of("out: Global[int]", body), np.arange(8192)
    expected = sum(j * i % 4096 == i % 4096 for j in range(9))
    for local in (None, (256,)):
        (got,) = run(module, i.shape, np.zeros(8192, np.int32), local=local)
        np.testing.assert_array_equal(got, expected)
    if "Portable" in device.platform.name:
        with pytest.raises(spirkit.Error, match=r"fit PoCL's stack \d+ times"):
            run(module, i.shape, np.zeros(8192, np.int32), local=(4096,))


@pytest.mark.parametrize("route", ["auto", "source"])
def test_a_value_that_is_loaded_before_a_barrier_stays(run, route):
    body = """
        ring, i = local_array(int, 8), get_local_id(0)
        ring[i] = data[i]
        barrier()
        other = ring[(i + 1) % 8]
        barrier()
        ring[i] += other
        data[i] = ring[i]
    """
    data = np.arange(8, dtype=np.int32) + 1
    (got,) = run(kernel_of("data: Global[int]", body), (8,), data, local=(8,), route=route)
    np.testing.assert_array_equal(got, data + np.roll(data, -1))


BARRIER_LOOPS = {
    "nested, with a count that the outer loop fixes": """
        size = 2
        while size <= 8:
            step = size // 2
            while step > 0:
                barrier()
                n = 2 * n + step
                step //= 2
            size *= 2
    """,
    "too large to unroll": """
        for a in range(12):
            for b in range(12):
                for c in range(12):
                    barrier()
                    n = (n + a * b + c) % 1000
    """,
    "left early, with values that are used later": """
        for a in range(6):
            barrier()
            last = n + a
            if last % 4 == 3:
                break
            if last % 4 == 1:
                continue
            for b in range(n % 3):
                n += b + 1
        else:
            n = -n
        n = 100 * n + last + a
    """,
    "an index that a guard keeps inside": """
        for a in range(4):
            barrier()
            if a < 3 + min(n, 0):
                n += (5, 6, 7)[a]
    """,
}


@pytest.mark.parametrize(
    "name", sampled(BARRIER_LOOPS, BARRIER_LOOPS.keys() - {"too large to unroll"})
)
def test_unrolling_changes_no_result(run, name):
    lines = textwrap.indent(textwrap.dedent(BARRIER_LOOPS[name]), "    ")
    check_against_python(run, f"def f(n):{lines}    return n", local=(1,))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_functions_with_barriers(run, seed):
    text = re.sub(r"range\(.*, (\S+)\):", r"range(-\1, 2 * \1, \1):", random_function(seed))
    text = re.sub(r"(?m)^( *)(for|while) .*$", r"\g<0>\n\1    barrier()", text)
    check_against_python(run, text, local=(1,))


@pytest.mark.parametrize(
    ("head", "step", "is_unrolled"),
    [
        ("while n < 8:", "n *= 2", True),
        ("while n < 20:", "n += 1", False),
        ("while n < get_local_size(0):", "n *= 2", False),
        ("for n in range(1, 4):", "pass", True),
        ("for n in range(1, 40):", "pass", False),
        ("for n in range(1, 13):", "if n == 5: break", True),
        ("for m in range(3):", "n += m", True),
    ],
)
def test_short_loops_with_barriers_are_unrolled(run, head, step, is_unrolled):
    body = f"""
        ring, i, n = local_array(int, 8), get_local_id(0), 1
        ring[i] = data[i]
        {head}
            barrier()
            other = ring[(i + n) % 8]
            barrier()
            ring[i] = (ring[i] + other) % 1000
            {step}
        data[i] = ring[i]
    """
    module = kernel_of("data: Global[int]", body)
    assert ("Phi" not in opcodes(module)) == is_unrolled
    data = np.arange(8, dtype=np.int32) ** 2
    oracle = f"n = 1\n{head}\n    ring = (ring + np.roll(ring, -n)) % 1000\n    {step}"
    expected = define(oracle, ring=data, get_local_size=lambda _: 8)["ring"]
    np.testing.assert_array_equal(run(module, (8,), data, local=(8,))[0], expected)


@pytest.mark.parametrize("route", ["auto", "source"])
def test_atomics(run, route):
    @spirkit.kernel
    def count(ints: k.Global[int], uints: k.Global[k.uint], floats: k.Global[float]):
        i, group = k.get_global_id(0), k.local_array(int, 1)
        if k.get_local_id(0) == 0:
            group[0] = 0
        k.barrier(k.CLK_LOCAL_MEM_FENCE)
        k.atomic_inc(group)
        k.barrier(k.CLK_LOCAL_MEM_FENCE)
        k.atomic_add(ints[0], group[0])
        k.atomic_min(ints + 1, i - 5)
        k.atomic_dec(ints[2])
        k.mem_fence()
        if k.atomic_cmpxchg(ints[3], 0, 7) == 0:
            k.atomic_sub(ints[4], 1)
        k.atomic_max(uints[0], k.uint(i - 5))
        k.atomic_or(uints[1], 1 << i % 8)
        k.atomic_xchg(uints[2], 3)
        k.atomic_add(floats[0], 0.5)
        k.atomic_max(floats[1], i)

    arrays = np.zeros(5, np.int32), np.zeros(3, np.uint32), np.zeros(2, np.float32)
    got = [each.tolist() for each in run(count, (512,), *arrays, local=(16,), route=route)]
    assert got == [[512 * 16, -5, -512, 7, -1], [2**32 - 1, 255, 3], [256, 511]]


@pytest.mark.parametrize("strategy", ["native", "buffer"])
@pytest.mark.parametrize("name", ["image1d_t", "image2d_t", "image2d_array_t", "image3d_t"])
def test_images_of_each_shape(queue, name, strategy):
    type = IMAGE_TYPES[name]
    at = ", ".join(f"get_global_id({axis})" for axis in range(type.axes))
    body = f"p = ({at})\nwrite_imagef(dst, p, read_imagef(src, s, p + 0.25) + read_imagef(src, p))"
    blend = kernel_of(f"src: {name}, s: sampler_t, dst: WriteOnly[{name}]", body)
    pixels = np.random.default_rng(0).random((*(3, 4, 40)[-type.axes :], 4), np.float32)
    src, dst = (spirkit.Image.from_array(queue, each, name) for each in (pixels, pixels * 0))
    sampler = spirkit.Sampler(filter="linear")
    blend(queue, pixels.shape[-2::-1], None, src, sampler, dst, strategy=strategy)
    points = np.moveaxis(np.indices(pixels.shape[:-1])[::-1], 0, -1) + 0.25
    expected = reference.sample(pixels, src.format, sampler, points, type) + pixels
    np.testing.assert_allclose(dst.get(), expected, atol=1e-5)


def test_integer_images_queries_and_a_choice_of_images(queue):
    @spirkit.kernel
    def describe(a: k.image2d_t, b: k.image2d_t, dst: k.ReadWrite[k.image2d_t]):
        x = k.get_global_id(0)
        source = a if x else b
        edge = spirkit.Sampler(addressing="clamp_to_edge")
        big = k.read_imageui(source, edge, (x - 5, 0)).x > 2**31
        order = k.get_image_channel_order(a) == cl.channel_order.RGBA
        facts = k.int4(big + 2 * order, k.get_image_dim(source), k.get_image_height(dst))
        k.write_imagei(dst, (x, 0), facts + k.read_imagei(dst, (x, 0)))

    a, b, dst = (
        spirkit.Image.from_array(queue, np.full(shape, value))
        for shape, value in [
            ((2, 3, 4), np.uint32(2**32 - 1)),
            ((4, 5, 4), np.uint32(1)),
            ((1, 2, 4), np.int32(-10)),
        ]
    )
    describe(queue, (2,), None, a, b, dst, strategy="buffer")
    assert (dst.get() + 10).tolist() == [[[2, 5, 4, 1], [3, 3, 2, 1]]]


@pytest.mark.parametrize("workload", TWINS)
def test_the_benchmark_s_python_kernels_equal_their_opencl_c(context, workload):
    need_clang()
    assert list(twins(Arena(context, "auto", "auto"), workload, 80)) == ["python", "c"]


def test_the_benchmark_refuses_a_python_kernel_that_differs(context, monkeypatch):
    need_clang()

    @spirkit.kernel
    def blur3(src: k.image2d_t, dst: k.WriteOnly[k.image2d_t]):
        p = k.get_global_id(0), k.get_global_id(1)
        k.write_imagef(dst, p, k.read_imagef(src, p))

    monkeypatch.setattr("spirkit.bench.python_kernels.blur3", blur3)
    with pytest.raises(spirkit.Error, match="differs from its OpenCL C"):
        twins(Arena(context, "auto", "auto"), "blur3-rgba8", 80)


@spirkit.kernel
def double(data: "k.Global[float]"):
    """Twice each."""
    data[k.get_global_id(0)] *= 2


def test_a_kernel_is_a_module_that_a_call_launches(queue):
    assert isinstance(double, spirkit.Module)
    assert (double.__doc__, repr(double)) == (
        "Twice each.",
        "<spirkit kernel double(global float* data)>",
    )
    spirkit.verify(double, strict=True)
    program = spirkit.Program(queue.context, double.to_bytes()).build()
    for each in (double, pickle.loads(pickle.dumps(double)), program.double):
        assert launch(each, queue, (2,), np.float32([1, 2]))[0].tolist() == [2, 4]
    with pytest.raises(spirkit.ArgumentError, match="CommandQueue, got"):
        double(np.float32([1]), (1,), None)


@pytest.mark.parametrize(
    ("encoding", "newline", "indent"),
    [("utf-8-sig", "\r\n", "    "), ("latin-1", "\n", "\t"), ("utf-8", "\r", "  ")],
)
def test_a_file_as_people_save_it(tmp_path, encoding, newline, indent):
    lines = [
        "# coding: latin-1" * (encoding == "latin-1"),
        "from __future__ import annotations",
        "import spirkit",
        "from spirkit.lang import *",
        "if True:",
        ">@spirkit.kernel(",
        "local_size=8)",
        ">def größe(out: Global[int]):",
        "# A comment at the margin.",
        ">>é = max(2, abs(-3)); out[0] = é",
        "print(ascii(list(größe.kernels)), größe.kernels['größe'].local_size, 'uint_3' in str(größe))",
    ]
    script = tmp_path / "my script.py"
    script.write_bytes(newline.join(lines).replace(">", indent).encode(encoding))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.stdout == "['gr\\xf6\\xdfe'] (8, 1, 1) True\n", done.stderr


def test_editors_complete_the_names():
    def completed(text):
        script = jedi.Script(f"import spirkit\nfrom spirkit import lang as k\n{text}")
        return {each.name for each in script.complete()}

    assert {"float4", "fma", "floor"} <= completed("k.f")
    assert {"read_imagef", "read_imageui"} <= completed("k.read_")
    assert "xyz" in completed("k.float4(0).x")
    assert "kernel" in completed("spirkit.ke")
