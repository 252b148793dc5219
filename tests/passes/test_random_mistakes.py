"""Mistakes that are put into random kernels are found where Oclgrind finds them."""

import os
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import random_mistakes
from random_mistakes import KINDS, Mistaken, on_the_driver
from support import need_clang, sampled, tool

import spirkit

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


@pytest.mark.parametrize("seed", sampled(SEEDS, in_ci=range(2, len(KINDS), 5)))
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
        checked(case, case.right, queue), on_the_driver(case, case.right, queue)
    )
