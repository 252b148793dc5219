"""The results of instructions whose operands are all constants."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from spirkit.ir.types import Type, Vector
from spirkit.ir.values import Constant, constant


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _orderings(prefix: str) -> dict[str, Any]:
    return {
        f"{prefix}LessThan": operator.lt,
        f"{prefix}LessThanEqual": operator.le,
        f"{prefix}GreaterThan": operator.gt,
        f"{prefix}GreaterThanEqual": operator.ge,
    }


# Grouped by the attribute of Constant through which the operands are read.
_FUNCTIONS: dict[str, dict[str, Any]] = {
    "data": {
        "IAdd": operator.add,
        "ISub": operator.sub,
        "IMul": operator.mul,
        "SNegate": operator.neg,
        "UDiv": operator.floordiv,
        "UMod": operator.mod,
        "Not": operator.invert,
        "BitwiseAnd": operator.and_,
        "BitwiseOr": operator.or_,
        "BitwiseXor": operator.xor,
        "ShiftLeftLogical": lambda a, b: a << min(b, 64),
        "ShiftRightLogical": operator.rshift,
        "IEqual": operator.eq,
        "INotEqual": operator.ne,
        "LogicalAnd": operator.and_,
        "LogicalOr": operator.or_,
        "LogicalNot": operator.not_,
        "LogicalEqual": operator.eq,
        "LogicalNotEqual": operator.ne,
        "cl.u_min": min,
        "cl.u_max": max,
        "UConvert": int,
        "ConvertUToF": int,
    },
    "signed": {
        "SDiv": _quotient,
        "SRem": lambda a, b: a - _quotient(a, b) * b,
        "SMod": operator.mod,
        "ShiftRightArithmetic": operator.rshift,
        "cl.s_min": min,
        "cl.s_max": max,
        "cl.s_abs": abs,
        "SConvert": int,
        "ConvertSToF": int,
    },
    "real": {
        "FAdd": operator.add,
        "FSub": operator.sub,
        "FMul": operator.mul,
        "FDiv": _divide,
        "FRem": math.fmod,
        "FMod": operator.mod,
        "FNegate": operator.neg,
        "FConvert": float,
        "ConvertFToS": int,
        "ConvertFToU": int,
    },
}
_RULES = {
    op: (view, rule)
    for view, prefix in (("data", "U"), ("signed", "S"), ("real", "FOrd"))
    for op, rule in (_FUNCTIONS[view] | _orderings(prefix)).items()
}


def evaluate(op: str, type: Type, operands: Sequence[Any]) -> Constant | None:
    """The result, or None if the instruction has no rule here or its result is undefined."""
    if op == "Bitcast" and type.bits and type.bits == operands[0].type.bits:
        return _lane_by_lane(lambda source: Constant(type.scalar, source.data), type, operands)
    if op not in _RULES:
        return None
    view, rule = _RULES[op]

    def lane(*sources: Constant) -> Constant:
        return constant(type.scalar, rule(*(getattr(source, view) for source in sources)))

    try:
        return _lane_by_lane(lane, type, operands)
    except (ArithmeticError, ValueError):
        return None


def _lane_by_lane(lane: Callable[..., Constant], type: Type, operands: Sequence[Any]) -> Constant:
    if not isinstance(type, Vector):
        return lane(*operands)
    columns = zip(*(operand.data for operand in operands), strict=True)
    return Constant(type, tuple(lane(*column) for column in columns))
