"""Finds stores that fill each other's gaps, such as those of a pixel's three channels.

Alone, each would be scattered. Together they write whole vectors, at the last of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from spirkit.analysis.effects import has_effect, read_through, written_through
from spirkit.analysis.pointers import origins, root, steps_back, strides
from spirkit.grammar import traits
from spirkit.ir.layout import layout
from spirkit.ir.values import Block, Constant, Instruction, Value
from spirkit.passes.widen.request import Request

_MOST_ELEMENTS = 16
_DEPTH = 8
"""How many instructions back an index is followed."""
_WRAP = 1 << 32


class _Place(NamedTuple):
    base: object
    """What the address is made of, but for its constants."""
    start: int
    end: int
    bits: int
    """Those of one element."""


def find_interleaved(
    block: Block, stride_of: Callable[[Instruction], int], request: Request
) -> Iterator[list[Instruction]]:
    """Each set comes in the order of its addresses. `stride_of` is zero for all but plain stores."""
    waiting: dict[Instruction, _Place] = {}
    for each in block.body:
        if each.op not in traits.PURE:
            waiting = {s: at for s, at in waiting.items() if _may_pass(s, at, each, request)}
        if (stride := stride_of(each)) <= 0:
            continue
        place = waiting[each] = _place(each, request)
        alike = (s for s, at in waiting.items() if (at.base, at.bits) == (place.base, place.bits))
        stores = sorted(alike, key=lambda store: waiting[store].start)
        places = [waiting[store] for store in stores]
        has_no_gaps = all(one.end == other.start for one, other in pairwise(places))
        is_full = has_no_gaps and places[-1].end - places[0].start == stride
        if is_full and len(stores) > 1 and 8 * stride <= _MOST_ELEMENTS * place.bits:
            yield stores
            waiting = {s: at for s, at in waiting.items() if s not in stores}


def _may_pass(store: Instruction, place: _Place, later: Instruction, request: Request) -> bool:
    """Whether the store may be made after the later instruction."""
    if later.op not in ("Load", "Store") and has_effect(later):
        return False
    if later.op in ("Load", "Store") and (other := _place(later, request)).base == place.base:
        return (other.end <= place.start or place.end <= other.start) and max(
            other.end, place.end
        ) <= _WRAP
    own = origins(store.operands[0])
    is_apart = own.issubset({*request.apart, *request.unread})
    return all(
        request.is_unwritten(each) or (is_apart and own.isdisjoint(origins(each)))
        for each in (*read_through(later), *written_through(later))
    )


def _place(access: Instruction, request: Request) -> _Place:
    """Two valid addresses in a small buffer are as far apart as their lowest 32 bits say."""
    pointer, terms = access.operands[0], Counter[Value | None]()
    for chain in (each for each in steps_back(pointer) if each.op in traits.ACCESS_CHAINS):
        fixed, scales = strides(chain, request.address_bits)
        terms[None] += fixed
        for position, scale in scales.items():
            _add_terms(terms, chain.operands[position], scale, _DEPTH)
    start, type = (terms.pop(None, 0) + _WRAP // 2) % _WRAP, pointer.type.pointee
    base = frozenset((each, factor % _WRAP) for each, factor in terms.items() if factor)
    size = layout(type, request.address_bits).size
    return _Place((root(pointer), base), start, start + size, type.bits)


def _add_terms(terms: Counter[Value | None], value: Value, factor: int, depth: int) -> None:
    """Adds a multiple of a value, as a sum of multiples of others. None stands for the number 1."""
    if isinstance(value, Constant):
        terms[None] += factor * value.signed
        return
    parts = _parts(value) if isinstance(value, Instruction) and depth else {}
    if not parts or min(each.type.bits for each in (value, *parts)) < 32:
        terms[value] += factor
        return
    for part, own in parts.items():
        _add_terms(terms, part, factor * own, depth - 1)


def _parts(value: Instruction) -> dict[Value, int]:
    match value.op, value.operands:
        case "SConvert" | "UConvert", (source,):
            return {source: 1}
        case "IAdd" | "ISub", (left, right) if left != right:
            return {left: 1, right: 1 if value.op == "IAdd" else -1}
        case ("IMul", (other, Constant() as by)) | ("IMul", (Constant() as by, other)):
            return {other: by.signed}
        case "ShiftLeftLogical", (other, Constant() as by) if by.data < 32:
            return {other: 1 << by.data}
    return {}
