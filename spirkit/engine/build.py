"""The engine's compiling half: a program, a device and a key go in, and code and a plan come out.

All of these can be pickled, so the work can be done in another process.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from opaque_types import Format, Sampler
from spirkit import lowering
from spirkit.analysis.groups import local_bytes
from spirkit.analysis.private_arrays import array_bytes
from spirkit.backends.opencl_c import UNWRITTEN, write_opencl_c
from spirkit.base.variables import SKIP, skipped_kernels
from spirkit.codec.declarations import Declarations
from spirkit.codec.listing import LATEST_VERSION, LLVM_BACK_END, TRANSLATOR
from spirkit.conversion.legality import check_addressing
from spirkit.conversion.target import Target
from spirkit.conversion.vulkan import RUNNABLE, check_runnable
from spirkit.conversion.workarounds import Workaround
from spirkit.engine import cache, delegation
from spirkit.engine.code import (
    NO_OPTIMISER,
    RELAXING,
    UNIFORM_GROUPS,
    Code,
    choose_route,
    driver_options,
    generate,
)
from spirkit.engine.device import Device
from spirkit.engine.settings import Settings
from spirkit.engine.source import module_of
from spirkit.engine.source_lines import AS_WRITTEN, fault_in_source
from spirkit.errors import Error, UnsupportedError
from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type
from spirkit.ir.unit import Unit
from spirkit.lowering.job import Checking, verifies_passes
from spirkit.lowering.rehearsal import LaunchFacts, Rehearsal
from spirkit.module import Module
from spirkit.plan.key import RUNTIME, Launcher, VariantKey
from spirkit.plan.plan import ArgumentPlan, Plan
from spirkit.plan.schedule import Scale
from spirkit.strategies import registry
from spirkit.strategies.applying import driver_images
from spirkit.strategies.strategy import Strategy, build_options_of

_Result = TypeVar("_Result")
FOR_ANY_ARGUMENTS = VariantKey(small_images=True, scale=Scale.PLAIN, mipmaps=())


class MemoryUse(NamedTuple):
    """The bytes of a work-group's local variables, and of a work-item's private arrays."""

    local: int
    private: int

    @classmethod
    def of(cls, unit: Unit) -> MemoryUse:
        return cls(local_bytes(unit), array_bytes(unit))


class Compiled(NamedTuple):
    """One variant of a kernel."""

    code: Code
    plan: Plan
    memory: MemoryUse
    obstacle_to_uneven_groups: str | None
    as_written: Code | None = None
    """The user's source, where nothing calls for lowering. `code` serves if a driver refuses it."""


