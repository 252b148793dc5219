"""What the layer does on each device, from the user's settings and what its driver lacks."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import pyopencl as cl

from spirkit.layer import environment
from spirkit.layer.calls import Refused, asked, asked_number
from spirkit.layer.shim import below
from spirkit.module import Module
from spirkit.runtime.device.failures import Status
from spirkit.runtime.device.targets import device_target, has_core_il, il_version
from spirkit.strategies import registry
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.strategy import Strategy


class Settings(NamedTuple):
    strategy: str
    route: str | None
    """With one, no program is left to the driver."""
    without: tuple[str, ...]


def read_settings() -> Settings:
    strategy, route = (os.environ.get(each) for each in (environment.STRATEGY, environment.ROUTE))
    return Settings(
        strategy or "auto", route or None, tuple(os.environ.get(environment.WITHOUT, "").split())
    )


settings = cache(read_settings)


class Policy(NamedTuple):
    devices: tuple[cl.Device, ...]
    strategy: Strategy
    lacks_il: bool

    @property
    def layout(self) -> BufferImages | None:
        """That of the images, unless they are the driver's."""
        return self.strategy.images if isinstance(self.strategy.images, BufferImages) else None

    @property
    def lowers_images(self) -> bool:
        """Whether a kernel that takes images or samplers has to go through spirkit."""
        return self.strategy.images is not None

    def leaves_to_the_driver(self, module: Module) -> bool:
        """Whether the driver gets this IL as it is."""
        sections = module.sections
        if settings().route or sections.memory_model != "OpenCL":
            return False
        if not all(module.version <= (il_version(each) or (0, 0)) for each in self.devices):
            return False
        has_core = all(map(has_core_il, self.devices))
        return has_core and not (self.lowers_images and sections.has_images)

    @property
    def changes_anything(self) -> bool:
        return self.lowers_images or self.lacks_il or settings().route is not None


@cache
def for_devices(handles: tuple[int, ...]) -> Policy:
    """It keeps them alive, so that no other device gets their handles."""
    devices = tuple(map(cl.Device.from_int_ptr, handles))
    strategy = registry.find_or_auto(settings().strategy) or _best(devices)
    return Policy(devices, strategy, any(il_version(each) is None for each in devices))


def for_device(handle: int) -> Policy:
    asked_number(below.clGetDeviceInfo, handle, cl.device_info.TYPE)  # The driver checks it.
    return for_devices((handle,))


def for_context(handle: int) -> Policy:
    if not handle:
        raise Refused(Status.INVALID_CONTEXT)
    listed = asked(below.clGetContextInfo, handle, cl.context_info.DEVICES)
    return for_devices(struct.unpack(f"={len(listed) // 8}Q", listed))


def _best(devices: Sequence[cl.Device]) -> Strategy:
    """An image belongs to a context, so all its devices need the same strategy."""
    targets = [device_target(each) for each in devices]
    first, *others = (registry.preferences(target)[0][0] for target in targets)
    if all(each is first for each in others):
        return first
    return registry.find("native" if all(each.has_images for each in targets) else "buffer")
