"""Which lanes an access to local memory is really about, and what a write puts there."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import islice

from spirkit.analysis.pointers import root
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Int, Struct, Vector, boolean, i32
from spirkit.ir.values import Instruction, defined_by

DIGEST_BITS = 20
_MOST_DIGESTED = 16
_MERGES = {"CompositeInsert": 1, "VectorShuffle": 0, "VectorInsertDynamic": 0}
"""With the position of the vector whose other lanes they keep."""


def lanes_meant(access: Instruction) -> list[int] | None:
    """clang loads and stores a whole vector for one of its lanes. None stands for all."""
    if access.op == "Store":
        merge = _merge_of(access)
        return _changed_by(merge) if merge else None
    if access.op != "Load" or not isinstance(access.type, Vector):
        return None
    lanes = set[int]()
    for use in access.uses:
        is_put_back = all(each.op == "Store" and _merge_of(each) is use for each in use.uses)
        if use.op in _MERGES and use.operands[_MERGES[use.op]] is access and is_put_back:
            continue
        if use.op == "CompositeExtract":
            lanes.add(use.operands[1])
        elif use.op == "VectorShuffle" and access not in use.operands[1:2]:
            lanes.update(each for each in use.operands[2:] if each < access.type.count)
        else:
            return None
    return sorted(lanes)


def _merge_of(store: Instruction) -> Instruction | None:
    """What it stores, if that is the vector in its place with some lanes changed."""
    merge = defined_by(store.operands[1], *_MERGES)
    load = merge and defined_by(merge.operands[_MERGES[merge.op]], "Load")
    is_in_place = load and load.operands[0] is store.operands[0] and load.block is store.block
    return merge if is_in_place and isinstance(store.operands[1].type, Vector) else None


def _changed_by(merge: Instruction) -> list[int] | None:
    if merge.op == "VectorShuffle":
        return [lane for lane, pick in enumerate(merge.operands[2:]) if pick != lane]
    return [merge.operands[2]] if merge.op == "CompositeInsert" else None


def written_by(b: Builder, write: Instruction) -> Expr | None:
    """None where that is not known, and so counts as alike in all work-items."""
    if write.op == "Store" or write.op in traits.VECTOR_STORES:
        return b(write.operands[write.op == "Store"])
    if write.op not in traits.COPIES:
        return None
    (type,) = root(write.operands[0]).type.children
    while isinstance(type, Array):
        type = type.element
    is_one = write.op == "CopyMemory" or b(write.operands[2]).known == layout(type).size
    source = b(write.operands[1])
    return (
        (source if write.op == "CopyMemory" else source.pointing_to(type)).load(1)
        if is_one
        else None
    )


def digest(b: Builder, value: Expr | None) -> Expr:
    words = islice(_words(value), _MOST_DIGESTED) if value is not None else ()
    mixed = reduce(lambda sum, word: (sum + word) * 0x9E3779B1, words, b.constant(i32, 0))
    return (mixed.unsigned >> 32 - DIGEST_BITS).signed


def _words(value: Expr) -> Iterator[Expr]:
    type = value.type
    if isinstance(type, Struct | Array | Vector):
        for index in range(len(type.members) if isinstance(type, Struct) else type.count or 0):
            yield from _words(value[index])
    elif type is boolean:
        yield value.to(i32)
    elif type.bits:
        bits = value.bitcast(Int(type.bits)).unsigned
        yield from (each.to(i32) for each in ([bits >> 32, bits] if type.bits > 32 else [bits]))
