"""The results of `explain` and `compare` as HTML."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from opaque_types.reference import Array
from spirkit.display.highlighting import ASSEMBLY, OPENCL_C, Code, side_by_side
from spirkit.display.markup import Markup, document, picture, table, tag
from spirkit.display.pictures import png

_STAGES = {
    "read": "the kernel and what it calls, repaired and verified",
    "prepare": "inline and promote, until each image operation names its arguments",
    "strategy": "convert the opaque types, and fold the known formats and samplers",
    "tune": "compute several pixels in each work-item",
    "fit": "stand in for what the device lacks",
}
_PLAN_HEADINGS = ("Argument", "Specialised on", "Passed as device arguments")


def comparison_html(
    headings: Sequence[str], runs: Iterable[tuple[Sequence[str], Array | None]], rounds: int
) -> str:
    """Each run is given as its cells, and the picture of its differences if it has one."""
    rows = (
        [*cells, "" if where is None else picture(png(where), "where it differs")]
        for cells, where in runs
    )
    note = (
        f"Times are the median of {rounds} launches. Differences are from the launch as given; "
        "in a picture, black is none and white is that row's largest."
    )
    return document(table([*headings, "Where"], rows), tag("p", note))


def explanation_html(
    kernel: str,
    facts: Mapping[str, str],
    plan_rows: Iterable[Sequence[str]],
    code_after: Mapping[str, list[str]],
) -> str:
    """`code_after` has the lines of the kernel after each step, in order."""
    steps = [
        (name, Code(lines, ASSEMBLY if name in _STAGES else OPENCL_C))
        for name, lines in code_after.items()
    ]
    return document(
        table(("Kernel", kernel), facts.items()),
        table(_PLAN_HEADINGS, plan_rows),
        *(_stage(before, after, after[0] == "strategy") for before, after in pairwise(steps)),
        _section("Before and after", "all stages at once", steps[0][1], steps[-1][1], False),
    )


def _stage(before: tuple[str, Code], after: tuple[str, Code], is_open: bool) -> Markup:
    name, code = after
    purpose = _STAGES.get(name, "write source for the driver")
    if before[1] == code:
        return tag("p", tag("b", name), f": {purpose} (nothing to do)")
    return _section(name, purpose, before[1], code, is_open)


def _section(title: str, purpose: str, before: Code, after: Code, is_open: bool) -> Markup:
    sizes = f"{len(before.lines):,} → {len(after.lines):,} lines"
    heading = tag("summary", tag("b", title), f": {purpose} ({sizes})")
    sides = side_by_side(before, after, ("Before", "After"))
    return tag("details", heading, sides, **({"open": ""} if is_open else {}))
