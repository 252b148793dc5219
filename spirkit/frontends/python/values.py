"""What an expression can stand for while it is compiled.

A value that the device computes is an `Expr`. Any other is a Python object: a number that has no
type yet (a literal), a tuple of values, or something captured, such as a function or a table.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spirkit.base import limits
from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import Kind
from spirkit.frontends.python.source import on_host
from spirkit.ir import Array, Expr
from spirkit.ir.numbers import describe as describe_object
from spirkit.ir.types import Int, Pointer
from spirkit.ir.values import Constant


@dataclass(frozen=True)
class Items:
    """What a loop goes over. As in Python, each item is read when its round begins."""

    count: int
    item: Callable[[int], Any]

    def __iter__(self) -> Iterator[Any]:
        return map(self.item, range(self.count))


def is_literal(value: Any) -> bool:
    return isinstance(value, int | float)


def is_integer(value: Any) -> bool:
    """A scalar one, literal or not."""
    return isinstance(value, int) or (isinstance(value, Expr) and isinstance(value.type, Int))


def is_tuple(value: Any) -> bool:
    """A list counts."""
    return isinstance(value, tuple | list)


def is_static(value: Any) -> bool:
    """Whether Python can compute with it."""
    if type(value) is tuple:
        return all(map(is_static, value))
    return not isinstance(value, Expr | Items)


def is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list | range | np.ndarray)


def is_pointer(value: Any) -> bool:
    """An array counts: it is held as a pointer to the whole of it."""
    return isinstance(value, Expr) and isinstance(value.type, Pointer)


def length(value: Any) -> int | None:
    """Of a sequence, a vector or an array."""
    if is_sequence(value):
        return int(on_host(len, value))
    if is_pointer(value) and isinstance(value.type.pointee, Array):
        return int(value.type.pointee.count or 0)
    return value.type.lanes if isinstance(value, Expr) and value.type.lanes > 1 else None


def as_literal(value: Any) -> Any:
    """An integer that is known, as Python's. Any other value stays as it is."""
    if (
        isinstance(value, Expr)
        and isinstance(value.value, Constant)
        and isinstance(value.type, Int)
    ):
        return value.value.data if value.is_unsigned else value.value.signed
    return value


def known_integer(value: Any, what: str) -> int:
    """For where only a constant will do."""
    if not isinstance(number := as_literal(value), int):
        raise BuildError(f"{what} has to be a constant integer, not {describe(value)}")
    return number


def check_count(count: int, what: str) -> None:
    if count > limits.PYTHON_ITEMS:
        raise BuildError(f"{what} has {count:,} items, and the limit is {limits.PYTHON_ITEMS:,}")


def describe(value: Any) -> str:
    if isinstance(value, Expr):
        return str(Kind.of(value))
    if isinstance(value, Items):
        return "an iterator"
    return f"a tuple of {len(value)}" if isinstance(value, tuple) else describe_object(value)
