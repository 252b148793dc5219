"""Lowering without a device."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from opaque_types import Format, Sampler
from spirkit import lowering
from spirkit.backends.llvm import write_llvm
from spirkit.backends.opencl_c import Source, write_opencl_c
from spirkit.codec.declarations import Specialization
from spirkit.codec.lift import lift
from spirkit.conversion.target import Target
from spirkit.conversion.vulkan import RUNNABLE
from spirkit.ir.unit import Unit
from spirkit.module.module import Module, check_is
from spirkit.strategies import registry
from spirkit.strategies.plan import Bindings, Plan
from spirkit.strategies.plan_file import plans_to_json
from spirkit.strategies.strategy import Strategy


class Lowered:
    """What lowering gives: a module, and for each kernel how to pass its arguments."""

    def __init__(self, unit: Unit, strategy: Strategy, plans: Mapping[str, Plan]) -> None:
        self.module = Module(unit)
        self.strategy = strategy
        self.plans = plans
        self._address_bits = unit.size_type.width

    def opencl_c(self) -> str:
        return self._source.text

    def llvm(self, optimize: bool = False, spir_1_2: bool = False) -> str:
        """LLVM IR for `spir64`. With `spir_1_2`, images are pointers and samplers are `i32`."""
        with self.module._explaining():
            return write_llvm(self._lift(), optimize, spir_1_2).text

    def plan_json(self, language: str = "spirv") -> str:
        """The binding plans in their stored form, for the code in this language."""
        symbols = self._source.symbols if language == "opencl-c" else {}
        if language == "llvm":
            symbols = write_llvm(self._lift()).symbols
        return plans_to_json(self.plans, self.strategy, self._address_bits, symbols)

    def _lift(self) -> Unit:
        """A back end changes its unit, so each gets its own."""
        return lift(self.module._declarations)

    @cached_property
    def _source(self) -> Source:
        with self.module._explaining():
            return write_opencl_c(self._lift())


def lower(
    module: Module,
    kernel: str | None = None,
    *,
    target: Target | None = None,
    strategy: str | Strategy = "native",
    bindings: Mapping[int | str, Format | Sampler] | None = None,
    constants: Specialization | None = None,
) -> Lowered:
    """Lower one kernel, or all of them, without a driver.

    `bindings` gives the formats and samplers to specialise on, by argument name or position.
    """
    check_is(Module, module)
    source, chosen = module._specialized(constants), registry.find(strategy)
    if kernel is not None:
        module._require(kernel)
    models = source.sections.models
    runnable = [name for name, model in models.items() if model in RUNNABLE]
    names = (runnable or list(models)) if kernel is None else [kernel]
    with module._explaining(kernel):
        unit, plans = lowering.lower(
            source, names, target or Target(), chosen, Bindings(bindings or {})
        )
    return Lowered(unit, chosen, plans)
