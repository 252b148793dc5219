"""Where the texels of one level of an image, or the bytes of an array's slice, lie on the device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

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
    memory: cl.Buffer
    texel: int
    """A texel's size in bytes. The pitches and the offset are in bytes too."""
    sizes: Triple
    row_pitch: int
    slice_pitch: int
    offset: int = 0
    layout: Laid | None = None
    """How the texels lie if not in rows. The pitches then do not apply."""

    @classmethod
    def tight(cls, memory: cl.Buffer, texel: int, sizes: Triple, offset: int = 0) -> Surface:
        return cls(memory, texel, sizes, sizes[0] * texel, sizes[0] * sizes[1] * texel, offset)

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
        return self.span(region) == self.texel * math.prod(region)

    def corner(self, position: Sequence[int]) -> Triple:
        """A position as the commands on rectangles take it."""
        return self.offset + position[0] * self.texel, position[1], position[2]
