"""Where texels live: in a buffer with some layout, or in the driver's own images."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from opaque_types import ImageType
from spirkit.ir import Expr, Type, i8, pointer, vector
from spirkit.ir.types import Opaque
from spirkit.strategies import texels


@dataclass(frozen=True)
class ImageValue:
    """An image inside a kernel."""

    type: ImageType
    handle: Expr
    format: Expr
    sizes: Sequence[Expr]
    """Along each axis."""
    index_type: Type
    """An integer wide enough to count the image's elements."""


class Images(ABC):
    """Reads and writes single texels, always at a position inside the image."""

    @abstractmethod
    def handle_type(self, image: Opaque) -> Type: ...

    @abstractmethod
    def fetch(self, image: ImageValue, position: Sequence[Expr], scalar: Type) -> Expr:
        """The colour there, as four of `scalar`."""

    @abstractmethod
    def store(self, image: ImageValue, position: Sequence[Expr], colour: Expr) -> None: ...


@dataclass(frozen=True)
class Extent:
    """An image's size, as IR values in a kernel and as integers on the host."""

    width: Any
    height: Any
    tile_width: int

    @property
    def tiles_per_row(self) -> Any:
        return (self.width + (self.tile_width - 1)) // self.tile_width


class BufferImages(Images):
    """An image is a pointer and its extents. Override `offset` for another layout."""

    tile_width = 8
    """What `Extent.tiles_per_row` divides by."""
    descriptor: ClassVar[Sequence[str] | None] = None
    """Pass these 32-bit fields as one struct, instead of one argument each."""

    def offset(self, image: Extent, x: Any, y: Any) -> Any:
        """Where a texel lies in its slice, in texels. Runs on IR values and NumPy arrays alike."""
        return y * image.width + x

    def slice_size(self, image: Extent) -> Any:
        """The texels from one slice or layer to the next. By default, the last texel is last."""
        return self.offset(image, image.width - 1, image.height - 1) + 1

    def locate(self, sizes: Sequence[Any], position: Sequence[Any]) -> Any:
        """A texel's index. The layers of a 1D array are its rows, and a single row has no layout."""
        if len(sizes) == 1:
            return position[0]
        extent = Extent(sizes[0], sizes[1], self.tile_width)
        index = self.offset(extent, position[0], position[1])
        return index + position[2] * self.slice_size(extent) if len(sizes) == 3 else index

    def capacity(self, sizes: Sequence[int]) -> int:
        """How many texels the buffer holds, padding included."""
        if len(sizes) == 1:
            return sizes[0]
        slices = sizes[2] if len(sizes) == 3 else 1
        return int(self.slice_size(Extent(sizes[0], sizes[1], self.tile_width))) * slices

    @property
    def is_linear(self) -> bool:
        methods = ("offset", "slice_size")
        return all(getattr(type(self), m) is getattr(BufferImages, m) for m in methods)

    def handle_type(self, image: Opaque) -> Type:
        return pointer(i8)

    def _index(self, image: ImageValue, position: Sequence[Expr]) -> Expr:
        def widen(values: Sequence[Expr]) -> list[Expr]:
            return [value.unsigned.to(image.index_type) for value in values]

        index: Expr = self.locate(widen(image.sizes), widen(position))
        return index

    def fetch(self, image: ImageValue, position: Sequence[Expr], scalar: Type) -> Expr:
        return texels.load(image.handle, self._index(image, position), image.format, scalar)

    def store(self, image: ImageValue, position: Sequence[Expr], colour: Expr) -> None:
        texels.store(image.handle, self._index(image, position), image.format, colour)


class DriverImages(Images):
    """The driver stores texels and converts formats, but never sees a sampler."""

    def handle_type(self, image: Opaque) -> Type:
        return image

    def fetch(self, image: ImageValue, position: Sequence[Expr], scalar: Type) -> Expr:
        b = image.handle.builder
        colour = b.read_image(image.handle, b.vector(*position), scalar=scalar)
        return texels.fill_missing(image.format, b.coerce(colour, vector(scalar, 4)))

    def store(self, image: ImageValue, position: Sequence[Expr], colour: Expr) -> None:
        b, texel = colour.builder, colour[0] if image.type.depth else colour
        b.write_image(image.handle, b.vector(*position), texel)
