"""What the layer does on a context's devices, from the user's settings and what their driver lacks."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from spirkit.conversion.workarounds import Workaround
from spirkit.engine import delegation
from spirkit.engine.binaries import Binary
from spirkit.engine.build import Build
from spirkit.engine.describing import Answers, decoded, describe
from spirkit.engine.device import Device
from spirkit.engine.settings import Settings
from spirkit.layer import environment, wire
from spirkit.layer.messages import SetupQuestion
from spirkit.strategies import registry
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.strategy import Strategy

HALVES = "cl_khr_fp16"


class Policy(NamedTuple):
    question: bytes
    """The encoded `SetupQuestion` that it follows from."""
    answers: tuple[Answers, ...]
    devices: tuple[Device, ...]
    strategy: Strategy
    settings: Settings

    @property
    def layout(self) -> BufferImages | None:
        """That of the images, unless they are the driver's."""
        return self.strategy.images if isinstance(self.strategy.images, BufferImages) else None

    @property
    def lowers_images(self) -> bool:
        """Whether a kernel that takes images or samplers has to go through spirkit."""
        return self.strategy.images is not None

    @property
    def has_driver_images(self) -> bool:
        return all(each.target.has_images for each in self.devices)

    @property
    def adds_halves(self) -> bool:
        """Only a CPU converts them so quickly that a host loses nothing by choosing them."""
        targets = [each.target for each in self.devices]
        lacks_them = not all(each.has_feature(HALVES) for each in targets)
        return lacks_them and bool(self.layout) and all(each.is_cpu for each in targets)

    @property
    def workarounds(self) -> set[Workaround]:
        return {each for device in self.devices for each in device.target.workarounds}

    @property
    def lacks_il(self) -> bool:
        return any(each.il_version is None for each in self.devices)

    @property
    def may_lower_any_program(self) -> bool:
        return delegation.may_have_a_reason(self.strategy, self.settings, self.devices)

    @property
    def changes_anything(self) -> bool:
        return self.lowers_images or self.lacks_il or self.may_lower_any_program

    def build_of(self, binary: Binary, **origin: Any) -> Build:
        """`origin` has the fields of `Settings` that say how the module was made."""
        constants = dict(binary.constants)
        settings = replace(self.settings, options=binary.options, constants=constants, **origin)
        return Build(binary.module, self.devices, self.strategy, settings)


@cache
def policy_for(encoded: bytes) -> Policy:
    question = wire.decode(SetupQuestion, encoded)
    answers = tuple(decoded(each.answers) for each in question.devices)
    devices = tuple(describe(each, question.stack_limit or None) for each in answers)
    strategy = registry.find_or_auto(os.environ.get(environment.STRATEGY) or "auto")
    route = os.environ.get(environment.ROUTE)
    without = tuple(os.environ.get(environment.WITHOUT, "").split())
    checks = bool(os.environ.get(environment.CHECK))
    settings = Settings(
        route=route or "auto", must_lower=bool(route), without=without, checks=checks
    )
    return Policy(encoded, answers, devices, strategy or _best(devices), settings)


def _best(devices: Sequence[Device]) -> Strategy:
    """An image belongs to a context, so all its devices need the same strategy."""
    first, *others = (registry.preferences(each.target)[0][0] for each in devices)
    if all(each is first for each in others):
        return first
    return registry.find("native" if all(each.target.has_images for each in devices) else "buffer")
