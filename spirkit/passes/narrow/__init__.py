"""Computes on 8- and 16-bit data in the narrowest integers that give the same result.

    before                              after
    float a = byte0 * (1 / 255.f);      uchar m = max(byte0, byte1);
    float b = byte1 * (1 / 255.f);      ushort sum = m + byte2;
    float c = byte2 * (1 / 255.f);
    out = unorm8((max(a, b) + c) / 2);  out = sum + 1 >> 1;

Wide code then holds up to four times as many lanes in a register. The steps are:

- `channels.take_apart` leaves only scalars, and `spellings` one form for each operation.
- `floats` finds the integers behind floats, by `forms` and `carried`. `comparisons` and `writes`
  use them, and `fixed_point` rounds for the latter.
- `windows`, one package up, orders the sums so that rows share them.
- `widths` gives each integer the fewest bits that its range needs.
- `channels.put_together` makes vectors again of channels that are treated alike.

Every result keeps its bits, but for one that is written to a normalized format. That stays within
0.6 of a level of the exact value, as OpenCL asks of the conversion.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from spirkit.analysis.data import on_data
from spirkit.analysis.loops import loops
from spirkit.grammar import traits
from spirkit.ir.types import i32, is_int
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Value, constant, defined_by
from spirkit.passes.narrow.floats import floats_to_integers
from spirkit.passes.narrow.spellings import unify_operations
from spirkit.passes.narrow.widths import shrink_widths
from spirkit.passes.numbering import number_values
from spirkit.passes.windows import share_windows

_USUAL_ROUNDS = 8
_LEAST_SAVING = 0.9
"""The narrowed code has to get by with this part of the bits."""


def is_small(load: Instruction) -> bool:
    return is_int(load.type) and load.type.bits <= 16


def narrow(unit: Unit, function: Function, normalized: Collection[Value]) -> bool:
    """For a function of scalars. Returns whether it has gained, and is worth keeping.

    `normalized` are the pointers of the images that are written as normalized integers.
    """
    unify_operations(unit, function)
    before = _bits_computed(function)
    floats_to_integers(unit, function, normalized)
    _number(unit, function)
    unify_operations(unit, function)
    has_windows = share_windows(unit, function, on_data(function), reorders_floats=False)
    shrink_widths(unit, function)
    _number(unit, function)
    return has_windows or _bits_computed(function) <= _LEAST_SAVING * before


def _number(unit: Unit, function: Function) -> None:
    number_values(unit, function, lambda each: each.op in traits.PURE)


def _bits_computed(function: Function) -> int:
    shifts = (each for each in function.instructions() if each.op == "ShiftRightArithmetic")
    # The upper half of a product is one instruction on 16 bits.
    halves = [each for each in shifts if each.operands[1] == constant(i32, 16)]
    products = [each for half in halves if (each := defined_by(half.operands[0], "IMul"))]
    free = {*products, *(each.operands[0] for each in products)}.union(*(h.uses for h in halves))

    def bits(each: Instruction) -> int:
        widest = max(v.type.bits for v in (each, *each.operands) if isinstance(v, Value))
        return 0 if each in free else widest // 2 if each in halves else widest

    depths = Counter(block for loop in loops(function) for block in loop)
    computed = (each for each in on_data(function) if each.op in traits.LANE_WISE and each.block)
    return sum(bits(each) * _USUAL_ROUNDS ** depths[each.block] for each in computed)  # type: ignore[index]
