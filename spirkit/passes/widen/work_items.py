"""Spells out the built-in variables that follow from the ids and from the work-group's size."""

from __future__ import annotations

from collections.abc import Callable

from spirkit.analysis.groups import builtin_read
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction
from spirkit.passes.rewrite import rewrite_function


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


def _linear(id: Expr, size: Expr) -> Expr:
    return (id[2] * size[1] + id[1]) * size[0] + id[0]
