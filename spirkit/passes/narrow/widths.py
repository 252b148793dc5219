"""Computes each integer on data in 8 or 16 bits, where its range allows that."""

from __future__ import annotations

from spirkit.analysis.data import on_data
from spirkit.analysis.ranges import Range, around, as_read_by, ranges_in, value_range
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Int, boolean, is_int
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.rewrite import fill_phi, inserting, phi_beside, rewrite_function

_WRAPPING = {
    **dict.fromkeys(("IAdd", "ISub", "SNegate", "BitwiseAnd", "BitwiseOr", "BitwiseXor"), 8),
    **dict.fromkeys(("IMul", "ShiftLeftLogical"), 16),
    "Select": 8,
}
"""The low bits of these follow from those of their operands. No CPU multiplies or shifts bytes."""
_COMPARISONS = {
    **{op: ("S" + op[1:], "U" + op[1:]) for op in traits.INTEGER_ORDERINGS},
    **{op: (op, op) for op in ("IEqual", "INotEqual")},
}
_BY_SIGN = _COMPARISONS | {
    op: pair
    for pair in (
        ("cl.s_min", "cl.u_min"),
        ("cl.s_max", "cl.u_max"),
        ("ShiftRightArithmetic", "ShiftRightLogical"),
        ("SDiv", "UDiv"),
    )
    for op in pair
}
"""These need their operands whole. Each has its opcodes for signed and for unsigned numbers."""
_KINDS = {
    (bits, is_unsigned): Range(0, 2**bits - 1) if is_unsigned else Range(-half, half - 1)
    for bits, half in ((8, 2**7), (16, 2**15))
    for is_unsigned in (True, False)
}


def shrink_widths(unit: Unit, function: Function) -> None:
    """Each result is extended to its old type, which the next instruction then looks through."""
    widths = _Widths(function)
    phis = {}
    for old in [each for block in function.blocks for each in block.phis if widths.is_open(each)]:
        if old.block and (kind := _kind_for(widths.ranges[old], old.type.bits)):
            phis[old] = phi_beside(old, Int(kind[0]))
            with inserting(unit, function, old.block, 0) as b:
                old.replace_uses(widths.extended(b(phis[old]), kind[1], old).value)
    rewrite_function(unit, function, widths.shrunk)
    for old, phi in phis.items():
        fill_phi(unit, function, phi, old, lambda b, v, bits=phi.type.bits: _low_bits(b, v, bits))  # type: ignore[misc]
    cleanup_function(unit, function)


def _kind_for(numbers: Range, below: int, least: int = 8) -> tuple[int, bool] | None:
    """The bits, and whether they are unsigned."""
    fitting = (kind for kind, room in _KINDS.items() if room.holds(numbers))
    return next((kind for kind in fitting if least <= kind[0] < below), None)


def _low_bits(b: Builder, value: Value, bits: int) -> Expr:
    made = defined_by(value, "UConvert", "SConvert")
    if not made or made.decorations or made.operands[0].type.bits > made.type.bits:
        return b(value).unsigned.to(Int(bits))
    (source,) = made.operands
    if source.type.bits >= bits:
        return _low_bits(b, source, bits)
    return b.op(made.op, Int(bits), source)


