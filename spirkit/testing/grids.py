"""The sizes at which the kit checks a layout's places, and the texels that it looks at in each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from opaque_types.reference import Array
from spirkit.strategies.layouts.flaws import Position, Size
from spirkit.testing.sizes import LARGEST_TILE, LONG

MOST_TEXELS = 1 << 21
"""Of a larger image, only a sample is looked at."""
_SMALL = {1: 512, 2: 48, 3: 12}
"""By the number of axes: up to this extent, every size is checked at every texel."""
_LONGEST = {1: LONG, 2: LONG, 3: 2048}
"""The last is what OpenCL asks of a 3D image and of an array's layers."""
_FULL_TILES = 3 * LARGEST_TILE
"""Every usual tile divides it."""


def _everywhere(extent: int, tile: int) -> Sequence[int]:
    return range(extent)


def _at_corners(extent: int, tile: int) -> Sequence[int]:
    """Of the first tiles and of the last one."""
    starts = {0, tile, 2 * tile, (extent - 1) // tile * tile, extent}
    return sorted({n for start in starts for n in (start - 1, start) if 0 <= n < extent})


def _at_seams(extent: int, tile: int) -> Sequence[int]:
    """Also at each power of two from either end, for a pitch or a shift that the tile hides."""
    powers = [1 << bits for bits in range((extent - 1).bit_length())]
    return sorted({*_at_corners(extent, tile), *powers, *(extent - each for each in powers)})


class Axis(NamedTuple):
    """Several extents, with their coordinates end to end."""

    extents: Array
    owners: Array
    """For each coordinate, the index of its extent."""
    coordinates: Array


Grid = Sequence[Axis]
"""An image for each combination of extents."""


@lru_cache(maxsize=256)
def _axis(extents: Sequence[int], where: Callable[[int, int], Sequence[int]], tile: int) -> Axis:
    chosen = [where(each, tile) for each in extents]
    owners = np.repeat(range(len(chosen)), [len(each) for each in chosen])
    return Axis(np.array(extents), owners, np.concatenate(chosen))


def grids(tile: Size) -> Iterator[Grid]:
    axes, longest = range(len(tile)), _LONGEST[len(tile)]
    ragged = [_axis((1, n + 1, 2 * n + 1), _at_corners, n) for n in tile]

    def varying(chosen: dict[int, Axis]) -> Grid:
        return [chosen.get(axis, ragged[axis]) for axis in axes]

    def whole(size: Sequence[int]) -> Grid:
        return [_axis((extent,), _everywhere, 1) for extent in size]

    # Every small image, and a few tiles, at every texel.
    yield [_axis(range(1, _SMALL[len(tile)] + 1), _everywhere, n) for n in tile]
    for count in (1, 2, 4):
        if math.prod(count * n + 1 for n in tile) <= MOST_TEXELS:
            yield whole([count * n + 1 for n in tile])
    # A long line of full tiles along each axis: a ragged tile has gaps that hide an overlap.
    for axis in axes:
        length = min(longest, MOST_TEXELS * tile[axis] // math.prod(tile))
        yield whole([*tile[:axis], length, *tile[axis + 1 :]])
    # The same at the seams, for tiles that follow each other so closely that `tile` misses them.
    for along, across in permutations(axes, 2):
        line = _axis((longest,), _everywhere, 1)
        yield varying({along: line, across: _axis((_FULL_TILES,), _at_seams, tile[across])})
    # Every remainder of one extent by any tile or pitch, and the whole length of that axis.
    for axis, n in enumerate(tile):
        yield varying({axis: _axis(range(1, 2 * LARGEST_TILE + 2), _at_seams, n)})
        yield varying({axis: _axis((longest,), _everywhere, n)})
    # Every pair of remainders by the layout's own tile.
    remainders = [_axis(range(n + 1, 2 * n + 1), _at_corners, n) for n in tile]
    for pair in combinations(axes, 2):
        yield varying({axis: remainders[axis] for axis in pair})
    # Large on every axis, where products overflow.
    yield [_axis((longest // 16, longest // 4, longest), _at_seams, n) for n in tile]


def sample(size: Size, tile: Size) -> Position | None:
    """What the grids look at in an image of this size, or None for every texel."""
    if math.prod(size) <= MOST_TEXELS:
        return None
    seams, numbers = [*map(_at_seams, size, tile)], []
    for axis, extent in enumerate(size):
        lines = np.ix_(*seams[:axis], range(extent), *seams[axis + 1 :])
        numbers.append(np.ravel_multi_index(lines, size, order="F").ravel())
    ordered = np.sort(np.concatenate(numbers))  # `np.unique` takes thirty times as long.
    return np.unravel_index(ordered[np.diff(ordered, prepend=-1) > 0], size, order="F")
