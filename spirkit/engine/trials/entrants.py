"""The cost model: which build is the next worth trying, given what the others have shown."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from opaque_types import Format
from spirkit.engine.trials.effects import Effects
from spirkit.engine.trials.sample import Sample
from spirkit.engine.trials.standing import DIFFERS, Default, Entrant, Standing
from spirkit.plan.schedule import FEWEST_LANES, Widening
from spirkit.plan.tuning import Tuning

_WITHIN_REACH = 0.5
"""A build with this part of the best one's speed may still win with more rows or fewer lanes."""
_CLEAR_GAIN = 2
"""Short of this gain, the guards may be failing often."""


def next_entrant(sample: Sample, effects: Effects, standing: Standing) -> Entrant | None:
    untried = (
        each for each in _promising(sample, effects, standing) if not standing.result_of(each)
    )
    return next(untried, None)


def _promising(sample: Sample, effects: Effects, standing: Standing) -> Iterator[Entrant]:
    """The likeliest come first. Each is asked for only once those before it have their results."""
    if sample.has_drivers_build:
        yield Default.DRIVERS
    device = sample.build.devices[sample.device]
    lanes = sample.build.first_choice(device).lanes(device.target)
    yield from _along_both_axes(Widening(lanes), sample, standing)
    # A driver's `native_` functions may be so rough that spirkit's seem to be wrong.
    faults = (each.fault for each in standing.results if isinstance(each.entrant, Widening))
    if effects.has_maths and DIFFERS in faults:
        yield from _along_both_axes(Widening(lanes, has_own_maths=False), sample, standing)
    yield from _with_constants(sample, effects, standing)
    if effects.has_maths and (fastest := _fastest(standing, lambda each: each.has_own_maths)):
        yield fastest._replace(has_own_maths=False)
    if not isinstance(standing.winner, Widening):
        yield Widening(1)


def _fastest(standing: Standing, counts: Callable[[Widening], bool]) -> Widening | None:
    """Among those with lanes that are within reach of the best."""
    speeds = {
        way: each.speed
        for each in standing.results
        if isinstance(way := each.entrant, Widening) and way.lanes > 1 and counts(way)
        if not each.fault and each.speed >= _WITHIN_REACH * standing.best.speed
    }
    return max(speeds, key=speeds.__getitem__, default=None)


def _with_constants(sample: Sample, effects: Effects, standing: Standing) -> Iterator[Widening]:
    """The fastest way so far, with its small counts of rounds and its weights of bytes assumed."""
    tuning = Tuning.of(sample.build.devices[sample.device].target)
    given = enumerate(sample.arguments)
    bits = {n: int.from_bytes(each, "little") for n, each in given if isinstance(each, bytes)}
    counts = [n for n in effects.counting if 0 < bits.get(n, 0) <= tuning.largest_assumed]
    formats = (each for _, each in sample.key.bound if isinstance(each, Format))
    has_bytes = any(each.type.dtype.itemsize == 1 for each in formats)
    assumed = tuple((n, bits[n]) for n in (*counts, *effects.weighing * has_bytes))
    way = _fastest(standing, lambda each: not each.assumed)
    if not assumed or not way:
        return
    height = (*sample.sizes[0], 1)[1 - way.lane_axis]
    rows = tuning.rows if height >= tuning.rows else 1
    yield (way := way._replace(assumed=assumed, rows=rows, rows_follow_lanes=False))
    if _fastest(standing, lambda each: bool(each.assumed)) and height >= 2 * rows:
        yield way._replace(rows=2 * rows)


def _along_both_axes(plain: Widening, sample: Sample, standing: Standing) -> Iterator[Widening]:
    extents = (*sample.sizes[0], 1)[:2]
    if extents[0] >= FEWEST_LANES:
        yield from _along_one_axis(plain, sample, standing)
    is_awkward = extents[0] < plain.lanes or (sample.sizes[1] or extents)[0] % FEWEST_LANES
    if extents[1] >= FEWEST_LANES and (is_awkward or any(r.is_scattered for r in standing.results)):
        yield from _along_one_axis(plain._replace(lane_axis=1), sample, standing)


def _along_one_axis(plain: Widening, sample: Sample, standing: Standing) -> Iterator[Widening]:
    tuning = Tuning.of(sample.build.devices[sample.device].target)
    width, height = (*sample.sizes[0], 1)[:2][:: -1 if plain.lane_axis else 1]
    stretches = -(-width // tuning.sweep) * math.prod(sample.sizes[0]) // width
    plain = plain._replace(
        sweeps=width >= tuning.shortest_sweep and stretches >= tuning.sweeps_for_all_cores
    )
    with_rows = plain._replace(rows=tuning.rows)

    unguarded = plain._replace(has_guards=False, sweeps=False)

    def speed(way: Widening) -> float:
        result = standing.result_of(way)
        return result.speed if result else 0

    def reaches(way: Widening, part: float) -> bool:
        return speed(way) >= part * standing.best.speed

    if height >= tuning.rows:
        yield with_rows
    yield plain
    if sample.has_images and reaches(with_rows, _WITHIN_REACH):
        yield with_rows._replace(unrolls=True)
    if height >= 2 * tuning.rows and reaches(with_rows, 1):
        yield with_rows._replace(rows=2 * tuning.rows)
    has_no_rows = height < tuning.rows or speed(with_rows) == speed(plain)
    if width >= tuning.long_row and has_no_rows and reaches(plain, _WITHIN_REACH):
        yield with_rows._replace(rows_follow_lanes=True)
    if width < tuning.long_row or standing.best.speed < _CLEAR_GAIN:
        yield unguarded
    ways = (with_rows, plain, unguarded)
    if reaches(fastest := max(ways, key=speed), _WITHIN_REACH):
        yield fastest._replace(sweeps=False)
        yield fastest._replace(lanes=FEWEST_LANES)
