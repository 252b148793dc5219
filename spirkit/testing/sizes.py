"""The sizes at which a layout can go wrong, found by running it."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from opaque_types import Format
from spirkit.strategies.hooks.images import BufferImages, Images
from spirkit.strategies.layouts.flaws import Size
from spirkit.strategies.layouts.layout import Sizes

SMALL = (19, 10, 3)
"""Unequal, and not powers of two."""
_SMALLEST = ((1, 1, 1), (2, 1, 1), (2, 2, 2), (3, 2, 2), (5, 4, 3), (9, 9, 3), SMALL)
_USUAL_TILE = (16, 16, 1)
"""A plugin's own `fetch` may have tiles that its layout does not show."""
LARGEST_TILE = 256
_UNENDING_TILE = 32
"""For an order such as Morton's over the whole image, which never repeats."""
LONG = (1 << 14) + 3
"""Beyond any pitch that would pass for large enough."""


def tile(images: Images | None, format: Format, axes: int) -> Size:
    return tuple(map(max, periods(images, format, axes), _USUAL_TILE))


def periods(images: Images | None, format: Format, axes: int) -> Size:
    """After how many texels the layout repeats on each axis, in the plane that takes longest."""
    found = [(1,) * axes]
    if isinstance(images, BufferImages):
        # A faulty layout is named by the check that follows.
        with suppress(Exception):
            whole = Sizes.of([8 * LARGEST_TILE] * axes, format)
            for plane in images.planes:
                sizes = images.plane_sizes(whole, plane)
                found.append(tuple(_period(images, sizes, axis) for axis in range(axes)))
    return tuple(map(max, zip(*found, strict=True)))


def _period(images: BufferImages, sizes: Sizes, axis: int) -> int:
    along = np.arange(4 * LARGEST_TILE)
    steps = np.diff(images.locate(sizes, [along * (each == axis) for each in range(len(sizes))]))
    fitting = (n for n in range(1, LARGEST_TILE + 1) if np.array_equal(steps[n:], steps[:-n]))
    return next(fitting, _UNENDING_TILE)


def several(tile: Size) -> Size:
    """Two whole tiles on every axis, and a ragged one."""
    return tuple(2 * extent + more for extent, more in zip(tile, (3, 5, 1), strict=False))


def stretched(tile: Size) -> list[Size]:
    """Of two axes: very wide, and very tall."""
    return [(LONG, tile[1] + 1), (tile[0] + 37, LONG // 2)]


def smaller_than(size: Size, tile: Size) -> list[Size]:
    """Rising."""
    axes = range(len(size))
    beyond = [tuple(tile[each] + 1 if each == axis else 1 for each in axes) for axis in axes]
    tries = [*(each[: len(size)] for each in _SMALLEST), *beyond, tuple(n + 1 for n in tile)]
    return sorted(
        {each for each in tries if np.prod(each) < np.prod(size)}, key=lambda s: (np.prod(s), s)
    )
