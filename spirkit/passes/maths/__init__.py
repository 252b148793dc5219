"""Elementary functions of floats, as plain arithmetic that works on any number of lanes.

They keep within OpenCL's bounds in ulps, and have its special values. Each has one short way for
ordinary numbers, and a few more instructions for a vector in which some lane is not. No way computes
with subnormal numbers to speak of, on which some processors are a hundred times slower.

The `native_` and `half_` forms are *rough*: they have shorter polynomials, and no extra precision.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import f32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction
from spirkit.passes.maths import angles, exponentials, logarithms, powers
from spirkit.passes.rewrite import rewrite

_WITH_ROUGH_FORMS: dict[str, Callable[..., Expr]] = {
    **{name: partial(exponentials.exp, base) for name, base in exponentials.BASES.items()},
    **{name: partial(logarithms.log, base) for name, base in logarithms.BASES.items()},
    "powr": powers.powr,
    "sin": angles.sin,
    "cos": angles.cos,
    "tan": angles.tan,
}
FUNCTIONS: dict[str, Callable[..., Expr]] = {
    f"cl.{prefix}{name}": partial(function, is_rough=bool(prefix))
    for name, function in _WITH_ROUGH_FORMS.items()
    for prefix in ("", "native_", "half_")
} | {
    "cl.expm1": exponentials.expm1,
    "cl.sinh": exponentials.sinh,
    "cl.cosh": exponentials.cosh,
    "cl.tanh": exponentials.tanh,
    "cl.log1p": logarithms.log1p,
    "cl.pow": powers.pow,
    "cl.cbrt": powers.cbrt,
    "cl.hypot": powers.hypot,
    "cl.asin": angles.asin,
    "cl.acos": angles.acos,
    "cl.atan": angles.atan,
    "cl.atan2": angles.atan2,
}


def is_elementary(each: Instruction) -> bool:
    return each.op in FUNCTIONS and each.type.scalar is f32


def spell_out_maths(unit: Unit) -> None:
    """Scalars too, so that a pixel gets the same bits from narrow code as from wide."""

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if not is_elementary(old):
            return None
        function, name = FUNCTIONS[old.op], f"own_{old.op.removeprefix('cl.')}"
        return b.outline(name, name, lambda _, *given: function(*given), *map(b, old.operands))

    rewrite(unit, rule)
