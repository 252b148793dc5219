"""The way from a module to what a device runs. It is a pure function, and needs no driver."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from spirkit.base.collector import collector_paused
from spirkit.codec.declarations import Declarations
from spirkit.codec.lift import lift
from spirkit.conversion.address_spaces import infer_address_spaces
from spirkit.conversion.driver_faults import guard_hoisted_divisions
from spirkit.conversion.emulation.atomics import swap_for_float_atomics
from spirkit.conversion.emulation.dot_products import spell_out_dot_products
from spirkit.conversion.features import state_language
from spirkit.conversion.fences import fit_fences, restore_lost_fences
from spirkit.conversion.glsl import convert_glsl
from spirkit.conversion.hints import drop_hints
from spirkit.conversion.legality import check_constructs, check_legal
from spirkit.conversion.target import Target
from spirkit.conversion.versions import bring_down
from spirkit.conversion.vulkan import convert_shader
from spirkit.ir.unit import Unit
from spirkit.lowering import planning
from spirkit.lowering.job import Checking, Job, Pass, of_job, of_plugin, of_target, of_unit, run
from spirkit.passes.arguments import pass_aggregates_as_structs
from spirkit.passes.cleanup import cleanup
from spirkit.passes.dispatch import dispatch
from spirkit.passes.expand import expand
from spirkit.passes.handles import (
    check_handles,
    inline_handles,
    promote_handles,
    read_constant_samplers,
)
from spirkit.passes.repair import repair
from spirkit.passes.symbols import internalize
from spirkit.passes.tiles import shrink_tiles
from spirkit.plan.key import Launcher, VariantKey
from spirkit.plan.plan import Plan
from spirkit.strategies.faults import naming_plugins_lines
from spirkit.strategies.strategy import Strategy
from spirkit.verifier import verify

STAGES: dict[str, list[Pass]] = {
    "read": [
        of_target(drop_hints),
        of_unit(restore_lost_fences),
        of_unit(convert_glsl),
        of_unit(expand),
        of_target(convert_shader),
    ],
    "prepare": [
        of_unit(cleanup),
        of_unit(inline_handles),
        of_unit(promote_handles),
        of_unit(read_constant_samplers),
        of_unit(cleanup),
        of_unit(dispatch),
        of_unit(check_handles),
        of_unit(pass_aggregates_as_structs),
        of_job(planning.check_kernel),
        of_plugin("opaque"),
    ],
    "strategy": [
        of_job(planning.lower_opaque_types),
        of_unit(cleanup),
        of_plugin("lowered"),
    ],
    "tune": [
        of_target(infer_address_spaces),
        of_job(planning.stand_in_for_collectives),
        of_target(swap_for_float_atomics),
        of_target(spell_out_dot_products),
        of_unit(shrink_tiles),
        of_job(planning.share_variables),
        of_job(planning.note_use_of_groups),
        of_job(planning.widen_kernel),
        of_job(planning.note_selecting_facts),
        of_plugin("widened"),
    ],
    "fit": [
        of_target(bring_down),
        of_target(fit_fences),
        of_job(planning.emulate_types),
        of_unit(cleanup),
        of_unit(state_language),
        of_target(guard_hoisted_divisions),
        of_job(planning.work_around_faults),
        of_plugin("final"),
        of_unit(internalize),
        of_target(check_legal),
    ],
}
"""The passes in their order. Each is given a unit that verifies, and leaves one."""

Observer = Callable[[str, Unit], None]
"""Is shown the unit after each stage."""


def as_kernels(source: Declarations, names: Sequence[str], target: Target) -> Unit:
    """These entry points as sound OpenCL kernels, with their opaque types as they were."""
    is_shader = source.sections.memory_model != "OpenCL"
    if is_shader and len(names) > 1:
        first, *others = (as_kernels(source, [name], target) for name in names)
        return first.absorb(others)
    unit = lift(source, names)
    check_constructs(unit)
    repair(unit)
    verify(unit)
    run(STAGES["read"], Job(unit, target))
    return unit


def prepared(source: Declarations, name: str, target: Target) -> Unit:
    """The kernel as a strategy gets it, in which each image operation names its arguments."""
    job = Job(as_kernels(source, [name], target), target)
    run(STAGES["prepare"], job)
    return job.unit


@collector_paused()
def lower(
    source: Declarations,
    names: Sequence[str],
    target: Target,
    strategy: Strategy,
    key: VariantKey,
    *,
    launcher: Launcher | None = None,
    optimises: bool = True,
    is_relaxed: bool = False,
    checking: Checking = Checking.NONE,
    observe: Observer = lambda stage, unit: None,
) -> tuple[Unit, dict[str, Plan]]:
    job = Job(
        as_kernels(source, names, target),
        target,
        strategy,
        key,
        launcher or Launcher(),
        optimises,
        is_relaxed,
        checking,
    )
    job.unit.converts_halves = target.is_cpu and job.launcher.is_spirkits
    with naming_plugins_lines():
        job.unit.runs_models = strategy.runs_models(target)
    for stage, passes in STAGES.items():
        if stage != "read":
            with naming_plugins_lines():
                run(passes, job)
        observe(stage, job.unit)
    return job.unit, job.plans
