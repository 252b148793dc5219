"""Splits a sum, minimum or maximum over a window into rows and columns.

    before                              after
    s = a00 + 2*a01 + a02               r0 = a00 + 2*a01 + a02;
      + 2*a10 + 4*a11 + 2*a12;          r1 = a10 + 2*a11 + a12;  s = r0 + 2*r1;

One work-item does no less work for that. But the rows of wide code then compute the same parts,
and numbering merges them. Parts are combined in pairs, so that those are shared too.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from operator import add
from typing import NamedTuple

from spirkit.analysis.groups import builtin_read
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import is_float
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.rewrite import rewrite_function

IN_ANY_ORDER = {
    *("cl.s_min", "cl.s_max", "cl.u_min", "cl.u_max", "BitwiseAnd", "BitwiseOr"),
    *("cl.fmin", "cl.fmax", "cl.fmin_common", "cl.fmax_common"),
}
_SAME_WEIGHT = 1e-6
"""Two rows of floats are taken to be multiples of each other up to this part."""

Terms = list[tuple[Value, float]]
"""Values with their weights."""


class _Place(NamedTuple):
    axes: frozenset[int] = frozenset()
    """Those on which a value depends."""
    row: frozenset[Value] = frozenset()
    """The last values on the way to it that depend on y, and not on x."""


class Rows:
    """Tells which values come from the same row of their input. A mistake only costs time."""

    def __init__(self, function: Function) -> None:
        self._places: dict[Value, _Place] = {}
        for each in function.instructions():  # In this order, the recursion stays shallow.
            self._place(each)

    def of(self, terms: Terms) -> list[Terms]:
        rows = defaultdict(list)
        for value, weight in terms:
            rows[self._place(value).row].append((value, weight))
        return [*rows.values()]

    def _place(self, value: Value) -> _Place:
        if not isinstance(value, Instruction) or value.op == "Phi":
            return _Place()
        if value not in self._places:
            parts = [self._place(each) for each in value.operands if isinstance(each, Value)]
            axes = frozenset[int]().union(*(each.axes for each in parts))
            whole = (
                defined_by(value.operands[0], "Load") if value.op == "CompositeExtract" else None
            )
            if whole and builtin_read(whole) == "GlobalInvocationId":
                axes = frozenset([value.operands[1]])
            row = frozenset[Value]().union(*(each.row for each in parts))
            self._places[value] = _Place(axes, row if 0 in axes or not axes else frozenset([value]))
        return self._places[value]


def share_windows(
    unit: Unit, function: Function, on_data: Container[Value], reorders_floats: bool
) -> bool:
    """Returns whether it found one."""
    rows, found = Rows(function), []

    def family(each: Value) -> str | None:
        if not isinstance(each, Instruction) or each not in on_data:
            return None
        if each.op in IN_ANY_ORDER:
            return each.op
        return "sum" if _parts(each) and (reorders_floats or not is_float(each.type)) else None

    def is_inner(each: Value) -> bool:
        uses = [*getattr(each, "uses", ())]
        is_alone = len(uses) == 1 and uses[0].block is getattr(each, "block", None)
        return is_alone and family(each) is not None and family(each) == family(uses[0])

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if not family(old) or is_inner(old):
            return None
        terms = _leaves(old, is_inner)
        by_row = rows.of([each for each in terms if each[0] in on_data])
        if len(by_row) < 2 or len(terms) < 4:
            return None
        found.append(old)
        others = [each for each in terms if each[0] not in on_data]
        if old.op not in IN_ANY_ORDER:
            return _weighted(b, [*_sums_of(b, by_row), *others])

        def combined(values: Sequence[Expr]) -> Expr:
            return _in_pairs(values, lambda *pair: b.op(old.op, old.type, *pair))

        window = combined([combined([b(value) for value, _ in row]) for row in by_row])
        return combined([window, *(b(value) for value, _ in others)])

    rewrite_function(unit, function, rule)
    cleanup_function(unit, function)
    return bool(found)


def _number(value: Value) -> float | None:
    """That of a constant whose lanes are all the same."""
    if not isinstance(value, Constant):
        return None
    one, *others = set(value.data) if value.type.lanes > 1 else [value]
    number = one.real if is_float(one.type) else one.signed
    return None if others or not math.isfinite(number) else number


def _parts(each: Instruction) -> Terms:
    """What it is a weighted sum of, if it is one."""
    match each.op, each.operands:
        case "IAdd" | "FAdd" | "ISub" | "FSub", (left, right):
            return [(left, 1), (right, 1 if each.op.endswith("Add") else -1)]
        case "IMul" | "FMul" | "cl.fma" | "cl.mad", (left, right, *added):
            for value, by in (left, right), (right, left):
                if factor := _number(by):
                    return [(value, factor), *((one, 1) for one in added)]
        case "ShiftLeftLogical", (value, by) if (count := _number(by)) and 0 < count < 16:
            return [(value, 2**count)]
    return []


def _leaves(root: Instruction, is_inner: Callable[[Value], bool]) -> Terms:
    weights: dict[Value, float] = defaultdict(int)
    pending: Terms = [(root, 1)]
    while pending:
        value, weight = pending.pop()
        if isinstance(value, Instruction) and (value is root or is_inner(value)):
            parts = _parts(value) or [(each, 1) for each in value.operands]
            pending += [(each, weight * own) for each, own in reversed(parts)]
        else:
            weights[value] += weight
    position = {each: n for n, each in enumerate(root.block.body if root.block else ())}
    terms = [each for each in weights.items() if each[1]]
    return sorted(terms, key=lambda each: position.get(each[0], -1))  # type: ignore[call-overload]


def _sums_of(b: Builder, rows: list[Terms]) -> Terms:
    """Rows whose weights are multiples of each other become the same sum, each with its factor."""
    patterns: list[list[float]] = []
    sums: Terms = []
    for row in rows:
        values, weights = zip(*row, strict=True)
        if is_float(values[0].type):
            factor = weights[0]
            own = [each / factor for each in weights]
            patterns.append(next((each for each in patterns if are_alike(each, own)), own))
        else:
            factor = math.gcd(*weights) * (1 if weights[0] > 0 else -1)
            patterns.append([each // factor for each in weights])
        sums.append((_weighted(b, [*zip(values, patterns[-1], strict=True)]).value, factor))
    return sums


def are_alike(one: Sequence[float], other: Sequence[float]) -> bool:
    pairs = zip(one, other, strict=False)
    return len(one) == len(other) and all(math.isclose(*p, rel_tol=_SAME_WEIGHT) for p in pairs)


def _weighted(b: Builder, terms: Terms) -> Expr:
    """Each weight multiplies once."""
    by_weight = defaultdict(list)
    for value, weight in terms:
        by_weight[weight].append(b(value))
    parts = [(_in_pairs(values, add) * abs(w), w > 0) for w, values in by_weight.items()]
    (total, is_positive), *others = sorted(parts, key=lambda each: not each[1])
    total = total if is_positive else -total
    for part, is_positive in others:
        total = total + part if is_positive else total - part
    return total


def _in_pairs(values: Sequence[Expr], combine: Callable[[Expr, Expr], Expr]) -> Expr:
    if len(values) == 1:
        return values[0]
    half = 1 << (len(values) - 1).bit_length() - 1
    return combine(_in_pairs(values[:half], combine), _in_pairs(values[half:], combine))
