"""The patterns that compute image instructions in the kernel, from a strategy's few methods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.conversion.convert import Parts, Pattern
from spirkit.conversion.features import is_mipmapped
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling
from spirkit.ir import Builder, Expr, Type, f32, i32, vector, void
from spirkit.ir.types import image_kind, is_int
from spirkit.ir.values import Instruction
from spirkit.strategies.faults import checked, fault
from spirkit.strategies.hooks.images import BufferImages, Images, fetch
from spirkit.strategies.hooks.samplers import PackedSampler
from spirkit.strategies.hooks.values import ImageValue, SamplerValue, from_parts, shared
from spirkit.strategies.software import levels, sampling

_KNOWN_OPERANDS = {"SignExtend", "ZeroExtend", "Nontemporal", "Lod", "Grad"}


@dataclass(frozen=True)
class ImageOperations:
    """An image's parts are those of an `ImageValue`. A sampler's are its bits and its level filter."""

    images: Images
    samplers: PackedSampler
    index_type: Type
    owner: str
    has_levels: bool
    """Whether an image has a part for its number of levels, and a sampler one for their filter."""
    has_pitches: bool
    """Whether an image has parts for its pitches."""
    is_crowded: bool
    """Whether there are so many accesses that they have to share their code."""

    def patterns(self) -> dict[str, Pattern]:
        def answering(name: str, decode: Any) -> Pattern:
            return lambda b, old, operands: [decode(self.query(self.image(old, operands[0]), name))]

        return {
            "SampledImage": lambda b, old, operands: [*operands[0], *operands[1]],
            "ImageSampleExplicitLod": self.sample,
            "ImageGather": self.gather,
            "ImageTexelPointer": self.address,
            "ImageRead": self.read,
            "ImageWrite": self.write,
            "ImageQuerySize": self.size,
            "ImageQuerySizeLod": self.size,
            "ImageQueryOrder": answering("format", lambda code: (code >> 16) - FIRST_ORDER_CODE),
            "ImageQueryFormat": answering("format", lambda code: (code & 0xFFFF) - FIRST_TYPE_CODE),
            "ImageQueryLevels": answering("levels", lambda count: count),
        }

    def sample(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        image, sampler, filter = self.sampled(old, operands[0])
        (coordinate,) = operands[1]
        scalar = _channel_type(old.type)

        def emit(image: ImageValue, bits: Expr, coordinate: Expr) -> Expr:
            colour = self.images.sample(image, replace(sampler, bits=bits), coordinate, scalar)
            return checked(self.images.sample, colour, vector(scalar, 4))

        def of(image: ImageValue) -> Expr:
            return self.shared(
                "sample", scalar, emit, image, sampler.bits, coordinate, deciding=[sampler.bits]
            )

        def of_level(number: Expr) -> Expr:
            return of(self.level(image, number))

        if asked := self.asked_level(old, operands, 2):
            lod = asked[0] if len(asked) == 1 else levels.from_gradients(image, sampler, asked)
            colour = levels.sample(image, lod, filter[0], of_level, is_int(scalar))
        else:
            colour = of(image)
        return [_as_result(colour, old.type)]

    def gather(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        image, sampler, _ = self.sampled(old, operands[0])
        (coordinate,), (channel,) = operands[1:3]
        scalar = _channel_type(old.type)
        texel = partial(fetch, self.images, image, scalar)
        colours = sampling.gather(image, sampler, coordinate, scalar, texel)
        return [b.vector(*(b.pick(list(colour), channel) for colour in colours))]

    def address(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        image, (coordinate,) = self.image(old, operands[0]), operands[1]
        type = old.type.children[0]
        if not isinstance(self.images, BufferImages) or not self.images.has_plain_texels:
            raise UnsupportedError(f"{self.owner} has no atomics on images: use 'buffer'")
        return [self.images.address(image, list(coordinate)[: image.type.axes], type)]

    def read(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        image, (coordinate,) = self.image(old, operands[0]), operands[1]
        for number in self.asked_level(old, operands, 2):
            image = self.level(image, levels.existing(image, number))
        scalar = _channel_type(old.type)

        def emit(image: ImageValue, coordinate: Expr) -> Expr:
            return sampling.read(image, coordinate, partial(fetch, self.images, image, scalar))

        # Unless the kernel is crowded, only the fetch is long enough to be shared.
        read = partial(self.shared, "read", scalar, emit) if self.is_crowded else emit
        return [_as_result(read(image, coordinate.to(i32)), old.type)]

    def write(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        image = self.image(old, operands[0])
        (coordinate,), (texel,) = operands[1:3]
        scalar = _channel_type(texel.type)
        colour = texel.to(scalar)
        if colour.type.lanes != 4:
            colour = b.vector(*colour, *[0, 0, 0, 1][colour.type.lanes :])

        def emit(image: ImageValue, coordinate: Expr, colour: Expr) -> Expr:
            position = list(coordinate)[: image.type.axes]
            with image.builder.if_(sampling.is_inside(image, position)):
                self.images.store(image, position, colour)
            return image.builder.undef(void)

        if asked := self.asked_level(old, operands, 3):
            number = asked[0].to(i32)
            with b.if_(number.unsigned < image.levels):
                self.shared(
                    "write", scalar, emit, self.level(image, number), coordinate.to(i32), colour
                )
        else:
            self.shared("write", scalar, emit, image, coordinate.to(i32), colour)
        return []

    def size(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        image = self.image(old, operands[0])
        if is_mipmapped(old):
            image = self.level(image, levels.existing(image, operands[1][0]))
        sizes: list[Any] = [self.query(image, name) for name in image.type.extents]
        return [b.vector(*(sizes + [0] * 3)[: old.type.lanes]).to(old.type)]

    @property
    def shared(self) -> Callable[..., Expr]:
        return partial(shared, is_crowded=self.is_crowded)

    def image(self, old: Instruction, parts: Parts) -> ImageValue:
        type = image_kind(old.operands[0].type)
        return from_parts(type, parts, self.index_type, self.has_levels, self.has_pitches)

    def sampled(self, old: Instruction, parts: Parts) -> tuple[ImageValue, SamplerValue, Parts]:
        """A sampled image's image, its sampler, and the sampler's level filter if there is one."""
        split = len(parts) - (2 if self.has_levels else 1)
        sampler = SamplerValue(parts[split], self.samplers)
        return self.image(old, parts[:split]), sampler, parts[split + 1 :]

    def query(self, image: ImageValue, name: str) -> Expr:
        return checked(self.images.query, self.images.query(image, name), i32)

    def level(self, image: ImageValue, number: Expr) -> ImageValue:
        if not isinstance(level := self.images.level(image, number), ImageValue):
            raise fault(self.images.level, f"it has to return an ImageValue, not {level!r}")
        return level

    def asked_level(self, old: Instruction, operands: list[Any], position: int) -> list[Expr]:
        """The level or the two gradients that an access gives, or nothing for the first level."""
        flags, *values = operands[position:] or [frozenset()]
        if unknown := " and ".join(sorted(flags - _KNOWN_OPERANDS)):
            name = image_kind(old.operands[0].type).name
            raise UnsupportedError(
                f"{self.owner} cannot lower {spelling(old.op)} of {name} with {unknown}"
            )
        return [value for (value,) in values] if is_mipmapped(old) else []


def _channel_type(colour: Type) -> Type:
    return i32 if is_int(colour) else f32


def _as_result(colour: Expr, type: Type) -> Expr:
    """The colour as this type: a depth image gives a scalar, and `read_imageh` gives halves."""
    if type.lanes != 4:
        colour = colour.builder.vector(*list(colour)[: type.lanes])
    return colour.to(vector(type.scalar, type.lanes))
