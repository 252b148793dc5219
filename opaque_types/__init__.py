"""What OpenCL's opaque types mean, independent of any compiler or driver."""

from opaque_types.errors import Error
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
