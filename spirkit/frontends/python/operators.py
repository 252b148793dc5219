"""Python's operators. On constants alone, Python computes them."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import BOOL, FLOAT, INT, Kind
from spirkit.frontends.python.memory import offset, parts
from spirkit.frontends.python.numbers import capture, cast, holding, unify
from spirkit.frontends.python.source import on_host
from spirkit.frontends.python.values import (
    as_literal,
    describe,
    is_integer,
    is_literal,
    is_pointer,
    is_static,
    is_tuple,
    length,
)
from spirkit.ir import Builder, Expr
from spirkit.ir.types import is_float, is_int
from spirkit.ir.values import defined_by

Rule = Callable[..., Any]
_LARGEST_PRODUCT = 64
"""The largest constant exponent that is multiplied out."""


def _unified(at_least: Kind) -> Rule:
    """What `Expr`'s own operator does, once the operands have one type."""
    return lambda b, apply, *operands: apply(*unify(b, *operands, at_least=at_least))


def _exact(at_least: Kind) -> Rule:
    """For an operator that cannot overflow, so that `byte < 256` and `n & 0xFFFFFFFF` can stand."""
    return lambda b, apply, x, y: _unified(at_least)(b, apply, holding(b, x, y), holding(b, y, x))


def _and(b: Builder, apply: Rule, *operands: Any) -> Any:
    """No mask takes an unsigned number out of its type."""
    for mask, other in (operands, operands[::-1]):
        if type(mask) is int and isinstance(other, Expr) and other.is_unsigned:
            return _BITWISE(b, apply, other, cast(b, mask, Kind.of(other).scalar))
    return _EQUALITY(b, apply, *operands)


def _add(b: Builder, apply: Rule, *operands: Any) -> Any:
    """A product that goes straight into a sum is not rounded first, as in OpenCL C from clang."""
    terms = unify(b, *operands, at_least=INT)
    for side, term in enumerate(terms):
        if (product := defined_by(term.value, "FMul")) and not product.name:
            (x, y), other = map(b, product.operands), terms[1 - side]
            if apply is operator.sub:
                x, other = (-x, other) if side else (x, -other)
            return b.math("fma", x, y, other)
    return apply(*terms)


def _divide(b: Builder, apply: Rule, left: Any, right: Any) -> Any:
    if is_literal(right) and right == 0:
        raise BuildError("division by zero")
    at_least = FLOAT if apply is operator.truediv else INT
    return apply(*unify(b, left, right, at_least=at_least))


def _shift(b: Builder, apply: Rule, left: Any, right: Any) -> Any:
    """The left side's type stays. As in OpenCL C, only the count's low bits matter."""
    (amount,) = unify(b, right, at_least=INT)
    adopts = is_literal(left) and amount.type.bits >= INT.type.bits  # `1 << byte` is no byte.
    value = unify(b, left, *[amount] * adopts, at_least=INT)[0]
    if not (is_int(value.type) and is_int(amount.type)):
        raise BuildError(f"a shift needs integers, not {describe(left)} and {describe(right)}")
    if is_literal(right) and not 0 <= right < value.type.bits:
        raise BuildError(f"{describe(value)} cannot be shifted by {right} bits")
    kind = Kind.of(value).with_lanes(max(value.type.lanes, amount.type.lanes))
    return apply(cast(b, value, kind), cast(b, amount, kind) & value.type.bits - 1)


def _power(b: Builder, _: Rule, base: Any, exponent: Any) -> Any:
    exponent = as_literal(exponent)
    if isinstance(exponent, int) and 0 <= exponent <= _LARGEST_PRODUCT:
        square, result = unify(b, base, 1, at_least=INT)
        for bit in range(exponent.bit_length()):
            result, square = result * square if exponent >> bit & 1 else result, square * square
        return result
    x, y = unify(b, base, exponent, at_least=FLOAT if is_literal(exponent) else INT)
    if not is_float(x.type):
        raise BuildError("an integer's exponent has to be a constant: use floats, or 1 << n")
    return b.math("pow", x, y)


def _contains(b: Builder, apply: Rule, item: Any, options: Any) -> Any:
    tests = (truth(b, operate(b, ast.Eq, item, option)) for option in parts(b, options))
    found = reduce(operator.or_, tests, b.constant(BOOL.type, False))
    return found if apply(0, [0]) else ~found


