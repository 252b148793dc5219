"""The opaque types, with their OpenCL C names and their SPIR-V forms.

A SPIR-V form is an opcode without its `Op` prefix, then the operands. An image's form leaves out
the Sampled Type, which is always void in OpenCL.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from opaque_types.errors import Error

Form = tuple[Any, ...]

_QUALIFIERS = {"read_only": "ReadOnly", "write_only": "WriteOnly", "read_write": "ReadWrite"}
_ACCESS = {qualifier: access for access, qualifier in _QUALIFIERS.items()}
_DIMENSIONS = {"1D": 1, "Buffer": 1, "2D": 2, "3D": 3}


@dataclass(frozen=True)
class ImageType:
    """An image. Mipmapping belongs to the image object, so it has no type of its own."""

    dim: str
    arrayed: bool = False
    depth: bool = False
    multisampled: bool = False
    access: str = "read_only"

    @property
    def name(self) -> str:
        base = "image1d_buffer" if self.dim == "Buffer" else f"image{self.dim.lower()}"
        traits = "_array" * self.arrayed + "_msaa" * self.multisampled + "_depth" * self.depth
        return f"{base}{traits}_t"

    @property
    def dimensions(self) -> int:
        """How many coordinates are addressed and filtered."""
        return _DIMENSIONS.get(self.dim, 2)

    @property
    def axes(self) -> int:
        """How many coordinates locate a texel: the dimensions, then the layer."""
        return self.dimensions + self.arrayed

    @property
    def extents(self) -> tuple[str, ...]:
        """The name of the size along each axis."""
        return ("width", "height", "depth")[: self.dimensions] + ("layers",) * self.arrayed

    def sizes_at(self, level: int, sizes: Sequence[int]) -> tuple[int, ...]:
        """Those of a mipmap's level, from the first level's. Every level has all the layers."""
        halved = (max(size >> level, 1) for size in sizes[: self.dimensions])
        return (*halved, *sizes[self.dimensions :])

    @property
    def spirv(self) -> Form:
        flags = int(self.depth), int(self.arrayed), int(self.multisampled)
        return ("TypeImage", self.dim, *flags, 0, "Unknown", _QUALIFIERS[self.access])


@dataclass(frozen=True)
class SampledImageType:
    """An image paired with a sampler. OpenCL C has no name for it."""

    image: ImageType

    @property
    def name(self) -> str:
        return f"sampled {self.image.name}"

    @property
    def spirv(self) -> Form:
        return ("TypeSampledImage", self.image)


@dataclass(frozen=True)
class PipeType:
    access: str = "read_only"
    name = "pipe"

    @property
    def spirv(self) -> Form:
        return ("TypePipe", _QUALIFIERS[self.access])


@dataclass(frozen=True)
class NamedType:
    """A struct that is declared but never defined."""

    tag: str

    @property
    def name(self) -> str:
        return f"struct {self.tag}"

    @property
    def spirv(self) -> Form:
        return ("TypeOpaque", self.tag)


@dataclass(frozen=True)
class SimpleType:
    """An opaque type with no parameters."""

    name: str
    opcode: str

    @property
    def spirv(self) -> Form:
        return (self.opcode,)


OpaqueType = ImageType | SampledImageType | PipeType | NamedType | SimpleType

IMAGE_TYPES = {
    image.name: image
    for image in (
        ImageType("1D"),
        ImageType("Buffer"),
        ImageType("1D", arrayed=True),
        ImageType("3D"),
        *(
            ImageType("2D", arrayed, depth, multisampled)
            for multisampled in (False, True)
            for depth in (False, True)
            for arrayed in (False, True)
        ),
    )
}
_SIMPLE_TYPES = (
    SimpleType("sampler_t", "TypeSampler"),
    SimpleType("event_t", "TypeEvent"),
    SimpleType("clk_event_t", "TypeDeviceEvent"),
    SimpleType("queue_t", "TypeQueue"),
    SimpleType("reserve_id_t", "TypeReserveId"),
)
_BY_NAME: dict[str, OpaqueType] = {
    **IMAGE_TYPES,
    **{simple.name: simple for simple in _SIMPLE_TYPES},
    "pipe": PipeType(),
}


def from_name(name: str, access: str = "read_only") -> OpaqueType:
    """The type that OpenCL C calls `name`. Only images and pipes have an access."""
    if name.startswith("struct "):
        return NamedType(name.removeprefix("struct "))
    if name not in _BY_NAME:
        raise Error(f"{name!r} is not an opaque type; these are: {', '.join(_BY_NAME)}")
    if access not in _QUALIFIERS:
        raise Error(f"{access!r} is not an access; these are: {', '.join(_QUALIFIERS)}")
    found = _BY_NAME[name]
    return replace(found, access=access) if isinstance(found, ImageType | PipeType) else found


def from_spirv(form: Form) -> OpaqueType | None:
    """The type with this SPIR-V form, or None if OpenCL has no such type."""
    match form:
        case ("TypeImage", dim, depth, arrayed, multisampled, sampled, _, *qualifier):
            # A shader's images have no qualifier: Sampled is 2 for the ones it may write.
            implied = "read_write" if sampled == 2 else "read_only"
            access = _ACCESS[qualifier[0]] if qualifier else implied
            return ImageType(dim, bool(arrayed), depth == 1, bool(multisampled), access)
        case ("TypeSampledImage", ImageType() as image):
            return SampledImageType(image)
        case ("TypePipe", qualifier):
            return PipeType(_ACCESS[qualifier])
        case ("TypeOpaque", tag):
            return NamedType(tag)
    return next((simple for simple in _SIMPLE_TYPES if simple.spirv == form), None)
