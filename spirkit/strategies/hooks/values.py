"""Images and samplers as a plugin meets them inside a kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

from opaque_types import Format, ImageType
from spirkit.ir import Builder, Expr, Type, boolean, i8
from spirkit.ir.types import image_type
from spirkit.ir.values import Constant
from spirkit.strategies.faults import checked
from spirkit.strategies.hooks.samplers import PackedSampler


@dataclass(frozen=True)
class ImageValue:
    """An image inside a kernel."""

    type: ImageType
    handle: Expr
    format: Expr
    sizes: Sequence[Expr]
    """The image's extent along each axis."""
    index_type: Type
    """An integer wide enough to count the image's elements."""
    more_buffers: Sequence[Expr] = ()
    levels: Expr | None = None
    """The number of levels, in a kernel that uses a mipmap."""
    pitches: Sequence[Expr] = ()
    """The extent with its gap along each axis but the last, in a kernel that has a padded image."""
    keeps_bits: bool = False
    """Whether the access is a transfer's, in which no two stored values may give the same colour."""

    @property
    def builder(self) -> Builder:
        return self.handle.builder

    @property
    def buffers(self) -> list[Expr]:
        return [self.handle, *self.more_buffers]

    @property
    def parts(self) -> list[Expr]:
        levels = [] if self.levels is None else [self.levels]
        return [self.handle, self.format, *self.sizes, *self.more_buffers, *self.pitches, *levels]

    def with_parts(self, parts: Sequence[Expr]) -> ImageValue:
        has_levels = self.levels is not None
        image = from_parts(self.type, parts, self.index_type, has_levels, bool(self.pitches))
        return replace(image, keeps_bits=self.keeps_bits)

    @property
    def stored_sizes(self) -> list[Expr]:
        """The extents that addresses are computed with."""
        return [*self.pitches, *self.sizes[len(self.pitches) :]]

    def has_format(self, *formats: Format | str) -> Expr:
        """Whether the image has one of these formats. Specialising folds the test away."""
        codes = ((Format.parse(each) if isinstance(each, str) else each).packed for each in formats)
        return reduce(
            or_, (self.format == each for each in codes), self.builder.constant(boolean, 0)
        )

    def halved(self, times: Expr) -> ImageValue:
        """The image with the sizes of level `times`, and still at the same address."""
        count = self.type.dimensions
        sizes = (self.builder.max(each >> times, 1) for each in self.sizes[:count])
        return replace(self, sizes=[*sizes, *self.sizes[count:]], levels=None, pitches=())

    def skipping(self, *counts: Any) -> ImageValue:
        """The image with each buffer starting that many bytes further on."""
        handle, *more = (
            buffer.pointing_to(i8).at(count).bitcast(buffer.type)
            for buffer, count in zip(self.buffers, counts, strict=True)
        )
        return replace(self, handle=handle, more_buffers=more)


def from_parts(
    type: ImageType, parts: Sequence[Expr], index_type: Type, has_levels: bool, has_pitches: bool
) -> ImageValue:
    handle, format, *rest = parts
    levels = rest.pop() if has_levels else None
    end = len(rest) - (type.axes - 1) * has_pitches
    sizes, more_buffers, pitches = rest[: type.axes], rest[type.axes : end], rest[end:]
    return ImageValue(type, handle, format, sizes, index_type, more_buffers, levels, pitches)


@dataclass(frozen=True)
class SamplerValue:
    """A sampler inside a kernel."""

    bits: Expr
    """The packed sampler, of the strategy's type for samplers."""
    samplers: PackedSampler

    def has(self, **choices: Any) -> Expr:
        """Whether the sampler has all these, as in `has(filter="linear", normalized=False)`."""
        found = self.bits.builder.constant(boolean, True)
        for field, choice in choices.items():
            is_chosen = self._test(field, choice)
            # Drivers give the border for `none` too, and FFmpeg counts on it.
            if choice == "clamp":
                is_chosen |= self._test(field, "none")
            found &= is_chosen
        return found

    def _test(self, field: str, choice: Any) -> Expr:
        return checked(self.samplers.test, self.samplers.test(self.bits, field, choice), boolean)


def shared(
    name: str,
    scalar: Type,
    emit: Callable[..., Expr],
    image: ImageValue,
    *values: Expr,
    deciding: Sequence[Expr] = (),
    is_crowded: bool = False,
) -> Expr:
    """`emit(image, *values)`: in place if the format and the deciding values are known.

    Otherwise the code is long, so it is a function, as it is in a kernel that `is_crowded` with
    accesses. An access to one of the driver's images has to go on naming its kernel argument.
    """
    is_known = all(isinstance(each.value, Constant) for each in (image.format, *deciding))
    if (is_known and not is_crowded) or image_type(image.handle.type):
        return emit(image, *values)

    def inside(_: Builder, *passed: Expr) -> Expr:
        return emit(image.with_parts(passed[len(values) :]), *passed[: len(values)])

    title = f"{name}_{image.type.name.removesuffix('_t')}"
    return image.builder.outline((name, image.type, scalar), title, inside, *values, *image.parts)
