"""Stand-ins for the built-in functions that a driver gets wrong on vectors."""

from __future__ import annotations

import math
from functools import partial

from spirkit.analysis.pointers import root
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean, f16, f32, f64, i16
from spirkit.ir.values import Instruction, defined_by

_LARGE_ANGLE = 2.0**23
_WRONG_ON_DOUBLES = ("cl.pow", "cl.powr", "cl.fmod", "cl.remainder")
_OF_UNALIGNED_HALVES = ("cl.vload_halfn", "cl.vstore_halfn", "cl.vstore_halfn_r")


def is_wide_mad_sat(each: Instruction) -> bool:
    """Scalars count too, since the driver makes vectors of them."""
    return each.op in ("cl.s_mad_sat", "cl.u_mad_sat") and each.type.bits >= 32


def spell_out_mad_sat(b: Builder, old: Instruction) -> Expr:
    """The exact sum has twice the bits, and fits if its upper half only extends the lower."""
    x, y, z = map(b, old.operands)
    is_signed, sign = old.op == "cl.s_mad_sat", old.type.bits - 1
    low = x * y + z
    carry = b.select(low.unsigned < z.unsigned, b.constant(old.type, 1), 0)
    high = b.math("s_mul_hi" if is_signed else "u_mul_hi", x, y) + carry
    if not is_signed:
        return b.select(high == 0, low, -1)
    high += z >> sign
    return b.select(high == low >> sign, low, high >> sign ^ (1 << sign) - 1)


def has_several_angles(each: Instruction) -> bool:
    is_trigonometry = each.op in traits.TRIGONOMETRY or each.op == "cl.sincos"
    return is_trigonometry and each.type.scalar is f32 and each.type.lanes > 1


def part_large_angles(b: Builder, old: Instruction) -> Expr:
    angles = b(old.operands[0])
    if old.op != "cl.sincos":
        return _of_parted_angles(old.op, angles)
    b(old.operands[1]).store(_of_parted_angles("cl.cos", angles))
    return _of_parted_angles("cl.sin", angles)


def _of_parted_angles(op: str, angles: Expr) -> Expr:
    """The function is right where all angles are small, and where all are large."""
    b, size = angles.builder, angles.builder.math("fabs", angles)
    is_small, function = size < _LARGE_ANGLE, partial(b.op, op, angles.type)
    of_small = function(b.select(is_small, angles, 0))

    def with_the_others() -> Expr:
        is_large = ~is_small & (size < math.inf)
        of_large = function(b.select(is_large, angles, _LARGE_ANGLE))
        return b.select(is_small, of_small, b.select(is_large, of_large, math.nan))

    return b.either(b.op("All", boolean, is_small), lambda: of_small, with_the_others)


def may_misalign_halves(each: Instruction) -> bool:
    if each.op not in _OF_UNALIGNED_HALVES:
        return False
    is_store = each.op in traits.VECTOR_STORES
    floats, _, pointer = (each, *each.operands)[is_store:][:3]
    slot = defined_by(root(pointer), "Variable")
    is_whole = slot and slot.type.children[0] is floats.type.with_scalar(i16)
    return floats.type.lanes >= 8 and not is_whole


def through_a_slot(b: Builder, old: Instruction) -> Expr:
    """The conversion gets an aligned variable, and the memory an access of integers."""
    is_store, start = old.op in traits.VECTOR_STORES, b.constant(b.unit.size_type, 0)
    floats, index, pointer, *rest = (old, *old.operands)[is_store:]
    type, shorts = floats.type.with_scalar(i16), b(pointer).pointing_to(i16)
    slot = b.variable(type)
    if is_store:
        b.do(old.op, floats, start, slot.pointing_to(f16), *rest)
        return b.do("cl.vstoren", slot.load(), index, shorts)
    slot.store(b.op("cl.vloadn", type, index, shorts, *rest))
    return b.op(old.op, old.type, start, slot.pointing_to(f16), *rest)


def stores_a_long_vector(each: Instruction) -> bool:
    type = each.operands[0].type if each.op in traits.VECTOR_STORES else None
    return bool(type and type.lanes * type.bits > 128)


def store_lane_by_lane(b: Builder, old: Instruction) -> Expr:
    value, index, pointer, *mode = old.operands
    step = 4 if value.type.lanes == 3 and "a_half" in old.op else value.type.lanes
    for number, lane in enumerate(b(value)):
        position = b(index) * step + number
        if old.op in traits.HALF_ACCESSES:
            last = b.do("cl.vstore_half" + "_r" * len(mode), lane, position, pointer, *mode)
        else:
            last = b(pointer).at(position).store(lane)
    return last


def is_wrong_on_doubles(each: Instruction) -> bool:
    return each.op in _WRONG_ON_DOUBLES and each.type.scalar is f64 and each.type.lanes > 1


def lane_by_lane(b: Builder, old: Instruction) -> Expr:
    lanes = zip(*map(b, old.operands), strict=True)
    return b.vector(*(b.op(old.op, old.type.scalar, *lane) for lane in lanes))
