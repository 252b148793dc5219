"""Checks the contenders' results, then times them in turn, round after round."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from opaque_types import reference
from spirkit.bench.contenders import Arena, Contender
from spirkit.bench.workloads import Case
from spirkit.errors import Error

_CHECKED_PIXELS = 4096
_PAUSE, _BATCH = 0.005, 0.03
"""In seconds."""


class Ratio(NamedTuple):
    """Over the rounds of one run."""

    median: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Ratio:
        return cls(statistics.median(values), min(values), max(values))

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.lowest:.2f}-{self.highest:.2f})"


Figure = tuple[str, Ratio | None]


@dataclass(frozen=True)
class Timings:
    seconds: Mapping[str, list[float]]
    """By contender, then by round."""

    def ratio(self, numerator: str, denominator: str) -> Ratio | None:
        if not {numerator, denominator} <= self.seconds.keys():
            return None
        pairs = zip(self.seconds[numerator], self.seconds[denominator], strict=True)
        return Ratio.of([above / below for above, below in pairs])


def interleave(runs: Mapping[str, Callable[[], object]], rounds: int) -> Timings:
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return Timings(seconds)


def measure(arena: Arena, case: Case, rounds: int) -> Timings:
    contenders = arena.contenders(case)
    for name, contender in contenders.items():
        contender.run()
        _check(name, contender, case)
    is_cpu = arena.queue.device.type & cl.device_type.CPU
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _, name in product(range(rounds), contenders):
        seconds[name].append(
            _batch(contenders[name].run, time.process_time if is_cpu else time.perf_counter)
        )
    return Timings(seconds)


def _batch(run: Callable[[], object], clock: Callable[[], float]) -> float:
    """The time for each of enough runs. Another contender's threads may spin during the pause."""
    time.sleep(_PAUSE)
    start, count = clock(), 0
    while (spent := clock() - start) < _BATCH:
        run()
        count += 1
    return spent / count


def _check(name: str, contender: Contender, case: Case) -> None:
    """Against NumPy, at random pixels of which about a fifth lie on an edge."""
    if contender.result is None:
        return
    output, random = case.output, np.random.default_rng(0)
    y, x = (
        np.clip(random.integers(-size // 16, size + size // 16, _CHECKED_PIXELS), 0, size - 1)
        for size in output.pixels.shape[:2]
    )
    channels = output.pixels.shape[-1]
    got = reference.decode(contender.result()[y, x], output.format)[:, :channels]
    error = np.abs(got - case.expected(x, y)[:, :channels]).max()
    rounding = 0.6 / 255 if output.pixels.dtype == np.uint8 else 0
    if not error <= contender.tolerance + rounding:
        raise Error(f"{name} is wrong by {error:.2g} on {case.kernel} with {output.format}")


def geometric_mean(ratios: Iterable[Ratio | None]) -> float | None:
    medians = [ratio.median for ratio in ratios if ratio]
    return statistics.geometric_mean(medians) if medians else None