def _identical(b: Builder, apply: Rule, left: Any, right: Any) -> Any:
    if left is not None and right is not None:
        raise BuildError("`is` compares only with None: use ==")
    return apply(left, right)


_ARITHMETIC, _BITWISE = _unified(INT), _unified(BOOL)
_ORDER, _EQUALITY = _exact(INT), _exact(BOOL)
_OPERATORS: dict[type[ast.AST], tuple[Rule, Rule]] = {
    ast.Add: (operator.add, _add),
    ast.Sub: (operator.sub, _add),
    ast.Mult: (operator.mul, _ARITHMETIC),
    ast.Div: (operator.truediv, _divide),
    ast.FloorDiv: (operator.floordiv, _divide),
    ast.Mod: (operator.mod, _divide),
    ast.Pow: (operator.pow, _power),
    ast.LShift: (operator.lshift, _shift),
    ast.RShift: (operator.rshift, _shift),
    ast.BitAnd: (operator.and_, _and),
    ast.BitOr: (operator.or_, _BITWISE),
    ast.BitXor: (operator.xor, _BITWISE),
    ast.Invert: (operator.invert, _BITWISE),
    ast.USub: (operator.neg, _ARITHMETIC),
    ast.UAdd: (lambda x: x, _ARITHMETIC),
    ast.Eq: (operator.eq, _EQUALITY),
    ast.NotEq: (operator.ne, _EQUALITY),
    ast.Lt: (operator.lt, _ORDER),
    ast.LtE: (operator.le, _ORDER),
    ast.Gt: (operator.gt, _ORDER),
    ast.GtE: (operator.ge, _ORDER),
    ast.In: (lambda item, options: item in options, _contains),
    ast.NotIn: (lambda item, options: item not in options, _contains),
    ast.Is: (operator.is_, _identical),
    ast.IsNot: (operator.is_not, _identical),
}
"""What Python does, and the rule that emits the same."""


def operate(b: Builder, symbol: type[ast.AST], *operands: Any) -> Any:
    if symbol not in _OPERATORS:
        raise BuildError("a kernel has no `@`: use dot(x, y)")
    apply, rule = _OPERATORS[symbol]
    tuples = sum(map(is_tuple, operands))
    if tuples and rule is _EQUALITY and (tuples == 2 or all(map(is_static, operands))):
        return operate(b, ast.Eq, _equal(b, *operands), symbol is ast.Eq)
    is_vector = tuples > 0 and rule not in (_contains, _identical)
    # Python would join, repeat or order tuples, where a vector's operator goes by lanes.
    repeats = symbol is ast.Mult and any(map(is_integer, operands))
    if is_vector and (tuples == 2 or repeats):
        raise BuildError(
            "tuples and lists cannot be joined, repeated or ordered: make a vector, such as "
            "float2(x, y), or an array with private_array"
        )
    if all(map(is_static, operands)) and not is_vector:
        return capture(b, on_host(apply, *operands))
    if symbol is ast.Add and is_pointer(operands[1]):
        operands = operands[::-1]
    if symbol in (ast.Add, ast.Sub) and is_pointer(operands[0]):
        return offset(operands[0], operands[1], backwards=symbol is ast.Sub)
    return rule(b, apply, *operands)


def _equal(b: Builder, left: Any, right: Any) -> Any:
    """As Python compares tuples: item by item, for one answer."""
    if is_tuple(left) or is_tuple(right):
        if length(left) != length(right):
            return False
        tests = map(partial(_equal, b), parts(b, left), parts(b, right))
        return reduce(partial(operate, b, ast.BitAnd), tests, True)
    equal = operate(b, ast.Eq, left, right)
    return reduce(partial(operate, b, ast.BitAnd), parts(b, equal)) if length(equal) else equal


def truth(b: Builder, value: Any) -> Expr:
    """A value as a condition."""
    if not isinstance(value, Expr):
        return b.constant(BOOL.type, on_host(bool, value))
    if value.type.lanes > 1:
        raise BuildError(f"{describe(value)} is no condition: use any(...), all(...) or select")
    return cast(b, value, BOOL)
