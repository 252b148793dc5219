"""Where the texels of one level of an image lie on the device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from opaque_types import Format
from spirkit.strategies.hooks.images import BufferImages

Triple = tuple[int, int, int]
"""A position or a size along x, y and z. The layers of a 1D array count as rows."""
Events = Sequence[cl.Event] | None
START = (0, 0, 0)


class Laid(NamedTuple):
    """How a surface's texels lie, if not in rows."""

    images: BufferImages
    format: Format
    axes: int
    more_buffers: tuple[tuple[cl.Buffer, int], ...] = ()
    """The buffers after the first, each with the offset of this surface in it."""


class Surface(NamedTuple):
    memory: Any
    """A `cl.Buffer`, or for the layer an address in the host."""
    texel: int
    """A texel's size in bytes. The pitches and the offset are in bytes too."""
    sizes: Triple
    row_pitch: int
    slice_pitch: int
    offset: int = 0
    layout: Laid | None = None
    """How the texels lie if not in rows. The pitches then do not apply."""

    @classmethod
    def tight(cls, memory: Any, texel: int, sizes: Triple, offset: int = 0) -> Surface:
        return cls(memory, texel, sizes, sizes[0] * texel, sizes[0] * sizes[1] * texel, offset)

    @classmethod
    def allocate(cls, context: cl.Context, texel: int, sizes: Triple, flags: int = 0) -> Surface:
        size = texel * math.prod(sizes)
        return cls.tight(cl.Buffer(context, cl.mem_flags.READ_WRITE | flags, size), texel, sizes)

    @property
    def buffers(self) -> list[tuple[cl.Buffer, int]]:
        return [(self.memory, self.offset), *(self.layout.more_buffers if self.layout else ())]

    def at(self, position: Sequence[int]) -> int:
        x, y, z = position
        return self.offset + x * self.texel + y * self.row_pitch + z * self.slice_pitch

    def span(self, region: Triple) -> int:
        """The bytes from the region's first to its last."""
        return self.at((region[0], region[1] - 1, region[2] - 1)) - self.offset

    def is_contiguous(self, region: Triple) -> bool:
        return not self.layout and self.span(region) == self.texel * math.prod(region)

    def corner(self, position: Sequence[int]) -> Triple:
        """A position as the commands on rectangles take it."""
        return self.offset + position[0] * self.texel, position[1], position[2]


class Rectangle(NamedTuple):
    """What one of OpenCL's commands on rectangles is given."""

    corners: tuple[Triple, Triple]
    region: Triple
    pitches: tuple[tuple[int, int], tuple[int, int]]


def rectangles(
    one: Surface, one_origin: Triple, other: Surface, other_origin: Triple, region: Triple
) -> list[Rectangle]:
    """The rectangles of a copy between two surfaces.

    There is one, unless a slice is no whole number of rows. OpenCL's commands do not take such a
    pitch, so each slice is then a rectangle.
    """
    ends = (one, one_origin), (other, other_origin)
    width = region[0] * one.texel
    if not any(each.slice_pitch % each.row_pitch for each, _ in ends):
        corners = one.corner(one_origin), other.corner(other_origin)
        pitches = (one.row_pitch, one.slice_pitch), (other.row_pitch, other.slice_pitch)
        return [Rectangle(corners, (width, *region[1:]), pitches)]

    def of_slice(z: int) -> Rectangle:
        first, second = ((each.at((x, y, start + z)), 0, 0) for each, (x, y, start) in ends)
        pitches = (one.row_pitch, 0), (other.row_pitch, 0)
        return Rectangle((first, second), (width, region[1], 1), pitches)

    return [*map(of_slice, range(region[2]))]
