"""Widened random kernels give what Intel's build of the source gives on its own images."""

from functools import partial

import numpy as np
import pyopencl as cl
import pytest
from random_kernels import COUNTS, HEIGHT, PLANES, TABLE, WIDTH, RandomKernel
from support import (
    ROOT,
    driver_image,
    from_device,
    intels_compiler,
    launch,
    leave_out_the_narrow_code,
    need_clang,
    read_driver_image,
    reference_queue,
    sampled,
    to_device,
    variants_of,
)
from tunings import in_turn

import spirkit
from spirkit.strategies.builtin import Buffer

FORMAT = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 300, (HEIGHT, WIDTH, 4), np.uint32)
BUFFERS = [RANDOM.integers(0, 300, n, np.uint32) for n in (PLANES * HEIGHT * WIDTH, TABLE, COUNTS)]
pytestmark = [
    pytest.mark.also_on("pocl7", "pocl3"),
    pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning"),
]


def launched(queue, kernel, group, src, dst):
    buffers = [to_device(queue, each) for each in BUFFERS]
    kernel(queue, (WIDTH, HEIGHT), group, src, dst, *buffers, np.int32(2))
    return [from_device(queue, *pair) for pair in zip(buffers, BUFFERS, strict=True)]


def by_the_driver(random):
    _, queue = reference_queue()
    flags, size = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, (WIDTH, HEIGHT)
    src, dst = (cl.create_image(queue.context, flags, FORMAT, size, None, PIXELS) for _ in "ab")
    kernel = cl.Program(queue.context, random.source).build("-w").k
    buffers, pixels = launched(queue, kernel, random.group, src, dst), np.empty_like(PIXELS)
    cl.enqueue_copy(queue, pixels, dst, origin=(0, 0), region=size)
    return pixels, *buffers


def by_spirkit(queue, random):
    src, dst = (spirkit.Image.from_array(queue, PIXELS, format=FORMAT) for _ in "ab")
    program = spirkit.Program(queue.context, random.source, "buffer").build("-w")
    buffers = launched(queue, program.k, random.group, src, dst)
    (variant,) = variants_of(program)
    assert variant.plan.launch.lanes > 1, variant.plan.launch.why_narrow
    return dst.get(), *buffers


def check(queue, seed):
    need_clang()
    random = RandomKernel(seed)
    for got, expected in zip(by_spirkit(queue, random), by_the_driver(random), strict=True):
        np.testing.assert_array_equal(got, expected, random.source)


@pytest.mark.parametrize("seed", sampled(range(2000), in_ci=[*range(6), 441, 680, 1844]))
@pytest.mark.needs("lowering")
def test_a_random_kernel(queue, tune_as, seed):
    tune_as(in_turn(seed))
    check(queue, seed)


@pytest.mark.oclgrind
@pytest.mark.parametrize("seed", sampled(range(2000, 2040), in_ci=range(2001, 2003)))
@pytest.mark.needs("lowering")
def test_lanes_that_are_off_touch_no_memory(queue, tune_as, seed):
    tune_as(in_turn(seed))
    check(queue, seed)


@pytest.mark.parametrize("seed", sampled(range(100), in_ci=range(3)))
@pytest.mark.needs("lowering")
def test_the_wide_code_alone_computes_some_of_it(queue, monkeypatch, tune_as, seed):
    tune_as(in_turn(seed))
    need_clang()
    random = RandomKernel(seed)
    leave_out_the_narrow_code(monkeypatch)
    is_right = by_spirkit(queue, random)[0] == by_the_driver(random)[0]
    assert is_right.all(axis=-1).sum() >= 16


@pytest.mark.needs("lowering")
def test_a_kernel_that_is_not_optimised_stays_narrow_and_right(queue):
    need_clang()
    random = RandomKernel(441)
    src, dst = (spirkit.Image.from_array(queue, PIXELS, format=FORMAT) for _ in "ab")
    program = spirkit.Program(queue.context, random.source, "buffer").build("-w -cl-opt-disable")
    launched(queue, program.k, random.group, src, dst)
    (variant,) = variants_of(program)
    assert "-cl-opt-disable" in variant.plan.launch.why_narrow.reason
    np.testing.assert_array_equal(dst.get(), by_the_driver(random)[0])


