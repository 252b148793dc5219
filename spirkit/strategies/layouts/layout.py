"""Where an image's texels lie in buffers. The kernel, the host and the plan all run this code.

So its numbers are integers, NumPy arrays, IR values or formulas, and it uses only operators.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from opaque_types import Format
from opaque_types.reference import Array
from spirkit.strategies.faults import fault

LARGEST_TEXEL = 16
_TEXELS_PER_STEP = 1 << 22


@dataclass(frozen=True)
class Extent:
    """An image's size, as IR values in a kernel and as integers on the host."""

    width: Any
    height: Any
    tile_width: int
    texel_size: Any = 1
    """The bytes that this plane holds of a texel."""

    @property
    def tiles_per_row(self) -> Any:
        return (self.width + (self.tile_width - 1)) // self.tile_width


class Sizes(tuple[Any, ...]):
    """An image's extent along each axis, width first, and the size of its texels."""

    element_size: Any
    elements: Any

    def __new__(cls, sizes: Sequence[Any], element_size: Any = 1, elements: Any = 1) -> Self:
        made = super().__new__(cls, sizes)
        made.element_size, made.elements = element_size, elements
        return made

    @classmethod
    def of(cls, sizes: Sequence[Any], format: Format) -> Sizes:
        return cls(sizes, format.type.dtype.itemsize, format.elements)

    def resized(self, sizes: Sequence[Any]) -> Sizes:
        return Sizes(sizes, self.element_size, self.elements)

    @property
    def texel_size(self) -> Any:
        is_single = isinstance(self.elements, int) and self.elements == 1
        return self.element_size if is_single else self.element_size * self.elements


class Plane(NamedTuple):
    """A plane holds these elements of every texel side by side, as far as the format has them."""

    elements: tuple[int, ...]
    buffer: int = 0

    def held(self, count: int) -> list[int]:
        return [each for each in self.elements if each < count]


