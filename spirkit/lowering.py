"""The way from a module to what a device runs. It is a pure function, and needs no driver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from spirkit.codec.declarations import Declarations
from spirkit.codec.lift import lift
from spirkit.collector import collector_paused
from spirkit.conversion.address_spaces import infer_address_spaces
from spirkit.conversion.driver_faults import avoid_driver_faults
from spirkit.conversion.emulation import emulate
from spirkit.conversion.features import state_language
from spirkit.conversion.fences import fit_fences
from spirkit.conversion.glsl import convert_glsl
from spirkit.conversion.hints import drop_hints
from spirkit.conversion.legality import check_legal
from spirkit.conversion.target import Target
from spirkit.conversion.versions import bring_down
from spirkit.conversion.vulkan import convert_shader
from spirkit.ir.unit import Unit
from spirkit.passes.arguments import pass_aggregates_as_structs
from spirkit.passes.cleanup import cleanup
from spirkit.passes.expand import expand
from spirkit.passes.globals import hoist_globals
from spirkit.passes.prepare import prepare
from spirkit.passes.repair import repair
from spirkit.passes.symbols import internalize
from spirkit.strategies.apply import apply_strategy
from spirkit.strategies.plan import Bindings, Plan
from spirkit.strategies.strategy import Strategy
from spirkit.strategies.tuning import tune
from spirkit.verifier import verify

Observer = Callable[[str, Unit], None]
"""Is shown the unit after each stage."""


def as_kernels(source: Declarations, names: Sequence[str], target: Target) -> Unit:
    """These entry points as sound OpenCL kernels, with their opaque types as they were."""
    is_shader = source.sections.memory_model != "OpenCL"
    if is_shader and len(names) > 1:
        first, *others = (as_kernels(source, [name], target) for name in names)
        return first.absorb(others)
    unit = lift(source, names)
    repair(unit)
    verify(unit)
    drop_hints(unit, target)
    convert_glsl(unit)
    expand(unit)
    if is_shader and names:
        convert_shader(unit, target.address_bits or 64)
    return unit


@collector_paused()
def lower(
    source: Declarations,
    names: Sequence[str],
    target: Target,
    strategy: Strategy,
    bindings: Bindings,
    observe: Observer = lambda stage, unit: None,
) -> tuple[Unit, dict[str, Plan]]:
    unit = as_kernels(source, names, target)
    observe("read", unit)
    prepare(unit)
    pass_aggregates_as_structs(unit)
    observe("prepare", unit)
    plans = apply_strategy(unit, strategy, target, bindings)
    cleanup(unit)
    observe("strategy", unit)
    if "GenericPointer" not in target.capabilities:
        infer_address_spaces(unit, target.name)
    if bindings.for_runtime:
        plans = {name: replace(plan, shared=hoist_globals(unit)) for name, plan in plans.items()}
    if bindings.may_widen:
        plans = {name: tune(unit, plan, strategy, target) for name, plan in plans.items()}
    observe("tune", unit)
    bring_down(unit, target)
    fit_fences(unit, target)
    padded = emulate(unit, target)
    cleanup(unit)
    state_language(unit)
    avoid_driver_faults(unit, target)
    internalize(unit)
    check_legal(unit, target)
    observe("fit", unit)
    return unit, {name: replace(plan, padded=padded) for name, plan in plans.items()}
