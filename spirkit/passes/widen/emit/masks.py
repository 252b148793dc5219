"""Questions about all lanes of a condition. They use integers, as drivers make OpAll slow."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import and_, or_

from spirkit.ir.expr import Expr
from spirkit.ir.types import i8, i32, i64, vector
from spirkit.ir.values import Instruction

_EIGHT_TRUE_BYTES = 0x0101010101010101
_BYTES_TO_BITS = 0x8040201008040201
"""A factor that gathers eight bytes of 0 or 1 in the top byte, the first as the highest bit."""


def _words(conditions: Expr) -> Expr:
    return conditions.to(i8).bitcast(vector(i64, conditions.type.lanes // 8)).unsigned


def in_all_lanes(conditions: Expr) -> Expr:
    return reduce(and_, _words(conditions)) == _EIGHT_TRUE_BYTES


def in_any_lane(conditions: Expr) -> Expr:
    return reduce(or_, _words(conditions)) != 0


def _bits(mask: Expr) -> Expr:
    """The mask as 32 bits, of which the highest is the first lane's."""
    eights = ((word * _BYTES_TO_BITS >> 56).to(i32) for word in _words(mask))
    return reduce(or_, (each << 24 - 8 * index for index, each in enumerate(eights)))


def first_lane_of(mask: Expr) -> Expr:
    return mask.builder.math("clz", _bits(mask))


@contextmanager
def each_lane_of(mask: Expr) -> Iterator[Expr]:
    """A loop over the numbers of the true lanes, of which there is at least one."""
    b, bits = mask.builder, _bits(mask)
    before, body, after = b.block, b.new_block(), b.new_block()
    b.jump(body)
    b.block = body
    waiting = body.append(Instruction("Phi", i32))
    lane = b.math("clz", b(waiting))
    yield lane
    rest = b(waiting) ^ (b.constant(i32, 1 << 31).unsigned >> lane)
    waiting.set_incoming([(bits.value, before), (rest.value, b.block)])
    b.do("BranchConditional", rest != 0, body, after)
    b.block = after
