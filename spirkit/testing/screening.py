"""Runs a layout on all the images of a grid at once, to find the sizes that deserve a look.

The extents are arrays too, each along its own axis, so one call of a hook serves every size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from opaque_types.reference import Array
from spirkit.strategies.layouts.arithmetic import SMALL_IMAGE, Values, kernels_places
from spirkit.strategies.layouts.flaws import Size, is_unfit_room
from spirkit.strategies.layouts.layout import Layout, Sizes
from spirkit.testing.grids import Grid

_MOST_ONE_BY_ONE = 2400
"""Of a grid's sizes. In two axes, only the remainders of tiles beyond 48×48 are more."""


class Suspect(NamedTuple):
    size: Size
    may_overlap: bool

    @property
    def rank(self) -> tuple[bool, int, Size]:
        """Overlaps come first, and then small images."""
        return not self.may_overlap, math.prod(self.size), self.size


def suspects(layout: Layout, texel: Sizes, grid: Grid, with_places: bool) -> list[Suspect]:
    """`texel` gives only the elements and their size. Without the places, it screens the rooms."""
    extents = [axis.extents for axis in grid]
    try:
        with np.errstate(divide="raise"):
            overlapping, others = _screen(layout, texel, grid, with_places)
    except Exception:
        # The layout has a mistake, or it looks at an extent to refuse it. Each size will tell.
        sizes = sorted(product(*(each.tolist() for each in extents)), key=math.prod)
        step = math.ceil(len(sizes) / _MOST_ONE_BY_ONE)
        return [Suspect(size, True) for size in sizes[::step]]
    found = []
    for index in np.argwhere(overlapping | others).tolist():
        size = tuple(int(each[n]) for each, n in zip(extents, index, strict=True))
        found.append(Suspect(size, overlapping[*index]))
    return found


def _screen(layout: Layout, texel: Sizes, grid: Grid, with_places: bool) -> tuple[Array, Array]:
    """For each image, whether texels overlap, and whether anything else is wrong."""
    shape = [len(axis.extents) for axis in grid]
    overlapping, others = np.zeros(shape, bool), np.zeros(shape, bool)
    whole = texel.resized(_crossed([axis.extents for axis in grid]))
    for room, least in zip(layout.room(whole), Layout.room(layout, whole), strict=True):
        others |= np.asarray(is_unfit_room(room, least))
    if not with_places:
        return overlapping, others
    images = np.ravel_multi_index(np.ix_(*(axis.owners for axis in grid)), shape)
    position = _crossed([axis.coordinates for axis in grid])
    whole = texel.resized(_crossed([axis.extents[axis.owners] for axis in grid]))
    for sizes in layout.distinct_planes(whole):
        places = np.broadcast_to(layout.locate(sizes, position), images.shape)
        capacity = np.asarray(layout.capacity(sizes))
        differs = kernels_places(layout, sizes, position) != places
        is_small = capacity * sizes.elements < SMALL_IMAGE
        others.flat[images[(places < 0) | (places >= capacity) | differs & is_small]] = True
        overlapping.flat[_sharing(images, places)] = True
    return overlapping, others


def _crossed(arrays: Sequence[Array]) -> list[Array]:
    return [Values.of(each) for each in np.ix_(*arrays)]


def _sharing(images: Array, places: Array) -> Array:
    """The images in which a place occurs twice."""
    bits = int(images.max()).bit_length()
    keys = np.sort(places << bits | images, axis=None)
    return np.asarray(keys[1:][keys[1:] == keys[:-1]] & (1 << bits) - 1)
