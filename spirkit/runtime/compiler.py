"""A built program's state: lowers and builds each variant of its kernels once."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyopencl as cl

from spirkit import lowering
from spirkit.analysis.groups import local_bytes
from spirkit.codec.declarations import Specialization
from spirkit.codec.listing import LATEST_VERSION, Listing
from spirkit.conversion.legality import check_addressing
from spirkit.conversion.target import Target
from spirkit.conversion.versions import can_bring_down
from spirkit.conversion.vulkan import RUNNABLE, check_runnable
from spirkit.errors import UnsupportedError
from spirkit.ir.signature import Signature
from spirkit.ir.unit import Unit
from spirkit.module import Module
from spirkit.runtime import driver
from spirkit.runtime.geometry import Groups
from spirkit.runtime.shared import SharedBuffers
from spirkit.runtime.source import Recipe, driver_options
from spirkit.runtime.stack import stack_limit
from spirkit.runtime.targets import device_target, has_uneven_groups, il_version
from spirkit.runtime.variant import Variant
from spirkit.strategies.plan import Bindings
from spirkit.strategies.strategy import Strategy


class Settings(NamedTuple):
    """What the user asked of a program, besides a strategy."""

    route: str
    specialize: bool
    narrow_doubles: bool
    options: Sequence[str] = ()
    constants: Specialization | None = None
    recipe: Recipe | None = None


class Compiler:
    def __init__(
        self, context: cl.Context, module: Module, strategy: Strategy | None, settings: Settings
    ) -> None:
        """A `strategy` of None stands for `auto`."""
        self.context, self.module, self.strategy = context, module, strategy
        self.settings = settings
        self.source = module._specialized(settings.constants)
        models = self.source.sections.models
        if not set(models.values()) & set(RUNNABLE):
            for name, model in models.items():
                check_runnable(name, model)
        if self.source.sections.has_mode("Initializer"):
            raise UnsupportedError(
                "spirkit cannot run the module's initializer, a kernel with the execution mode "
                "Initializer"
            )
        for device in context.devices:
            check_addressing(self.source.sections.addressing, device_target(device))
        listing = self.source.sections.listing
        self.route, self.route_reason = _choose_route(settings.route, context.devices, listing)
        self._shared = {device: SharedBuffers(context, device) for device in context.devices}
        self._variants: dict[Any, Variant] = {}
        self._programs: dict[Any, cl.Program] = {}
        self._lock = threading.Lock()

    def signature(self, kernel: str) -> Signature:
        return self.module._signature(kernel, self.source)

    def target(self, device: cl.Device) -> Target:
        target = replace(device_target(device), narrow_doubles=self.settings.narrow_doubles)
        if self.route == "source":
            return replace(target, version=LATEST_VERSION, extensions=None)
        return target

    def variant(
        self, kernel: str, device: cl.Device, strategy: Strategy, bindings: Bindings
    ) -> Variant:
        key = (
            kernel,
            device,
            id(strategy),
            *bindings.known.items(),
            *bindings.signs.items(),
            bindings.small_images,
            bindings.may_widen,
        )
        with self._lock, self.module._explaining(kernel):
            if key not in self._variants:
                self._variants[key] = self._new_variant(kernel, device, strategy, bindings)
            return self._variants[key]

    def _new_variant(
        self, name: str, device: cl.Device, strategy: Strategy, bindings: Bindings
    ) -> Variant:
        unit, plans = lowering.lower(self.source, [name], self.target(device), strategy, bindings)
        plan, obstacle = plans[name], self._obstacle_to_uneven_groups(unit, device)
        local_room = device.local_mem_size - local_bytes(unit)
        code = driver.generate(unit, self.route, device, plan.launch.uses_groups and not obstacle)
        kernel = self._build(device, code, strategy)
        largest = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
        longest = tuple(device.max_work_item_sizes)
        groups = Groups(largest, longest, obstacle, stack_limit(unit, device), local_room)
        variant = Variant(self.context, kernel, plan, strategy, groups)
        variant.check_local_memory(0)
        self._shared[device].bind(kernel, plan)
        return variant

    def _obstacle_to_uneven_groups(self, unit: Unit, device: cl.Device) -> str | None:
        if self.source.sections.memory_model != "OpenCL":
            return "a shader's work-groups all have one size"
        if not has_uneven_groups(device):
            return f"{device.name.strip()} has no non-uniform work-groups"
        if driver.UNIFORM_GROUPS in self.settings.options:
            return f"the program was built with {driver.UNIFORM_GROUPS}"
        if unit.language and not unit.is_opencl_2:
            return "OpenCL C 1.2 has no non-uniform work-groups; build with -cl-std=CL2.0"
        return None

    def _build(self, device: cl.Device, code: driver.Code, strategy: Strategy) -> cl.Kernel:
        if (device, code) not in self._programs:
            options = driver_options(self.settings.options, device)
            self._programs[device, code] = driver.build(
                self.context, device, code, options, strategy.name, strategy.version
            )
        return cl.Kernel(self._programs[device, code], code.kernel)


def _choose_route(asked: str, devices: Sequence[cl.Device], listing: Listing) -> tuple[str, str]:
    """And why. It goes by what the devices say, since a driver's refusal of IL explains nothing."""
    reason = "it was asked for"
    for device in devices:
        newest = il_version(device)
        if asked == "il" and newest is None:
            raise UnsupportedError(
                f"the driver of {device.name} takes no SPIR-V: use route='auto' or 'source'"
            )
        if asked == "auto":
            if newest is None:
                return "source", "the driver takes no SPIR-V"
            reason = "the driver takes SPIR-V up to {}.{}".format(*newest)
            if not can_bring_down(listing, newest):
                return "source", f"{reason}, which is too old for the module"
    return "il" if asked == "auto" else asked, reason
