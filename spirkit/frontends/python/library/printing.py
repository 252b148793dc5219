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
from spirkit.ir.types import is_bool, is_float
from spirkit.ir.values import Constant, constant

_SPECIFICATION = re.compile(
    r"(?P<width>[+ ]?0?\d{0,3})(?P<precision>\.\d\d?)?(?P<letter>[dxXefg]?)"
)
"""Those that mean the same to Python and to C."""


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
    parts = _SPECIFICATION.fullmatch(specification)
    letter = parts and (parts["letter"] or ("g" if is_float(value.type) else "d"))
    takes_float = letter in ("e", "f", "g")
    if not parts or (not takes_float and (is_float(value.type) or parts["precision"])):
        raise BuildError(
            f"a kernel cannot print {describe(value)} with the format {specification!r}"
        )
    if takes_float:
        number = value if is_float(value.type) and value.type.bits == 64 else value.to(f32)
        return _Field(f"%{parts['width']}{parts['precision'] or ''}{letter}", number)
    is_long = not is_bool(value.type) and value.type.bits == 64
    letter = "u" if letter == "d" and value.is_unsigned else letter
    return _Field(f"%{parts['width']}{'l' * is_long}{letter}", value.to(i64 if is_long else i32))


def _joined(separator: Any, texts: Sequence[Text]) -> Text:
    return Text(tuple(piece for text in texts for piece in (separator, text))[1:])


def print_(b: Builder, *values: Any, sep: Any = " ", end: Any = "\n") -> None:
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
