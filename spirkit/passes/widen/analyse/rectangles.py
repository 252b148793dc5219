"""Finds a sum, minimum or maximum over a rectangle of an image whose size only a launch tells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from spirkit.analysis.counted_loops import Counted, counted
from spirkit.analysis.data import on_position
from spirkit.analysis.effects import has_effect
from spirkit.analysis.groups import builtin_read
from spirkit.analysis.loops import loops
from spirkit.analysis.pointers import root
from spirkit.analysis.ranges import may_trap
from spirkit.analysis.uniformity import with_dependents
from spirkit.grammar import traits
from spirkit.ir.values import Function, Instruction, Value, defined_by
from spirkit.passes.widen.analyse.shapes import fits_vectors
from spirkit.passes.widen.request import Request
from spirkit.passes.windows import IN_ANY_ORDER

_X, _Y = "x", "y"
_LONGEST_TERM = 200
_MOST_BITS = 256
"""For all results of one pixel, which a tile keeps on the stack."""


class Rectangle(NamedTuple):
    across: Counted
    down: Counted
    terms: dict[Instruction, Value]
    """For each instruction that accumulates, what it adds. That depends on `x + dx`, and on neither alone."""
    can_run: bool
    """Whether they are all sums of integers, and the same holds for `y + dy`."""


def find_rectangle(function: Function, request: Request) -> Rectangle | None:
    every = [*loops(function)]
    nests = [(outer, inner) for outer in every for inner in every if inner[0] in outer[1:]]
    if (
        len(nests) != 1
        or not (outer := counted(nests[0][0]))
        or not (inner := counted(nests[0][1]))
    ):
        return None
    steps = [*_accumulators(outer, inner, request)]
    if not steps or not _has_nothing_else(function, outer, inner, steps):
        return None
    terms = {
        step: next(o for o in step.operands if o not in _carriers(step, outer)) for step in steps
    }
    if sum(each.type.bits * each.type.lanes for each in steps) > _MOST_BITS:
        return None
    for across, down in permutations((inner, outer)):
        in_x, in_y = (_Slopes(function, across, down, request, axis) for axis in (_X, _Y))
        if in_x.have_fixed_counts() and all(map(in_x.is_diagonal, terms.values())):
            can_run = all(step.op == "IAdd" and in_y.is_diagonal(t) for step, t in terms.items())
            return Rectangle(across, down, terms, can_run)
    return None


def _accumulators(outer: Counted, inner: Counted, request: Request) -> Iterator[Instruction]:
    sums = ("IAdd", "FAdd") if request.is_relaxed else ("IAdd",)
    for phi in (each for each in inner.loop[0].phis if each is not inner.counter):
        latest = next(value for value, source in phi.incoming if source is inner.latch)
        step = defined_by(latest, *sums, *IN_ANY_ORDER)
        is_plain = step and step.operands.count(phi) == 1 and [*phi.uses] == [step]
        if step and is_plain and fits_vectors(step.type) and _only_passes_on(step, outer):
            yield step


def _carriers(step: Instruction, outer: Counted) -> set[Instruction]:
    """It, and the phis of the nest that its result reaches."""
    found, pending = {step}, [step]
    while pending:
        uses = {use for use in pending.pop().uses if use.block in outer.loop} - found
        found |= uses
        pending += (each for each in uses if each.op == "Phi")
    return found


def _only_passes_on(step: Instruction, outer: Counted) -> bool:
    """Whether nothing in the nest looks at the result so far, or starts it again."""
    carriers = _carriers(step, outer)
    phis = [each for each in carriers if each.op == "Phi"]
    inside = (value for phi in phis for value, source in phi.incoming if source in outer.loop)
    return len(phis) == len(carriers) - 1 and carriers.issuperset(inside)


def _has_nothing_else(
    function: Function, outer: Counted, inner: Counted, steps: list[Instruction]
) -> bool:
    """Whether only the results leave the nest, and its other branches always go the same way."""
    carriers = set[Instruction]().union(*(_carriers(step, outer) for step in steps))
    inside = [each for block in outer.loop for each in (*block.phis, *block.body)]
    changing = with_dependents((each for each in inside if each.op == "Phi"), on_position(function))
    for each in inside:
        if each.op in traits.TERMINATORS:
            is_plain = each.block in (outer.latch, inner.latch) or each not in changing
        elif each in carriers:
            stays_inside = all(use.block in outer.loop for use in each.uses)
            is_plain = (
                stays_inside
                if each.block is outer.loop[0]
                else each.op == "Phi" or each.block is inner.latch
            )
        else:
            is_plain = not has_effect(each) and all(use.block in outer.loop for use in each.uses)
        if not is_plain:
            return False
    return True


class _Slopes:
    def __init__(
        self, function: Function, across: Counted, down: Counted, request: Request, axis: str
    ) -> None:
        self.across, self.down, self.inputs = across, down, request.inputs
        self.moving = with_dependents([across.counter, down.counter], on_position(function))
        self.axis, self.counter = axis, (across if axis == _X else down).counter
        self.checked: dict[Value, bool] = {}

    def have_fixed_counts(self) -> bool:
        """Whether each loop takes as many rounds everywhere, and only one of them moves in x."""
        for each in self.across, self.down:
            start, bound = self._of(each.start), self._of(each.bound)
            if start is None or start != bound or {*start} - {_X if each is self.across else _Y}:
                return False
        return True

    def is_diagonal(self, value: Value) -> bool:
        """Whether a step along the axis changes it as a round of that axis's loop does."""
        if value not in self.checked:
            self.checked[value] = len(self.checked) < _LONGEST_TERM and self._is_diagonal(value)
        return self.checked[value]

    def _is_diagonal(self, value: Value) -> bool:
        if (slopes := self._of(value)) is not None:
            return slopes[self.axis] == slopes[self.counter]
        if not isinstance(value, Instruction) or builtin_read(value) or not self._is_safe(value):
            return False
        return all(self.is_diagonal(each) for each in value.operands if isinstance(each, Value))

    def _is_safe(self, each: Instruction) -> bool:
        """Whether it may run where the kernel would not have come to it."""
        if each.op == "Load":
            return root(each.operands[0]) in self.inputs and not has_effect(each)
        is_risky = each.op in traits.INTEGER_DIVISIONS and may_trap(each)
        return each.op in traits.PURE and each.op not in ("Phi", "Variable") and not is_risky

    def _of(self, value: Value) -> Counter[object] | None:
        """What an integer gains with x, with y and with each round of a loop, if that is constant."""
        if not isinstance(value, Instruction):
            return Counter()
        if value not in self.moving:
            parts = (each for each in value.operands if isinstance(each, Value))
            is_safe = builtin_read(value) or (
                self._is_safe(value) and all(self._of(p) == Counter() for p in parts)
            )
            return Counter() if is_safe else None
        for each in self.across, self.down:
            if value is each.counter:
                return _sum(self._of(each.start), Counter([value]), 1)
        match value.op, value.operands:
            case "CompositeExtract", (Instruction() as ids, axis) if (
                builtin_read(ids) == "GlobalInvocationId"
            ):
                return Counter([_X, _Y][axis : axis + 1])
            case "IAdd" | "ISub", (left, right) if value.type.bits >= 32:
                return _sum(self._of(left), self._of(right), 1 if value.op == "IAdd" else -1)
            case "SConvert" | "UConvert", (source,) if (
                value.type.bits == 32 and not value.decorations
            ):
                return self._of(source) if source.type.bits == 64 else None
        return None


def _sum(
    left: Counter[object] | None, right: Counter[object] | None, sign: int
) -> Counter[object] | None:
    if left is None or right is None:
        return None
    sums = {key: left[key] + sign * right[key] for key in {*left, *right}}
    return Counter({key: total for key, total in sums.items() if total})
