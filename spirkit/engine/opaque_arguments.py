"""Images and samplers in the constants of OpenCL's API."""

from __future__ import annotations

import math

from opaque_types import ADDRESSING_MODES, FILTER_MODES, ImageType, Sampler

_FIRST_ADDRESSING, _FIRST_FILTER = 0x1130, 0x1140
_MAXFLOAT = float.fromhex("0x1.fffffep127")
_WIDTH, _HEIGHT, _LAYERS = "image2d_max_width", "image2d_max_height", "image_max_array_size"
_OBJECT_TYPES: dict[tuple[str, bool], tuple[int, *tuple[str, ...]]] = {
    ("2D", False): (0x10F1, _WIDTH, _HEIGHT),
    ("3D", False): (0x10F2, "image3d_max_width", "image3d_max_height", "image3d_max_depth"),
    ("2D", True): (0x10F3, _WIDTH, _HEIGHT, _LAYERS),
    ("1D", False): (0x10F4, _WIDTH),
    ("1D", True): (0x10F5, _WIDTH, _LAYERS),
    ("Buffer", False): (0x10F6, "image_max_buffer_size"),
}
FORBIDDEN_FLAGS = {
    "read_only": {"WRITE_ONLY": 1 << 1},
    "write_only": {"READ_ONLY": 1 << 2},
    "read_write": {"READ_ONLY": 1 << 2, "WRITE_ONLY": 1 << 1},
}
"""By a parameter's access, the flags that its image may not have."""


def object_type(type: ImageType) -> int:
    return _OBJECT_TYPES[type.dim, type.arrayed][0]


def limit_names(type: ImageType) -> tuple[str, ...]:
    """For each axis, the property of a device that limits it."""
    return _OBJECT_TYPES[type.dim, type.arrayed][1:]


def sampler_state(
    normalized: int,
    addressing: int,
    filter: int,
    mip_filter: int = _FIRST_FILTER,
    lod_min: float = 0,
    lod_max: float = math.inf,
) -> Sampler:
    return Sampler.from_modes(
        bool(normalized),
        ADDRESSING_MODES[addressing - _FIRST_ADDRESSING],
        FILTER_MODES[filter - _FIRST_FILTER],
        FILTER_MODES[mip_filter - _FIRST_FILTER],
        lod_min,
        math.inf if lod_max >= _MAXFLOAT else lod_max,
    )
