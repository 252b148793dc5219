"""The types of a Python kernel: the IR's, with the sign that SPIR-V leaves to each instruction."""

from __future__ import annotations

import re
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import numpy as np

from spirkit import lang
from spirkit.errors import BuildError
from spirkit.ir import Array, Expr, Type, boolean, f16, f32, f64, i8, i16, i32, i64, opaque, pointer
from spirkit.ir.types import ADDRESS_SPACES, Float, Int, Pointer, image_type, is_bool, vector


class Kind(NamedTuple):
    type: Type
    unsigned: bool = False
    """Of an integer, or of those that a pointer leads to."""

    @classmethod
    def of(cls, value: Expr) -> Kind:
        return cls(value.type, value.is_unsigned)

    @property
    def scalar(self) -> Kind:
        return Kind(self.type.scalar, self.unsigned)

    @property
    def is_number(self) -> bool:
        return bool(self.type.bits) or is_bool(self.type)

    def with_lanes(self, lanes: int) -> Kind:
        return Kind(vector(self.type.scalar, lanes), self.unsigned)

    def tag(self, value: Expr) -> Expr:
        return value.unsigned if self.unsigned else value.signed

    def __str__(self) -> str:
        match self.type:
            case Pointer(storage, Array() as array):
                return f"{ADDRESS_SPACES[storage]} array {Kind(array, self.unsigned)}"
            case Pointer(storage, pointee):
                return f"{ADDRESS_SPACES[storage].title()}[{Kind(pointee, self.unsigned)}]"
        if image := image_type(self.type):
            return f"{image.access.title().replace('_', '')}[{image.name}]"
        return "u" * self.unsigned + str(self.type)


BOOL, INT, FLOAT = Kind(boolean), Kind(i32), Kind(f32)

_SCALARS = {str(type): type for type in (i8, i16, i32, i64, f16, f32, f64)}
_PYTHON = {bool: BOOL, int: INT, float: FLOAT}
_SPACES: dict[Any, str] = {lang.Global: "global", lang.Local: "local", lang.Constant: "constant"}


def declared(annotation: Any) -> Kind | None:
    """What an annotation stands for, or None if it is no type that kernels have."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in _SPACES:
        element = element_kind(arguments[0])
        return Kind(pointer(element.type, _SPACES[origin]), element.unsigned)
    if origin is Annotated:
        return _qualified(declared(arguments[0]), arguments[-1])
    if isinstance(annotation, np.dtype):
        return declared(annotation.type)
    if not isinstance(annotation, type):
        return None
    if issubclass(annotation, lang._Opaque):
        return Kind(opaque(annotation.__name__))
    if issubclass(annotation, lang._Number):
        sign, name, lanes = re.findall(r"(u?)(\D+)(\d*)", annotation.__name__)[0]
        return Kind(vector(_SCALARS[name], int(lanes or 1)), bool(sign))
    if issubclass(annotation, np.integer | np.float16 | np.float32 | np.float64):
        dtype = np.dtype(annotation)
        return Kind((Float if dtype.kind == "f" else Int)(8 * dtype.itemsize), dtype.kind == "u")
    return _PYTHON.get(annotation)


def _qualified(kind: Kind | None, access: Any) -> Kind | None:
    if access not in ("read_only", "write_only", "read_write"):
        return kind
    image = image_type(kind.type) if kind else None
    if image is None:
        raise BuildError("ReadOnly, WriteOnly and ReadWrite are for images, such as image2d_t")
    return Kind(opaque(image.name, access))


def element_kind(annotation: Any) -> Kind:
    """A type that memory can hold."""
    kind = declared(annotation)
    if kind is None or not kind.type.bits:
        name = getattr(annotation, "__name__", annotation)
        raise BuildError(
            f"expected a type of number or vector, such as uchar or float4, not {name}"
        )
    return kind
