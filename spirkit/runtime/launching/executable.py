"""A build on a context: has the driver build each variant that the engine compiles, once."""

from __future__ import annotations

import threading
from contextlib import suppress

import pyopencl as cl

from spirkit.engine.build import FOR_ANY_ARGUMENTS, Build, Compiled, MemoryUse
from spirkit.engine.code import Code
from spirkit.engine.findings import Wordings
from spirkit.engine.settings import Settings
from spirkit.errors import Error
from spirkit.module import Module
from spirkit.plan.key import VariantKey
from spirkit.plan.plan import ArgumentPlan, Given, Launch, Plan
from spirkit.runtime.device import driver
from spirkit.runtime.device.adapter import DriverProgram
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.shared import SharedBuffers
from spirkit.runtime.launching.geometry import Groups
from spirkit.runtime.launching.reports import remark
from spirkit.runtime.launching.variant import Variant
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy


class Executable:
    def __init__(
        self, context: cl.Context, module: Module, strategy: Strategy | None, settings: Settings
    ) -> None:
        devices = [*map(describe_device, context.devices)]
        self.context, self.build = context, Build(module, devices, strategy, settings)
        self._shared = {device: SharedBuffers(context, device) for device in context.devices}
        self._variants: dict[tuple[cl.Device, int], Variant] = {}
        """By device and the id of the `Compiled`, which the build keeps."""
        self._programs: dict[object, DriverProgram] = {}
        self._driver_takes_the_source = True
        self._lock = threading.Lock()

    @property
    def variants(self) -> list[Variant]:
        return [*self._variants.values()]

    def variant(
        self, kernel: str, device: cl.Device, strategy: Strategy, key: VariantKey
    ) -> Variant:
        with self._lock:
            compiled = self.build.compile(kernel, describe_device(device), strategy, key)
            if (device, id(compiled)) not in self._variants:
                with self.build.module.explaining(kernel):
                    self._variants[device, id(compiled)] = self._load(compiled, device, strategy)
            return self._variants[device, id(compiled)]

    def general_variant(self, kernel: str, device: cl.Device) -> Variant:
        """The variant for any formats and samplers. A kernel without images has no other."""
        strategy = self.build.first_choice(describe_device(device))
        return self.variant(kernel, device, strategy, FOR_ANY_ARGUMENTS)

    def as_the_driver_has_it(self, code: Code, device: cl.Device) -> Variant:
        """A kernel of this build's that the driver makes of other code, with the user's arguments."""
        signature = self.build.signature(code.kernel)
        arguments = tuple(ArgumentPlan(each, None) for each in signature)
        plan = Plan(code.kernel, arguments, tuple(map(Given, range(len(signature)))), Launch())
        compiled = Compiled(code, plan, MemoryUse(0, 0), None)
        variant = self._load(compiled, device, registry.find("native"))
        variant.is_as_written = True
        return variant

    def _load(self, compiled: Compiled, device: cl.Device, strategy: Strategy) -> Variant:
        as_written = self._as_written(compiled, device)
        code = compiled.as_written if as_written and compiled.as_written else compiled.code
        kernel = as_written or self._kernel(code, device)
        groups = Groups(
            kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device),
            tuple(device.max_work_item_sizes),
            compiled.obstacle_to_uneven_groups,
            describe_device(device).stack_limit(compiled.memory.private),
            device.local_mem_size - compiled.memory.local,
        )
        variant = Variant(self.context, kernel, code, compiled.plan, strategy, groups)
        variant.is_as_written = as_written is not None
        if checks := compiled.plan.checks:
            variant.wordings = Wordings.of(compiled.plan.kernel, checks, self.build.module)
            for text in variant.wordings.remarks:
                remark(text)
        variant.check_local_memory(0)
        self._shared[device].bind(kernel, compiled.plan)
        return variant

    def _as_written(self, compiled: Compiled, device: cl.Device) -> cl.Kernel | None:
        if compiled.as_written is None or not self._driver_takes_the_source:
            return None
        with suppress(cl.Error, Error):
            kernel = self._kernel(compiled.as_written, device)
            if kernel.num_args == len(compiled.plan.arguments):
                return kernel
        self._driver_takes_the_source = False
        return None

    def program_of(self, code: Code, device: cl.Device) -> DriverProgram:
        key = device, code.content, code.options
        if key not in self._programs:
            self._programs[key] = driver.build(self.context, device, code)
        return self._programs[key]

    def _kernel(self, code: Code, device: cl.Device) -> cl.Kernel:
        return cl.Kernel(self.program_of(code, device), code.kernel)