class Build:
    """A module with all that was asked of it, for the devices of one context."""

    def __init__(
        self,
        module: Module,
        devices: Sequence[Device],
        strategy: Strategy | None = None,
        settings: Settings | None = None,
    ) -> None:
        """A `strategy` of None stands for `auto`."""
        self.module, self.devices, self.strategy = module, tuple(devices), strategy
        self.settings = settings or Settings()
        self.source = module.specialized(self.settings.constants)
        _check_is_runnable(self.source, devices)
        self.route, self.route_reason = choose_route(self.settings.route, devices, module.listing)
        self._rehearsals: dict[str, Rehearsal] = {}
        self._outcomes: dict[Device, dict[str, Plan | Error]] = {}
        self._variants: dict[object, tuple[Strategy, dict[VariantKey, Compiled]]] = {}
        """By kernel, device and the id of the strategy, and then by the facts that selected each."""

    def __reduce__(self) -> tuple[object, ...]:
        return Build, (self.module, self.devices, self.strategy, self.settings)

    def signature(self, kernel: str) -> Signature:
        return self.module.signature_of(kernel, self.source)

    def target(self, device: Device) -> Target:
        target = replace(device.target, narrow_doubles=self.settings.narrow_doubles)
        target = target.without(self.settings.without)
        if self.route == "source":
            return replace(target.without(UNWRITTEN), version=LATEST_VERSION, extensions=None)
        return target

    def first_choice(self, device: Device) -> Strategy:
        return self.strategy or registry.preferences(device.target)[0][0]

    # One kernel

    def key_for(
        self,
        signature: Signature,
        device: Device,
        strategy: Strategy,
        known: Mapping[int, Format | Sampler],
    ) -> VariantKey:
        """The facts that follow from a launch's formats and samplers, which go by position."""
        if strategy.images:
            bound = known if self.settings.specialize else {}
        else:
            bound = driver_images.worth_binding(signature, known, device.target)
        if self.settings.checks and not strategy.images:
            bound = {**bound, **{i: e for i, e in known.items() if isinstance(e, Sampler)}}
        formats = {index: each for index, each in known.items() if isinstance(each, Format)}
        signs = {i: f.type.kind == "signed" for i, f in formats.items() if f.type.integer}
        return VariantKey(bound=tuple(bound.items()), signs=tuple(signs.items()))

    def compile(self, kernel: str, device: Device, strategy: Strategy, key: VariantKey) -> Compiled:
        """Keys that agree in the facts that select a variant get the same object."""
        _, made = self._variants.setdefault((kernel, device, id(strategy)), (strategy, {}))
        for facts, compiled in made.items():
            if key.only(compiled.plan.selected_by) == facts:
                return compiled
        compiled = self._new_variant(kernel, device, strategy, key)
        return made.setdefault(key.only(compiled.plan.selected_by), compiled)

    def _new_variant(
        self, kernel: str, device: Device, strategy: Strategy, key: VariantKey
    ) -> Compiled:
        def variant() -> Compiled:
            return self._compile(kernel, device, strategy, key)

        again = partial(self.lower, [kernel], device, strategy, key)
        with self._explaining(kernel, lambda source: self._write(again(source=source)[0])):
            compiled = self._remembered(variant, device, strategy, kernel, key)
        # A struct is a type by its identity, so the plan gets those of this process.
        signature = self.signature(kernel)
        arguments = (ArgumentPlan(a, key.bound_to(signature, i)) for i, a in enumerate(signature))
        plan = replace(compiled.plan, arguments=tuple(arguments))
        options = driver_options(self.settings.options, device.target)
        if plan.optimiser is not None:
            options = [each for each in options if each != NO_OPTIMISER]
            options += [] if plan.optimiser else [NO_OPTIMISER]
        options += build_options_of(strategy, self.target(device))
        is_lowered = key.widening or self._reason_to_lower(device, strategy, [plan])
        as_written = None if is_lowered else self._as_written(kernel)
        code = compiled.code.with_options(*options)._replace(salt=(strategy.name, strategy.version))
        return compiled._replace(code=code, plan=plan, as_written=as_written)

    def lower(
        self,
        kernels: Sequence[str],
        device: Device,
        strategy: Strategy,
        key: VariantKey,
        launcher: Launcher = RUNTIME,
        source: Declarations | None = None,
        observe: lowering.Observer = lambda stage, unit: None,
    ) -> tuple[Unit, dict[str, Plan]]:
        """Another `source` is the same program with its lines, compiled to locate a fault."""
        return lowering.lower(
            source or self.source,
            kernels,
            self.target(device),
            strategy,
            key,
            launcher=launcher,
            optimises=NO_OPTIMISER not in self.settings.options,
            is_relaxed=not RELAXING.isdisjoint(self.settings.options),
            checking=self._checking if launcher.is_spirkits else Checking.NONE,
            observe=observe,
        )

    @property
    def _checking(self) -> Checking:
        if not self.settings.checks:
            return Checking.NONE
        is_llvms = self.module.listing.generator >> 16 in (TRANSLATOR, LLVM_BACK_END)
        is_as_written = not is_llvms or set(AS_WRITTEN) <= set(self.settings.options)
        return Checking.AS_WRITTEN if is_as_written else Checking.OPTIMISED

    def why_untried(self, kernel: str) -> str:
        """Why it gets no trials whatever its launch, as a clause. Empty if it may get some."""
        types = (each.ir_type for each in self.signature(kernel))
        has_images = any(map(image_type, types))
        reasons = {
            f"it is named in {SKIP}": kernel in skipped_kernels(),
            "it is checked": self.settings.checks,
            "the device is no CPU": not all(each.target.is_cpu for each in self.devices),
            "the driver's own lanes are faster": not all(
                each.target.gains_from_lowering for each in self.devices
            ),
            "its strategy is not 'buffer'": not all(
                registry.is_built_in(each) and (each.name == "buffer" or not has_images)
                for each in map(self.first_choice, self.devices)
            ),
            "the device lacks the types for lanes": any(
                self.first_choice(each).lanes(each.target) == 1 for each in self.devices
            ),
            "it is not specialised": not self.settings.specialize,
            f"it is built with {NO_OPTIMISER}": NO_OPTIMISER in self.settings.options,
        }
        return next((reason for reason, holds in reasons.items() if holds), "")

    def memory_use(self, kernel: str, device: Device) -> MemoryUse:
        """The memory that the kernel uses as it is written, before any lowering."""

        def memory_use() -> MemoryUse:
            return MemoryUse.of(lowering.as_kernels(self.source, [kernel], self.target(device)))

        with self.module.explaining(kernel):
            return self._remembered(memory_use, device, self.first_choice(device), kernel)

    def rehearsal(self, kernel: str, device: Device) -> Rehearsal:
        if kernel not in self._rehearsals:
            with self.module.explaining(kernel):
                self._rehearsals[kernel] = Rehearsal(self.source, kernel, self.target(device))
        return self._rehearsals[kernel]

    def rehearse(self, kernel: str, device: Device, facts: LaunchFacts) -> None:
        """Raises the mistake that a launch with these facts is certain to make, if there is one."""
        rehearsal, target = self.rehearsal(kernel, device), self.target(device)
        with self._explaining(kernel, lambda lines: Rehearsal(lines, kernel, target).check(facts)):
            rehearsal.check(facts)

    # The whole program

    def outcomes(self, device: Device) -> dict[str, Plan | Error]:
        """For each kernel, its plan or what keeps it from being lowered, ahead of any launch."""
        strategy, kernels = self.first_choice(device), list(self.module.kernels)

        def plans(
            names: list[str],
            key: VariantKey,
            launcher: Launcher,
            source: Declarations | None = None,
        ) -> dict[str, Plan]:
            unit, found = self.lower(names, device, strategy, key, launcher, source)
            self._write(unit)
            return found

        def alone(kernel: str) -> Plan | Error:
            step = partial(plans, [kernel], FOR_ANY_ARGUMENTS, RUNTIME)
            try:
                with self._explaining(kernel, step):
                    return step()[kernel]
            except Error as error:
                return error

        def every_outcome() -> dict[str, Plan | Error]:
            try:  # At once is quickest, but may refuse what a launch would not.
                return {**plans(kernels, VariantKey(), Launcher())}
            except Error:
                return {kernel: alone(kernel) for kernel in kernels}

        if device not in self._outcomes:
            self._outcomes[device] = self._remembered(every_outcome, device, strategy)
        return self._outcomes[device]

    def can_be_left_to_the_driver(self) -> bool:
        """Whether the driver can have the whole program, with its launches.

        It also gets one without images that cannot be lowered.
        """
        for device in self.devices:
            strategy = self.first_choice(device)
            if delegation.reason_in_module(self.module, strategy, self.settings):
                return False
            plans = [each for each in self.outcomes(device).values() if isinstance(each, Plan)]
            if len(plans) < len(self.module.kernels):
                return True
            reason = self._reason_to_lower(device, strategy, plans, delegation.BORNE_BY_HOSTS)
            if reason or self._may_overflow_the_stack(device):
                return False
        return True

    def _may_overflow_the_stack(self, device: Device) -> bool:
        """Whether a kernel needs work-groups of spirkit's choice, even if it runs as written."""
        if device.stack_bytes is None:
            return False
        needs = (self.memory_use(kernel, device).private for kernel in self.module.kernels)
        return any(device.stack_limit(each) is not None for each in needs)

    def _reason_to_lower(
        self,
        device: Device,
        strategy: Strategy,
        plans: Sequence[Plan],
        borne: Collection[Workaround] = (),
    ) -> str | None:
        module, settings, target = self.module, self.settings, self.target(device)
        reasons = [delegation.reason_on_device(module, settings, p, target, borne) for p in plans]
        first = delegation.reason_in_module(module, strategy, settings)
        return next(filter(None, [first, *reasons]), None)

    def _as_written(self, kernel: str) -> Code | None:
        """The user's source, or None if it may no longer be what the module was made from."""
        recipe = self.settings.recipe
        try:
            if not recipe or not recipe.is_plain():
                return None
            # A file that it includes may have been edited since.
            if module_of(recipe.compile().binary).digest != self.module.digest:
                return None
            text, options = recipe.for_a_driver()
        except (Error, OSError):
            return None
        # The module stands for the files that the source includes.
        return Code(text, kernel, ("-w", *options), is_the_users=True, salt=self.module.digest)

    def _compile(
        self, kernel: str, device: Device, strategy: Strategy, key: VariantKey
    ) -> Compiled:
        unit, plans = self.lower([kernel], device, strategy, key)
        plan, memory = plans[kernel], MemoryUse.of(unit)
        obstacle = self._obstacle_to_uneven_groups(unit, device)
        is_uneven = plan.launch.uses_groups and plan.launch.lanes == 1 and not obstacle
        code = generate(unit, self.route, device, is_uneven)
        return Compiled(code, replace(plan, arguments=()), memory, obstacle)

    def _write(self, unit: Unit) -> None:
        """The back end for OpenCL C refuses some instructions that lowering lets through."""
        if self.route == "source":
            write_opencl_c(unit)

    def _explaining(
        self, kernel: str, step: Callable[[Declarations], object]
    ) -> AbstractContextManager[None]:
        """An error gets the line of the source at which `step` fails."""
        return self.module.explaining(kernel, partial(fault_in_source, self.settings.recipe, step))

    def cache_entry(self, device: Device, *key: object) -> Path:
        """For something that follows from the module, its settings, the device and this key."""
        target = self.target(device)
        facts = [getattr(target, field.name) for field in fields(target)]
        return cache.entry_for(
            key,
            (self.module.digest, self.settings.constants, self.settings.options, self.route),
            self.settings.checks,
            [sorted(each) if isinstance(each, frozenset) else each for each in facts],
            (device.opencl_version, device.has_uneven_groups, cache.own_code()),
        )

    def _remembered(
        self, compute: Callable[[], _Result], device: Device, strategy: Strategy, *key: object
    ) -> _Result:
        """An earlier process's result, if any. A plugin may be edited, so it is always asked."""
        if not registry.is_built_in(strategy) or verifies_passes():
            return compute()
        entry = self.cache_entry(device, compute.__name__, strategy.name, *key)
        result: _Result | None = cache.recall(entry)
        if result is None:
            cache.keep(entry, result := compute())
        return result

    def _obstacle_to_uneven_groups(self, unit: Unit, device: Device) -> str | None:
        if self.source.sections.memory_model != "OpenCL":
            return "a shader's work-groups all have one size"
        if not device.has_uneven_groups:
            return f"{device.target.name} has no non-uniform work-groups"
        if UNIFORM_GROUPS in self.settings.options:
            return f"the program was built with {UNIFORM_GROUPS}"
        if unit.language and not unit.is_opencl_2:
            return "OpenCL C 1.2 has no non-uniform work-groups; build with -cl-std=CL2.0"
        return None


def _check_is_runnable(source: Declarations, devices: Sequence[Device]) -> None:
    sections = source.sections
    if not set(sections.models.values()) & set(RUNNABLE):
        for name, model in sections.models.items():
            check_runnable(name, model)
    if sections.has_mode("Initializer"):
        raise UnsupportedError(
            "spirkit cannot run the module's initializer, a kernel with the execution mode "
            "Initializer"
        )
    for device in devices:
        check_addressing(sections.addressing, device.target)
