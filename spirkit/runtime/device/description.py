"""Describes a `cl.Device` to the engine."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import pyopencl as cl

from spirkit.conversion.target import Target
from spirkit.engine.device import Device, common_dialect
from spirkit.engine.source import Recipe
from spirkit.frontends.clang.dialect import Dialect
from spirkit.runtime.device import targets
from spirkit.runtime.device.adapter import INCLUDE_FOLDER


def describe_device(device: cl.Device) -> Device:
    return _described(device, targets.device_target(device))


@cache
def _described(device: cl.Device, target: Target) -> Device:
    return Device(
        target=target,
        opencl_version=targets.opencl_version(device),
        il_version=targets.il_version(device),
        has_core_il=targets.has_core_il(device),
        has_uneven_groups=targets.has_uneven_groups(device),
        is_embedded=device.profile == "EMBEDDED_PROFILE",
    )


def dialect_of(devices: Iterable[cl.Device]) -> Dialect:
    return common_dialect([*map(describe_device, devices)])


def recipe_for(
    source: str | bytes | Path, options: Sequence[str], devices: Iterable[cl.Device]
) -> Recipe:
    """The recipe that builds source as PyOpenCL does, with PyOpenCL's headers within reach."""
    return Recipe(source, tuple(options), dialect_of(devices), (INCLUDE_FOLDER,))
