"""Holds the trials of one sample."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import NamedTuple

from spirkit.engine.code import Code
from spirkit.engine.trials.effects import Effects, effects_of
from spirkit.engine.trials.entrants import next_entrant
from spirkit.engine.trials.sample import Sample
from spirkit.engine.trials.standing import DIFFERS, Default, Entrant, Result, Standing
from spirkit.engine.trials.worker import Built, Failed, Worker
from spirkit.plan.schedule import Widening
from spirkit.plan.tuning import TRIALS

_SECONDS_TO_BUILD, _SECONDS_FOR_THE_FIRST, _SECONDS_TO_RUN = 300, 3600, 60
_SLOWEST = 50
"""An entrant may take this many times the first choice's time, and `_SECONDS_TO_RUN` more."""


class Outcome(NamedTuple):
    standing: Standing
    wait: float = 0
    """The seconds that kernels have to run before the next trial, to keep to the trials' share."""
    binary: tuple[Code, bytes] | None = None
    """The winner's code, and the driver's build of it."""


def hold_trials(sample: Sample, standing: Standing, worker: Worker, tries_all: bool) -> Outcome:
    """Tries every entrant that is left, or else only until one has been timed."""
    effects = effects_of(sample)
    if effects.obstacle:
        return Outcome(Standing(is_settled=True, obstacle=effects.obstacle))
    first = Result(Default.DRIVERS if sample.is_the_drivers else Default.FIRST, 1)
    if not standing.results or standing.results[0].entrant is not first.entrant:
        standing = Standing((first,))
    trial, spent = _Trial(sample, effects, worker), worker.seconds
    try:
        while entrant := next_entrant(sample, effects, standing):
            result = trial.result_of(entrant, standing)
            standing = standing._replace(results=(*standing.results, result))
            if result.speed and not (tries_all or result.is_a_repeat):
                break
        binary = trial.binary_of(standing.best.entrant)
    except Failed as failure:  # The machine may be to blame, so this settles nothing.
        why = f"the first choice could not run on a copy of its arguments: {failure}"
        return Outcome(
            standing._replace(obstacle=why * (len(standing.results) < 2)), TRIALS.after_a_failure
        )
    finally:
        trial.end()
    is_settled = next_entrant(sample, effects, standing) is None
    standing = standing._replace(is_settled=is_settled, obstacle="", is_exact=effects.is_exact)
    target = sample.build.devices[sample.device].target
    return Outcome(standing, TRIALS.wait_after(worker.seconds - spent, target), binary)


class _Trial:
    def __init__(self, sample: Sample, effects: Effects, worker: Worker) -> None:
        self.sample, self.effects, self.worker = sample, effects, worker
        self.patience = 0.0
        """Zero until the worker has the sample."""

    def result_of(self, entrant: Entrant, standing: Standing) -> Result:
        """It raises only what is no fault of this entrant's."""
        call, best = self.worker.call, standing.best
        self._load()
        try:
            built: Built = call(_SECONDS_TO_BUILD, "build", entrant)
            result = Result(entrant, is_scattered=built.is_scattered)
            if built.why_narrow:
                return result._replace(fault=built.why_narrow)
            if twin := built.twin and standing.result_of(built.twin):
                return twin._replace(entrant=entrant, is_a_repeat=True)
            if not call(self.patience, "agrees", entrant):
                result = result._replace(fault=DIFFERS)
            if result.fault and entrant is not Default.DRIVERS:
                return result
            call(_SECONDS_TO_BUILD, "build", best.entrant)
            gains = call(self.patience, "gains", entrant, best.entrant)
        except Failed as failure:
            return Result(entrant, fault=str(failure))
        # spirkit's build has to be quicker by the clock and in the processor's time.
        gain = max(gains) if entrant is Default.DRIVERS else min(gains)
        return result._replace(speed=best.speed * gain)

    def binary_of(self, winner: Entrant) -> tuple[Code, bytes] | None:
        if isinstance(winner, Widening) and self.patience and self.worker.is_running:
            with suppress(Failed):
                return self.worker.call(_SECONDS_TO_BUILD, "binary", winner)  # type: ignore[no-any-return]
        return None

    def end(self) -> None:
        """The worker keeps none of the user's data."""
        if self.worker.is_running:
            with suppress(Failed):
                self.worker.call(_SECONDS_TO_RUN, "unload")

    def _load(self) -> None:
        if self.patience and self.worker.is_running:
            return
        if not self.worker.is_running:
            self.worker.start(self.sample.driver_library)
        began = time.monotonic()
        self.worker.call(_SECONDS_FOR_THE_FIRST, "load", self.sample, self.effects)
        self.patience = _SECONDS_TO_RUN + _SLOWEST * (time.monotonic() - began)
