"""Matrix arithmetic in terms of columns, since OpenCL has no matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import add

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Matrix
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction
from spirkit.passes.rewrite import rewrite

Elements = Sequence[Sequence[Expr]]
"""By column, then by row."""


def expand_matrices(unit: Unit) -> None:
    """Afterwards matrices are only built, taken apart and moved, as arrays can be."""

    def rule(b: Builder, old: Instruction) -> Expr | None:
        return _RULES[old.op](*map(b, old.operands)) if old.op in _RULES else None

    rewrite(unit, rule)


def columns(matrix: Expr) -> list[Expr]:
    assert isinstance(matrix.type, Matrix)
    return [matrix[index] for index in range(matrix.type.count)]


def elements(matrix: Expr) -> Elements:
    return [list(column) for column in columns(matrix)]


def _matrix(vectors: Iterable[Expr]) -> Expr:
    listed = list(vectors)
    return listed[0].builder.op("CompositeConstruct", Matrix(listed[0].type, len(listed)), *listed)


def dot(x: Expr, y: Expr) -> Expr:
    return reduce(add, x * y)


def _times_vector(matrix: Expr, v: Expr) -> Expr:
    return reduce(add, (column * factor for column, factor in zip(columns(matrix), v, strict=True)))


def _cofactor(m: Elements, column: int, row: int) -> Expr:
    minor = [[x for r, x in enumerate(each) if r != row] for c, each in enumerate(m) if c != column]
    return -determinant(minor) if (column + row) % 2 else determinant(minor)


def determinant(m: Elements) -> Expr:
    if len(m) == 1:
        return m[0][0]
    return reduce(add, (m[0][row] * _cofactor(m, 0, row) for row in range(len(m))))


def inverse(matrix: Expr) -> Expr:
    m, b = elements(matrix), matrix.builder
    scale, places = determinant(m), range(len(m))
    return _matrix(
        b.vector(*(_cofactor(m, row, column) for row in places)) / scale for column in places
    )


_RULES: dict[str, Callable[..., Expr]] = {
    "MatrixTimesScalar": lambda m, factor: _matrix(column * factor for column in columns(m)),
    "MatrixTimesVector": _times_vector,
    "VectorTimesMatrix": lambda v, m: v.builder.vector(*(dot(v, column) for column in columns(m))),
    "MatrixTimesMatrix": lambda x, y: _matrix(_times_vector(x, column) for column in columns(y)),
    "OuterProduct": lambda x, y: _matrix(x * factor for factor in y),
    "Transpose": lambda m: _matrix(
        m.builder.vector(*row) for row in zip(*elements(m), strict=True)
    ),
}
