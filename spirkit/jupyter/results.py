"""The results of `explain` and `compare` as HTML."""

from __future__ import annotations

from itertools import pairwise

from spirkit.jupyter.highlighting import ASSEMBLY, OPENCL_C, Code, side_by_side
from spirkit.jupyter.markup import Markup, document, picture, table, tag
from spirkit.jupyter.pictures import png
from spirkit.runtime.inspection.comparison import HEADINGS, ROUNDS, Comparison
from spirkit.runtime.inspection.explanation import Explanation

_STAGES = {
    "read": "the kernel and what it calls, repaired and verified",
    "prepare": "inline and promote, until each image operation names its arguments",
    "strategy": "convert the opaque types, and fold the known formats and samplers",
    "tune": "compute several pixels in each work-item",
    "fit": "stand in for what the device lacks",
}
_PLAN_HEADINGS = ("Argument", "Specialised on", "Passed as device arguments")


def result_html(result: Comparison | Explanation) -> str:
    return _comparison(result) if isinstance(result, Comparison) else _explanation(result)


def _comparison(runs: Comparison) -> str:
    rows = (
        [*run._cells(), "" if run._where is None else picture(png(run._where), "where it differs")]
        for run in runs
    )
    note = (
        f"Times are the median of {ROUNDS} launches. Differences are from the launch as given; "
        "in a picture, black is none and white is that row's largest."
    )
    return document(table([*HEADINGS, "Where"], rows), tag("p", note))


def _explanation(explanation: Explanation) -> str:
    steps = [
        (name, Code(lines, ASSEMBLY if name in _STAGES else OPENCL_C))
        for name, lines in explanation._steps().items()
    ]
    return document(
        table(("Kernel", explanation.kernel), explanation._facts().items()),
        table(_PLAN_HEADINGS, explanation._plan_rows()),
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
