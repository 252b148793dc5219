"""Computes each value once. Drivers do so too, but only after spirkit has chosen an order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from spirkit.analysis.dominance import Dominators
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Constant, Function, Instruction, Value, defined_by, null
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.rewrite import rewrite_function

_COMMUTATIVE = ("IAdd", "IMul", "FMul")
"""Unrolling leaves constants on either side of these. Rules look for them on the right."""


def number_values(unit: Unit, function: Function, is_fixed: Callable[[Instruction], bool]) -> None:
    """`is_fixed` says whether an instruction's result depends on its operands alone."""
    rewrite_function(unit, function, _Numbering(function, is_fixed).replace)
    cleanup_function(unit, function)


def _with_offset(value: Value) -> tuple[Value, ...]:
    """As a sum of a value and a constant."""
    made = defined_by(value, "IAdd")
    is_sum = made and isinstance(made.operands[1], Constant)
    return made.operands if made and is_sum else (value, null(value.type))


class _Numbering:
    def __init__(self, function: Function, is_fixed: Callable[[Instruction], bool]) -> None:
        self.tree, self.is_fixed = Dominators(function), is_fixed
        self.known: dict[Any, tuple[Value, Block]] = {}
        """Each holds in the blocks that its block dominates."""

    def replace(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op == "BranchConditional":
            self._decide(b, old)
        if not self.is_fixed(old):
            return None
        if old.op in _COMMUTATIVE and isinstance(old.operands[0], Constant):
            old.set_operands(old.operands[::-1])
        found = self._with_offset_last(b, old) or self._first(b, old)
        return None if found is old else b(found)

    def _lookup(self, b: Builder, key: Any) -> Value | None:
        value, home = self.known.get(key, (None, b.block))
        return value if self.tree.dominates(home, b.block) else None

    def _first(self, b: Builder, value: Value) -> Value:
        if not isinstance(value, Instruction) or not self.is_fixed(value):
            return value
        key = value.op, value.type, value.operands, value.decorations
        if earlier := self._lookup(b, key):
            return earlier
        self.known[key] = value, value.block or b.block
        return value

    def _with_offset_last(self, b: Builder, old: Instruction) -> Value | None:
        """So that the row above the next is seen to be this one."""
        if old.op == "ISub" and isinstance(old.operands[1], Constant) and not old.decorations:
            made = defined_by((b(old.operands[0]) + -b(old.operands[1])).value, "IAdd")
            return made and (self._with_offset_last(b, made) or self._first(b, made))
        if old.op not in ("IAdd", "UConvert", "SConvert") or old.decorations:
            return None
        base, offset = map(b, _with_offset(old.operands[0]))
        if old.op == "IAdd" and offset.known and isinstance(old.operands[1], Constant):
            return self._first(b, (base + (offset + b(old.operands[1]))).value)
        if old.type.bits < base.type.bits:
            narrowed = b(self._first(b, base.to(old.type).value))
            return self._first(b, (narrowed + offset.to(old.type)).value)
        return None

    def _decide(self, b: Builder, branch: Instruction) -> None:
        """A condition that has led here is true."""
        condition, taken, *others = branch.operands
        if known := self._lookup(b, condition):
            branch.set_operands([known, taken, *others])
        elif len(taken.predecessors) == 1 and taken not in others:
            self.known[condition] = b.constant(boolean, True).value, taken
