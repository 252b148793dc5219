"""Loads a whole stretch and picks from it, where lanes read near each other, as in a resize."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain
from operator import and_, or_

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, vector
from spirkit.passes.widen.analyse.shapes import Indexed, Packed, Shape, Trend, from_memory
from spirkit.passes.widen.emit.masks import in_all_lanes


def may_be_close(pointer: Shape, type: Type, window: int) -> bool:
    """Whether a window is worth a try, for a pointer into one row of an image."""
    if not isinstance(pointer, Indexed) or pointer.step or pointer.trend is not Trend.SMOOTH:
        return False
    is_word = pointer.scale * 8 == type.bits * type.lanes == 32 and from_memory(type) != Packed()
    return is_word and window in (8, 16)


def load_nearby(start: Expr, taps: Sequence[Expr], count: Expr, window: int) -> Sequence[Expr]:
    """The elements at each vector of indices, of the `count` that follow `start`.

    `window` lanes go together. To pick from more than a register holds is slower than to gather.
    """
    b, lanes = start.builder, taps[0].type.lanes
    parts = [slice(first, first + window) for first in range(0, lanes, window)]
    firsts = [taps[0][part.start].unsigned for part in parts]
    origins = b.vector(*(first for first in firsts for _ in range(window)))
    offsets = [(tap - origins).unsigned for tap in taps]

    def picked(tap: Expr) -> Expr:
        pieces = (
            b.outline(_picked, "pick_nearby", _picked, start.at(first), b.vector(*list(tap)[part]))
            for first, part in zip(firsts, parts, strict=True)
        )
        return b.vector(*chain(*pieces))

    ways: dict[int, Callable[[], list[Expr]]] = {
        True: lambda: [*map(picked, offsets)],
        False: lambda: [b.outline(_gathered, "gather", _gathered, start, tap) for tap in taps],
    }
    are_inside = (first + 2 * window <= count.unsigned.to(first.type) for first in firsts)
    is_near = in_all_lanes(reduce(or_, offsets) < 2 * window)
    return b.match(is_near & reduce(and_, are_inside), ways)


def _picked(b: Builder, start: Expr, offsets: Expr) -> Expr:
    """Picks from two registers' worth, in the form of which LLVM makes one permutation each."""
    lanes, element, offsets = offsets.type.lanes, start.pointer_type.pointee, offsets.unsigned
    places = (start.at(first).pointing_to(vector(element, lanes)) for first in (0, lanes))
    registers = [place.load(element.bits // 8) for place in places]
    low, high = (b.vector(*(each[n] for n in offsets & (lanes - 1))) for each in registers)
    return b.select(offsets < lanes, low, high)


def _gathered(b: Builder, start: Expr, indices: Expr) -> Expr:
    return b.vector(*(start[each] for each in indices.unsigned))
