"""A built program's state: lowers and builds each variant of its kernels once."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from spirkit import lowering
from spirkit.codec.declarations import Specialization
from spirkit.conversion.legality import check_addressing
from spirkit.errors import UnsupportedError
from spirkit.ir.signature import Signature
from spirkit.module import Module
from spirkit.runtime import driver
from spirkit.runtime.targets import device_target, il_version
from spirkit.runtime.variant import Variant
from spirkit.strategies import registry
from spirkit.strategies.plan import Bindings
from spirkit.strategies.strategy import Strategy


class Compiler:
    def __init__(
        self,
        context: cl.Context,
        module: Module,
        strategy: Strategy | None,
        route: str,
        options: Sequence[str],
        constants: Specialization | None,
        specialize: bool,
    ) -> None:
        """A `strategy` of None stands for `auto`."""
        self.context, self.module, self.strategy = context, module, strategy
        self.options, self.specialize = options, specialize
        self.source = module._specialized(constants)
        for device in context.devices:
            check_addressing(self.source.sections.addressing, device_target(device))
            if il_version(device) is None:
                raise UnsupportedError(f"the driver of {device.name} takes no SPIR-V")
        self.route = "il"
        self._variants: dict[Any, Variant] = {}
        self._programs: dict[Any, cl.Program] = {}
        self._lock = threading.Lock()

    def signature(self, kernel: str) -> Signature:
        return self.module._signature(kernel, self.source)

    def strategies(self, device: cl.Device, has_driver_image: bool) -> list[Strategy]:
        """What to try, best first."""
        if self.strategy:
            return [self.strategy]
        if has_driver_image:
            return [registry.find("native")]
        return [strategy for strategy, _ in registry.preferences(device_target(device))]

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
                unit, plans = lowering.lower(
                    self.source, [kernel], device_target(device), strategy, bindings
                )
                program = self._build(device, Module(unit).to_bytes())
                self._variants[key] = Variant(
                    self.context, cl.Kernel(program, kernel), plans[kernel], strategy
                )
            return self._variants[key]

    def _build(self, device: cl.Device, code: bytes) -> cl.Program:
        """Variants often have the same code: `native`'s does not depend on a sampler."""
        if (device, code) not in self._programs:
            self._programs[device, code] = driver.build(self.context, device, code, self.options)
        return self._programs[device, code]
