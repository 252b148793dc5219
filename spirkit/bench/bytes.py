"""Workloads on 8-bit images, each against the function of OpenCV's that does the same."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from opaque_types.reference import Array
from spirkit.bench.workloads import Case, Expected, OpenCV, Picture, around, blank, by_pixel

_SOURCE, _RADIUS = Path(__file__).with_suffix(".cl"), 3


def case_of(
    source: Path,
    kernel: str,
    src: Picture,
    expected: Expected,
    opencv: OpenCV,
    *extra: Any,
    output: Picture | None = None,
) -> Case:
    output = output or blank(src)
    return Case(kernel, [src, output, *extra], output, expected, opencv, source)


def another(src: Picture) -> Picture:
    return Picture(src.pixels[::-1, ::-1].copy())


def square(radius: int) -> Array:
    return np.ones((2 * radius + 1,) * 2, np.uint8)


def _over(src: Picture, radius: int, function: Callable[..., Array]) -> Expected:
    return lambda x, y: function(around(src, radius, x, y), 0)


def _dilate(src: Picture) -> Case:
    return case_of(
        _SOURCE,
        "dilate",
        src,
        _over(src, 2, np.max),
        lambda cv, out: cv.dilate(src.pixels, square(2), out),
    )


def _erode(src: Picture) -> Case:
    def opencv(cv: Any, out: Array) -> None:
        cv.erode(src.pixels, square(_RADIUS), out)

    return case_of(_SOURCE, "erode", src, _over(src, _RADIUS, np.min), opencv, np.int32(_RADIUS))


def _median(src: Picture) -> Case:
    return case_of(
        _SOURCE,
        "median",
        src,
        _over(src, 1, np.median),
        lambda cv, out: cv.medianBlur(src.pixels, 3, out),
    )


def _box(src: Picture) -> Case:
    def opencv(cv: Any, out: Array) -> None:
        cv.blur(src.pixels, square(_RADIUS).shape, out, borderType=cv.BORDER_REPLICATE)

    return case_of(_SOURCE, "box", src, _over(src, _RADIUS, np.mean), opencv, np.int32(_RADIUS))


def _difference(src: Picture) -> Case:
    other = another(src)
    return case_of(
        _SOURCE,
        "difference",
        src,
        lambda x, y: abs(src.read(x, y) - other.read(x, y)),
        lambda cv, out: cv.absdiff(src.pixels, other.pixels, out),
        other,
    )


def _threshold(src: Picture) -> Case:
    return case_of(
        _SOURCE,
        "threshold",
        src,
        lambda x, y: 1.0 * (src.read(x, y) > 0.5),
        lambda cv, out: cv.threshold(src.pixels, 127, 255, cv.THRESH_BINARY, out),
        np.float32(0.5),
    )


def _blend(src: Picture) -> Case:
    other = another(src)
    return case_of(
        _SOURCE,
        "blend",
        src,
        lambda x, y: 0.7 * src.read(x, y) + 0.3 * other.read(x, y),
        lambda cv, out: cv.addWeighted(src.pixels, 0.7, other.pixels, 0.3, 0, out),
        other,
        np.float32(0.3),
    )


def _grey(src: Picture) -> Case:
    return case_of(
        _SOURCE,
        "grey",
        src,
        lambda x, y: src.read(x, y) @ [[0.299], [0.587], [0.114], [0]],
        lambda cv, out: cv.cvtColor(src.pixels, cv.COLOR_RGBA2GRAY, out),
        output=Picture(np.zeros_like(src.pixels[..., :1])),
    )


def _swap(src: Picture) -> Case:
    return case_of(
        _SOURCE,
        "swap_red_and_blue",
        src,
        lambda x, y: src.read(x, y)[:, [2, 1, 0, 3]],
        lambda cv, out: cv.cvtColor(src.pixels, cv.COLOR_RGBA2BGRA, out),
    )


def _transpose(src: Picture) -> Case:
    return case_of(
        _SOURCE,
        "transpose",
        src,
        lambda x, y: src.read(y, x),
        lambda cv, out: cv.transpose(src.pixels, out),
        output=Picture(np.zeros(src.pixels.swapaxes(0, 1).shape, np.uint8)),
    )


BYTES = by_pixel(
    "bytes-",
    dict.fromkeys(
        (_dilate, _erode, _median, _box, _difference, _threshold, _blend, _transpose), "r8 rgba8"
    )
    | dict.fromkeys((_grey, _swap), "rgba8"),
)
