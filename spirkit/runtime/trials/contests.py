"""For each class of `Program`'s launches: which build it gets, and when its next trial is due."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from spirkit.engine import cache
from spirkit.engine.trials.contest import hold_trials
from spirkit.engine.trials.sample import Sample
from spirkit.engine.trials.standing import Entrant, Standing
from spirkit.engine.trials.worker import Worker
from spirkit.plan.tuning import TRIALS
from spirkit.runtime.launching.aliasing import Placement

_TICK, _IDLE_TICKS = 0.02, 25


class Contest:
    """A class has a standing for each placement of its arguments, and one wait for all."""

    def __init__(self, entry: Path, first_wait: float) -> None:
        self.entry = entry
        self.latest: dict[Placement, Standing] = cache.recall(entry) or {}
        self.in_force: dict[Placement, Standing] = dict(self.latest)
        """What this process follows. A launch has to give the same bits each time."""
        self.has_run: set[Placement | None] = set()
        """None stands for launches whose placement nobody has asked for."""
        self.excuse = ""
        """Why a trial that was due was not held, as a clause."""
        self.changes = 0
        """It grows when a launch cannot go on as the one before it."""
        self._progress = entry.with_stem(f"{entry.stem}-wait")
        self._wait: float
        self._lacking: int
        first = first_wait, TRIALS.least_launches
        self._wait, self._lacking = cache.recall(self._progress) or first
        self._launches, self._unkept = 0, 0.0

    @property
    def is_due(self) -> bool:
        return max(self._wait, self._lacking, _process.wait) <= 0 and not _process.trying.locked()

    def winner(self, placement: Placement) -> Entrant | None:
        return self.in_force.get(placement, Standing()).winner

    def is_settled(self, placement: Placement) -> bool:
        return self.latest.get(placement, Standing()).is_settled

    def note_launch(self, event: cl.Event) -> None:
        self._launches += 1
        self._lacking -= 1
        if self._launches >= TRIALS.first_timed:
            _process.watch(event, self)

    def note_time(self, seconds: float) -> None:
        self._wait -= seconds
        self._unkept += seconds
        if self._unkept >= TRIALS.worth_keeping:
            self.wait_for(self._wait)
        self.changes += self.is_due

    def wait_for(self, seconds: float) -> None:
        self._wait, self._unkept = seconds, 0
        cache.keep(self._progress, (seconds, self._lacking))

    def try_now(self, sample: Sample, placement: Placement) -> None:
        with _process.trying:
            self._try(sample, placement, tries_all=True)

    def try_in_the_background(self, sample: Sample, placement: Placement) -> None:
        def run() -> None:
            with _process.trying:
                self._try(sample, placement, tries_all=False)
                _process.worker.stop()

        _process.wait = TRIALS.after_a_failure
        threading.Thread(target=run, name="spirkit's trial", daemon=True).start()

    def _try(self, sample: Sample, placement: Placement, tries_all: bool) -> None:
        before = self.latest.get(placement, Standing())
        try:
            standing, wait, _ = hold_trials(sample, before, _process.worker, tries_all)
        except BaseException:  # After an interrupt, the worker's next answer would be a stale one.
            _process.worker.stop()
            raise
        self.latest[placement], _process.wait = standing, wait
        kept = cache.recall(self.entry) or {}  # Another process may have got further.
        if len(standing.results) >= len(kept.get(placement, Standing()).results):
            cache.keep(self.entry, kept | {placement: standing})
        self.wait_for(wait)
        if standing.is_exact or self.has_run.isdisjoint((placement, None)):
            self.in_force[placement] = standing
            self.changes += 1


class _Process:
    """What all contests share. Its thread looks now and then at whose launch is running."""

    def __init__(self) -> None:
        self.contests: dict[tuple[Path, bool], Contest] = {}
        """They outlast their programs, since a user may build the same one again."""
        self.wait = 0.0
        """The seconds that kernels of any class have to run before the next trial."""
        self.worker, self.trying = Worker(), threading.Lock()
        self._recent: deque[tuple[cl.Event, Contest]] = deque(maxlen=8)
        self._is_watching = False

    def watch(self, event: cl.Event, contest: Contest) -> None:
        self._recent.append((event, contest))
        if not self._is_watching:
            self._is_watching = True
            with suppress(RuntimeError):  # The interpreter may be ending.
                threading.Thread(target=self._sample, name="spirkit's watch", daemon=True).start()

    def _sample(self) -> None:
        idle = 0
        while idle < _IDLE_TICKS:
            clock, processor = time.monotonic(), time.process_time()
            time.sleep(_TICK)
            idle = 0 if self._recent else idle + 1
            if contest := self._running():
                busy = time.process_time() - processor  # A launch may only be waiting.
                seconds = min(time.monotonic() - clock, busy)
                self.wait -= seconds
                contest.note_time(seconds)
        self._is_watching = False

    def _running(self) -> Contest | None:
        while self._recent:
            event, contest = self._recent[0]
            if event.command_execution_status > cl.command_execution_status.COMPLETE:
                return contest
            self._recent.popleft()
        return None


_process = _Process()


def contest_at(entry: Path, tunes: bool, first_wait: float) -> Contest:
    """A program that waits for its trials gets their winner, whatever others have launched."""
    if (entry, tunes) not in _process.contests:
        _process.contests.setdefault((entry, tunes), Contest(entry, first_wait))
    return _process.contests[entry, tunes]
