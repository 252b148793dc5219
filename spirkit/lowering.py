"""The way from a module to what a device runs. It is a pure function, and needs no driver."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from spirkit.codec.declarations import Declarations
from spirkit.codec.lift import lift
from spirkit.collector import collector_paused
from spirkit.conversion.address_spaces import infer_address_spaces
from spirkit.conversion.legality import check_legal
from spirkit.conversion.target import Target
from spirkit.ir.unit import Unit
from spirkit.passes.cleanup import cleanup
from spirkit.passes.expand import expand
from spirkit.passes.globals import hoist_globals
from spirkit.passes.prepare import prepare
from spirkit.passes.repair import repair
from spirkit.strategies.apply import apply_strategy
from spirkit.strategies.plan import Bindings, Plan
from spirkit.strategies.strategy import Strategy
from spirkit.strategies.tuning import tune
from spirkit.verifier import verify


@collector_paused()
def lower(
    source: Declarations,
    kernels: Iterable[str],
    target: Target,
    strategy: Strategy,
    bindings: Bindings,
) -> tuple[Unit, dict[str, Plan]]:
    unit = lift(source, kernels)
    repair(unit)
    verify(unit)
    prepare(unit)
    plans = apply_strategy(unit, strategy, target, bindings)
    expand(unit)
    cleanup(unit)
    if "GenericPointer" not in target.capabilities:
        infer_address_spaces(unit, target.name)
    if bindings.for_runtime:
        plans = {name: replace(plan, shared=hoist_globals(unit)) for name, plan in plans.items()}
    if bindings.may_widen:
        plans = {name: tune(unit, plan, strategy, target) for name, plan in plans.items()}
    cleanup(unit)
    check_legal(unit, target)
    return unit, plans
