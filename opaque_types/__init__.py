"""What OpenCL's opaque types mean, independent of any compiler or driver."""

from importlib import import_module
from typing import TYPE_CHECKING

from opaque_types.errors import Error

if TYPE_CHECKING:
    from opaque_types.formats import CHANNEL_ORDERS, CHANNEL_TYPES, FORMATS, Format
    from opaque_types.sampler import ADDRESSING_MODES, FILTER_MODES, SAMPLERS, Sampler
    from opaque_types.types import (
        IMAGE_TYPES,
        ImageType,
        NamedType,
        OpaqueType,
        PipeType,
        SampledImageType,
        SimpleType,
        from_name,
        from_spirv,
    )
else:

    def __getattr__(name: str) -> object:
        """The rest is imported at its first use, since `spirkit exec` has no time for NumPy."""
        if name not in __all__:
            raise AttributeError(f"module 'opaque_types' has no attribute {name!r}")
        homes = (import_module(f"opaque_types.{each}") for each in ("formats", "sampler", "types"))
        found = next(getattr(home, name) for home in homes if hasattr(home, name))
        return globals().setdefault(name, found)


__all__ = [
    "ADDRESSING_MODES",
    "CHANNEL_ORDERS",
    "CHANNEL_TYPES",
    "FILTER_MODES",
    "FORMATS",
    "IMAGE_TYPES",
    "SAMPLERS",
    "Error",
    "Format",
    "ImageType",
    "NamedType",
    "OpaqueType",
    "PipeType",
    "SampledImageType",
    "Sampler",
    "SimpleType",
    "from_name",
    "from_spirv",
]
