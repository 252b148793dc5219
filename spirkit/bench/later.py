"""Workloads that were written once spirkit had been tuned, to show what other kernels can expect."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opaque_types.reference import Array
from spirkit.bench.bytes import another, case_of, square
from spirkit.bench.workloads import Case, Picture, around, by_pixel, filtered

_case = partial(case_of, Path(__file__).with_suffix(".cl"))


def _empty(*shape: int) -> Picture:
    return Picture(np.zeros(shape, np.uint8))


def _edges(src: Picture) -> Case:
    weights = np.outer([1, 2, 1], [-1, 0, 1])
    across, down = filtered(src, weights), filtered(src, weights.T)
    signed, sizes = (np.zeros((2, *src.pixels.shape), each) for each in (np.int16, np.uint8))

    def opencv(cv: Any, out: Array) -> None:
        cv.spatialGradient(src.pixels, *signed, borderType=cv.BORDER_REPLICATE)
        cv.add(*map(cv.convertScaleAbs, signed, sizes), out)

    return _case(
        "edges", src, lambda x, y: np.minimum(abs(across(x, y)) + abs(down(x, y)), 1), opencv
    )


def _spread(src: Picture) -> Case:
    return _case(
        "spread",
        src,
        lambda x, y: np.ptp(around(src, 1, x, y), 0),
        lambda cv, out: cv.morphologyEx(src.pixels, cv.MORPH_GRADIENT, square(1), out),
    )


def _sharpen(src: Picture) -> Case:
    weights = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
    return _case(
        "sharpen",
        src,
        lambda x, y: filtered(src, weights)(x, y).clip(0, 1),
        lambda cv, out: cv.filter2D(src.pixels, -1, weights, out, borderType=cv.BORDER_REPLICATE),
    )


def _soften(src: Picture) -> Case:
    row = np.exp(-(np.arange(-3, 4) ** 2) / 4.5)
    return _case(
        "soften",
        src,
        filtered(src, np.outer(row, row) / row.sum() ** 2),
        lambda cv, out: cv.GaussianBlur(
            src.pixels, (7, 7), 1.5, out, borderType=cv.BORDER_REPLICATE
        ),
    )


def _halve(src: Picture) -> Case:
    width, height = (each // 2 for each in src.frame)
    even, output = src.pixels[: 2 * height, : 2 * width], _empty(height, width, 4)
    mean = filtered(src, np.outer([0, 0.5, 0.5], [0, 0.5, 0.5]))

    def opencv(cv: Any, out: Array) -> None:
        cv.resize(even, (width, height), out, interpolation=cv.INTER_AREA)

    return _case("halve", src, lambda x, y: mean(2 * x, 2 * y), opencv, output=output)


def _mirror(src: Picture) -> Case:
    return _case(
        "mirror",
        src,
        lambda x, y: src.read(src.frame[0] - 1 - x, y),
        lambda cv, out: cv.flip(src.pixels, 1, out),
    )


def _turn(src: Picture) -> Case:
    case = _case(
        "turn",
        src,
        lambda x, y: src.read(y, src.frame[1] - 1 - x),
        lambda cv, out: cv.rotate(src.pixels, cv.ROTATE_90_CLOCKWISE, out),
        output=_empty(*src.frame, 1),
    )
    return replace(case, global_size=src.frame)


def _key(src: Picture) -> Case:
    return _case(
        "key",
        src,
        lambda x, y: 1.0 * (abs(src.read(x, y)[:, :3] - 0.5).max(1, keepdims=True) < 0.2),
        lambda cv, out: cv.inRange(src.pixels, (77, 77, 77, 0), (178, 178, 178, 255), out),
        *np.array([0.3, 0.7], np.float32),
        output=_empty(*src.frame[::-1], 1),
    )


def _premultiply(src: Picture) -> Case:
    def expected(x: Array, y: Array) -> Array:
        colour = src.read(x, y)
        return np.asarray(colour * np.where([1, 1, 1, 0], colour[:, 3:], 1))

    return _case(
        "premultiply",
        src,
        expected,
        lambda cv, out: cv.cvtColor(src.pixels, cv.COLOR_RGBA2mRGBA, out),
    )


def _adaptive(src: Picture) -> Case:
    def opencv(cv: Any, out: Array) -> None:
        cv.adaptiveThreshold(
            src.pixels, 255, cv.ADAPTIVE_THRESH_MEAN_C, cv.THRESH_BINARY, 5, 3, out
        )

    return _case(
        "adaptive",
        src,
        lambda x, y: 1.0 * (src.read(x, y) > around(src, 2, x, y).mean(0) - 2.5 / 255),
        opencv,
    )


def _brighten(src: Picture) -> Case:
    table = np.rint(np.linspace(0, 1, 256) ** (1 / 2.2) * 255).astype(np.uint8)
    return _case(
        "brighten",
        src,
        lambda x, y: src.read(x, y) ** (1 / 2.2),
        lambda cv, out: cv.LUT(src.pixels, table, out),
    )


def _screen(src: Picture) -> Case:
    other, inverse = another(src), np.empty_like(src.pixels)

    def opencv(cv: Any, out: Array) -> None:
        cv.multiply(cv.bitwise_not(src.pixels, inverse), other.pixels, out, 1 / 255)
        cv.add(src.pixels, out, out)

    return _case(
        "screen", src, lambda x, y: 1 - (1 - src.read(x, y)) * (1 - other.read(x, y)), opencv, other
    )


LATER = by_pixel(
    "later-",
    {
        **dict.fromkeys((_edges, _spread, _soften, _turn, _adaptive, _brighten), "r8"),
        **dict.fromkeys((_sharpen, _halve, _mirror, _key, _premultiply, _screen), "rgba8"),
    },
)
