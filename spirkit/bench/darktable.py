"""Six of darktable's kernels as workloads. The kernels are darktable's, and are not shipped."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from opaque_types.reference import Array
from spirkit.bench.workloads import SMOOTH, Case, Frame, Picture, Workload, blank, filtered, picture

_Parts = tuple[list[Any], Callable[[Array, Array], Array]]
"""The arguments after the width and the height, and the expected colours."""


def _exposure(src: Picture) -> _Parts:
    return [
        *np.array([0.1, 1.5], np.float32)
    ], lambda x, y: (src.read(x, y) - [0.1, 0.1, 0.1, 0]) * [1.5, 1.5, 1.5, 1]


def _ashift_bilinear(src: Picture) -> _Parts:
    size = np.array(src.frame, np.int32)
    matrix = np.array([[15 / 16, 1 / 32, 0.5], [1 / 64, 15 / 16, 0.25], [0, 0, 1]], np.float32)
    origin, no_clip, one = np.zeros(1, "i4,i4")[0], np.zeros(1, "f4,f4")[0], np.float32(1)

    def expected(x: Array, y: Array) -> Array:
        return src.read(*(matrix[:2] @ [x, y, np.ones_like(x)]), sampler=SMOOTH)

    return [*size, origin, origin, one, one, no_clip, matrix], expected


def _vibrance(src: Picture) -> _Parts:
    def expected(x: Array, y: Array) -> Array:
        colour = src.read(x, y)
        weight = 40 * np.hypot(colour[:, 1], colour[:, 2])[:, None] / 256
        return np.asarray(colour * (1 + weight * [-0.25, 1, 1, 0]))

    return [np.float32(40)], expected


def _convolve(src: Picture) -> _Parts:
    weights = np.random.default_rng(1).random((5, 5), np.float32) / 12
    blurred = filtered(src, weights)
    arguments = [Picture(weights[..., None]), np.int32(2)]
    return arguments, lambda x, y: np.c_[blurred(x, y)[:, :3], src.read(x, y)[:, 3]]


def _bspline(src: Picture) -> _Parts:
    taps = list(zip(range(-4, 5, 2), np.array([1, 4, 6, 4, 1]) / 16, strict=True))
    return [np.int32(2)], lambda x, y: np.sum([w * src.read(x + dx, y) for dx, w in taps], 0)


def _clip_and_zoom(src: Picture) -> _Parts:
    size = np.array(src.frame, np.int32)

    def expected(x: Array, y: Array) -> Array:
        return src.read((x + 0.5) / 1.25, (y + 0.5) / 1.25, sampler=SMOOTH)

    return [np.int32(0), np.int32(0), *size, np.float32(1.25)], expected


_KERNELS = {
    ("basic", "exposure"): _exposure,
    ("basic", "ashift_bilinear"): _ashift_bilinear,
    ("extended", "vibrance"): _vibrance,
    ("blurs", "convolve"): _convolve,
    ("bspline", "blur_2D_Bspline_horizontal"): _bspline,
    ("demosaic_ppg", "clip_and_zoom"): _clip_and_zoom,
}


def workloads(folder: Path) -> dict[str, Workload]:
    def workload(program: str, kernel: str) -> Workload:
        def case(frame: Frame) -> Case:
            src = picture(frame, "rgba32f")
            output, (rest, expected) = blank(src), _KERNELS[program, kernel](src)
            inputs = [src, rest.pop(0)] if isinstance(rest[0], Picture) else [src]
            arguments = [*inputs, output, *map(np.int32, frame), *rest]
            return Case(kernel, arguments, output, expected, source=folder / f"{program}.cl")

        return case

    return {f"darktable-{kernel}": workload(program, kernel) for program, kernel in _KERNELS}
