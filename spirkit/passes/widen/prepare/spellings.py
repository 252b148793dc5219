"""Brings the many ways to write an index or an access to the one that the analysis knows."""

from __future__ import annotations

from functools import reduce
from operator import or_

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import before_generic_cast
from spirkit.analysis.ranges import low_zeros, value_range
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Int, Type
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Function, Instruction
from spirkit.passes.rewrite import Rule, by_opcode, erase, rewrite_function


def unify_spellings(unit: Unit, function: Function) -> None:
    rewrite_function(unit, function, by_opcode(_RULES))


def _product(b: Builder, old: Instruction) -> Expr:
    """`mul24` and `mad24` may give anything for larger numbers, and so this too."""
    left, right, *added = map(b, old.operands)
    return sum(added, left * right)


def _disjoint_bits(b: Builder, old: Instruction) -> Expr | None:
    """Optimisers write `4 * x + 1` as `x << 2 | 1`."""
    for high, low in (old.operands, old.operands[::-1]) if old.type.lanes == 1 else ():
        least, most = value_range(low)
        if least >= 0 and most.bit_length() <= low_zeros(high):
            return b(high) + b(low)
    return None


def _complement(b: Builder, old: Instruction) -> Expr | None:
    """Optimisers write `n - 1 - x` as `n + ~x`."""
    value, *mask = map(b, old.operands)
    flips_all = all(each.known == 2**old.type.bits - 1 for each in mask)
    return -1 - value if flips_all and old.type.lanes == 1 else None


def _choice(b: Builder, old: Instruction) -> Expr:
    """`select` tests a scalar against zero, and the highest bit of each component of a vector."""
    other, chosen, test = map(b, old.operands)
    return b.select(test != 0 if old.type.lanes == 1 else test < 0, chosen, other)


def _same_bits(b: Builder, old: Instruction) -> Expr | None:
    """Between a small vector and a word, as `as_uint(uchar4)`. Shifts keep each lane's apart."""
    value, type = b(old.operands[0]), old.type
    bits = type.bits * type.lanes
    if value.type.lanes == type.lanes or not value.type.bits or bits not in (16, 32):
        return None
    parts = (each.bitcast(Int(each.type.bits)).unsigned for each in value)
    word = reduce(or_, (each.to(Int(bits)) << n * each.type.bits for n, each in enumerate(parts)))
    fields = ((word >> n * type.bits).to(Int(type.bits)) for n in range(type.lanes))
    return b.vector(*fields).bitcast(type)


def _scaled_vector(b: Builder, old: Instruction) -> Expr:
    values, factor = map(b, old.operands)
    return values * factor


def _vector_load(b: Builder, old: Instruction) -> Expr:
    offset, pointer = map(b, old.operands[:2])
    return _load(_element(pointer, old.type, offset), old.type)


def _vector_store(b: Builder, old: Instruction) -> Expr:
    value, offset, pointer = map(b, old.operands)
    _store(_element(pointer, value.type, offset), value)
    return erase(b, old)


def _element(pointer: Expr, type: Type, offset: Expr) -> Expr:
    """Three components lie without a gap here, as they do in an array."""
    pointer = pointer.builder(before_generic_cast(pointer.value))
    if type.lanes != 3:
        return pointer.pointing_to(type).at(offset)
    return pointer.pointing_to(Array(type.scalar, 3)).at(offset)


def _load(place: Expr, type: Type) -> Expr:
    if type.lanes != 3:
        return place.load(type.bits // 8)
    first = place.pointing_to(type.scalar)
    return place.builder.vector(*(first.at(n).load(type.bits // 8) for n in range(3)))


def _store(place: Expr, value: Expr) -> None:
    if value.type.lanes != 3:
        place.store(value, value.type.bits // 8)
        return
    for n, each in enumerate(value):
        place.pointing_to(each.type).at(n).store(each, each.type.bits // 8)


def _is_of_three(access: Instruction) -> bool:
    pointer = access.operands[0].type
    is_shared = storage_of(pointer) not in ("Function", "Input")
    return is_shared and pointer.pointee.lanes == 3 and not is_volatile(access)


def _load_of_three(b: Builder, old: Instruction) -> Expr | None:
    return _load(b(old.operands[0]), old.type) if _is_of_three(old) else None


def _store_of_three(b: Builder, old: Instruction) -> Expr | None:
    if not _is_of_three(old):
        return None
    _store(b(old.operands[0]), b(old.operands[1]))
    return erase(b, old)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("cl.s_mul24", "cl.u_mul24", "cl.s_mad24", "cl.u_mad24"), _product),
    "BitwiseOr": _disjoint_bits,
    **dict.fromkeys(("Not", "BitwiseXor"), _complement),
    "cl.select": _choice,
    "Bitcast": _same_bits,
    "VectorTimesScalar": _scaled_vector,
    "cl.vloadn": _vector_load,
    "cl.vstoren": _vector_store,
    "Load": _load_of_three,
    "Store": _store_of_three,
}
