"""Spells out the built-in variables that follow from the ids and from the work-group's size."""

from __future__ import annotations

from collections.abc import Callable

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.ranges import Range
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Value
from spirkit.passes.rewrite import rewrite_function
from spirkit.passes.widen.request import MOST_IDS


def spell_out_work_items(unit: Unit, function: Function, group: tuple[int, ...] | None) -> None:
    def size(b: Builder, old: Instruction) -> Expr:
        return b.constant(old.type, group)

    rules: dict[str, Callable[[Builder, Instruction], Expr]] = {
        "WorkgroupSize": size,
        "EnqueuedWorkgroupSize": size,
        "LocalInvocationIndex": lambda b, _: _linear(
            b.builtin("LocalInvocationId"),
            b.vector(*(b.constant(unit.size_type, n) for n in group or ())),
        ),
        "GlobalLinearId": lambda b, _: _linear(
            b.builtin("GlobalInvocationId") - b.builtin("GlobalOffset"), b.builtin("GlobalSize")
        ),
    }

    def rule(b: Builder, old: Instruction) -> Expr | None:
        spelled = rules.get(builtin_read(old))
        return spelled(b, old).to(old.type) if spelled else None

    rewrite_function(unit, function, rule)


def ranges_of_ids(function: Function, group: tuple[int, ...]) -> dict[Value, Range]:
    """The range of each id that the function reads, in a launch with these work-groups."""
    counts = {
        "LocalInvocationId": group,
        "GlobalInvocationId": (MOST_IDS,) * 3,
        "WorkgroupId": tuple(MOST_IDS // each for each in group),
    }
    return {
        use: Range(0, counts[name][use.operands[1]] - 1)
        for read in function.instructions()
        if (name := builtin_read(read)) in counts
        for use in read.uses
        if use.op == "CompositeExtract"
    }


def _linear(id: Expr, size: Expr) -> Expr:
    return (id[2] * size[1] + id[1]) * size[0] + id[0]
