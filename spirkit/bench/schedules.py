"""The workloads that Halide is good at, written and scheduled by hand.

Filters go one axis at a time, in parallel strips of rows and in vectors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import halide as hl
import numpy as np

from opaque_types.reference import Array
from spirkit.bench.workloads import Case

_STRIP, _LANES = 32, 16


class _Pipeline:
    """A row is seen as one run of numbers, so that the channels need no axis of their own."""

    def __init__(self, case: Case) -> None:
        self.case, self.pixels = case, case.arguments[0].pixels
        self.height, self.width, self.channels = self.pixels.shape
        self.x, self.y, self.strip = hl.Var(), hl.Var(), hl.Var()
        self.source = hl.Buffer(self.pixels.reshape(self.height, -1))
        self.stages: list[Any] = []

    def read(self, dx: Any, y: Any) -> Any:
        """`dx` pixels to the right, and clamped to the edge."""
        x, count = self.x, self.channels
        place, last = x + dx * count, (self.width - 1) * count
        inside = hl.select(
            place < 0, x % count, place >= last + count, last + x % count, hl.likely(place)
        )
        row = hl.clamp(y, 0, self.height - 1)
        return hl.f32(self.source[hl.unsafe_promise_clamped(inside, 0, last + count - 1), row])

    def stage(self, value: Any) -> Any:
        self.stages.append(made := hl.Func())
        made[self.x, self.y] = value
        return made

    def finish(self, value: Any, out: Array) -> Callable[[], object]:
        result, row = hl.Func(), hl.Var()
        is_bytes = out.dtype == np.uint8
        result[self.x, self.y] = hl.u8_sat(value + 0.5) if is_bytes else value
        tail = hl.TailStrategy.GuardWithIf
        result.split(self.y, self.strip, row, _STRIP, tail).parallel(self.strip)
        result.vectorize(self.x, _LANES * (1 + is_bytes), tail)
        for each in self.stages:
            each.store_at(result, self.strip).compute_at(result, row).vectorize(
                self.x, _LANES, tail
            )
        return partial(result.compile_to_callable([]), out.reshape(len(out), -1))


def _tone(p: _Pipeline) -> Any:
    return p.read(0, p.y) * hl.f32(0.8) + hl.f32(25.5 if p.pixels.dtype == np.uint8 else 0.1)


def _separable(weights: Sequence[float], p: _Pipeline) -> Any:
    taps = list(enumerate(map(hl.f32, weights), -(len(weights) // 2)))
    rows = p.stage(sum(weight * p.read(step, p.y) for step, weight in taps))
    return sum(weight * rows[p.x, p.y + step] for step, weight in taps)


def _convolve(p: _Pipeline) -> Any:
    weights, radius = p.case.arguments[2:]
    rows = p.stage(p.read(0, p.y))
    shifts = ((i - int(radius), j - int(radius), w) for (j, i), w in np.ndenumerate(weights))
    return sum(hl.f32(float(w)) * rows[p.x + dx * p.channels, p.y + dy] for dx, dy, w in shifts)


def _resize(p: _Pipeline) -> Any:
    def neighbours(place: Any) -> tuple[Any, Any]:
        centre = (place + 0.5) * hl.f32(p.width / p.case.output.pixels.shape[1]) - 0.5
        return hl.i32(hl.floor(centre)), centre - hl.floor(centre)

    (left, across), (top, down) = neighbours(p.x // p.channels), neighbours(p.y)
    column, channel = hl.Func(), p.x % p.channels
    sides = (hl.clamp(left + n, 0, p.width - 1) * p.channels + channel for n in (0, 1))
    column[p.x] = (*sides, across)
    column.compute_root().vectorize(p.x, _LANES)
    last, row = p.width * p.channels - 1, hl.clamp(p.y, 0, p.height - 1)
    places = (hl.unsafe_promise_clamped(column[p.x][n], 0, last) for n in (0, 1))
    rows = p.stage(hl.lerp(*(hl.f32(p.source[each, row]) for each in places), column[p.x][2]))
    return hl.lerp(rows[p.x, top], rows[p.x, top + 1], down)


_ALGORITHMS: dict[str, Callable[[_Pipeline], Any]] = {
    "tone": _tone,
    "blur3": partial(_separable, [1 / 3] * 3),
    "gauss5": partial(_separable, [n / 16 for n in (1, 4, 6, 4, 1)]),
    "convolve": _convolve,
    "resize": _resize,
}


def in_halide(case: Case, out: Array) -> Callable[[], object] | None:
    """A function that computes the case into `out`, if it is one of those here."""
    if case.kernel not in _ALGORITHMS or case.opencv is None:
        return None
    pipeline = _Pipeline(case)
    return pipeline.finish(_ALGORITHMS[case.kernel](pipeline), out)
