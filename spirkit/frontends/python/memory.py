"""Indexing and swizzles: the places that can be read and assigned, and the arrays that hold them."""

from __future__ import annotations

import math
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from spirkit.base.limits import NESTING, PYTHON_ARRAY_BYTES
from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import INT, Kind, element_kind
from spirkit.frontends.python.numbers import capture, convert, unify
from spirkit.frontends.python.ranges import Range
from spirkit.frontends.python.source import on_host, suggestion
from spirkit.frontends.python.values import (
    Items,
    as_literal,
    check_count,
    describe,
    is_pointer,
    is_sequence,
    is_static,
    is_tuple,
    known_integer,
    length,
)
from spirkit.ir import Array, Builder, Expr, Type, local_memory
from spirkit.ir.layout import layout
from spirkit.ir.module_builder import constant_variable
from spirkit.ir.types import VECTOR_LENGTHS, Bool, Float, Int
from spirkit.ir.values import Constant, null

_HALVES = {"lo": lambda n: range(n // 2), "hi": lambda n: range(n // 2, n)}
_HALVES |= {"even": lambda n: range(0, n, 2), "odd": lambda n: range(1, n, 2)}
_LANE_NAMES = {"([xyzw]+)": "xyzw", "([rgba]+)": "rgba", "[sS]([0-9a-fA-F]+)": "0123456789abcdef"}


class Place(ABC):
    @abstractmethod
    def load(self) -> Any: ...

    @abstractmethod
    def store(self, value: Any) -> None: ...


class Temporary(Place):
    """What an expression gave."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def load(self) -> Any:
        return self.value

    def store(self, value: Any) -> None:
        raise BuildError(
            "a tuple, a list or a captured value cannot be changed: use a vector or a private_array"
        )


class Element(Place):
    """What a pointer points to."""

    def __init__(self, address: Expr) -> None:
        self.address = address
        self.kind = Kind(address.pointer_type.pointee, address.is_unsigned)
        self.is_row = isinstance(self.kind.type, Array)
        self.is_constant = address.pointer_type.storage == "UniformConstant"

    def load(self) -> Any:
        """A row of a table is a vector if it can be one, as in a palette."""
        b, type = self.address.builder, self.kind.type
        if not isinstance(type, Array):
            return self.kind.tag(self.address.load())
        is_flat = isinstance(type.element, Int | Float)
        if self.is_constant and is_flat and type.count in VECTOR_LENGTHS:
            return self.kind.tag(b.vector(*parts(b, self.address)))
        return self.address

    def store(self, value: Any) -> None:
        if self.is_constant:
            raise BuildError("constant memory cannot be assigned: use Global, or a private_array")
        if self.is_row:
            raise BuildError("an array is assigned one element at a time")
        self.address.store(convert(self.address.builder, value, self.kind))


class Lanes(Place):
    """Some lanes of a vector: constant ones, or one that is computed."""

    def __init__(self, whole: Place, current: Expr, picks: Sequence[Any]) -> None:
        self.whole, self.current, self.picks = whole, current, picks
        self.kind = Kind.of(current).with_lanes(len(picks))

    def load(self) -> Any:
        if len(self.picks) == 1:
            return self.current[self.picks[0]]
        b, current = self.current.builder, self.current
        return self.kind.tag(b.op("VectorShuffle", self.kind.type, current, current, *self.picks))

    def store(self, value: Any) -> None:
        b, result = self.current.builder, self.current
        if len(self.picks) > 1 and len(set(self.picks)) < len(self.picks):
            raise BuildError("a swizzle that is assigned names each lane once")
        for pick, lane in zip(self.picks, convert(b, value, self.kind), strict=True):
            if isinstance(self.whole, Element):  # Another work-item may own the other lanes.
                Element(self.kind.tag(self.whole.address.field(pick))).store(lane)
            elif isinstance(pick, int):
                result = b.op("CompositeInsert", result.type, lane, result, pick)
            else:
                result = b.op("VectorInsertDynamic", result.type, result, lane, pick)
        if not isinstance(self.whole, Element):
            self.whole.store(self.kind.tag(result))


def attribute(b: Builder, whole: Place, name: str) -> Place:
    value = whole.load()
    if type(value) is tuple and not hasattr(value, name):
        (value,) = unify(b, value)
    if not isinstance(value, Expr):
        if not on_host(hasattr, value, name) and (similar := suggestion(name, dir(value))):
            owner = getattr(value, "__name__", None) or describe(value)
            raise BuildError(f"{owner} has no attribute `{name}`: {similar}")
        return Temporary(capture(b, on_host(getattr, value, name)))
    count = value.type.lanes
    picks = list(_HALVES[name](count)) if name in _HALVES and count % 2 == 0 else []
    for pattern, letters in _LANE_NAMES.items():
        if match := re.fullmatch(pattern, name):
            picks = [letters.index(letter) for letter in match[1].lower()]
    return _lanes(whole, value, picks, f"`.{name}`")


def _lanes(whole: Place, value: Expr, picks: Sequence[int], spelling: str) -> Place:
    count = value.type.lanes
    if count == 1 or len(picks) not in (1, *VECTOR_LENGTHS) or max(picks) >= count:
        raise BuildError(f"{describe(value)} has no {spelling}")
    return Lanes(whole, value, picks)


def subscript(b: Builder, whole: Place, index: Any) -> Place:
    value = whole.address if isinstance(whole, Element) and whole.is_row else whole.load()
    index = as_literal(index)
    if not isinstance(value, Expr) and is_static(index):
        return Temporary(capture(b, on_host(operator.getitem, value, index)))
    if isinstance(index, tuple):
        if is_pointer(value) and length(value) is None:
            raise BuildError("a pointer takes one index, such as [y * width + x]")
        return reduce(lambda part, each: subscript(b, part, each), index, whole)
    if is_sequence(value):
        value = table(b, value)
    count = length(value)
    if count is None and not is_pointer(value):
        raise BuildError(f"{describe(value)} cannot be indexed")
    if isinstance(index, slice) and not is_pointer(value):
        return _lanes(
            whole, value, on_host(operator.getitem, range(count or 0), index), "such slice"
        )
    position = _position(b, index, count)
    if not is_pointer(value):
        return Lanes(whole, value, [position])
    if count:
        return Element(Kind.of(value).tag(value.field(position)))
    return Element(Kind.of(value).tag(value.at(position)))


def _position(b: Builder, index: Any, count: int | None) -> Any:
    if not isinstance(index, int):
        return _as_size(b, index)
    if count is None and index < 0:
        raise BuildError(f"a pointer has no end to count from: for C's meaning, (p - {-index})[0]")
    if count and not -count <= index < count:
        raise BuildError(f"the index {index} is outside a length of {count}")
    return int(index % count if count else index)


def _as_size(b: Builder, index: Any) -> Expr:
    """SPIR-V reads every index as signed, so a narrow unsigned one has to be extended first."""
    if isinstance(index, int):
        return b.constant(b.unit.size_type, index)
    if not (isinstance(index, Expr) and isinstance(index.type, Int | Bool)):
        raise BuildError(f"an index is an integer, not {describe(index)}")
    return index.to(b.unit.size_type)


def offset(address: Expr, count: Any, backwards: bool) -> Expr:
    if length(address):
        raise BuildError("an array has no arithmetic: index it")
    steps = _as_size(address.builder, count)
    return Kind.of(address).tag(address.at(-steps if backwards else steps))


def items(b: Builder, value: Any) -> Items:
    if isinstance(value, Items):
        return value
    if isinstance(value, Range):
        raise BuildError("a range with run-time bounds can only stand directly in a `for`")
    count = length(value)
    if count is None:
        raise BuildError(f"expected a range, a tuple, a vector or an array, not {describe(value)}")
    check_count(count, "this")
    return Items(count, lambda index: subscript(b, Temporary(value), index).load())


def parts(b: Builder, value: Any) -> list[Any]:
    """What unpacking gives."""
    return list(items(b, value))


def table(b: Builder, sequence: Any) -> Expr:
    """Constants that are indexed at run time, as an array in constant memory."""
    rows = [np.asarray(sequence) if isinstance(sequence, np.matrix) else sequence]
    shape: list[int] = []
    while rows and all(map(is_sequence, rows)):
        if len(shape) == NESTING:
            raise BuildError(f"a table has at most {NESTING} axes")
        if len(set(map(length, rows))) > 1:
            raise BuildError("a table's rows need one length")
        shape.append(length(rows[0]) or 0)
        check_count(math.prod(shape), "a table")
        rows = [item for row in rows for item in parts(b, row)]
    if not rows:
        raise BuildError("a table needs at least one number")
    kind = Kind.of(unify(b, *rows, at_least=INT)[0])
    cells: list[Any] = [convert(b, item, kind).value for item in rows]
    if not all(isinstance(cell, Constant) for cell in cells):
        raise BuildError("a tuple that is indexed at run time holds constants: use a private_array")
    for count in reversed(shape):
        row = Array(cells[0].type, count)
        cells = [Constant(row, tuple(cells[i : i + count])) for i in range(0, len(cells), count)]
    _check_size(cells[0].type, "constant")
    return kind.tag(b(constant_variable(b.unit, cells[0])))


def _array(element: Any, shape: Any, space: str) -> Kind:
    kind = element_kind(element)
    type = kind.type
    for each in reversed(shape) if is_tuple(shape) and shape else [shape]:
        if (count := known_integer(each, "an array's length")) < 1:
            raise BuildError(f"an array's length is at least 1, not {count}")
        type = Array(type, count)
    _check_size(type, space)
    return Kind(type, kind.unsigned)


def _check_size(array: Type, space: str) -> None:
    if (size := layout(array).size) > (limit := PYTHON_ARRAY_BYTES[space]):
        raise BuildError(f"this {space} array has {size:,} bytes, and the limit is {limit:,}")


def local_array(b: Builder, element: Any, shape: Any) -> Expr:
    kind = _array(element, shape, "local")
    return kind.tag(b(local_memory(kind.type)))


def private_array(b: Builder, element: Any, shape: Any) -> Expr:
    kind = _array(element, shape, "private")
    return kind.tag(b.variable(kind.type, null(kind.type)))
