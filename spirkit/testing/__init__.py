"""The conformance kit: holds a strategy against the NumPy reference, on a real device.

def test_conforms():
    report = spirkit.testing.check_strategy("acme")
    assert report.passed, report
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import pyopencl as cl

from spirkit.runtime.device.discovery import create_context
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy
from spirkit.testing.cases import Case, all_cases, default_cases
from spirkit.testing.checker import Checker
from spirkit.testing.places import layout_failures
from spirkit.testing.report import Failure, Report

__all__ = ["Case", "Failure", "Report", "check_strategy"]


def check_strategy(
    strategy: str | Strategy,
    context: cl.Context | None = None,
    *,
    full: bool = False,
    cases: Sequence[Case] | None = None,
    route: str = "auto",
    progress: Callable[[Sequence[Case]], Iterable[Case]] = iter,
) -> Report:
    """Check a sample of all cases; with `full`, all of them; or else the given `cases`.

    The layout comes first, and is checked for every kind of image whatever the cases are.
    """
    chosen = registry.find(strategy)
    checker = Checker(context or create_context(), chosen, route)
    report = Report(chosen.name, checker.queue.device.name)
    for failure in layout_failures(chosen, checker.refusals):
        report.add(failure.case, failure)
    if report.failures:
        return report  # Launches would only repeat them, or reach outside their buffers.
    for case in progress((all_cases() if full else default_cases()) if cases is None else cases):
        report.add(case, checker.check(case))
    return report
