"""The host's calls of a layout, which is held to what it promises."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

import numpy as np

from opaque_types import Format
from opaque_types.reference import Array
from spirkit.strategies.faults import fault, naming_plugins_lines
from spirkit.strategies.layout import LARGEST_TEXEL, Layout, Sizes, places_in_runs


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
    least = Layout.room(layout, whole)
    if layout.overrides("offset", "slice_size", "locate", "capacity"):
        planes = (layout.plane_sizes(whole, each) for each in layout.planes)
        for own in {each.texel_size: each for each in planes}.values():
            _check_places(layout, own)
    found = [*layout.room(whole)]
    if len(found) != len(least) or any(
        size % LARGEST_TEXEL or size < needed for size, needed in zip(found, least, strict=True)
    ):
        message = f"it has to give multiples of {LARGEST_TEXEL} from {least} up, not {found}"
        raise fault(layout.room, message)
    return tuple(map(int, found))


def _check_places(layout: Layout, sizes: Sizes) -> None:
    hook = layout.locate if layout.overrides("locate") else layout.offset
    limit = "capacity" if layout.overrides("capacity") else "slice_size"
    of = f"for an image of size {tuple(sizes)} and texels of {sizes.texel_size} bytes"
    of += f", {hook.__name__}"

    def texels_at(place: int) -> list[tuple[int, ...]]:
        numbers = (
            n + run.start
            for run, at in places_in_runs(layout, sizes)
            for n in np.flatnonzero(at == place)
        )
        return [tuple(map(int, np.unravel_index(n, sizes[::-1])[::-1])) for n in islice(numbers, 2)]

    taken = np.zeros(layout.capacity(sizes), bool)
    for run, places in places_in_runs(layout, sizes):
        if np.shape(places) != (run.stop - run.start,) or places.dtype.kind not in "iu":
            raise fault(hook, f"{of} has to give an integer for each texel")
        if (outside := places[(places < 0) | (places >= len(taken))]).size:
            where = f"{texels_at(outside[0])[0]} at {outside[0]}, of {len(taken)}"
            culprit = getattr(layout, limit) if layout.overrides(limit) else hook
            raise fault(culprit, f"{of} puts a texel outside {limit}: {where}")
        was_taken, taken[places] = taken[places], True
        if np.count_nonzero(taken) < run.stop:
            shared = places[was_taken | (np.bincount(places)[places] > 1)]
            first, second = texels_at(shared[0])
            raise fault(hook, f"{of} gives two texels the same place: {first} and {second}")
