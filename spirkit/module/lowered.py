"""Lowering without a device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from opaque_types import Format, Sampler
from spirkit import lowering
from spirkit.backends.llvm import write_llvm
from spirkit.backends.opencl_c import Source, write_opencl_c
from spirkit.codec.declarations import Declarations, Specialization
from spirkit.codec.lift import lift
from spirkit.conversion.target import Target
from spirkit.conversion.vulkan import RUNNABLE
from spirkit.errors import ArgumentError, UnsupportedError
from spirkit.ir.unit import Unit, storage_of
from spirkit.module.module import Module, check_is
from spirkit.strategies import registry
from spirkit.strategies.images import BufferImages
from spirkit.strategies.plan import Bindings, Plan
from spirkit.strategies.plan_file import plans_to_json
from spirkit.strategies.schedule import widenable_group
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
    widen: bool = False,
) -> Lowered:
    """Lower one kernel, or all of them, without a driver.

    `bindings` gives the formats and samplers to specialise on, by argument name or position.
    With `widen`, image kernels are widened for a CPU, and the plan says how to launch them.
    """
    check_is(Module, module)
    source, chosen = module._specialized(constants), registry.find(strategy)
    if kernel is not None:
        module._require(kernel)
    models = source.sections.models
    runnable = [name for name, model in models.items() if model in RUNNABLE]
    names = (runnable or list(models)) if kernel is None else [kernel]
    target, known = target or Target(), Bindings(bindings or {})
    with module._explaining(kernel):
        if widen:
            unit, plans = _widened(module, source, names, target, chosen, known)
        else:
            unit, plans = lowering.lower(source, names, target, chosen, known)
    return Lowered(unit, chosen, plans)


def _widened(
    module: Module,
    source: Declarations,
    names: Sequence[str],
    target: Target,
    strategy: Strategy,
    bindings: Bindings,
) -> tuple[Unit, dict[str, Plan]]:
    """The vectoriser takes one kernel at a time."""
    if not isinstance(strategy.images, BufferImages):
        raise ArgumentError(
            f"widening needs images in buffers: use a strategy such as 'buffer', not {strategy.name!r}"
        )
    if not names:
        raise ArgumentError("the module has no kernel to widen")
    on_a_cpu, units, plans = replace(target, is_cpu=True), [], dict[str, Plan]()
    for name in names:
        group = widenable_group(module._signature(name, source).local_size)
        # Nothing is known of the launches, so two images may be the same.
        wide = replace(bindings, small_images=True, may_widen=True, overlapping=True, group=group)
        unit, plan = lowering.lower(source, [name], on_a_cpu, strategy, wide)
        units.append(unit)
        plans |= plan
    shared = Counter(
        each.origin
        for unit in units
        for each in unit.global_variables()
        if storage_of(each.type) == "CrossWorkgroup"
    )
    if max(shared.values(), default=0) > 1:
        raise UnsupportedError(
            "kernels that share a program-scope variable cannot be widened ahead of time"
        )
    return units[0].absorb(units[1:]), plans
