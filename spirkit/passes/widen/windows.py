"""Where lanes read near each other, as in a resize, it loads the whole stretch and picks from it."""

from __future__ import annotations

from collections.abc import Callable

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, vector
from spirkit.passes.widen.masks import in_all_lanes
from spirkit.passes.widen.shapes import Indexed, Packed, Shape, Trend, from_memory


def may_be_close(pointer: Shape, type: Type, window: int) -> bool:
    """Whether it is worth a try, for a pointer into one row of an image."""
    if not isinstance(pointer, Indexed) or pointer.step or pointer.trend is not Trend.SMOOTH:
        return False
    is_word = pointer.scale * 8 == type.bits * type.lanes == 32 and from_memory(type) != Packed()
    return is_word and window in (8, 16)


def load_nearby(start: Expr, indices: Expr, count: Expr, window: int) -> Expr:
    """The elements at these indices, of the `count` that follow `start`.

    `window` lanes go together. To pick from more than a register holds is slower than to gather.
    """
    b, found = start.builder, list[Expr]()
    for first in range(0, indices.type.lanes, window):
        offsets = b.vector(*list(indices)[first : first + window]) - indices[first]
        found.extend(b.outline(_load, "load_nearby", _load, start, indices[first], offsets, count))
    return b.vector(*found)


def _load(b: Builder, start: Expr, first: Expr, offsets: Expr, count: Expr) -> Expr:
    lanes, element = offsets.type.lanes, start.pointer_type.pointee
    first, offsets = first.unsigned, offsets.unsigned

    def picked(window: int) -> Expr:
        """In this form, LLVM makes one permutation of it."""
        place = start.at(first + window * lanes).pointing_to(vector(element, lanes))
        loaded = place.load(element.bits // 8)
        return b.vector(*map(loaded.__getitem__, offsets & lanes - 1))

    ways: dict[int, Callable[[], list[Expr]]] = {
        True: lambda: [b.select(offsets < lanes, picked(0), picked(1))],
        False: lambda: [_gathered(start, offsets + first)],
    }
    is_inside = first + 2 * lanes <= count.unsigned.to(first.type)
    (found,) = b.match(in_all_lanes(offsets < 2 * lanes) & is_inside, ways)
    return found


def _gathered(start: Expr, indices: Expr) -> Expr:
    return start.builder.vector(*(start[each] for each in indices))
