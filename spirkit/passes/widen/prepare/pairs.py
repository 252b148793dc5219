"""Splits the functions that give a second result through a pointer, which lanes would share."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from spirkit.analysis.pointers import before_generic_cast
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction
from spirkit.passes.cleanup import remove_dead_instructions
from spirkit.passes.rewrite import rewrite_function


def _fract(b: Builder, x: Expr) -> tuple[Expr, Expr]:
    whole = b.math("floor", x)
    below_one = 1 - float(np.finfo(f"f{x.type.bits // 8}").epsneg)
    rest = b.select(x - whole > below_one, below_one, x - whole)  # `fmin` would lose a NaN.
    is_signed = _is_infinite(b, x) | (x == 0)
    return b.select(is_signed, b.math("copysign", b.constant(x.type, 0), x), rest), whole


def _modf(b: Builder, x: Expr) -> tuple[Expr, Expr]:
    whole = b.math("trunc", x)
    return b.math("copysign", b.select(_is_infinite(b, x), 0, x - whole), x), whole


def _is_infinite(b: Builder, x: Expr) -> Expr:
    return b.op("IsInf", x.type.with_scalar(boolean), x)


_PAIRS: dict[str, Callable[[Builder, Expr], tuple[Expr, Expr]]] = {
    "cl.fract": _fract,
    "cl.modf": _modf,
    "cl.sincos": lambda b, x: (b.math("sin", x), b.math("cos", x)),
}


def split_pairs(unit: Unit, function: Function) -> None:
    """The second result becomes a plain store, so that its variable can be promoted."""

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if old.op not in _PAIRS:
            return None
        x, address = old.operands
        first, second = _PAIRS[old.op](b, b(x))
        b(before_generic_cast(address)).store(second)
        return first

    rewrite_function(unit, function, rule)
    remove_dead_instructions(function)  # A cast that is left over would keep its variable.
