"""The number rules: the type that values have in common, and how one becomes another."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from opaque_types import Sampler
from spirkit import lang
from spirkit.errors import ArgumentError, BuildError
from spirkit.frontends.python.kinds import BOOL, FLOAT, INT, Kind, declared, element_kind
from spirkit.frontends.python.values import describe, is_literal, is_pointer, is_sequence
from spirkit.ir import Array, Builder, Expr, i64
from spirkit.ir.numbers import to_number
from spirkit.ir.types import VECTOR_LENGTHS, Int, is_float, is_int, sampler
from spirkit.ir.values import Constant

_INTEGERS = (INT, Kind(i64), Kind(i64, True))
"""An integer literal by itself is the first of these that holds it."""


def capture(b: Builder, thing: Any) -> Any:
    """A Python object as a value. NumPy's default types count as literals, as Python's do."""
    if isinstance(thing, np.ndarray) and thing.ndim == 0:
        thing = thing[()]
    if isinstance(thing, int) and thing.bit_length() > sys.float_info.max_exp:
        raise BuildError(f"a number of {thing.bit_length():,} bits does not fit any type")
    if isinstance(thing, np.bool_ | np.int64 | np.float64):
        return thing.item()
    if isinstance(thing, np.number):
        return cast(b, thing.item(), element_kind(type(thing)))
    if isinstance(thing, lang._Number):
        return construct(b, element_kind(type(thing)), [capture(b, part) for part in thing._parts])
    return thing


def _leaves(b: Builder, value: Any) -> list[Any]:
    """The numbers and vectors in a value. A sequence stands for a vector of them all."""
    if is_literal(value) or _is_number(value):
        return [value]
    if not is_sequence(value):
        raise BuildError(f"expected a number or a vector, not {describe(value)}")
    if len(value) > max(VECTOR_LENGTHS):
        raise BuildError(f"a vector has at most 16 lanes, not {len(value):,}")
    return [leaf for part in value for leaf in _leaves(b, capture(b, part))]


def _count(leaves: list[Any]) -> int:
    return sum(leaf.type.lanes if isinstance(leaf, Expr) else 1 for leaf in leaves)


def common(b: Builder, *values: Any) -> Kind:
    """The type in which these are combined. A literal takes the type of the others."""
    if not all(is_literal(v) or is_sequence(v) or _is_number(v) for v in values):
        return _common_object(values)
    groups = [_leaves(b, value) for value in values]
    counts = set(map(_count, groups)) - {1}
    if len(counts) > 1 or not counts <= set(VECTOR_LENGTHS):
        listed = " and ".join(dict.fromkeys(map(describe, values)))
        raise BuildError(f"vectors need one length of 2, 3, 4, 8 or 16, unlike {listed}")
    return _common_scalar([each for group in groups for each in group]).with_lanes(
        max(counts, default=1)
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Expr) and Kind.of(value).is_number


def _common_object(values: Iterable[Any]) -> Kind:
    kinds = {_object_kind(value) for value in values}
    if len(kinds) > 1 or (kind := kinds.pop()) is None:
        listed = " and ".join(dict.fromkeys(map(describe, values)))
        raise BuildError(f"a kernel has no one type for {listed}")
    return kind


def _object_kind(value: Any) -> Kind | None:
    if isinstance(value, Sampler):
        return Kind(sampler)
    return Kind.of(value) if isinstance(value, Expr) else None


def _common_scalar(values: list[Any]) -> Kind:
    kind = reduce(promote, (Kind.of(v).scalar for v in values if isinstance(v, Expr)), BOOL)
    literals = [value for value in values if is_literal(value) and not isinstance(value, bool)]
    if not is_float(kind.type) and any(isinstance(value, float) for value in literals):
        return FLOAT
    if kind == BOOL and literals:
        return next((k for k in _INTEGERS if all(n in bounds(k) for n in map(int, literals))), INT)
    return kind


def typed(b: Builder, literal: float) -> Expr:
    """In the type that it has by itself."""
    return convert(b, literal, _common_scalar([literal]))


def accumulator(b: Builder, value: Any) -> Any:
    """An integer literal that is updated is no byte, so that `total = 0` can add up bytes."""
    return typed(b, value) if type(value) is int else value


def holding(b: Builder, literal: Any, other: Any) -> Any:
    """An integer literal gets its own type where that of the other value cannot hold it."""
    if type(literal) is int and isinstance(other, Expr) and is_int(other.type):
        return literal if literal in bounds(Kind.of(other)) else typed(b, literal)
    return literal


def promote(one: Kind, other: Kind) -> Kind:
    """The scalar that holds both: a float if either is, or else an integer that is wide enough."""
    low, high = sorted((one, other), key=lambda k: (is_float(k.type), k.type.bits, k.unsigned))
    if not high.unsigned or low.unsigned or low == BOOL:
        return high
    if high.type is i64:
        raise BuildError(f"no integer holds both {low} and {high}: convert one of them")
    return Kind(Int(2 * high.type.bits))


def bounds(kind: Kind) -> range:
    """The values of an integer type."""
    half = 1 << kind.type.bits - 1
    return range(2 * half) if kind.unsigned else range(-half, half)


def unify(b: Builder, *values: Any, at_least: Kind = BOOL) -> list[Expr]:
    """Numbers in their common type, which becomes `at_least` if it is a lesser sort of number."""
    for value in values:
        _leaves(b, value)  # It refuses what is no number.
    kind = common(b, *values)
    if _sort(kind) < _sort(at_least):
        kind = at_least.with_lanes(kind.type.lanes)
    return [convert(b, value, kind) for value in values]


def _sort(kind: Kind) -> int:
    return is_int(kind.type) + 2 * is_float(kind.type)


def convert(b: Builder, value: Any, kind: Kind) -> Expr:
    """To a type that the user declared. Only what a cast should spell out is refused."""
    if not kind.is_number:
        return _convert_object(b, value, kind)
    for scalar in _leaves(b, value):
        had = _common_scalar([scalar]) if is_literal(scalar) else Kind.of(scalar)
        if _sort(had) > _sort(kind):
            raise BuildError(f"expected {kind}, not {describe(value)}: convert with {kind}(...)")
        if is_literal(scalar) and is_int(kind.type) and int(scalar) not in bounds(kind):
            raise BuildError(f"{scalar} does not fit {kind.scalar}: use a wider type, or a cast")
    return cast(b, value, kind)


def _convert_object(b: Builder, value: Any, kind: Kind) -> Expr:
    if isinstance(value, Sampler):
        value = b(Constant(sampler, value))
    while is_pointer(value) and value.type is not kind.type:
        if not isinstance(value.type.pointee, Array):
            break
        value = Kind.of(value).tag(value.field(0))
    if not isinstance(value, Expr) or Kind.of(value) != kind:
        raise BuildError(f"expected {kind}, not {describe(value)}")
    return value


def cast(b: Builder, value: Any, kind: Kind) -> Expr:
    """As in C: floats are cut toward zero, integers wrap, and a scalar fills a vector."""
    if is_literal(value):
        return kind.tag(b.constant(kind.type, _literal_as(value, kind.scalar)))
    leaves = _leaves(b, value)
    if _count(leaves) not in (1, kind.type.lanes):
        raise BuildError(f"expected {kind}, not {describe(value)}")
    if isinstance(value, Expr):
        return kind.tag(b.coerce(value.to(kind.type, kind.unsigned), kind.type))
    lanes = (lane for leaf in leaves for lane in (leaf if isinstance(leaf, Expr) else [leaf]))
    built = b.vector(*(cast(b, lane, kind.scalar) for lane in lanes))
    return kind.tag(b.coerce(built, kind.type))


def _literal_as(number: float, kind: Kind) -> Any:
    try:
        if is_float(kind.type):
            return to_number(kind.type, number)
        return bool(number) if kind == BOOL else int(number)
    except (ArgumentError, OverflowError, ValueError):
        raise BuildError(f"{number} does not fit {kind}") from None


def construct(b: Builder, kind: Kind, parts: list[Any]) -> Expr:
    """A call of a type. That of a scalar converts a vector lane by lane."""
    if len(parts) == 1 and kind.type.lanes == 1:
        kind = kind.with_lanes(common(b, parts[0]).type.lanes)
    if len(parts) == 1:
        return cast(b, parts[0], kind)
    if (count := _count(_leaves(b, parts))) != kind.type.lanes:
        wanted = f"1 or {kind.type.lanes} numbers" if kind.type.lanes > 1 else "one number"
        raise BuildError(f"{kind} is made of {wanted}, not {count}")
    return cast(b, parts, kind)


def number_kind(callee: Any) -> Kind | None:
    kind = declared(callee) if isinstance(callee, type) else None
    return kind if kind and kind.is_number else None
