"""Mistakes that are put into random kernels are found where Oclgrind finds them."""

import os
import re
import subprocess
import sys
from contextlib import nullcontext
from functools import partial

import numpy as np
import pyopencl as cl
import pytest
import random_mistakes
from random_buffer_kernels import Branching, Strided
from random_mistakes import KINDS, Mistaken, on_the_driver
from support import from_device, need_clang, reference_queue, sampled, to_device, tool

import spirkit
from passes.test_buffers import results
from passes.test_widening import Narrow

pytestmark = [
    pytest.mark.also_on("pocl7", "pocl3"),
    pytest.mark.filterwarnings("error::spirkit.errors.UncheckedWarning"),
]
SEEDS = range(5 * len(KINDS))
UNSEEN_BY_OCLGRIND = {"image type", "image write", "image read"}
"""It looks at an image's bytes as a whole, so it misses a pixel that lies in the next row."""


def checked(case, source, queue):
    need_clang()
    kernel = spirkit.Program(queue.context, source, check=True).build("-w").k
    return case.run(kernel, queue, partial(spirkit.Image.from_array, queue))


def lines_from_oclgrind(case, seed):
    options = ["--data-races", *["--uninitialized"] * (case.kind == "unwritten")]
    command = [tool("oclgrind"), *options, sys.executable, random_mistakes.__file__, str(seed)]
    own = {"PYOPENCL_CTX": "", "PYOPENCL_NO_CACHE": "1"}
    done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True, check=True)
    found = [each for each in done.stderr.split("\n\n") if "data race at global" not in each]
    lines = [re.findall(r"At line (\d+) \(column \d+\) of input.cl", each) for each in found]
    # Once work-items have parted, it pairs their later barriers wrongly.
    kept = [*filter(None, lines)][: 1 if case.kind.startswith("barrier") else None]
    return {int(line) for each in kept for line in each}


# Seed 62 has its mistake behind a barrier that may be skipped.
@pytest.mark.parametrize("seed", sampled(SEEDS, in_ci=[*range(2, len(KINDS), 5), 62]))
def test_a_mistake_is_found_where_oclgrind_finds_it(queue, seed):
    case = Mistaken(seed)
    with pytest.raises(spirkit.CheckError) as caught:
        checked(case, case.wrong, queue)
    ours = {int(each) for each in re.findall(r"<source>:(\d+):", str(caught.value))}
    theirs = lines_from_oclgrind(case, seed)
    assert case.line in ours, (str(caught.value), case.wrong)
    assert theirs or case.kind in UNSEEN_BY_OCLGRIND
    assert theirs <= ours, (str(caught.value), case.wrong)


@pytest.mark.parametrize("seed", sampled(SEEDS, in_ci=range(0, len(KINDS), 10)))
def test_a_right_kernel_raises_no_alarm(queue, seed):
    case = Mistaken(seed)
    np.testing.assert_array_equal(
        checked(case, case.right, queue), on_the_driver(case, case.right, reference_queue()[1])
    )


def random_buffer_kernel(seed):
    need_clang()
    made = (Strided if seed % 3 else Branching)(seed)
    # Its atomics take the first eight, also in a smaller group.
    cleared = "tile[128]; for (int j = 0; j < 8; j++) tile[j] = 0; barrier(CLK_LOCAL_MEM_FENCE);"
    made.source = made.source.replace("tile[128];", cleared)
    return made, (made.size, made.group, made.arguments, made.offset)


@pytest.mark.parametrize("seed", sampled(range(100), in_ci=[1]))
def test_a_kernel_for_the_vectoriser_raises_no_alarm(queue, seed):
    (made, launch), (context, reference) = random_buffer_kernel(seed), reference_queue()
    expected = results(reference, cl.Program(context, made.source).build("-w").k, *launch)
    kernel = spirkit.Program(queue.context, made.source, check=True).build("-w").k
    for got, wanted in zip(results(queue, kernel, *launch), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, made.source)


STAY_INSIDE = {26, 76, 83}
"""These kernels use so little of their buffers that Oclgrind finds no mistake either."""


@pytest.mark.parametrize("seed", sampled(range(100), in_ci=[2]))
def test_lanes_find_in_buffers_that_are_too_short_what_one_work_item_finds(queue, seed):
    made, _ = random_buffer_kernel(seed)
    short = [e.ravel()[: e.size // 4 + seed] if np.ndim(e) else e for e in made.arguments]

    def outcome(strategy):
        kernel = spirkit.Program(queue.context, made.source, strategy, check=True).build("-w").k
        given = [to_device(queue, each) if np.ndim(each) else each for each in short]
        with nullcontext() if seed in STAY_INSIDE else pytest.raises(spirkit.CheckError) as caught:
            kernel(queue, made.size, made.group, *given, global_offset=made.offset)
        places = caught and re.findall(r"at (<source>\S+)|count: (\d+)", str(caught.value))
        pairs = zip(given, short, strict=True)
        return places, [from_device(queue, *pair).tobytes() for pair in pairs if np.ndim(pair[1])]

    assert outcome("buffer") == outcome(Narrow())
