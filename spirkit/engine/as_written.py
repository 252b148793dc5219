"""Leaves OpenCL C that needs no lowering to the driver.

A driver does at least as well on the source as on what another optimiser made of it.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import pyopencl as cl

from spirkit.codec.sections import Sections
from spirkit.conversion.target import Target
from spirkit.engine.source import Recipe, module_of
from spirkit.errors import Error
from spirkit.ir.signature import Signature
from spirkit.module import Module
from spirkit.plan.plan import Given, Plan
from spirkit.runtime.device.driver import Code


def needs_lowering(original: Sections, plan: Plan, target: Target) -> bool:
    """For a module without images."""
    return (
        not set(original.capabilities).issubset(target.capabilities)
        or plan.padded
        or plan.launch.sub_group is not None
        or plan.device_arguments != tuple(map(Given, range(len(plan.arguments))))
        or plan.avoids_faults
    )


class AsWritten:
    def __init__(self, module: Module, recipe: Recipe | None) -> None:
        self.module = module
        self.recipe = recipe if recipe and recipe.is_plain() else None
        """None once a driver has failed on it."""
        self._sources: dict[cl.Device, tuple[str | bytes, list[str]]] = {}

    def kernel(
        self, signature: Signature, device: cl.Device, build: Callable[[Code], cl.Kernel]
    ) -> cl.Kernel | None:
        with suppress(cl.Error, Error, OSError):
            if self.recipe and device not in self._sources and self._is_unchanged(self.recipe):
                self._sources[device] = self.recipe.for_a_driver()
            if self.recipe and device in self._sources:
                text, options = self._sources[device]
                kernel = build(Code(text, signature.name, ("-w", *options), is_the_users=True))
                if kernel.num_args == len(signature):
                    return kernel
        self.recipe = None
        return None

    def _is_unchanged(self, recipe: Recipe) -> bool:
        """A file that it includes may have been edited since `build`."""
        return module_of(recipe.compile().binary).digest == self.module.digest
