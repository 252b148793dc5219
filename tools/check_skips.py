"""Fails if a test skipped in every run that selected it.

Usage: python tools/check_skips.py REPORT...

Each report is the file that `pytest --junitxml` wrote on one driver.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree


def never_run(reports: list[Path]) -> dict[str, list[str]]:
    """For each test that only ever skipped, the reason in each report."""
    ran: set[str] = set()
    reasons: dict[str, list[str]] = defaultdict(list)
    for report in reports:
        for case in ElementTree.parse(report).iter("testcase"):
            test = f"{case.get('classname')}::{case.get('name')}"
            skip = case.find("skipped")
            if skip is None:
                ran.add(test)
            else:
                reasons[test].append(f"{report.stem}: {skip.get('message')}")
    return {test: reasons[test] for test in sorted(reasons.keys() - ran)}


def main(paths: list[str]) -> None:
    if not paths:
        sys.exit(__doc__)
    tests = never_run([Path(path) for path in paths])
    for test, reasons in tests.items():
        print(test, *reasons, sep="\n    ")
    if tests:
        sys.exit(f"{len(tests)} of the selected tests skipped on every driver.")
    print("Every selected test ran on some driver.")


if __name__ == "__main__":
    main(sys.argv[1:])
