"""What a conformance run found."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from spirkit.errors import PluginError
from spirkit.testing.cases import Case

OUTCOMES = ("passed", "unsupported", "failed")


class Refusal(NamedTuple):
    reason: str


def described(error: Exception) -> str:
    return f"it raised {type(error).__name__}: " * (not isinstance(error, PluginError)) + str(error)


@dataclass(frozen=True)
class Failure:
    case: Case
    size: tuple[int, ...]
    operation: str
    coordinate: tuple[float, ...] = ()
    expected: tuple[float, ...] = ()
    actual: tuple[float, ...] = ()
    cause: str = ""

    def _subject(self) -> str:
        return str(self.case)

    def __str__(self) -> str:
        def shown(values: tuple[float, ...]) -> str:
            return f"({', '.join(f'{v:.7g}' if isinstance(v, float) else str(v) for v in values)})"

        where = f" at {shown(self.coordinate)}" if self.coordinate else ""
        size = "×".join(map(str, self.size))
        lines = [f"{self._subject()}, size {size}", f"  {self.operation}{where}"]
        if self.expected:
            lines += [f"  expected {shown(self.expected)}", f"  actual   {shown(self.actual)}"]
        return "\n".join([*lines, *(f"  {line}" for line in self.cause.splitlines())])


class LayoutFailure(Failure):
    """Found on the host. Of its case, only the type and the format matter."""

    def _subject(self) -> str:
        return f"the layout of an {self.case.type} of {self.case.format}"


@dataclass(repr=False)
class Report:
    strategy: str
    device: str
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    """By image type, how many cases passed, were unsupported and failed."""
    failures: list[Failure] = field(default_factory=list)
    unsupported: dict[Case, str] = field(default_factory=dict)
    """The cases that the strategy refused by name, with its reasons. They are not failures."""

    def add(self, case: Case, result: Failure | Refusal | None) -> None:
        if isinstance(result, Failure):
            self.failures.append(result)
        elif result:
            self.unsupported[case] = result.reason
        outcome = OUTCOMES[bool(result) + isinstance(result, Failure)]
        self.counts.setdefault(case.type, Counter())[outcome] += 1

    def total(self, outcome: str) -> int:
        return sum(counts[outcome] for counts in self.counts.values())

    @property
    def passed(self) -> bool:
        """Whether nothing failed and something passed."""
        return not self.failures and self.total("passed") > 0

    def __bool__(self) -> bool:
        return self.passed

    def smallest_failures(self) -> list[Failure]:
        """One for each channel order and operation."""
        kinds: dict[tuple[str, ...], Failure] = {}
        for each in sorted(
            self.failures, key=lambda f: (math.prod(f.size), f.case.type != "image2d_t")
        ):
            kinds.setdefault((each.case.format.channel_order, each.operation), each)
        return list(kinds.values())

    def __repr__(self) -> str:
        totals = ", ".join(f"{self.total(outcome)} {outcome}" for outcome in OUTCOMES)
        if any(isinstance(each, LayoutFailure) for each in self.failures):
            details = [*map(str, self.failures), "No case runs until the layout is right."]
        else:
            details = [str(failure) for failure in self.smallest_failures()[:10]]
        if self.unsupported and not self.total("passed"):
            details.append(f"It refused: {next(iter(self.unsupported.values()))}")
        return "\n\n".join([f"{self.strategy} on {self.device}: {totals}", *details])