class _Widths:
    def __init__(self, function: Function) -> None:
        self.ranges = ranges_in(function)
        self.data: set[Value] = {*on_data(function)}
        self.bounded: dict[Value, tuple[Expr, Expr, Expr]] = {}
        """For a test against a bound: the narrow test, whether that counts, and else the answer."""
        self.differences: dict[Value, tuple[Value, ...]] = {}

    def is_open(self, each: Instruction) -> bool:
        return each in self.data and is_int(each.type) and each.type.lanes == 1

    def extended(self, value: Expr, is_unsigned: bool, old: Instruction) -> Expr:
        whole = (value.unsigned if is_unsigned else value.signed).to(old.type)
        self.ranges[whole.value] = self.ranges[old]
        self.data.add(whole.value)
        return whole

    def shrunk(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op in _COMPARISONS and old in self.data and old.type is boolean:
            direct = self._by_sign(b, old)
            return self._against_a_bound(b, old) if direct is None else direct
        if not self.is_open(old):
            return None
        if old.op in ("UConvert", "SConvert") and not old.decorations:
            is_cut = old.type.bits < old.operands[0].type.bits
            return _low_bits(b, old.operands[0], old.type.bits) if is_cut else None
        if old.op == "cl.s_abs":
            return self._magnitude(b, old)
        new = self._wrapping(b, old) if old.op in _WRAPPING else self._by_sign(b, old)
        if old.op == "ISub":
            self.differences[new.value if new is not None else old] = old.operands
        return new

    def _wrapping(self, b: Builder, old: Instruction) -> Expr | None:
        kind = _kind_for(self.ranges[old], old.type.bits, _WRAPPING[old.op])
        if not kind or not self._has_a_safe_count(old, kind[0]):
            return None
        operands = [_low_bits(b, o, kind[0]) if is_int(o.type) else b(o) for o in old.operands]
        if old.operands[0] in self.bounded and self.data.isdisjoint(old.operands[1:]):
            inside, fits, outside = (b(each.value) for each in self.bounded[old.operands[0]])
            settled = b.select(outside, *operands[1:])  # No lane has to compute these.
            operands = [inside, *(b.select(fits, each, settled) for each in operands[1:])]
        return self.extended(b.op(old.op, Int(kind[0]), *operands), kind[1], old)

    def _by_sign(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op not in _BY_SIGN or not is_int(old.operands[0].type):
            return None
        numbers = around(*(end for o in old.operands for end in as_read_by(old, o, self.ranges)))
        is_division = old.op in traits.INTEGER_DIVISIONS
        kind = _kind_for(numbers, old.operands[0].type.bits, 16 if is_division else 8)
        if not kind or not self._has_a_safe_count(old, kind[0]):
            return None
        if is_division and (numbers.low < 0 or not isinstance(old.operands[1], Constant)):
            return None
        bits, is_unsigned = kind
        operands = (_low_bits(b, each, bits) for each in old.operands)
        op = _BY_SIGN[old.op][is_unsigned]
        if old.type is boolean:
            return b.op(op, boolean, *operands)
        return self.extended(b.op(op, Int(bits), *operands), is_unsigned, old)

    def _has_a_safe_count(self, old: Instruction, bits: int) -> bool:
        count = value_range(old.operands[-1], self.ranges)
        return old.op not in traits.SHIFTS or Range(0, bits - 1).holds(count)

    def _against_a_bound(self, b: Builder, old: Instruction) -> Expr | None:
        """A bound that is no data may lie outside the narrow type. All of that then compares alike."""
        sides = [n for n, each in enumerate(old.operands) if each in self.data]
        if len(sides) != 1 or not is_int(type := old.operands[0].type):
            return None
        bound = b(old.operands[1 - sides[0]])
        kind = _kind_for(as_read_by(old, old.operands[sides[0]], self.ranges), type.bits)
        if not kind:
            return None
        bits, is_unsigned = kind
        operands = (_low_bits(b, each, bits) for each in old.operands)
        inside = b.op(_BY_SIGN[old.op][is_unsigned], boolean, *operands)
        with_zero = (b.constant(type, 0) if each in self.data else each for each in old.operands)
        fits = (bound - _KINDS[kind].low).unsigned < 1 << bits
        outside = b.op(old.op, boolean, *with_zero)
        answer = inside & fits | outside & ~fits
        self.bounded[answer.value] = inside, fits, outside
        return answer

    def _magnitude(self, b: Builder, old: Instruction) -> Expr | None:
        """That of a difference needs no sign, and so one bit less."""
        (value,) = old.operands
        sides = self.differences.get(value, (value, b.constant(old.type, 0).value))
        numbers = around(*(end for each in sides for end in value_range(each, self.ranges)))
        if not (kind := _kind_for(numbers, old.type.bits)):
            return None
        sign, narrow = "u" if kind[1] else "s", [_low_bits(b, each, kind[0]) for each in sides]
        if value not in self.differences and not kind[1]:
            return self.extended(b.math("s_abs", narrow[0]), True, old)
        distance = b.math(f"{sign}_max", *narrow) - b.math(f"{sign}_min", *narrow)
        return self.extended(distance, True, old)
