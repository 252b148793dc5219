"""Random jumps give the same results once each loop has a single entry."""

import random

import numpy as np
import pytest
from support import produce, sampled, spirv_val

import spirkit
from spirkit.codec.lift import lift
from spirkit.passes.loop_entries import jumps_into_a_loop

MESA = spirkit.Target(vendor="Mesa", is_cpu=True)
BLOCKS, STEPS = 7, 30
pytestmark = pytest.mark.also_on("rusticl")


def walked(ways, value):
    block = value & 1
    for _ in range(STEPS):
        value = (value * 33 + block) % 2**32
        block = ways[block][value >> 5 & 1]
    return value


@pytest.mark.parametrize("seed", sampled(range(40), in_ci=range(3)))
def test_random_jumps(run, seed):
    choose = random.Random(seed).randrange
    ways = [((block + 1) % BLOCKS, choose(BLOCKS)) for block in range(BLOCKS)]
    body = "".join(
        f"b{block}: v = v * 33 + {block}; if (!--left) goto end; if (v & 32) goto b{odd}; goto b{even};"
        for block, (even, odd) in enumerate(ways)
    )
    module = produce(
        f"""kernel void k(global uint *a) {{ a += get_global_id(0); uint v = *a, left = {STEPS};
            if (v & 1) goto b1; {body} end: *a = v; }}""",
        "clang19-O0",
    )
    merged = spirkit.lower(module, target=MESA).module
    assert [jumps_into_a_loop(lift(each.declarations)) for each in (module, merged)] == [
        True,
        False,
    ]
    assert spirv_val(merged) == ""
    (got,) = run(merged, (64,), np.arange(64, dtype=np.uint32))
    assert got.tolist() == [walked(ways, each) for each in range(64)]
