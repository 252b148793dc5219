"""`print` and its f-strings, as one call of OpenCL's `printf`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import Kind
from spirkit.frontends.python.source import on_host
from spirkit.frontends.python.values import describe, is_static, is_tuple
from spirkit.ir import Array, Builder, Expr, f32, i8, i32, i64
from spirkit.ir.module_builder import constant_variable
from spirkit.ir.types import is_float
from spirkit.ir.values import Constant, constant

_FORMATS = {
    "float": r"([+ ]?0?\d{0,3})(|(?:\.\d\d?)?[efg])",
    "signed": r"([+ ]?0?\d{0,3})(d?)",
    "unsigned": r"(0?\d{0,3})([dxX]?)",
}
"""Those that mean the same to Python and to C: the sign and the width, and then the rest."""


@dataclass(frozen=True)
class _Field:
    conversion: str
    value: Expr


@dataclass(frozen=True)
class Text:
    pieces: tuple[Any, ...]
    """Strings, fields and other texts."""

    def __iter__(self) -> Iterator[str | _Field]:
        for piece in self.pieces:
            yield from piece if isinstance(piece, Text) else [piece]


def formatted(b: Builder, value: Any, specification: Text | None = None) -> Text:
    pieces = list(specification or ())
    if not all(isinstance(each, str) for each in pieces):
        raise BuildError("a format in an f-string has to be constant")
    if isinstance(value, Text):
        if pieces:
            raise BuildError("an f-string inside another cannot have a format")
        return value
    if is_static(value):
        return Text((on_host(format, value, "".join(map(str, pieces))),))
    if is_tuple(value) or (isinstance(value, Expr) and value.type.lanes > 1):
        return Text(
            ("(", _joined(", ", [formatted(b, each, specification) for each in value]), ")")
        )
    if not (isinstance(value, Expr) and Kind.of(value).is_number):
        raise BuildError(f"a kernel can print numbers, vectors and text, not {describe(value)}")
    return Text((_field(value, "".join(map(str, pieces))),))


def _field(value: Expr, specification: str) -> _Field:
    kind = "float" if is_float(value.type) else "unsigned" if value.is_unsigned else "signed"
    if not (parts := re.fullmatch(_FORMATS[kind], specification)):
        raise BuildError(
            f"a kernel cannot print {describe(value)} with the format {specification!r}"
        )
    width, rest, is_long = parts[1], parts[2], value.type.bits == 64
    if kind == "float":
        return _Field(f"%{width}{rest or 'g'}", value if is_long else value.to(f32))
    letter = rest.removesuffix("d") or ("u" if value.is_unsigned else "d")
    return _Field(f"%{width}{'l' * is_long}{letter}", value.to(i64 if is_long else i32))


def _joined(separator: Any, texts: Sequence[Text]) -> Text:
    return Text(tuple(piece for text in texts for piece in (separator, text))[1:])


def print_(b: Builder, *values: Any, sep: Any = None, end: Any = None, flush: Any = False) -> None:
    sep, end = " " if sep is None else sep, "\n" if end is None else end
    texts = [formatted(b, each) for each in values]
    pieces = list(Text((_joined(formatted(b, sep), texts), formatted(b, end))))
    template = "".join(
        each.replace("%", "%%") if isinstance(each, str) else each.conversion for each in pieces
    )
    if "\0" in template:
        raise BuildError("a kernel cannot print a null character")
    data = template.encode(errors="replace") + b"\0"
    text = Constant(Array(i8, len(data)), tuple(constant(i8, each) for each in data))
    numbers = [each.value for each in pieces if isinstance(each, _Field)]
    b.op("cl.printf", i32, b(constant_variable(b.unit, text)).field(0), *numbers)
