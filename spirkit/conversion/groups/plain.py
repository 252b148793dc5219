"""Gives a device its collectives on the types that all devices take: scalars of 32 and 64 bits."""

from __future__ import annotations

from functools import reduce
from operator import and_

from spirkit.ir import Builder, Expr, boolean, f32, i32
from spirkit.ir.collectives import COLLECTIVES, REDUCTIONS
from spirkit.ir.types import is_float
from spirkit.ir.values import Instruction

_ON_VALUES = {
    op for op in COLLECTIVES if not op.endswith(("All", "Any", "Elect")) and "Ballot" not in op
}


def on_plain_types(b: Builder, old: Instruction) -> Expr | None:
    if old.op not in _ON_VALUES:
        return None
    place = 2 if old.op in REDUCTIONS else 1
    before, (value, *after) = old.operands[:place], old.operands[place:]
    name, scalar = REDUCTIONS.get(old.op, ("", ""))[1], value.type.scalar
    is_narrow = scalar.bits < 32 and not name.startswith("Logical")
    if value.type.lanes == 1 and not is_narrow:
        return None
    wide = (f32 if is_float(scalar) else i32) if is_narrow else scalar

    def of_lane(lane: Expr) -> Expr:
        lane = lane if name.startswith("S") else lane.unsigned
        lane = lane if wide is scalar else lane.to(wide)
        if old.op == "GroupNonUniformAllEqual":
            return b.op(old.op, boolean, *before, lane)
        result = b.op(old.op, wide, *before, lane, *after)
        if is_narrow and name in ("SMin", "SMax"):  # An exclusive scan starts with the extreme.
            result = b.clamp(result, -(1 << scalar.bits - 1), (1 << scalar.bits - 1) - 1)
        return result if wide is scalar else result.to(scalar)

    lanes = [*map(of_lane, b(value))]
    return reduce(and_, lanes) if old.op == "GroupNonUniformAllEqual" else b.vector(*lanes)
