"""Who wins a trial, and when two results agree."""

import numpy as np
import pytest

from spirkit.engine.trials.effects import agree
from spirkit.engine.trials.standing import Default, Result, Standing
from spirkit.plan.schedule import Widening
from spirkit.plan.tuning import size_class

DRIVERS, FIRST, WIDE, ROWS = Default.DRIVERS, Default.FIRST, Widening(16), Widening(16, 4)


@pytest.mark.parametrize(
    ("results", "winner", "gain"),
    [
        ([(DRIVERS, 1)], DRIVERS, None),
        ([(DRIVERS, 1), (WIDE, 1.08)], DRIVERS, 1),
        ([(DRIVERS, 1), (WIDE, 2), (ROWS, 2.05)], WIDE, 2),
        ([(DRIVERS, 1), (WIDE, 2), (ROWS, 3)], ROWS, 3),
        ([(DRIVERS, 1), (WIDE, 0, "its results differ")], DRIVERS, None),
        ([(FIRST, 1), (WIDE, 2)], WIDE, None),
        ([(FIRST, 1), (DRIVERS, 0.25), (WIDE, 2)], WIDE, 8),
        ([(FIRST, 1), (DRIVERS, 0.95)], DRIVERS, 1),
        ([(FIRST, 1), (DRIVERS, 2, "its results differ")], FIRST, 0.5),
    ],
)
def test_only_a_clear_gain_takes_a_kernel_from_the_driver(results, winner, gain):
    standing = Standing(tuple(Result(*each) for each in results))
    assert (standing.winner, standing.gain) == (winner, gain)


@pytest.mark.parametrize(
    ("dtype", "expected", "got", "agrees"),
    [
        ("f4", [1, 1000, np.nan, np.inf], [1.00001, 1000.01, np.nan, np.inf], True),
        ("f4", [5, 6, 1e-7], [5, 6, -1e-7], True),
        ("f4", [1e-9, 2e-9, 3e-9], [1e-9, 2e-9, 4e-9], False),
        ("f4", [1, 2, 1e30], [1.01, 2, 1e30], False),
        ("f4", [1, 2], [1, np.nan], False),
        ("f4", [0, 0], [0, 1e-30], False),
        ("f8", [1, 2], [1, 2.000001], False),
        ("u1", [7, 127, 255], [8, 128, 254], True),
        ("u1", [7, 127], [9, 127], False),
        ("u1", [0, 1], [255, 1], False),
        ("i4", [-1, 70000], [0, 70001], True),
        ("i4", [5, 70000], [5, 70256], False),
    ],
)
def test_results_agree_only_within_rounding(dtype, expected, got, agrees):
    one, other = (np.array(each, dtype).view("u1") for each in (expected, got))
    assert agree(one, other, [dtype]) == agrees
    assert not agree(one, other, [])


@pytest.mark.parametrize("way", [WIDE, Widening(8, 2, 1, sweeps=True, assumed=((2, 3), (4, 1)))])
def test_a_winner_comes_back_from_the_layer_as_it_was(way):
    assert repr(Widening.from_numbers([*map(int, way.to_numbers())])) == repr(way)


def test_launches_of_a_like_size_share_their_trials():
    assert size_class((1024, 600)) == size_class((4095, 256, 1)) != size_class((4096, 256))
