"""Instructions whose result is a constant or a value that already exists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from spirkit.ir.evaluate import evaluate
from spirkit.ir.types import Type, Vector
from spirkit.ir.values import Constant, Undef, Value, constant, defined_by

UNDEFINED_LANE = 0xFFFFFFFF
_LONGEST_CHAIN = 32

Rule = Callable[..., Value | None]


def simplify(op: str, type: Type, operands: Sequence[Any]) -> Value | None:
    """What a well-typed instruction computes, if that needs no instruction."""
    if operands and all(isinstance(o, Constant) for o in operands):
        result = evaluate(op, type, operands)
        if result is not None:
            return result
    return _RULES[op](type, *operands) if op in _RULES else None


def _equals(value: Value, number: int) -> bool:
    return isinstance(value, Constant) and value == constant(value.type, number)


def _algebra(neutral: int, absorbing: int | None = None, commutes: bool = True) -> Rule:
    def rule(type: Type, left: Value, right: Value) -> Value | None:
        for a, b in ((left, right), (right, left))[: 1 + commutes]:
            if _equals(b, neutral):
                return a
            if absorbing is not None and _equals(b, absorbing):
                return b
        return None

    return rule


def _same_type(type: Type, value: Value) -> Value | None:
    return value if value.type is type else None


def _select(type: Type, condition: Value, chosen: Value, other: Value) -> Value | None:
    if chosen == other or isinstance(other, Undef) or _equals(condition, True):
        return chosen
    return other if isinstance(chosen, Undef) or _equals(condition, False) else None


def _construct(type: Type, *parts: Value) -> Value | None:
    flat = not isinstance(type, Vector) or len(parts) == type.count
    return Constant(type, parts) if flat and all(isinstance(p, Constant) for p in parts) else None


def _extract(type: Type, composite: Value, *indices: int) -> Value | None:
    part: Value | None = composite
    for index in indices:
        part = part and _part(part, index)
    return part


def _part(composite: Value, index: int) -> Value | None:
    for _ in range(_LONGEST_CHAIN):
        if isinstance(composite, Constant):
            return composite.part(index)
        if isinstance(composite, Undef):
            member = composite.type.member(index)
            return Undef(member) if member else None
        if built := defined_by(composite, "CompositeConstruct"):
            flat = len(built.operands) >= built.type.lanes
            return built.operands[index] if flat else None
        if inserted := defined_by(composite, "CompositeInsert"):
            part, composite, first, *deeper = inserted.operands
            if first == index:
                return None if deeper else part
        elif shuffled := defined_by(composite, "VectorShuffle"):
            left, right, *lanes = shuffled.operands
            if lanes[index] == UNDEFINED_LANE:
                return Undef(left.type.scalar)
            index = lanes[index]
            on_left = index < left.type.lanes
            composite, index = (left, index) if on_left else (right, index - left.type.lanes)
        else:
            break
    return None


def _insert(type: Type, part: Value, composite: Value, *indices: int) -> Value | None:
    if isinstance(type, Vector) and isinstance(part, Constant) and isinstance(composite, Constant):
        lanes = composite.data
        return Constant(type, (*lanes[: indices[0]], part, *lanes[indices[0] + 1 :]))
    return None


def _shuffle(type: Type, left: Value, right: Value, *lanes: int) -> Value | None:
    if left.type is type and lanes == tuple(range(type.lanes)):
        return left
    if isinstance(left, Constant) and isinstance(right, Constant) and UNDEFINED_LANE not in lanes:
        return Constant(type, tuple((left.data + right.data)[lane] for lane in lanes))
    return None


_RULES: dict[str, Rule] = {
    "IAdd": _algebra(0),
    "ISub": _algebra(0, commutes=False),
    "IMul": _algebra(1, absorbing=0),
    "UDiv": _algebra(1, commutes=False),
    "SDiv": _algebra(1, commutes=False),
    "FMul": _algebra(1),
    "BitwiseAnd": _algebra(-1, absorbing=0),
    "BitwiseOr": _algebra(0, absorbing=-1),
    "BitwiseXor": _algebra(0),
    "ShiftLeftLogical": _algebra(0, commutes=False),
    "ShiftRightLogical": _algebra(0, commutes=False),
    "ShiftRightArithmetic": _algebra(0, commutes=False),
    "LogicalAnd": _algebra(True, absorbing=False),
    "LogicalOr": _algebra(False, absorbing=True),
    "Bitcast": _same_type,
    "CopyObject": _same_type,
    "UConvert": _same_type,
    "SConvert": _same_type,
    "FConvert": _same_type,
    "Select": _select,
    "CompositeConstruct": _construct,
    "CompositeExtract": _extract,
    "CompositeInsert": _insert,
    "VectorShuffle": _shuffle,
}
