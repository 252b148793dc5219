"""What a `cl.Device` accepts."""

from __future__ import annotations

from functools import cache

import pyopencl as cl

from spirkit.conversion.target import Target
from spirkit.grammar import Version
from spirkit.runtime.device.description import describe_device


def device_target(device: cl.Device) -> Target:
    return describe_device(device).target


def il_version(device: cl.Device) -> Version | None:
    """The newest SPIR-V that the driver takes, or None if it takes none."""
    return describe_device(device).il_version


@cache
def has_mipmaps(device: cl.Device) -> bool:
    return device_target(device).has_feature("cl_khr_mipmap_image")
