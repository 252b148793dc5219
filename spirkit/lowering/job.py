"""One lowering in progress, and how passes are run on it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from spirkit.conversion.target import Target
from spirkit.errors import ModuleError
from spirkit.ir.unit import Unit
from spirkit.passes.checks import Checks
from spirkit.plan.key import Launcher, VariantKey
from spirkit.plan.plan import Plan
from spirkit.strategies.hooks.view import run_pass
from spirkit.strategies.strategy import Strategy, passes_of
from spirkit.verifier import verify


class Checking(Enum):
    """What kind of code a kernel is that has to look for its own mistakes."""

    NONE = auto()
    OPTIMISED = auto()
    AS_WRITTEN = auto()


@dataclass
class Job:
    unit: Unit
    target: Target
    strategy: Strategy = field(default_factory=Strategy)
    key: VariantKey = field(default_factory=VariantKey)
    launcher: Launcher = field(default_factory=Launcher)
    optimises: bool = True
    """Whether the driver will. Unoptimised, Intel's runtime gets wide code wrong."""
    is_relaxed: bool = False
    """Whether the build's options let floats be summed in any order, and halves be more precise."""
    checking: Checking = Checking.NONE
    checks: Checks | None = None
    """Those that the only kernel has got, until it has a plan for them."""
    plans: dict[str, Plan] = field(default_factory=dict)
    """By kernel. A pass that adds a parameter or changes the launch records that here."""


class Pass(NamedTuple):
    name: str
    run: Callable[[Job], object]


def of_unit(function: Callable[[Unit], object]) -> Pass:
    return Pass(function.__name__, lambda job: function(job.unit))


def of_target(function: Callable[[Unit, Target], object]) -> Pass:
    return Pass(function.__name__, lambda job: function(job.unit, job.target))


def of_job(function: Callable[[Job], object]) -> Pass:
    return Pass(function.__name__, function)


def of_plugin(point: str) -> Pass:
    def run_own(job: Job) -> None:
        for own in passes_of(job.strategy, job.target).get(point, ()):
            run_pass(own, job.unit, job.target)

    return Pass(f"of the plugin at {point!r}", run_own)


def verifies_passes() -> bool:
    """Whether the unit is verified after each pass, to find the one that breaks it."""
    return os.environ.get("SPIRKIT_VERIFY_PASSES") == "1"


def run(passes: Iterable[Pass], job: Job) -> None:
    verifies = verifies_passes()
    verified = None
    for each in passes:
        each.run(job)
        if verifies and (state := _state(job)) != verified:
            _check(each, job)
            verified = state


def _state(job: Job) -> list[object]:
    """Most passes change nothing, and comparing this is much quicker than verifying again."""
    unit = job.unit
    instructions = [*unit.global_values(), *unit.instructions()]
    parameters = [each for function in unit.functions for each in function.parameters]
    return [
        [(each, each.op, each.operands, each.block) for each in instructions],
        [(each.type, each.decorations) for each in (*instructions, *parameters, *unit.functions)],
        [(entry.function, dict(entry.modes)) for entry in unit.entry_points],
        [plan.device_arguments for plan in job.plans.values()],
        unit.version,
    ]


def _check(culprit: Pass, job: Job) -> None:
    """The fault is spirkit's own, so it is none of the errors that users catch."""
    try:
        verify(job.unit)
    except ModuleError as error:
        raise AssertionError(f"the pass {culprit.name} broke the unit: {error}") from error
    for entry in job.unit.entry_points:
        plan = job.plans.get(entry.name)
        if plan and len(plan.device_arguments) != len(entry.function.parameters):
            raise AssertionError(f"after the pass {culprit.name}, the plan lacks a parameter")
