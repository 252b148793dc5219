"""What the layer does on each device, from the user's settings and what its driver lacks."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import pyopencl as cl

from spirkit.engine import delegation
from spirkit.engine.device import Device
from spirkit.engine.settings import Settings as BuildSettings
from spirkit.layer import environment
from spirkit.layer.calls import Refused, asked, asked_number
from spirkit.layer.shim import below
from spirkit.module import Module
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.failures import Status
from spirkit.runtime.device.targets import device_target, il_version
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

    @property
    def described(self) -> list[Device]:
        return [*map(describe_device, self.devices)]

    @property
    def settings(self) -> BuildSettings:
        route, without = settings().route, settings().without
        return BuildSettings(route=route or "auto", must_lower=bool(route), without=without)

    def may_leave_to_the_driver(self, module: Module) -> bool:
        """Whether the driver is given this IL, for the build to decide."""
        if delegation.reason_in_module(module, self.strategy, self.settings, is_whole=False):
            return False
        return all(delegation.can_read(each, module) for each in self.described)

    @property
    def may_lower_any_program(self) -> bool:
        return delegation.may_have_a_reason(self.strategy, self.settings, self.described)

    @property
    def changes_anything(self) -> bool:
        return self.lowers_images or self.lacks_il or self.may_lower_any_program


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