OTHER_TYPES = {"FLOAT": "f4", "UNORM_INT8": "u1", "SIGNED_INT16": "i2", "UNSIGNED_INT8": "u1"}


@pytest.mark.parametrize("seed", sampled(range(500), in_ci=range(4)))
@pytest.mark.needs("lowering")
def test_a_random_kernel_that_updates_in_place_and_branches_on_types(queue, tune_as, seed):
    tune_as(in_turn(seed // 4 + seed))  # So that each type meets each class.
    need_clang()
    random, (_, reference) = RandomKernel(seed, shares=True), reference_queue()
    type, dtype = [*OTHER_TYPES.items()][seed % 4]
    other = (PIXELS % 256).astype(dtype), spirkit.Format("RGBA", type)
    ours = spirkit.Format("RGBA", "UNSIGNED_INT32")

    def results(queue, kernel, image, is_in_place):
        src, dst, before = (image(PIXELS, ours) for _ in range(3))
        out, table, counts, old = (to_device(queue, each) for each in (*BUFFERS, BUFFERS[0]))
        if "constants" in is_in_place:
            old = out
        if "images" in is_in_place:
            before = dst
        first = old, before, image(*other), np.int32(type == "UNSIGNED_INT8")
        kernel(
            queue, (WIDTH, HEIGHT), random.group, *first, src, dst, out, table, counts, np.int32(2)
        )
        pixels = read_driver_image(queue, dst, PIXELS) if isinstance(dst, cl.Image) else dst.get()
        return pixels, from_device(queue, out, BUFFERS[0]), from_device(queue, counts, BUFFERS[2])

    def spirkits(pixels, format):
        return spirkit.Image.from_array(queue, pixels, format=format)

    drivers = cl.Program(reference.context, random.source).build("-w").k
    expected = results(reference, drivers, partial(driver_image, reference), ())
    program = spirkit.Program(queue.context, random.source, "buffer").build("-w")
    shared = [["constants"], ["images"], ["constants", "images"]][seed % 3]
    for got, wanted in zip(results(queue, program.k, spirkits, shared), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, random.source)
    (variant,) = variants_of(program)
    assert variant.plan.launch.lanes > 1, variant.plan.launch.why_narrow


class Narrow(Buffer):
    def lanes(self, target):
        return 1


@pytest.mark.parametrize("compiler", ["", "intel"])
@pytest.mark.parametrize("seed", sampled(range(300), in_ci=[60]))
def test_a_random_kernel_that_is_left_to_the_drivers_vectoriser(queue, monkeypatch, compiler, seed):
    intels_compiler() if compiler else need_clang()
    monkeypatch.setenv("SPIRKIT_CLANG", compiler)
    random = RandomKernel(seed)
    src, dst = (spirkit.Image.from_array(queue, PIXELS, format=FORMAT) for _ in "ab")
    kernel = spirkit.Program(queue.context, random.source, Narrow()).build("-w").k
    buffers = launched(queue, kernel, random.group, src, dst)
    for got, expected in zip((dst.get(), *buffers), by_the_driver(random), strict=True):
        np.testing.assert_array_equal(got, expected, random.source)


@pytest.mark.parametrize("compiler", ["", "intel"])
def test_a_jump_into_a_loop(queue, run, monkeypatch, compiler):
    intels_compiler() if compiler else need_clang()
    monkeypatch.setenv("SPIRKIT_CLANG", compiler)
    source, (_, reference) = (
        (ROOT / "tests/data/inputs/jump_into_a_loop.cl").read_text(),
        reference_queue(),
    )
    numbers = [np.random.default_rng(1).integers(0, 2**32, 1024, np.uint32)] * 3
    expected = launch(cl.Program(reference.context, source).build().k, reference, (256,), *numbers)
    np.testing.assert_array_equal(run(source, (256,), *numbers, strategy="buffer"), expected)
