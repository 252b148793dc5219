"""The patterns that compute image instructions in the kernel, from a strategy's few methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from opaque_types import ImageType
from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.conversion.convert import Parts, Pattern
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling
from spirkit.ir import Builder, Expr, Type, f32, i32, vector
from spirkit.ir.types import image_kind, image_type, is_int
from spirkit.ir.values import Constant, Instruction
from spirkit.strategies import sampling
from spirkit.strategies.images import Images, ImageValue
from spirkit.strategies.samplers import PackedSampler

_HARMLESS_OPERANDS = {"SignExtend", "ZeroExtend", "Nontemporal"}


@dataclass(frozen=True)
class ImageOperations:
    """An image's parts are its handle, its format and its sizes; a sampler's are its bits."""

    images: Images
    samplers: PackedSampler
    index_type: Type
    owner: str
    none_is_clamp: bool

    def patterns(self) -> dict[str, Pattern]:
        return {
            "SampledImage": lambda b, old, operands: [*operands[0], *operands[1]],
            "ImageSampleExplicitLod": self.sample,
            "ImageRead": self.read,
            "ImageWrite": self.write,
            "ImageQuerySize": self.size,
            "ImageQuerySizeLod": self.size,
            "ImageQueryOrder": lambda b, old, operands: [(operands[0][1] >> 16) - FIRST_ORDER_CODE],
            "ImageQueryFormat": lambda b, old, operands: [
                (operands[0][1] & 0xFFFF) - FIRST_TYPE_CODE
            ],
            "ImageQueryLevels": lambda b, old, operands: [b.constant(old.type, 1)],
        }

    def sample(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        (*parts, bits), (coordinate,) = operands[:2]
        type, scalar = _image_type(old), _channel_type(old.type)
        self.check_options(old, 2)

        def emit(b: Builder, bits: Expr, coordinate: Expr, *parts: Expr) -> Expr:
            test, fetch = partial(self.test, bits), partial(self.fetch, type, parts, scalar)
            return sampling.sample(self.image(type, parts), test, coordinate, scalar, fetch)

        colour = _emit(
            b, (type, scalar), "sample", emit, [bits, parts[1]], bits, coordinate, *parts
        )
        return [_as_result(colour, old.type)]

    def test(self, bits: Expr, field: str, choice: Any) -> Expr:
        is_chosen = self.samplers.test(bits, field, choice)
        if self.none_is_clamp and choice == "clamp":
            return is_chosen | self.samplers.test(bits, field, "none")
        return is_chosen

    def read(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        parts, (coordinate,) = operands[:2]
        type = _image_type(old)
        self.check_options(old, 2)
        fetch = partial(self.fetch, type, parts, _channel_type(old.type))
        colour = sampling.read(self.image(type, parts), coordinate.to(i32), fetch)
        return [_as_result(colour, old.type)]

    def fetch(self, type: ImageType, parts: Parts, scalar: Type, position: Sequence[Expr]) -> Expr:
        def emit(b: Builder, *values: Expr) -> Expr:
            return self.images.fetch(
                self.image(type, values[type.axes :]), values[: type.axes], scalar
            )

        return _emit(parts[0].builder, (type, scalar), "fetch", emit, [parts[1]], *position, *parts)

    def write(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        parts, (coordinate,), (texel,) = operands[:3]
        type, scalar = _image_type(old), _channel_type(texel.type)
        self.check_options(old, 3)
        colour = texel.to(scalar)
        if colour.type.lanes != 4:
            colour = b.vector(*colour, *[0, 0, 0, 1][colour.type.lanes :])

        def emit(b: Builder, coordinate: Expr, colour: Expr, *parts: Expr) -> Expr:
            image, position = self.image(type, parts), list(coordinate)[: type.axes]
            with b.if_(sampling.is_inside(image, position)):
                self.images.store(image, position, colour)
            return b.undef(old.type)

        _emit(b, (type, scalar), "write", emit, [parts[1]], coordinate.to(i32), colour, *parts)
        return []

    def size(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        self.check_level(old, *old.operands[1:])
        _, _, *sizes = operands[0]
        return [b.vector(*(sizes + [0] * 3)[: old.type.lanes]).to(old.type)]

    def image(self, type: ImageType, parts: Parts) -> ImageValue:
        return ImageValue(type, parts[0], parts[1], parts[2:], self.index_type)

    def check_options(self, old: Instruction, position: int) -> None:
        mask, *values = old.operands[position:] or [frozenset()]
        unknown: set[str] = set(mask) - _HARMLESS_OPERANDS - {"Lod"}
        if unknown:
            kind = "mipmapped " * ("Grad" in unknown) + _image_type(old).name
            options = " and ".join(sorted(unknown))
            raise UnsupportedError(
                f"{self.owner} cannot lower {spelling(old.op)} of {kind} with {options}"
            )
        self.check_level(old, *values)

    def check_level(self, old: Instruction, *levels: Any) -> None:
        if any(not isinstance(level, Constant) or level.data != 0 for level in levels):
            raise UnsupportedError(
                f"{self.owner} cannot lower a mipmapped {_image_type(old).name}: "
                f"{spelling(old.op)} has a level of detail other than zero"
            )


def _emit(
    b: Builder, key: Any, name: str, emit: Callable[..., Expr], deciding: Parts, *arguments: Expr
) -> Expr:
    """In place if the deciding values are known. Otherwise the code is long, so it is shared.

    An access to one of the driver's images has to go on naming its kernel argument.
    """
    is_driver_image = any(image_type(argument.type) for argument in arguments)
    if is_driver_image or all(value.known is not None for value in deciding):
        return emit(b, *arguments)
    return b.outline((name, key), f"{name}_{key[0].name.removesuffix('_t')}", emit, *arguments)


def _image_type(old: Instruction) -> ImageType:
    return image_kind(old.operands[0].type)


def _channel_type(colour: Type) -> Type:
    return i32 if is_int(colour) else f32


def _as_result(colour: Expr, type: Type) -> Expr:
    """A depth image gives a scalar, and `read_imageh` gives halves."""
    if type.lanes != 4:
        colour = colour.builder.vector(*list(colour)[: type.lanes])
    return colour.to(vector(type.scalar, type.lanes))
