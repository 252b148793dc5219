"""Dot products of integers, for targets without them."""

from __future__ import annotations

from functools import reduce
from operator import add

from spirkit.conversion.target import Target
from spirkit.ir import Builder, Expr, Type
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction
from spirkit.passes.rewrite import by_opcode, rewrite

_ARE_SIGNED = {"SDot": (True, True), "UDot": (False, False), "SUDot": (True, False)}
_ARE_SIGNED |= {f"{op}AccSat": signs for op, signs in _ARE_SIGNED.items()}


def spell_out_dot_products(unit: Unit, target: Target) -> None:
    """OpenCL has them only on four bytes."""

    def rule(b: Builder, old: Instruction) -> Expr | None:
        type = old.operands[0].type
        is_of_bytes = old.type.bits == 32 and (type.lanes, type.bits) in ((1, 32), (4, 8))
        return None if is_of_bytes and "DotProduct" in target.capabilities else _dot(b, old)

    if any(name.startswith("DotProduct") for name in unit.capabilities):
        rewrite(unit, by_opcode(dict.fromkeys(_ARE_SIGNED, rule)))


def _dot(b: Builder, old: Instruction) -> Expr:
    """Only the last addition saturates. An overflow before it is undefined."""
    signs = _ARE_SIGNED[old.op]
    x, y = (
        _components(b(each), sign, old.type)
        for each, sign in zip(old.operands, signs, strict=False)
    )
    total = reduce(add, (one * other for one, other in zip(x, y, strict=True)))
    if not old.op.endswith("AccSat"):
        return total
    return b.math("s_add_sat" if signs[0] else "u_add_sat", total, b(old.operands[2]))


def _components(value: Expr, is_signed: bool, type: Type) -> list[Expr]:
    value = value if is_signed else value.unsigned
    is_packed = value.type.lanes == 1
    parts = [value << 24 - 8 * byte >> 24 for byte in range(4)] if is_packed else value
    return [each.to(type) for each in parts]
