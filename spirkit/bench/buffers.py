"""Workloads without images. They gain only once a trial has chosen a widened build."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opaque_types.reference import Array
from spirkit.bench.workloads import BUFFER, Case, Frame, Picture, Workload

_SOURCE, _TILE = Path(__file__).with_suffix(".cl"), 16


def _numbers(*shape: int) -> Array:
    return np.random.default_rng(len(shape)).random(shape, np.float32)


def _case(
    name: str, inputs: list[Array], answer: Array, *extra: Any, **sizes: tuple[int, ...]
) -> Case:
    """By default, it has one work-item for each number of the answer."""
    table = np.atleast_2d(answer)[..., np.newaxis]
    is_bytes = answer.dtype == np.uint8
    output = Picture(np.zeros(table.shape, np.uint8 if is_bytes else np.float32), BUFFER)

    def expected(x: Array, y: Array) -> Array:
        return np.asarray(table[y, x] / (255 if is_bytes else 1))

    size = sizes.get("size", answer.shape[::-1])
    arguments = [*inputs, output, *extra]
    return Case(name, arguments, output, expected, None, _SOURCE, size, sizes.get("group"))


def _scale_and_add(n: int) -> Case:
    a, b = _numbers(2, n * n)
    return _case("scale_and_add", [a, b], a / 2 + b, np.float32(0.5))


def _product(size: int, name: str = "product", **group: tuple[int, ...]) -> Case:
    n = max(size // 4 // _TILE, 1) * _TILE
    a, b = _numbers(2, n, n) / n**0.5
    return _case(name, [a, b], a @ b, np.int32(n), **group)


def _tiled_product(size: int) -> Case:
    return _product(size, "tiled_product", group=(_TILE, _TILE))


def _matrix_vector(n: int) -> Case:
    a, v = _numbers(n, n), _numbers(n) / n
    return _case("matrix_vector", [a, v], a @ v, np.int32(n))


def _stencil(n: int) -> Case:
    a = _numbers(n, n)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(a, 1, "edge"), a.shape)
    return _case("stencil", [a], windows.mean((0, 1)), np.int32(n))


def _grey(n: int) -> Case:
    rgb = (_numbers(n, n, 3) * 256).astype(np.uint8)
    return _case("grey", [rgb], ((rgb @ [77, 150, 29] + 128) // 256).astype(np.uint8), np.int32(n))


def _enlarge(n: int) -> Case:
    a, by = _numbers(n, n), np.float32(0.625)
    part, first = np.modf(np.arange(n) * by)
    at = first.astype(int)
    rows = a[:, at] * (1 - part) + a[:, at + 1] * part
    return _case(
        "enlarge", [a], (rows[at].T * (1 - part) + rows[at + 1].T * part).T, np.int32(n), by
    )


def _transpose(n: int) -> Case:
    a = _numbers(n, n)
    return _case("transpose", [a], a.T, np.int32(n), group=(_TILE, _TILE))


def _means(n: int) -> Case:
    a = _numbers(n * n // _TILE**2, _TILE**2)
    return _case("means", [a], a.mean(1), size=(a.size,), group=(_TILE**2,))


def _escape(n: int) -> Case:
    im, re = np.indices((n, n), np.int32) * 12288 // n - np.array([[[6144]], [[8192]]], np.int32)
    a, b, rounds = np.zeros((3, n, n), np.int32)
    for _ in range(64):
        goes_on = (abs(a) < 8192) & (abs(b) < 8192)
        a, b = np.where(goes_on, [((a * a - b * b) >> 12) + re, (a * b >> 11) + im], [a, b])
        rounds += goes_on
    return _case("escape", [], rounds / 64, np.int32(n))


def _potential(size: int) -> Case:
    bodies = _numbers(2 * size, 4)
    squares = sum((axis - axis[:, np.newaxis]) ** 2 for axis in bodies.T[:3])
    answer = (bodies[:, 3] / np.sqrt(squares + 1)).mean(1)
    return _case("potential", [bodies], answer, np.int32(len(bodies)))


def _sparse(size: int) -> Case:
    random, n = np.random.default_rng(0), size * size // 16
    starts = np.cumsum([0, *random.integers(1, 32, n)], dtype=np.int32)
    columns = random.integers(0, n, starts[-1], np.int32)
    values, v = _numbers(len(columns)) / 16, _numbers(n)
    answer = np.add.reduceat(values * v[columns], starts[:-1])
    return _case("sparse", [starts, columns, values, v], answer)


def _workload(make: Callable[[int], Case], frame: Frame) -> Case:
    """A square, in whole work-groups."""
    return make(frame[0] // _TILE * _TILE)


BUFFERS: dict[str, Workload] = {
    f"buffer-{make.__name__.lstrip('_')}": partial(_workload, make)
    for make in (
        *(_scale_and_add, _product, _tiled_product, _matrix_vector, _stencil, _grey),
        *(_enlarge, _transpose, _means, _escape, _potential, _sparse),
    )
}
