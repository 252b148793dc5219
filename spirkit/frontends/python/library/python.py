"""Python's built-in functions and its `math` module, with the meaning that they have in Python."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import BOOL, INT
from spirkit.frontends.python.library import maths, printing
from spirkit.frontends.python.memory import items, parts
from spirkit.frontends.python.numbers import construct, typed, unify
from spirkit.frontends.python.operators import operate, truth
from spirkit.frontends.python.ranges import Range
from spirkit.frontends.python.values import Items, describe, is_literal, is_tuple, length
from spirkit.ir import Builder, Expr
from spirkit.ir.types import is_float, is_int

FOLDED = {"abs", "bool", "divmod", "float", "int", "max", "min", "pow", "range", "round"}
"""Python computes these itself when their arguments are literals or text, as in `float("inf")`."""


def _extreme(name: str, b: Builder, first: Any, /, *others: Any) -> Any:
    values = [first, *others] if others else parts(b, first)
    if not values:
        raise BuildError(f"{name} of nothing")
    if sum(map(is_tuple, values)) > 1:
        raise BuildError(f"tuples cannot be ordered: use an `if`, or vectors for {name} by lanes")
    if all(map(is_literal, values)):
        return min(values) if name == "min" else max(values)
    return reduce(partial(maths.on_numbers, name, b), unify(b, *values))


def _quantifier(symbol: type[ast.AST], b: Builder, values: Any, /) -> Any:
    is_scalar = isinstance(values, Expr) and length(values) is None
    tests = [truth(b, each) for each in ([values] if is_scalar else parts(b, values))]
    return reduce(partial(operate, b, symbol), tests, b.constant(BOOL.type, symbol is ast.BitAnd))


def _to_integer(rounding: str, b: Builder, x: Any, /) -> Expr:
    (value,) = unify(b, x, at_least=INT)
    return construct(b, INT, [b.math(rounding, value)]) if is_float(value.type) else value


def _sum(b: Builder, values: Any, /, start: Any = 0) -> Any:
    """Bytes and shorts are added up as `int`."""
    terms = parts(b, values)
    types = (item.type for item in terms if isinstance(item, Expr))
    is_narrow = isinstance(start, int) and any(is_int(t) and t.bits < 32 for t in types)
    return reduce(partial(operate, b, ast.Add), terms, typed(b, start) if is_narrow else start)


def _length(b: Builder, value: Any, /) -> int:
    if (count := length(value)) is None:
        raise BuildError(f"{describe(value)} has no length: pass that as another argument")
    return count


def _range(b: Builder, first: Any, stop: Any = None, step: Any = 1, /) -> Range:
    return Range(b, 0, first, step) if stop is None else Range(b, first, stop, step)


def _reversed(b: Builder, values: Any, /) -> Any:
    if isinstance(values, range):
        return values[::-1]
    forward = items(b, values)
    return Items(forward.count, lambda index: forward.item(forward.count - 1 - index))


def _enumerate(b: Builder, values: Any, /, start: Any = 0) -> Items:
    plain = items(b, values)
    return Items(plain.count, lambda index: (operate(b, ast.Add, start, index), plain.item(index)))


def _zip(b: Builder, *sequences: Any, strict: bool = False) -> Items:
    rows = [items(b, each) for each in sequences]
    counts = {row.count for row in rows}
    if strict is True and len(counts) > 1:
        raise BuildError("these differ in length")
    return Items(min(counts, default=0), lambda index: tuple(row.item(index) for row in rows))


def _log(b: Builder, x: Any, base: Any = None, /) -> Any:
    logs = [b.math("log", each) for each in maths.floats(b, x, *[base] * (base is not None))]
    return reduce(partial(operate, b, ast.Div), logs)


BUILTINS: dict[str, Callable[..., Any]] = {
    "abs": lambda b, x, /: maths.on_numbers("abs", b, x),
    "all": partial(_quantifier, ast.BitAnd),
    "any": partial(_quantifier, ast.BitOr),
    "divmod": lambda b, x, y, /: (operate(b, ast.FloorDiv, x, y), operate(b, ast.Mod, x, y)),
    "enumerate": _enumerate,
    "len": _length,
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    "pow": lambda b, x, y, /: operate(b, ast.Pow, x, y),
    "print": printing.print_,
    "range": _range,
    "reversed": _reversed,
    "round": partial(_to_integer, "rint"),
    "sum": _sum,
    "zip": _zip,
}
MATH: dict[str, Callable[..., Any]] = {
    **{name: partial(_to_integer, name) for name in ("floor", "ceil", "trunc")},
    "gamma": lambda b, x, /: maths.RULES["tgamma"](b, x),
    "log": _log,
    "pow": lambda b, x, y, /: b.math("pow", *maths.floats(b, x, y)),
}
"""Those that are not the function of the same name in `spirkit.lang`."""
