"""Workloads with branches and loops on data, private arrays, work-groups, buffers and atomics."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opaque_types.reference import Array
from spirkit.bench.workloads import (
    BUFFER,
    Case,
    Expected,
    Frame,
    Picture,
    Workload,
    around,
    blank,
    filtered,
    picture,
)

_SOURCE, _GROUP = Path(__file__).with_suffix(".cl"), (16, 16)


def _case(name: str, src: Picture, expected: Expected, *extra: Any, **keywords: Any) -> Case:
    output = keywords.pop("output", None) or blank(src)
    size = src.pixels.shape[1::-1]
    return Case(name, [src, output, *extra], output, expected, None, _SOURCE, size, **keywords)


def _buffer(shape: tuple[int, ...], dtype: type = np.float32) -> Picture:
    return Picture(np.zeros((*shape[:2], 1), dtype), BUFFER)


def _threshold(src: Picture) -> Case:
    return _case("threshold", src, lambda x, y: src.read(x, y) * (src.read(x, y) > 0.5))


def _by_groups(src: Picture) -> Case:
    weights = np.array([[0, 0, 0], [0.5, 0, 0.5], [0, 0, 0]])
    return _case("by_groups", src, filtered(src, weights), local_size=_GROUP)


def _march(src: Picture) -> Case:
    def expected(x: Array, y: Array) -> Array:
        return np.asarray(np.cumprod([src.read(x, y + n) > 0.5 for n in range(16)], 0).mean(0))

    return _case("march", src, expected)


def _median(src: Picture) -> Case:
    return _case("median", src, lambda x, y: np.median(around(src, 1, x, y), 0), np.int32(1))


def _tile(src: Picture) -> Case:
    return _case("tile", src, filtered(src, np.full((5, 5), 1 / 25)), local_size=_GROUP)


def _gradient(src: Picture) -> Case:
    def expected(x: Array, y: Array) -> Array:
        near = around(src, 1, x, y)
        return np.asarray(np.hypot(near[5] - near[3], near[7] - near[1]))

    return _case("gradient", src, expected, output=_buffer(src.pixels.shape))


def _accumulate(src: Picture) -> Case:
    output = _buffer(src.pixels.shape)
    return _case("accumulate", src, lambda x, y: src.read(x, y) / 4, output=output)


def _histogram(src: Picture) -> Case:
    counts = np.bincount((src.pixels * 256).astype(int).ravel(), minlength=256).reshape(16, 16, 1)
    output = _buffer(counts.shape, np.uint32)
    return _case("histogram", src, lambda x, y: counts[y, x], output=output, local_size=_GROUP)


def _peaks(src: Picture) -> Case:
    grey, (across, down) = src.pixels[..., 0], (each // 16 for each in src.frame)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(grey, 2, "edge"), grey.shape)
    counts = (windows.max((0, 1)) == grey).reshape(down, 16, across, 16, 1).sum((1, 3))
    return _case("peaks", src, lambda x, y: counts[y, x], output=_buffer(counts.shape, np.uint32))


def _bilateral(src: Picture) -> Case:
    def expected(x: Array, y: Array) -> Array:
        near = around(src, 2, x, y).astype(np.float32)
        weights = np.exp(-200 * (near - near[12]) ** 2) * (abs(near - near[12]) <= 0.0625)
        return np.asarray((weights * near).sum(0) / weights.sum(0))

    return _case("bilateral", src, expected, np.int32(2))


def _collatz(src: Picture) -> Case:
    def steps(n: int) -> int:
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n & 1 else n // 2)

    table = np.array([steps(n) / 32 for n in range(1, 18)])
    return _case("collatz", src, lambda x, y: table[(src.read(x, y) * 16).astype(int)])


def _hue(src: Picture) -> Case:
    def expected(x: Array, y: Array) -> Array:
        red, green, blue, alpha = (colour := src.read(x, y).T)
        high, range = colour[:3].max(0), np.ptp(colour[:3], 0)
        sides = [1 + (green - blue) / range, 3 + (blue - red) / range, 5 + (red - green) / range]
        return np.stack([np.choose(colour[:3].argmax(0), sides) / 6, range, high, alpha], -1)

    return _case("hue", src, expected)


def _workload(make: Callable[[Picture], Case], frame: Frame) -> Case:
    """In whole work-groups."""
    return make(
        picture((frame[0] // 16 * 16, frame[1] // 16 * 16), "rgba32f" if make is _hue else "r32f")
    )


SHAPES: dict[str, Workload] = {
    f"shape-{make.__name__.lstrip('_')}": partial(_workload, make)
    for make in (
        *(_threshold, _by_groups, _march, _median, _tile, _gradient),
        *(_accumulate, _histogram, _peaks, _bilateral, _collatz, _hue),
    )
}
