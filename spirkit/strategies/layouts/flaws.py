"""Finds where a layout breaks its promise, for one image: a place of its own for every texel."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opaque_types.reference import Array
from spirkit.strategies.layouts.arithmetic import SMALL_IMAGE, kernels_places
from spirkit.strategies.layouts.layout import LARGEST_TEXEL, Layout, Sizes, texels_in_runs

Size = tuple[int, ...]
Position = Sequence[Array]
"""The coordinates of several texels, as an array for each axis."""
OVERLAP = "overlap"


class Flaw(NamedTuple):
    kind: str
    hook: Any
    message: str


def find_flaw(layout: Layout, sizes: Sizes, sample: Position | None = None) -> Flaw | None:
    """The layout's first flaw among all texels, or among those of the sample."""
    least = Layout.room(layout, sizes)
    rooms = [*layout.room(sizes)]  # Before the places, as it may refuse the image.
    for own in layout.distinct_planes(sizes) if layout.has_own_places else ():
        if flaw := _Plane(layout, own, sample).flaw():
            return flaw
    if len(rooms) != len(least) or any(map(is_unfit_room, rooms, least)):
        message = f"it has to give multiples of {LARGEST_TEXEL} from {least} up, not {rooms}"
        return Flaw("room", layout.room, f"{_for_image(sizes)}, {message}")
    return None


def is_unfit_room(room: Any, least: Any) -> Any:
    return (room % LARGEST_TEXEL != 0) | (room < least)


def _for_image(sizes: Sizes) -> str:
    unit = "byte" if sizes.texel_size == 1 else "bytes"
    return f"for an image of size {tuple(sizes)} and texels of {sizes.texel_size} {unit}"


class _Plane:
    def __init__(self, layout: Layout, sizes: Sizes, sample: Position | None) -> None:
        self.layout, self.sizes, self.sample = layout, sizes, sample
        self.capacity = layout.capacity(sizes)
        self.placing = "locate" if layout.overrides("locate") else "offset"

    def flaw(self) -> Flaw | None:
        """The plane's first flaw. Overlaps come first, as they often push other texels outside."""
        if self.sample is None and self._is_sound():
            return None
        return self._no_integers() or self._overlap() or self._outside() or self._difference()

    def _runs(self) -> Iterator[tuple[Position, Any]]:
        every = (position for _, position in texels_in_runs(self.sizes))
        for position in every if self.sample is None else [self.sample]:
            # The layout gets copies, since its `x %= 16` would change the array.
            yield position, self.layout.locate(self.sizes, [each.copy() for each in position])

    def _is_sound(self) -> bool:
        """Whether the plane has no flaw. Naming a flaw takes more time and memory than this."""
        taken = np.zeros(max(int(self.capacity), 0), bool)
        for position, places in self._runs():
            if not _are_integers(position, places) or self._are_outside(places).any():
                return False
            if (self._in_a_kernel(position, places) != places).any():
                return False
            taken[places] = True
        return bool(np.count_nonzero(taken) == math.prod(self.sizes))

    def _are_outside(self, places: Array) -> Any:
        return (places < 0) | (places >= self.capacity)

    def _in_a_kernel(self, position: Position, places: Array) -> Array:
        is_small = self.capacity * self.sizes.elements < SMALL_IMAGE
        return kernels_places(self.layout, self.sizes, position) if is_small else places

    def _texels(self, chosen: Callable[[Position, Array], Any]) -> Iterator[tuple[Size, int]]:
        """The chosen texels, each with its place."""
        for position, places in self._runs():
            for index in np.flatnonzero(chosen(position, places)):
                yield tuple(int(each[index]) for each in position), int(places[index])

    def _flaw(self, kind: str, what: str, suspect: str = "") -> Flaw:
        """A flaw of the suspected hook if the layout overrides it, and else of the placing hook."""
        hook = suspect if suspect and self.layout.overrides(suspect) else self.placing
        message = f"{_for_image(self.sizes)}, {self.placing} {what}"
        return Flaw(kind, getattr(self.layout, hook), message)

    def _no_integers(self) -> Flaw | None:
        if all(_are_integers(*run) for run in self._runs()):
            return None
        return self._flaw("type", "has to give an integer for each texel")

    def _overlap(self) -> Flaw | None:
        ordered = np.concatenate([places for _, places in self._runs()])
        ordered.sort()
        if not (shared := ordered[1:][ordered[1:] == ordered[:-1]]).size:
            return None
        sharing = self._texels(lambda _, places: places == shared[0])
        (first, place), (second, _) = next(sharing), next(sharing)
        what = f"gives two texels the same place: {first} and {second} overlap at {place}"
        if first[2:] != second[2:] and self.placing == "offset":
            return self._flaw(OVERLAP, f"{what}, as slice_size is too small", "slice_size")
        return self._flaw(OVERLAP, what)

    def _outside(self) -> Flaw | None:
        limit = "capacity" if self.layout.overrides("capacity") else "slice_size"
        for texel, place in self._texels(lambda _, places: self._are_outside(places)):
            what = f"puts a texel outside {limit}: {texel} at {place}, of {self.capacity}"
            return self._flaw("outside", what, limit)
        return None

    def _difference(self) -> Flaw | None:
        for texel, place in self._texels(
            lambda at, places: self._in_a_kernel(at, places) != places
        ):
            (other,) = kernels_places(self.layout, self.sizes, [np.array([n]) for n in texel])
            what = f"puts {texel} at {place} on the host, but at {other} in a kernel"
            return self._flaw("difference", f"{what}, whose numbers are unsigned and have 32 bits")
        return None


def _are_integers(position: Position, places: Any) -> bool:
    return np.shape(places) == position[0].shape and places.dtype.kind in "iu"


def smallest(size: Sequence[int], shows: Callable[[Size], bool]) -> Size:
    """Shrinks each axis of the size for as long as `shows` holds of the result."""
    found = tuple(size)

    def shows_with(axis: int, extent: int) -> bool:
        return shows((*found[:axis], extent, *found[axis + 1 :]))

    while True:
        before = found
        for axis, extent in enumerate(before):
            least = _least(extent, partial(shows_with, axis))
            found = (*found[:axis], least, *found[axis + 1 :])
        if found == before:
            return found


def _least(extent: int, shows: Callable[[int], bool]) -> int:
    """A small extent of which `shows` holds.

    It tries the powers of two and one texel more, where tiles end and begin, and then bisects.
    """
    tries = sorted({(1 << bits) + more for bits in range(extent.bit_length()) for more in (0, 1)})
    high = next((each for each in tries if each < extent and shows(each)), extent)
    low = max((each for each in tries if each < high), default=0) + 1
    return bisect_left(range(high), True, low, key=shows)