class Layout:
    tile_width = 8
    """What `Extent.tiles_per_row` divides by."""
    planes: ClassVar[Sequence[Plane]] = (Plane((0, 1, 2, 3)),)
    """The planes of one buffer follow each other in it."""
    plane_alignment = LARGEST_TEXEL
    """Each plane takes a multiple of this many bytes."""

    def offset(self, image: Extent, x: Any, y: Any) -> Any:
        """Where a texel lies in its slice, in texels."""
        return y * image.width + x

    def slice_size(self, image: Extent) -> Any:
        """The texels from one slice or layer to the next. By default, the last texel is last."""
        return self.offset(image, image.width - 1, image.height - 1) + 1

    def locate(self, sizes: Sequence[Any], position: Sequence[Any]) -> Any:
        """A texel's index. The layers of a 1D array are its rows, and a single row has no layout."""
        if len(sizes) == 1:
            return position[0]
        extent = self._extent(sizes)
        index = self.offset(extent, position[0], position[1])
        return index + position[2] * self.slice_size(extent) if len(sizes) == 3 else index

    def capacity(self, sizes: Sequence[Any]) -> Any:
        """How many texels a plane holds, padding included."""
        if len(sizes) == 1:
            return sizes[0]
        one = self.slice_size(self._extent(sizes))
        return one * sizes[2] if len(sizes) == 3 else one

    def room(self, sizes: Sizes) -> Sequence[Any]:
        """The bytes that one level takes in each buffer."""
        return [self._bytes(sizes, self.planes, buffer) for buffer in range(self.buffer_count)]

    def upload(self, texels: Array, format: Format) -> Sequence[Array]:
        """What each buffer holds of one level, whose axes are the image's and then the elements."""
        sizes = Sizes.of(texels.shape[-2::-1], format)
        rows = texels.reshape(-1, format.elements)
        buffers = [np.zeros(size, np.uint8) for size in Layout.room(self, sizes)]
        for stored, places, run, held in self._runs(buffers, sizes, format):
            stored[places] = rows[run, held]
        return buffers

    def download(self, buffers: Sequence[Array], sizes: Sizes, format: Format) -> Array:
        """The reverse of `upload`, from arrays of bytes."""
        rows = np.empty((math.prod(sizes), format.elements), format.type.dtype)
        for stored, places, run, held in self._runs(buffers, sizes, format):
            rows[run, held] = stored[places]
        return rows.reshape(*sizes[::-1], -1)

    # What follows from the hooks

    def overrides(self, *hooks: str) -> bool:
        return any(getattr(type(self), each) is not getattr(Layout, each) for each in hooks)

    @property
    def is_interleaved(self) -> bool:
        """Whether a texel is whole, and its place is all that the layout changes."""
        is_plain = (tuple(self.planes), self.plane_unit) == (Layout.planes, LARGEST_TEXEL)
        return is_plain and not self.overrides("room", "upload", "download")

    @property
    def has_own_places(self) -> bool:
        return self.overrides("offset", "slice_size", "locate", "capacity")

    @property
    def is_linear(self) -> bool:
        return self.is_interleaved and not self.has_own_places

    def lies_in_rows(self, axes: int) -> bool:
        return self.is_linear or (
            axes == 1 and self.is_interleaved and not self.overrides("locate")
        )

    @property
    def plane_unit(self) -> int:
        return math.lcm(self.plane_alignment, LARGEST_TEXEL)

    @property
    def buffer_count(self) -> int:
        if not all(
            isinstance(each, Plane) and isinstance(each.elements, tuple) for each in self.planes
        ):
            raise fault(
                type(self), "each of `planes` is a Plane of a tuple, as Plane((0,))", "planes"
            )
        if sorted(each for plane in self.planes for each in plane.elements) != [0, 1, 2, 3]:
            raise fault(type(self), "`planes` has to hold the elements 0 to 3, each once", "planes")
        buffers = {plane.buffer for plane in self.planes}
        if buffers != set(range(len(buffers))):
            raise fault(type(self), "`planes` has to number its buffers from 0 on", "planes")
        return len(buffers)

    def plane_sizes(self, sizes: Sizes, plane: Plane) -> Sizes:
        """The sizes of one plane. An empty one counts one element, for layouts that divide."""
        if len(plane.elements) == 4:
            return sizes
        _, *later = sorted(plane.elements)
        return Sizes(sizes, sizes.element_size, sum((_has(sizes, each) for each in later), 1))

    def distinct_planes(self, sizes: Sizes) -> list[Sizes]:
        """The sizes of each plane, but once for planes that hold as many elements."""
        planes = (self.plane_sizes(sizes, each) for each in self.planes)
        return list({each.elements: each for each in planes}.values())

    def plane_start(self, sizes: Sizes, plane: Plane) -> Any:
        """The plane's offset in bytes from where the level starts in the plane's buffer."""
        return self._bytes(sizes, self.planes[: self.planes.index(plane)], plane.buffer)

    def _extent(self, sizes: Sequence[Any]) -> Extent:
        return Extent(sizes[0], sizes[1], self.tile_width, getattr(sizes, "texel_size", 1))

    def _bytes(self, sizes: Sizes, planes: Sequence[Plane], buffer: int) -> Any:
        total, unit = 0, self.plane_unit
        for plane in (each for each in planes if each.buffer == buffer):
            own = self.plane_sizes(sizes, plane)
            size = self.capacity(own) * own.texel_size * _has(sizes, min(plane.elements))
            total = (size + (unit - 1)) // unit * unit + total
        return total

    def _runs(self, buffers: Sequence[Array], sizes: Sizes, format: Format) -> Iterator[Any]:
        """For each run of texels in each plane: the plane, the places, the run, its elements."""
        for plane in self.planes:
            if held := plane.held(format.elements):
                own, start = self.plane_sizes(sizes, plane), self.plane_start(sizes, plane)
                data = buffers[plane.buffer][start : start + self.capacity(own) * own.texel_size]
                stored = data.view(format.type.dtype).reshape(-1, len(held))
                elements = slice(None) if held == [*range(format.elements)] else held
                for run, position in texels_in_runs(own):
                    yield stored, self.locate(own, position), run, elements


def _has(sizes: Sizes, element: int) -> Any:
    """1 if the format has that element, and else 0, by arithmetic that formulas can do too."""
    return (sizes.elements + (3 - element)) // 4 if element else 1


def texels_in_runs(sizes: Sequence[int]) -> Iterator[tuple[slice, Sequence[Array]]]:
    """Bounded runs of texels in row order, each with an array of coordinates for each axis."""
    total = math.prod(sizes)
    for start in range(0, total, _TEXELS_PER_STEP):
        run = slice(start, min(start + _TEXELS_PER_STEP, total))
        yield run, np.unravel_index(np.arange(run.start, run.stop), sizes[::-1])[::-1]
