"""The host's calls of a layout, which is held to what it promises."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from opaque_types import Format
from opaque_types.reference import Array
from spirkit.strategies.faults import fault, naming_plugins_lines
from spirkit.strategies.layouts.flaws import OVERLAP, Flaw, Size, find_flaw, smallest
from spirkit.strategies.layouts.layout import Layout, Sizes

_MOST_RETRIED = 1 << 20
"""The texels of the largest image that is tried in search of a smaller one with the same flaw."""


def rooms(layout: Layout, sizes: Sequence[int], format: Format) -> tuple[int, ...]:
    """The bytes of one level in each buffer. It refuses a layout that would lose a texel."""
    return _checked_rooms(layout, tuple(sizes), format.type.dtype.itemsize, format.elements)


@naming_plugins_lines()
def uploaded(layout: Layout, texels: Array, format: Format) -> list[Array]:
    """The bytes of each buffer, as many as its room."""
    wanted = rooms(layout, texels.shape[-2::-1], format)
    made = layout.upload(texels, format)
    if not isinstance(made, Sequence) or not all(isinstance(each, np.ndarray) for each in made):
        raise fault(layout.upload, "it has to return a list of arrays, one for each buffer")
    sizes = tuple(each.nbytes for each in made)
    if len(sizes) != len(wanted) or any(map(int.__gt__, sizes, wanted)):
        raise fault(layout.upload, f"it gave {sizes} bytes for buffers whose `room` is {wanted}")
    data = (np.ascontiguousarray(each).reshape(-1).view(np.uint8) for each in made)
    return [np.pad(each, (0, room - len(each))) for each, room in zip(data, wanted, strict=True)]


@naming_plugins_lines()
def downloaded(
    layout: Layout, buffers: Sequence[Array], sizes: Sequence[int], format: Format
) -> Array:
    texels = layout.download(buffers, Sizes.of(sizes, format), format)
    wanted = (*sizes[::-1], format.elements), format.type.dtype
    if not isinstance(texels, np.ndarray) or (texels.shape, texels.dtype) != wanted:
        raise fault(layout.download, "it has to return an array shaped {} of {}".format(*wanted))
    return np.array(texels, order="C")


@lru_cache(maxsize=256)
@naming_plugins_lines()
def _checked_rooms(layout: Layout, sizes: tuple[int, ...], *texel: int) -> tuple[int, ...]:
    whole = Sizes(sizes, *texel)
    if flaw := find_flaw(layout, whole):
        raise fault(flaw.hook, flaw.message + _smaller_overlap(layout, whole, flaw))
    return tuple(map(int, layout.room(whole)))


def _smaller_overlap(layout: Layout, sizes: Sizes, flaw: Flaw) -> str:
    def overlaps(size: Size) -> bool:
        with suppress(Exception):  # What else the layout says of other sizes is beside the point.
            is_quick = math.prod(size) <= _MOST_RETRIED
            found = find_flaw(layout, sizes.resized(size)) if is_quick else None
            return found is not None and found.kind == OVERLAP
        return False

    size = smallest(sizes, overlaps) if flaw.kind == OVERLAP else sizes
    return "" if size == sizes else f"; the smallest size that shows an overlap is {size}"
