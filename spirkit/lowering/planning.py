"""The passes that write the binding plan."""

from __future__ import annotations

from dataclasses import replace

from opaque_types import Sampler
from spirkit.analysis.groups import use_of_groups
from spirkit.conversion import driver_faults
from spirkit.conversion.emulation import emulate
from spirkit.conversion.groups import stand_in_for_groups
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.lowering.job import Checking, Job
from spirkit.passes.checks import ImageFacts, add_checks
from spirkit.passes.globals import hoist_globals
from spirkit.plan.key import FACTS
from spirkit.plan.plan import Bound, DeviceArgument, Report, Shadow, ShadowSize, Texels, Variable
from spirkit.strategies.applying.apply import apply_strategy
from spirkit.strategies.applying.widening import tune


def check_kernel(job: Job) -> None:
    if job.checking is not Checking.NONE:
        samplers = {
            i: each for i, each in job.key.bound if isinstance(i, int) and isinstance(each, Sampler)
        }
        images = ImageFacts(dict(job.key.signs), samplers, job.strategy.images is None)
        job.checks = add_checks(
            job.unit,
            images,
            is_unoptimised=job.checking is Checking.AS_WRITTEN,
            avoids_skipping=Workaround.NO_SKIPPED_BARRIERS_IN_CHECKS in job.target.workarounds,
        )


def lower_opaque_types(job: Job) -> None:
    job.plans = apply_strategy(job.unit, job.strategy, job.target, job.key)
    if checks := job.checks:
        added: list[DeviceArgument] = (
            [Report(), *map(Bound, checks.bounded)] if checks.places else []
        )
        added += [Shadow(), ShadowSize()] if checks.has_shadow else []
        job.plans = {
            n: replace(plan.adding(*added), checks=checks) for n, plan in job.plans.items()
        }


def stand_in_for_collectives(job: Job) -> None:
    unit, target = job.unit, job.target
    if driver_faults.needs_the_vectoriser(unit, target):
        target = _keep_the_vectoriser(job)
    for name, size in stand_in_for_groups(unit, target).items():
        plan = job.plans[name]
        job.plans[name] = replace(plan, launch=plan.launch._replace(sub_group=size))


def _keep_the_vectoriser(job: Job) -> Target:
    """Drops what would switch it off. Where it cannot run, the target lacks its sub-groups."""
    for entry in job.unit.entry_points:
        would_be_off = entry.modes.pop("VecTypeHint", None) is not None or not job.optimises
        met = [Workaround.NO_SUB_GROUPS_WITHOUT_THE_VECTORISER] if would_be_off else []
        job.plans[entry.name] = replace(job.plans[entry.name].avoiding(*met), optimiser=True)
    if not driver_faults.would_crash_the_vectoriser(job.unit):
        return job.target
    name = f"{job.target.name} without its vectoriser (which may crash on a loop here)"
    return replace(job.target.without(["Groups"]), name=name)


def share_variables(job: Job) -> None:
    if job.launcher.is_spirkits:
        added = [Variable(each) for each in hoist_globals(job.unit)]
        job.plans = {name: plan.adding(*added) for name, plan in job.plans.items()}


def note_use_of_groups(job: Job) -> None:
    uses_groups = use_of_groups(job.unit) is not None
    for name, plan in job.plans.items():
        job.plans[name] = replace(plan, launch=plan.launch._replace(uses_groups=uses_groups))


def widen_kernel(job: Job) -> None:
    if job.launcher.follows_schedules:
        for name, plan in job.plans.items():
            job.plans[name] = tune(
                job.unit,
                plan,
                job.strategy,
                job.target,
                job.key,
                job.launcher,
                job.optimises,
                job.is_relaxed,
            )


def note_selecting_facts(job: Job) -> None:
    """Only the vectoriser looks at a launch's memory and sizes, for texels or for a trial."""
    for name, plan in job.plans.items():
        has_texels = any(isinstance(each, Texels) for each in plan.device_arguments)
        is_tuned = has_texels or job.key.widening is not None
        matters = {"apart": is_tuned, "is_small": is_tuned, "scale": has_texels}
        matters["group"] = is_tuned and plan.launch.uses_groups
        job.plans[name] = replace(plan, selected_by=tuple(f for f in FACTS if matters.get(f, True)))


def emulate_types(job: Job) -> None:
    padded = emulate(job.unit, job.target)
    job.plans = {name: replace(plan, padded=padded) for name, plan in job.plans.items()}


def work_around_faults(job: Job) -> None:
    workarounds = job.target.workarounds
    if not job.launcher.is_spirkits and not job.target.vendor:  # Any driver may get the code.
        is_wide = any(plan.launch.lanes > 1 for plan in job.plans.values())
        workarounds = driver_faults.FOR_WIDE_CODE if is_wide else driver_faults.FOR_NARROW_CODE
    met = driver_faults.avoid_driver_faults(job.unit, workarounds)
    marks = Workaround.MARK_LIFETIMES_OF_ARRAYS
    if marks in workarounds and driver_faults.mark_lifetimes_of_arrays(job.unit):
        met.add(marks)
    job.plans = {name: plan.avoiding(*met) for name, plan in job.plans.items()}
