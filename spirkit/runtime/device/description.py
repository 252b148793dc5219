"""Describes a `cl.Device` to the engine."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import pyopencl as cl

from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.engine.device import Device, common_dialect
from spirkit.engine.source import Recipe
from spirkit.frontends.clang.dialect import Dialect
from spirkit.runtime.device import targets
from spirkit.runtime.device.adapter import INCLUDE_FOLDER

_SPARE_STACK = 64 << 10
"""The bytes of a worker's stack that are kept for all but private arrays."""
_UNLIMITED_STACK = 2 << 20
"""The stack that glibc gives a thread under `ulimit -s unlimited`."""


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
        largest_group=device.max_work_group_size,
        stack_bytes=_stack_bytes(target),
    )


def _stack_bytes(target: Target) -> int | None:
    if Workaround.GROUPS_THAT_FIT_THE_STACK not in target.workarounds:
        return None
    import resource  # Unix alone has it.

    stack, _ = resource.getrlimit(resource.RLIMIT_STACK)
    return (_UNLIMITED_STACK if stack == resource.RLIM_INFINITY else stack) - _SPARE_STACK


def dialect_of(devices: Iterable[cl.Device]) -> Dialect:
    return common_dialect([*map(describe_device, devices)])


def recipe_for(
    source: str | bytes | Path, options: Sequence[str], devices: Iterable[cl.Device]
) -> Recipe:
    """The recipe that builds source as PyOpenCL does, with PyOpenCL's headers within reach."""
    return Recipe(source, tuple(options), dialect_of(devices), (INCLUDE_FOLDER,))
