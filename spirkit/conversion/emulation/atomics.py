"""Atomic arithmetic on floats, by compare-and-swap."""

from __future__ import annotations

from collections.abc import Callable
from operator import add

from spirkit.conversion.target import Target
from spirkit.ir import Builder, Expr, i32
from spirkit.ir import work_items as w
from spirkit.ir.types import Int
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction
from spirkit.passes.rewrite import rewrite

FLOAT_ATOMICS: dict[str, tuple[str, Callable[[Expr, Expr], Expr]]] = {
    "AtomicFAddEXT": ("Add", add),
    "AtomicFMinEXT": ("MinMax", lambda x, y: x.builder.math("fmin", x, y)),
    "AtomicFMaxEXT": ("MinMax", lambda x, y: x.builder.math("fmax", x, y)),
}
"""Each with its part of a capability's name."""


def swap_for_float_atomics(unit: Unit, target: Target) -> None:
    def is_lacking(each: Instruction) -> bool:
        kind = FLOAT_ATOMICS[each.op][0] if each.op in FLOAT_ATOMICS else None
        return bool(kind) and f"AtomicFloat{each.type.bits}{kind}EXT" not in target.capabilities

    if any(map(is_lacking, unit.instructions())):
        rewrite(unit, lambda b, old: by_swapping(b, old) if is_lacking(old) else None)


def by_swapping(b: Builder, old: Instruction) -> Expr | None:
    """It compares bits, since a NaN equals nothing. No device swaps 16 of them."""
    if old.type.bits < 32:
        return None
    (pointer, scope, order, value), bits = map(b, old.operands), Int(old.type.bits)
    cell, seen = pointer.pointing_to(bits), b.variable(bits, 0)
    with b.loop() as loop:
        before = seen.load()
        after = FLOAT_ATOMICS[old.op][1](before.bitcast(old.type), value).bitcast(bits)
        orders = order, b.constant(i32, w.RELAXED)
        seen.store(
            found := b.op("AtomicCompareExchange", bits, cell, scope, *orders, after, before)
        )
        loop.break_unless(found != before)
    return seen.load().bitcast(old.type)
