"""Lowering without a device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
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
from spirkit.lowering.rehearsal import LaunchFacts, Rehearsal
from spirkit.module.module import Module, check_is
from spirkit.plan.key import Launcher, VariantKey
from spirkit.plan.plan import Plan
from spirkit.strategies import registry
from spirkit.strategies.applying.mistakes import may_be_mistaken
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.plan_file import Vendor, plans_to_json
from spirkit.strategies.strategy import Strategy, build_options_of, passes_of


class Lowered:
    """What lowering gives: a module, and for each kernel how to pass its arguments."""

    def __init__(
        self,
        unit: Unit,
        strategy: Strategy,
        plans: Mapping[str, Plan],
        vendor: Vendor | None = None,
    ) -> None:
        self.module = Module(unit)
        self.strategy = strategy
        self.plans = plans
        self._address_bits, self._vendor = unit.size_type.width, vendor or Vendor()
        has_extended = any(unit.provided.values())
        self._with_calls = Module(replace(unit, provided={})) if has_extended else self.module
        """Only SPIR-V has a vendor's extended instructions."""

    def opencl_c(self) -> str:
        return self._source.text

    def llvm(self, optimize: bool = False, spir_1_2: bool = False) -> str:
        """LLVM IR for `spir64`. With `spir_1_2`, images are pointers and samplers are `i32`."""
        with self._with_calls.explaining():
            return write_llvm(self._lift(), optimize, spir_1_2, self._vendor.opaque_types).text

    def plan_json(self, language: str = "spirv") -> str:
        """The binding plans in their stored form, for the code in this language."""
        symbols = self._source.symbols if language == "opencl-c" else {}
        if language == "llvm":
            symbols = write_llvm(self._lift()).symbols
        return plans_to_json(self.plans, self.strategy, self._address_bits, symbols, self._vendor)

    def _lift(self) -> Unit:
        """A back end changes its unit, so each gets its own."""
        return lift(self._with_calls.declarations)

    @cached_property
    def _source(self) -> Source:
        with self._with_calls.explaining():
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
    mipmaps: Collection[int | str] | None = None,
) -> Lowered:
    """Lower one kernel, or all of them, without a driver.

    `bindings` gives the formats and samplers to specialise on, by argument name or position.
    With `widen`, image kernels are widened for a CPU, and the plan says how to launch them.
    `mipmaps` are the images with several levels: by default those that a kernel accesses at a
    level, and none of a shader's.
    """
    check_is(Module, module)
    source, chosen = module.specialized(constants), registry.find(strategy)
    if kernel is not None:
        module.require_kernel(kernel)
    models = source.sections.models
    runnable = [name for name, model in models.items() if model in RUNNABLE]
    names = (runnable or list(models)) if kernel is None else [kernel]
    if mipmaps is None and source.sections.memory_model != "OpenCL":
        mipmaps = ()
    if mipmaps is not None:
        mipmaps = (mipmaps,) if isinstance(mipmaps, str) else tuple(mipmaps)
    target, key = (
        target or Target(),
        VariantKey(bound=tuple((bindings or {}).items()), mipmaps=mipmaps),
    )
    with module.explaining(kernel):
        if widen:
            unit, plans = _widened(module, source, names, target, chosen, key)
        else:
            unit, plans = lowering.lower(source, names, target, chosen, key)
        for plan in plans.values():
            _refuse_certain_mistakes(source, plan, target)
    return Lowered(unit, chosen, plans, _vendors_parts(module, unit, chosen, target))


def _refuse_certain_mistakes(source: Declarations, plan: Plan, target: Target) -> None:
    """Those that every launch with the given bindings would make."""
    bound = {index: each.bound for index, each in enumerate(plan.arguments) if each.bound}
    if bound and may_be_mistaken(plan, bound):
        Rehearsal(source, plan.kernel, target).check(LaunchFacts(bound))


def _vendors_parts(original: Module, lowered: Unit, strategy: Strategy, target: Target) -> Vendor:
    def opaque_tags(module: Module) -> set[str]:
        records = module.listing.records
        return {each.operands[0] for each in records if each.entry.name == "TypeOpaque"}

    calls = [
        {"name": name, "type": str(function.signature), "instruction": lowered.provided[name]}
        for name, function in lowered.imports().items()
        if name in lowered.provided
    ]
    passes = [
        {"name": getattr(each, "__name__", repr(each)), "point": point}
        for point, listed in passes_of(strategy, target).items()
        for each in listed
    ]
    is_plugin = not registry.is_built_in(strategy)
    types = sorted(opaque_tags(Module(lowered)) - opaque_tags(original)) if is_plugin else []
    return Vendor(build_options_of(strategy, target), calls, types, passes)


def _widened(
    module: Module,
    source: Declarations,
    names: Sequence[str],
    target: Target,
    strategy: Strategy,
    key: VariantKey,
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
        group = module.signature_of(name, source).local_size
        wide = replace(key, small_images=True, group=group)
        unit, plan = lowering.lower(
            source, [name], on_a_cpu, strategy, wide, launcher=Launcher(follows_schedules=True)
        )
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
