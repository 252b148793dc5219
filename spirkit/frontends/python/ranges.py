"""Python's `range`, with bounds that may be known only at run time."""

from __future__ import annotations

from typing import Any

from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import INT
from spirkit.frontends.python.numbers import cast, common, convert, promote
from spirkit.frontends.python.values import describe, is_integer
from spirkit.ir import Builder, Expr


class Range:
    """Its tests cannot overflow. A step that turns out to be zero gives no rounds."""

    def __init__(self, b: Builder, start: Any, stop: Any, step: Any) -> None:
        for bound in (start, stop, step):
            if not is_integer(bound):
                raise BuildError(f"range takes integers, not {describe(bound)}")
        if isinstance(step, int) and step == 0:
            raise BuildError("the step of a range cannot be zero")
        kind = common(b, start, stop, *[step] * isinstance(step, Expr))
        is_negative = any(isinstance(each, int) and each < 0 for each in (start, stop))
        if kind.type.bits < 32 or (is_negative and kind.unsigned):
            kind = promote(kind, INT)
        self.start, self.stop = convert(b, start, kind), convert(b, stop, kind)
        self.step = cast(b, step, kind)
        direction = (
            step if isinstance(step, Expr) else b.constant(INT.type, (step > 0) - (step < 0))
        )
        self.rises, self.falls = direction > 0, direction < 0

    def has_any(self) -> Expr:
        return self.rises & (self.start < self.stop) | self.falls & (self.start > self.stop)

    def after(self, current: Expr) -> tuple[Expr, Expr]:
        """The next number, and whether the range has it."""
        b, following = current.builder, current + self.step
        if self.step.known == 1:  # The form that optimisers know best.
            return following, following < self.stop
        distance = b.select(self.rises, self.stop - current, current - self.stop)
        return following, distance.unsigned > b.select(self.rises, self.step, -self.step)
