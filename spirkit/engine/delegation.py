"""Decides what is left to the driver as it was written, for `Program` and the layer alike.

A driver does at least as well on the source as on what another optimiser made of it. So a kernel
is lowered only for one of the reasons here, or after the driver has refused it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.engine.device import Device
from spirkit.engine.settings import Settings
from spirkit.module import Module
from spirkit.plan.plan import Given, Plan
from spirkit.strategies.strategy import Strategy

_CHANGING_HOOKS = ("passes", "patterns", "convert_type", "build_options")
_DECLARED_IN_PASSING = {"GenericPointer", "ImageBasic", "LiteralSampler"}
"""clang declares these for a null pointer or an unused sampler. A driver refuses any real use."""
_NOT_MET_BY_SOURCE = {
    Workaround.MARK_LIFETIMES_OF_ARRAYS,
    Workaround.STATE_ALIGNMENTS,
    Workaround.NO_STORES_OF_LONG_VECTORS,
}
"""The driver's own front end writes the markers, the alignments and the calls as it needs them."""
BORNE_BY_HOSTS = frozenset({Workaround.GUARD_DIVISORS, Workaround.DISGUISE_GUARDED_LOADS})
"""These take no whole program from its driver. Nearly every one divides, and PoCL guards that
itself unless the host replaces its signal handler. Nearly every one loads in a branch."""
_IN_A_PLAN: dict[str, Callable[[Plan], object]] = {
    "the device lacks its sub-groups": lambda plan: plan.launch.sub_group,
    "the device lacks its narrow numbers": lambda plan: plan.padded,
    "the device needs other arguments": lambda plan: (
        plan.device_arguments != tuple(map(Given, range(len(plan.arguments))))
    ),
}


def may_have_a_reason(strategy: Strategy, settings: Settings, devices: Sequence[Device]) -> bool:
    """Whether source that names no image has to be compiled, to see if it must be lowered."""
    has_faults = any(each.target.workarounds for each in devices)
    return settings.must_lower or settings.checks or changes_every_kernel(strategy) or has_faults


def reason_in_module(module: Module, strategy: Strategy, settings: Settings) -> str | None:
    """Why all its kernels are lowered."""
    reasons = {
        "it was asked for": settings.must_lower,
        "it is checked": settings.checks,
        "it is a shader": module.sections.memory_model != "OpenCL",
        "the strategy lowers its images": module.takes_images and strategy.images is not None,
        "the strategy changes its code": changes_every_kernel(strategy),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def reason_on_device(
    module: Module, settings: Settings, plan: Plan, target: Target, borne: Collection[Workaround]
) -> str | None:
    """Why one kernel is lowered, which shows only once it has been. `borne` faults do not count."""
    lacking = set(module.sections.capabilities).difference(target.capabilities)
    # The capabilities of a vendor's own SPIR-V may be ones that no query of the device tells of.
    if settings.is_from_source and lacking - _DECLARED_IN_PASSING:
        return "the device lacks what it uses"
    if plan.workarounds.difference(borne, _NOT_MET_BY_SOURCE if settings.is_from_source else ()):
        return "it would meet a fault of the driver"
    return next((reason for reason, holds in _IN_A_PLAN.items() if holds(plan)), None)


def can_read(device: Device, module: Module) -> bool:
    """Whether the driver could be left with this SPIR-V."""
    return device.has_core_il and module.version <= (device.il_version or (0, 0))


def changes_every_kernel(strategy: Strategy) -> bool:
    kind = type(strategy)
    return any(getattr(kind, hook) is not getattr(Strategy, hook) for hook in _CHANGING_HOOKS)
