"""A built program's state: lowers and builds each variant of its kernels once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyopencl as cl

from spirkit import lowering
from spirkit.analysis.groups import local_bytes
from spirkit.backends.opencl_c import UNWRITTEN, write_opencl_c
from spirkit.codec.declarations import Declarations, Specialization
from spirkit.codec.listing import LATEST_VERSION, Listing
from spirkit.conversion.legality import check_addressing
from spirkit.conversion.target import Target
from spirkit.conversion.versions import can_bring_down
from spirkit.conversion.vulkan import RUNNABLE, check_runnable
from spirkit.engine import cache
from spirkit.engine.as_written import AsWritten, needs_lowering
from spirkit.engine.source import Recipe, driver_options
from spirkit.engine.source_lines import fault_in_source
from spirkit.errors import Error, UnsupportedError
from spirkit.ir.signature import Signature
from spirkit.ir.unit import Unit
from spirkit.lowering.job import verifies_passes
from spirkit.lowering.rehearsal import Rehearsal
from spirkit.module import Module
from spirkit.plan.key import RUNTIME, VariantKey
from spirkit.plan.plan import ArgumentPlan, Plan
from spirkit.plan.schedule import Scale
from spirkit.runtime.device import driver
from spirkit.runtime.device.adapter import DriverProgram
from spirkit.runtime.device.shared import SharedBuffers
from spirkit.runtime.device.stack import array_bytes, stack_limit
from spirkit.runtime.device.targets import device_target, has_uneven_groups, il_version
from spirkit.runtime.launching.geometry import Groups
from spirkit.runtime.launching.variant import Variant
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy, build_options_of

_Result = TypeVar("_Result")
_UNBOUND = VariantKey(small_images=True, scale=Scale.PLAIN, mipmaps=())


class Settings(NamedTuple):
    """What the user asked of a program, besides a strategy."""

    route: str
    specialize: bool
    narrow_doubles: bool
    options: Sequence[str] = ()
    constants: Specialization | None = None
    recipe: Recipe | None = None
    may_be_left_as_written: bool = True
    without: Sequence[str] = ()
    """Capabilities that lowering is to stand in for, whether or not the device has them."""


class MemoryUse(NamedTuple):
    local: int
    private: int
    """Both in bytes."""


class _Lowered(NamedTuple):
    code: driver.Code
    plan: Plan
    """Without its arguments, whose types belong to this process."""
    obstacle_to_uneven_groups: str | None
    memory: MemoryUse
    is_needed: bool
    """If not, the driver can be left with the source."""


class Compiler:
    def __init__(
        self, context: cl.Context, module: Module, strategy: Strategy | None, settings: Settings
    ) -> None:
        """A `strategy` of None stands for `auto`."""
        self.context, self.module, self.strategy = context, module, strategy
        self.settings = settings
        self.source = module.specialized(settings.constants)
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
        self._variants: dict[Any, dict[VariantKey, Variant]] = {}
        self._rehearsals: dict[str, Rehearsal] = {}
        self._programs: dict[Any, DriverProgram] = {}
        is_left_to_us = (
            strategy is None and settings.route == "auto" and settings.may_be_left_as_written
        )
        self._as_written = AsWritten(module, settings.recipe if is_left_to_us else None)
        self._lock = threading.Lock()

    def signature(self, kernel: str) -> Signature:
        return self.module.signature_of(kernel, self.source)

    def target(self, device: cl.Device) -> Target:
        target = replace(device_target(device), narrow_doubles=self.settings.narrow_doubles)
        target = target.without(self.settings.without)
        if self.route == "source":
            return replace(target.without(UNWRITTEN), version=LATEST_VERSION, extensions=None)
        return target

    def variant(
        self, kernel: str, device: cl.Device, strategy: Strategy, key: VariantKey
    ) -> Variant:
        with self._lock, self._explaining(kernel, device, strategy, key):
            built = self._variants.setdefault((kernel, device, id(strategy)), {})
            for facts, variant in built.items():
                if key.only(variant.plan.selected_by) == facts:
                    return variant
            variant = self._new_variant(kernel, device, strategy, key)
            return built.setdefault(key.only(variant.plan.selected_by), variant)

    def general_variant(self, kernel: str, device: cl.Device) -> Variant:
        """For any formats and samplers. It is the only one of a kernel without images."""
        return self.variant(kernel, device, self.first_choice(device), _UNBOUND)

    def rehearsal(self, kernel: str, device: cl.Device) -> Rehearsal:
        with self._lock, self.module.explaining(kernel):
            if kernel not in self._rehearsals:
                self._rehearsals[kernel] = Rehearsal(self.source, kernel, self.target(device))
            return self._rehearsals[kernel]

    def first_choice(self, device: cl.Device) -> Strategy:
        return self.strategy or registry.preferences(device_target(device))[0][0]

    def check(self, device: cl.Device) -> None:
        """Raises what would keep any kernel from being lowered, ahead of its first launch."""
        strategy, names = self.first_choice(device), list(self.module.kernels)

        def lower_all() -> bool:
            try:  # At once is quickest, but may refuse what a launch would not.
                self._generate(names, device, strategy, VariantKey(), self.source)
            except Error:
                for name in names:
                    with self._explaining(name, device, strategy, _UNBOUND):
                        self._generate([name], device, strategy, _UNBOUND, self.source)
            return True

        self._remembered(lower_all, device, strategy)

    def memory_use(self, kernel: str, device: cl.Device) -> MemoryUse:
        """As the kernel is written."""

        def measure() -> MemoryUse:
            unit = lowering.as_kernels(self.source, [kernel], self.target(device))
            return MemoryUse(local_bytes(unit), array_bytes(unit))

        with self.module.explaining(kernel):
            return self._remembered(measure, device, self.first_choice(device), kernel)

    def _new_variant(
        self, name: str, device: cl.Device, strategy: Strategy, key: VariantKey
    ) -> Variant:
        def lower() -> _Lowered:
            return self._lower(name, device, strategy, key)

        lowered = self._remembered(lower, device, strategy, name, key)
        code, plan, obstacle, memory, is_needed = lowered
        signature = self.signature(name)
        arguments = (ArgumentPlan(a, key.bound_to(signature, i)) for i, a in enumerate(signature))
        plan = replace(plan, arguments=tuple(arguments))
        build = partial(self._build, device, strategy)
        as_written = None if is_needed else self._as_written.kernel(signature, device, build)
        kernel = as_written or build(code)
        groups = Groups(
            kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device),
            tuple(device.max_work_item_sizes),
            obstacle,
            stack_limit(memory.private, device),
            device.local_mem_size - memory.local,
        )
        variant = Variant(self.context, kernel, plan, strategy, groups)
        variant.is_as_written = as_written is not None
        variant.check_local_memory(0)
        self._shared[device].bind(kernel, plan)
        return variant

    def _lower(self, name: str, device: cl.Device, strategy: Strategy, key: VariantKey) -> _Lowered:
        unit, plans = lowering.lower(
            self.source,
            [name],
            self.target(device),
            strategy,
            key,
            launcher=RUNTIME,
            optimises="-cl-opt-disable" not in self.settings.options,
        )
        plan, obstacle = plans[name], self._obstacle_to_uneven_groups(unit, device)
        memory = MemoryUse(local_bytes(unit), array_bytes(unit))
        is_uneven = plan.launch.uses_groups and plan.launch.lanes == 1 and not obstacle
        is_needed = (
            self.module.takes_images
            or not registry.is_built_in(strategy)
            or needs_lowering(self.source.sections, plan, self.target(device))
        )
        code = driver.generate(unit, self.route, device, is_uneven)
        if not plan.is_optimised:
            code = code._replace(options=(*code.options, "-cl-opt-disable"))
        return _Lowered(code, replace(plan, arguments=()), obstacle, memory, is_needed)

    def _explaining(
        self, kernel: str, device: cl.Device, strategy: Strategy, key: VariantKey
    ) -> AbstractContextManager[None]:
        again = partial(self._generate, [kernel], device, strategy, key)
        return self.module.explaining(kernel, partial(fault_in_source, self.settings.recipe, again))

    def _generate(
        self,
        names: list[str],
        device: cl.Device,
        strategy: Strategy,
        key: VariantKey,
        source: Declarations,
    ) -> None:
        launcher = RUNTIME if len(names) == 1 and key != VariantKey() else None
        unit, _ = lowering.lower(
            source,
            names,
            self.target(device),
            strategy,
            key,
            launcher=launcher,
            optimises="-cl-opt-disable" not in self.settings.options,
        )
        if self.route == "source":
            write_opencl_c(unit)

    def _remembered(
        self, compute: Callable[[], _Result], device: cl.Device, strategy: Strategy, *key: object
    ) -> _Result:
        """From an earlier process. A plugin may have been edited since, so it is always asked."""
        if not registry.is_built_in(strategy) or verifies_passes():
            return compute()
        target = self.target(device)
        facts = [getattr(target, field.name) for field in fields(target)]
        entry = cache.entry_for(
            (compute.__name__, strategy.name, *key),
            (self.module.digest, self.settings.constants, self.settings.options, self.route),
            [sorted(each) if isinstance(each, frozenset) else each for each in facts],
            (device.version, has_uneven_groups(device), cache.own_code()),
        )
        result: _Result | None = cache.recall(entry)
        if result is None:
            cache.keep(entry, result := compute())
        return result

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

    def _build(self, device: cl.Device, strategy: Strategy, code: driver.Code) -> cl.Kernel:
        key = device, code.content, code.options
        if key not in self._programs:
            options = driver_options(self.settings.options, device)
            options += build_options_of(strategy, self.target(device))
            # The module stands for the files that a user's source includes.
            salt = self.module.digest if code.is_the_users else (strategy.name, strategy.version)
            self._programs[key] = driver.build(self.context, device, code, options, salt)
        return cl.Kernel(self._programs[key], code.kernel)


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
