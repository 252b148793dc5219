"""What the trials of one class of launch have shown, and who has won."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from spirkit.plan.schedule import Widening


class Default(Enum):
    """The builds that a launch can get without a trial."""

    DRIVERS = "the driver's own build"
    FIRST = "spirkit's first choice"


Entrant = Default | Widening
DIFFERS = "its results differ"
_LEAST_GAIN, _LEAST_GAIN_OVER_THE_DRIVER = 1.05, 1.1
"""Less may be noise."""


class Result(NamedTuple):
    entrant: Entrant
    speed: float = 0
    """Against the first result's. Zero if it was not timed."""
    fault: str = ""
    """Why it was dropped, as a clause."""
    is_scattered: bool = False
    is_a_repeat: bool = False
    """Whether it has the code of an earlier entrant, and so that one's figures."""


class Standing(NamedTuple):
    results: tuple[Result, ...] = ()
    """The first is that of the first choice, with which the others have to agree."""
    is_settled: bool = False
    obstacle: str = ""
    """Why there was no trial, as a clause."""
    is_exact: bool = False
    """Whether all builds give the same bits, so that a winner can take over at once."""

    def result_of(self, entrant: Entrant) -> Result | None:
        return next((each for each in self.results if each.entrant == entrant), None)

    @property
    def best(self) -> Result:
        best, *others = (each for each in self.results if not each.fault)
        for each in (each for each in others if each.entrant is not Default.DRIVERS):
            best = each if each.speed > _LEAST_GAIN * best.speed else best
        drivers = self.result_of(Default.DRIVERS)
        if drivers and not drivers.fault:
            return best if best.speed > _LEAST_GAIN_OVER_THE_DRIVER * drivers.speed else drivers
        return best

    @property
    def winner(self) -> Entrant | None:
        return self.best.entrant if self.results else None

    @property
    def gain(self) -> float | None:
        """That of the winner over the driver's own build, if the two were compared."""
        drivers = self.result_of(Default.DRIVERS)
        is_compared = drivers and drivers.speed and any(each.speed for each in self.results[1:])
        return self.best.speed / drivers.speed if drivers and is_compared else None

    @property
    def summary(self) -> str:
        """For a user who wonders why the gain is what it is."""
        if self.obstacle:
            return f"it gets no trial, because {self.obstacle}"
        timed = sum(bool(each.speed) and not each.is_a_repeat for each in self.results)
        winner = Default.DRIVERS.value if self.winner is Default.DRIVERS else "it"
        clauses = [f"{winner} is the fastest of {timed}{' so far' * (not self.is_settled)}"]
        faults = {each.fault: each.entrant for each in reversed(self.results) if each.fault}
        dropped = [f"{described(each)} was dropped, because {why}" for why, each in faults.items()]
        return "; ".join(clauses * (timed > 1) + dropped[::-1]) or "there is nothing else to try"


def described(entrant: Entrant) -> str:
    if isinstance(entrant, Default):
        return entrant.value
    return f"the build with {entrant.described()}"
