"""Where texels live: in buffers with some layout, or in the driver's own images."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from spirkit.errors import UnsupportedError
from spirkit.ir import Expr, Type, f32, i8, i32, pointer, vector
from spirkit.ir.types import Opaque
from spirkit.strategies.faults import HasHooks, checked
from spirkit.strategies.hooks.values import ImageValue, SamplerValue, shared
from spirkit.strategies.layouts.layout import Layout, Sizes
from spirkit.strategies.software import sampling, texels


class Images(HasHooks, ABC):
    """Reads and writes single texels, always at a position inside the image."""

    weight_bits: int | None = None
    """Where hardware rounds a linear filter's weights to this many bits, the kit allows for it."""

    @abstractmethod
    def handle_type(self, image: Opaque) -> Type: ...

    @abstractmethod
    def fetch(self, image: ImageValue, position: Sequence[Expr], scalar: Type) -> Expr:
        """The colour at this position, as four of `scalar`."""

    @abstractmethod
    def store(self, image: ImageValue, position: Sequence[Expr], colour: Expr) -> None: ...

    def sample(
        self, image: ImageValue, sampler: SamplerValue, coordinate: Expr, scalar: Type
    ) -> Expr:
        """The colour after addressing and filtering within one level, for any coordinate."""
        return sampling.sample(
            image, sampler, coordinate, scalar, partial(fetch, self, image, scalar)
        )

    def query(self, image: ImageValue, name: str) -> Expr:
        """What a kernel is told of an extent, of the `format` or of the number of `levels`."""
        levels = image.builder.constant(i32, 1) if image.levels is None else image.levels
        sizes = zip(image.type.extents, image.sizes, strict=True)
        return dict(sizes, format=image.format, levels=levels)[name]

    def level(self, image: ImageValue, number: Expr) -> ImageValue:
        """A level that the mipmap has, as an image of its own."""
        raise UnsupportedError(
            f"{type(self).__name__} cannot hold a mipmapped {image.type.name}: use 'buffer'"
        )


def fetch(images: Images, image: ImageValue, scalar: Type, position: Sequence[Expr]) -> Expr:
    def emit(image: ImageValue, *position: Expr) -> Expr:
        return checked(images.fetch, images.fetch(image, position, scalar), vector(scalar, 4))

    return shared("fetch", scalar, emit, image, *position)


class BufferImages(Layout, Images):
    """An image is its buffers and its extents. Override `offset` or `planes` for another layout."""

    descriptor: ClassVar[Sequence[str] | None] = None
    """The 32-bit fields that the kernel takes as one struct, instead of one argument each."""

    def handle_type(self, image: Opaque) -> Type:
        return pointer(i8)

    def fetch(self, image: ImageValue, position: Sequence[Expr], scalar: Type) -> Expr:
        return texels.load(self._in_planes(image, position), image.format, scalar, image.keeps_bits)

    def store(self, image: ImageValue, position: Sequence[Expr], colour: Expr) -> None:
        texels.store(self._in_planes(image, position), image.format, colour, image.keeps_bits)

    def sample(
        self, image: ImageValue, sampler: SamplerValue, coordinate: Expr, scalar: Type
    ) -> Expr:
        """Samples as `Images` does, but filters normalized integers as they are and scales once."""
        found = texels.unscaled(image.format) if self.has_plain_texels and scalar is f32 else None
        if found is None:
            return super().sample(image, sampler, coordinate, scalar)
        integers, factors = found
        texel = partial(fetch, self, replace(image, format=integers), i32)
        blend = sampling.sample(image, sampler, coordinate, f32, lambda at: texel(at).to(f32))
        return blend * factors

    def level(self, image: ImageValue, number: Expr) -> ImageValue:
        """One level of a mipmap, whose levels follow each other in each buffer."""
        b = image.builder
        starts = [b.variable(b.unit.size_type, 0) for _ in image.buffers]
        with b.for_range(0, number) as earlier:
            rooms = self.room(_sizes(image.halved(earlier), b.unit.size_type))
            for start, room in zip(starts, rooms, strict=True):
                start.store(start.load() + room)
        return image.halved(number).skipping(*(start.load() for start in starts))

    @property
    def has_plain_texels(self) -> bool:
        """Whether what lies at a texel's place is the texel, so that an atomic can work on it."""
        return not self.replaces("fetch", "store", "upload")

    @property
    def takes_pitches(self) -> bool:
        """Whether kernels honour gaps between rows, which is sure only of spirkit's own addresses."""
        has_own_code = self.replaces("fetch", "store", "sample", "level", "address")
        return self.is_linear and not self.descriptor and not has_own_code

    def replaces(self, *hooks: str) -> bool:
        """As `overrides`, for the hooks that emit code too."""
        return any(getattr(type(self), each) is not getattr(BufferImages, each) for each in hooks)

    def address(self, image: ImageValue, position: Sequence[Expr], element: Type) -> Expr:
        """A pointer to the texel at this position, in an image of one channel."""
        (place,) = (each for each in self._in_planes(image, position) if 0 in each.plane.elements)
        return place.address(element)

    def _in_planes(self, image: ImageValue, position: Sequence[Expr]) -> list[texels.Place]:
        """Where each plane has its part of the texel at this position."""
        sizes = _sizes(image, image.index_type)
        in_bytes = _sizes(image, image.builder.unit.size_type)
        at = [each.unsigned.to(image.index_type) for each in position]
        along = []
        if self.is_linear:  # The row apart from x, as neighbours have one of the two in common.
            at[0], along = at[0] * 0, at[:1]
        hook = self.locate if self.overrides("locate") else self.offset
        places = []
        for plane in self.planes:
            memory = (
                image.buffers[plane.buffer].pointing_to(i8).at(self.plane_start(in_bytes, plane))
            )
            index = checked(hook, self.locate(self.plane_sizes(sizes, plane), at), image.index_type)
            places.append(texels.Place(plane, memory, [index, *along]))
        return places


def _sizes(image: ImageValue, type: Type) -> Sizes:
    sizes = [each.unsigned.to(type) for each in image.stored_sizes]
    return Sizes(sizes, *texels.size_and_count(image.format, type))


class DriverImages(Images):
    """The driver stores texels and converts formats, but never sees a sampler."""

    def handle_type(self, image: Opaque) -> Type:
        return image

    def fetch(self, image: ImageValue, position: Sequence[Expr], scalar: Type) -> Expr:
        b = image.builder
        colour = b.read_image(image.handle, b.vector(*position), scalar=scalar)
        return texels.fill_missing(image.format, b.coerce(colour, vector(scalar, 4)))

    def store(self, image: ImageValue, position: Sequence[Expr], colour: Expr) -> None:
        b = colour.builder
        texel = colour[0] if image.type.depth else colour
        b.write_image(image.handle, b.vector(*position), texel)
