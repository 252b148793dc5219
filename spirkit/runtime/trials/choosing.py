"""Finds the binder for a launch, with the trials that have a say in it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import pyopencl as cl

from spirkit.engine.trials.sample import Sample
from spirkit.engine.trials.standing import Standing
from spirkit.errors import Error
from spirkit.ir.signature import Signature
from spirkit.plan.tuning import TRIALS
from spirkit.runtime.launching.aliasing import Placement
from spirkit.runtime.launching.choice import Binders, Choice, choose
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.launching.geometry import Geometry
from spirkit.runtime.launching.variant import Binder
from spirkit.runtime.trials.contests import Contest
from spirkit.runtime.trials.sampling import contest_for, sample_of

_MOST_CLASSES = 1024


class Chosen(NamedTuple):
    binder: Binder
    placement: Placement | None
    """The one that the binder counts on, if other buffers could call for another."""
    contest: Contest | None
    """Unless it has nothing more to decide."""
    changes: int
    """Those of the contest so far."""


class Chooser:
    def __init__(self, executable: Executable, signature: Signature) -> None:
        self.executable, self.signature, self.binders = executable, signature, Binders(signature)
        self._contests: dict[object, Contest | None] = {}
        self._asked: set[tuple[Contest, Placement]] = set()
        """The classes whose trials have been waited for."""

    def find(
        self,
        queue: cl.CommandQueue,
        device: cl.Device,
        values: Sequence[Any],
        sizes: Geometry,
        events: Sequence[cl.Event],
    ) -> Chosen:
        binders, tunes = self.binders, self.executable.build.settings.tunes
        launches = binders.class_of(device, values, sizes)
        if launches not in self._contests:
            if len(self._contests) > _MOST_CLASSES:
                self._contests.clear()
            self._contests[launches] = contest_for(
                self.executable, self.signature, device, values, sizes
            )
        contest = self._contests[launches]
        changes = contest.changes if contest else 0
        # Asking the driver where buffers lie takes as long as a launch does.
        matters = binders.images or (contest and (tunes or contest.latest or contest.is_due))
        placement = binders.aliasing.placement(values) if matters else None
        choose_with = partial(choose, self.executable, self.signature, device, values, sizes)
        if contest and placement and 0 not in sizes.global_size:
            self._try_if_due(contest, placement, queue, choose_with, values, sizes, events)
        winner = contest.winner(placement) if contest and placement else None
        binder = binders.find((launches, placement, winner), partial(choose_with, winner), values)
        if contest:
            contest.has_run.add(placement)
        is_open = contest and not (placement and contest.is_settled(placement))
        return Chosen(
            binder,
            placement if binders.aliasing.pointers else None,
            contest if is_open else None,
            changes,
        )

    def choice(
        self, device: cl.Device, values: Sequence[Any], sizes: Geometry
    ) -> tuple[Choice, Standing]:
        """What the launch would get, without a trial."""
        contest = contest_for(self.executable, self.signature, device, values, sizes)
        placement = self.binders.aliasing.placement(values)
        untried = Standing(obstacle=contest.excuse if contest else "")
        standing = (contest.in_force if contest else {}).get(placement, untried)
        return choose(
            self.executable, self.signature, device, values, sizes, standing.winner
        ), standing

    def _try_if_due(
        self,
        contest: Contest,
        placement: Placement,
        queue: cl.CommandQueue,
        first_choice: partial[Choice],
        values: Sequence[Any],
        sizes: Geometry,
        events: Sequence[cl.Event],
    ) -> None:
        tunes = self.executable.build.settings.tunes
        is_due = (contest, placement) not in self._asked if tunes else contest.is_due
        if not is_due or contest.is_settled(placement):
            return
        self._asked.add((contest, placement))
        contest.wait_for(TRIALS.after_a_failure)
        choice = first_choice()
        sample: Sample | str = "its arguments could not be copied"
        if choice.variant.layout or not self.binders.images:
            with suppress(cl.Error, Error, MemoryError):  # The launch itself says what is wrong.
                sample = sample_of(
                    self.executable, self.signature.name, queue, choice.key, values, sizes, events
                )
        if isinstance(sample, str):
            contest.excuse = sample
        else:
            (contest.try_now if tunes else contest.try_in_the_background)(sample, placement)
