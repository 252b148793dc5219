"""The workloads that Halide is good at, written and scheduled by hand.

Filters go one axis at a time over a sliding window of rows, in vectors, and on bytes in the narrowest
integers. They run in one thread, which takes the least of the processor's time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import halide as hl
import numpy as np

from opaque_types.reference import Array
from spirkit.bench.workloads import Case

_VECTOR_BYTES = 64


class _Pipeline:
    """A row is seen as one run of numbers, so that the channels need no axis of their own."""

    def __init__(self, case: Case) -> None:
        self.case, self.pixels = case, case.arguments[0].pixels
        self.height, self.width, self.channels = self.pixels.shape
        self.x, self.y = hl.Var(), hl.Var()
        self.source = hl.Buffer(self.pixels.reshape(self.height, -1))
        self.stages: list[Any] = []
        self.is_bytes = self.pixels.dtype == np.uint8

    def raw(self, dx: Any, y: Any) -> Any:
        """`dx` pixels to the right, and clamped to the edge."""
        x, count = self.x, self.channels
        place, last = x + dx * count, (self.width - 1) * count
        inside = hl.select(
            place < 0, x % count, place >= last + count, last + x % count, hl.likely(place)
        )
        row = hl.clamp(y, 0, self.height - 1)
        return self.source[hl.unsafe_promise_clamped(inside, 0, last + count - 1), row]

    def read(self, dx: Any, y: Any) -> Any:
        return hl.f32(self.raw(dx, y))

    def pair(self) -> tuple[Any, Any]:
        other = hl.Buffer(self.case.arguments[2].pixels.reshape(self.height, -1))
        return self.source[self.x, self.y], other[self.x, self.y]

    def stage(self, value: Any) -> Any:
        self.stages.append(made := hl.Func())
        made[self.x, self.y] = value
        return made

    def finish(self, value: Any, out: Array) -> Callable[[], object]:
        result, lanes = hl.Func(), _VECTOR_BYTES // out.itemsize
        rounds = self.is_bytes and value.type().is_float()
        result[self.x, self.y] = hl.u8_sat(value + 0.5) if rounds else value
        tail = hl.TailStrategy.GuardWithIf
        result.vectorize(self.x, lanes, tail)
        for each in self.stages:
            each.store_root().compute_at(result, self.y).vectorize(
                self.x, lanes // (1 + self.is_bytes), tail
            )
        target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
        return partial(result.compile_to_callable([], target), out.reshape(len(out), -1))


def _tone(p: _Pipeline) -> Any:
    return p.read(0, p.y) * hl.f32(0.8) + hl.f32(25.5 if p.is_bytes else 0.1)


def _separable(weights: Sequence[int], p: _Pipeline) -> Any:
    taps, total = list(enumerate(weights, -(len(weights) // 2))), sum(weights) ** 2
    number = hl.u16 if p.is_bytes else hl.f32
    rows = p.stage(reduce(add, (number(p.raw(step, p.y)) * weight for step, weight in taps)))
    whole = reduce(add, (rows[p.x, p.y + step] * weight for step, weight in taps))
    return hl.u8((whole + total // 2) / total) if p.is_bytes else whole * hl.f32(1 / total)


def _extreme(function: Callable[..., Any], radius: int, p: _Pipeline) -> Any:
    steps = range(-radius, radius + 1)
    rows = p.stage(function(*(p.raw(step, p.y) for step in steps)))
    return function(*(rows[p.x, p.y + step] for step in steps))


def _middle(a: Any, b: Any, c: Any) -> Any:
    return hl.max(hl.min(a, b), hl.min(hl.max(a, b), c))


def _median(p: _Pipeline) -> Any:
    across = [p.raw(step, p.y) for step in (-1, 0, 1)]
    rows = p.stage((hl.min(*across), _middle(*across), hl.max(*across)))
    low, middle, high = ([rows[p.x, p.y + step][n] for step in (-1, 0, 1)] for n in range(3))
    return _middle(hl.max(*low), _middle(*middle), hl.min(*high))


def _blend(p: _Pipeline) -> Any:
    part = round(float(p.case.arguments[3]) * 2**15)
    one, other = (hl.i16(each) << 7 for each in p.pair())
    return hl.u8((one + hl.i16((hl.i32(other - one) * part + 2**14) >> 15) + 64) >> 7)


def _grey(p: _Pipeline) -> Any:
    word = hl.Buffer(p.pixels.view(np.uint32)[..., 0])[p.x, p.y]
    parts = (
        hl.f32(hl.i32(word >> 8 * n) & 255) * hl.f32(w) for n, w in enumerate((0.299, 0.587, 0.114))
    )
    return reduce(add, parts)


def _convolve(p: _Pipeline) -> Any:
    weights, radius = p.case.arguments[2:]
    rows = p.stage(p.read(0, p.y))
    shifts = ((i - int(radius), j - int(radius), w) for (j, i), w in np.ndenumerate(weights))
    return sum(hl.f32(float(w)) * rows[p.x + dx * p.channels, p.y + dy] for dx, dy, w in shifts)


def _resize(p: _Pipeline) -> Any:
    def neighbours(place: Any, axis: int) -> tuple[Any, Any]:
        centre = (place + 0.5) * hl.f32(
            p.pixels.shape[axis] / p.case.output.pixels.shape[axis]
        ) - 0.5
        return hl.i32(hl.floor(centre)), centre - hl.floor(centre)

    (left, across), (top, down) = neighbours(p.x // p.channels, 1), neighbours(p.y, 0)
    column, channel = hl.Func(), p.x % p.channels
    sides = (hl.clamp(left + n, 0, p.width - 1) * p.channels + channel for n in (0, 1))
    column[p.x] = (*sides, across)
    column.compute_root().vectorize(p.x, 16)
    last, row = p.width * p.channels - 1, hl.clamp(p.y, 0, p.height - 1)
    places = (hl.unsafe_promise_clamped(column[p.x][n], 0, last) for n in (0, 1))
    rows = p.stage(hl.lerp(*(hl.f32(p.source[each, row]) for each in places), column[p.x][2]))
    return hl.lerp(rows[p.x, top], rows[p.x, top + 1], down)


_ALGORITHMS: dict[str, Callable[[_Pipeline], Any]] = {
    "tone": _tone,
    "blur3": partial(_separable, [1] * 3),
    "gauss5": partial(_separable, [1, 4, 6, 4, 1]),
    "convolve": _convolve,
    "resize": _resize,
    "dilate": partial(_extreme, hl.max, 2),
    "erode": partial(_extreme, hl.min, 3),
    "median": _median,
    "box": partial(_separable, [1] * 7),
    "difference": lambda p: hl.absd(*p.pair()),
    "threshold": lambda p: hl.select(p.source[p.x, p.y] > 127, hl.u8(255), hl.u8(0)),
    "blend": _blend,
    "grey": _grey,
}


def in_halide(case: Case, out: Array) -> Callable[[], object] | None:
    """A function that computes the case into `out`, if it is one of those here."""
    if case.kernel not in _ALGORITHMS or case.opencv is None:
        return None
    pipeline = _Pipeline(case)
    return pipeline.finish(_ALGORITHMS[case.kernel](pipeline), out)
