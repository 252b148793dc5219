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
    """No device swaps 16 bits."""
    if old.type.bits < 32:
        return None
    (pointer, scope, order, value), combine = map(b, old.operands), FLOAT_ATOMICS[old.op][1]
    return update_atomically(pointer, scope, order, lambda held: combine(held, value))


def update_atomically(
    pointer: Expr, scope: Expr, order: Expr, update: Callable[[Expr], Expr]
) -> Expr:
    """Tries until no other work-item got in between. It compares bits, as a NaN equals nothing."""
    b, type = pointer.builder, pointer.pointer_type.pointee
    bits, orders = Int(type.bits), (order, b.constant(i32, w.RELAXED))
    cell, seen = pointer.pointing_to(bits), b.variable(bits, 0)
    with b.loop() as loop:
        before = seen.load()
        after = update(before.bitcast(type)).bitcast(bits)
        found = b.op("AtomicCompareExchange", bits, cell, scope, *orders, after, before)
        seen.store(found)
        loop.break_unless(found != before)
    return seen.load().bitcast(type)
