"""A copy of one launch, as plain data."""

from __future__ import annotations

from typing import NamedTuple

from opaque_types import Format, ImageType, Sampler
from spirkit.engine.build import Build
from spirkit.engine.code import Code
from spirkit.plan.key import VariantKey
from spirkit.plan.schedule import Size


class Memory(NamedTuple):
    """The contents of a buffer, or an image's texels in rows."""

    contents: bytes
    image: tuple[ImageType, Format, Size] | None = None


class Local(NamedTuple):
    size: int


Given = bytes | Sampler | Local | int | None
"""An argument. A number is a position in `Sample.memories`, and None is a null pointer."""


class Sample(NamedTuple):
    build: Build
    device: int
    """Its position among those of the build."""
    kernel: str
    key: VariantKey
    sizes: tuple[Size, Size | None, Size | None]
    """The global size, the local size and the offset."""
    arguments: tuple[Given, ...]
    memories: tuple[Memory, ...]
    is_the_drivers: bool
    """Whether the driver's own build is the first choice."""
    has_drivers_build: bool
    """Whether that may run at all."""
    drivers_code: Code | None = None
    """What the driver builds it from. With None, it is the variant under `native`."""
    driver_library: str = ""
    """Empty where the loader finds the driver by itself."""

    @property
    def has_images(self) -> bool:
        return any(each.image for each in self.memories)
