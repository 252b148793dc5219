"""Checks at run time of what the wide code assumes."""

from __future__ import annotations

from spirkit.grammar import traits
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean
from spirkit.ir.values import Block
from spirkit.passes.widen.analyse.shapes import Ramp
from spirkit.passes.widen.emit.forms import Form, Forms
from spirkit.passes.widen.emit.masks import in_all_lanes


class Guards:
    """Where a guard fails, the work-item goes to `fallback` and starts again lane by lane."""

    def __init__(self, forms: Forms, fallback: Block | None, count: Expr | None = None) -> None:
        """They are about the lanes of one vector, or else about `count` lanes from the first on."""
        self.forms, self.b, self.fallback = forms, forms.b, fallback
        self.count = self.b.constant(self.b.unit.size_type, forms.lanes) if count is None else count

    def require(self, condition: Expr) -> None:
        assert self.fallback, "the analysis allows no guard in a kernel that cannot start again"
        if condition.known != 1:
            rest = self.b.new_block()
            self.b.do("BranchConditional", condition, rest, self.fallback)
            self.b.block = rest

    def require_all(self, conditions: Expr) -> None:
        self.require(in_all_lanes(conditions))

    def no_wrap(self, ramp: Form, is_signed: bool) -> None:
        """Requires that a ramp does not wrap between its first lane and its last."""
        assert isinstance(ramp.shape, Ramp)
        first, last = self._ends(ramp)
        low, high = (first, last) if ramp.shape.step > 0 else (last, first)
        fits = self.count * abs(ramp.shape.step) < 1 << min(low.type.bits, 31) - 1
        rises = self.b.op("SLessThan" if is_signed else "ULessThan", boolean, low, high)
        self.require(rises & fits)

    def same_side(self, ordering: str, left: Form, right: Form) -> Expr:
        """Compares a ramp with a bound, which it crosses at most once, so its ends speak for all.

        The bound may also be a ramp with the same step.
        """
        for ramp in (each for each in (left, right) if isinstance(each.shape, Ramp)):
            self.no_wrap(ramp, is_signed=ordering in traits.SIGNED_ORDERINGS)
        ends = zip(self._ends(left), self._ends(right), strict=True)
        first, last = (self.b.op(ordering, boolean, *pair) for pair in ends)
        self.require(first == last)
        return first

    def _ends(self, form: Form) -> tuple[Expr, Expr]:
        first = self.forms.first(form)
        if isinstance(form.shape, Ramp):
            return first, first + (self.count - 1).to(first.type) * form.shape.step
        return first, first


class Probed(Guards):
    """For lanes that lie `distance` into a stretch for which every guard is known to hold."""

    def __init__(self, forms: Forms, distance: Expr) -> None:
        super().__init__(forms, None)
        self.distance = distance

    def require(self, condition: Expr) -> None:
        pass

    def _ends(self, form: Form) -> tuple[Expr, Expr]:
        """The start of the stretch speaks for both, so that a test can leave the loop."""
        first = self.forms.first(form)
        start = first - self.distance.to(first.type) * self.forms.step(form)
        return start, start
