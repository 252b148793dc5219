"""OpenCL C's built-in functions under their Itanium names.

Producers leave a few as imports, in place of the instruction that they lack. Drivers resolve those.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from spirkit.grammar import EXTENDED
from spirkit.ir.types import Type, f16, f32, f64, i8, i16, i32, i64, vector

_LIBRARY = {re.sub("^[su]_", "", name) for name in EXTENDED["OpenCL.std"].by_name}
_OTHERS = re.compile(
    r"min|max|clamp|dot|any|all|signbit|barrier|wait_group_events|get_fence|(read_|write_)?mem_fence|v(load|store)a?(_half)?\d*(_rt.)?"
    r"|is(nan|inf|finite|normal|(un)?ordered|(not)?equal|less(equal|greater)?|greater(equal)?)"
    r"|(convert|atomic|atom|work_group|sub_group|intel_sub_group|async_work_group|bitfield)_\w+"
    r"|(read|write)_image(f|h|u?i)|get_(global|local|group|num|image|sub_group|work|max|enqueued)_\w+",
    re.ASCII,
)
_PARAMETER = re.compile(r"(?:P(?:U3AS\d)?[rVK]*)?(?:U7_Atomic)?(?:Dv\d+_)?(S\d?_|Dh|[a-z]|\d+)")
_POINTER = re.compile(r"P(?:U3AS\d|[rVK])*(?:Dv(2|3|4|8|16)_)?(Dh|[cahstijlmfd])")
_NUMBERS: dict[str, Type] = {"Dh": f16, "f": f32, "d": f64} | {
    code: type
    for codes, type in [("cah", i8), ("st", i16), ("ij", i32), ("lm", i64)]
    for code in codes
}
_SPACES = {"Function": "", "CrossWorkgroup": "U3AS1", "Workgroup": "U3AS3", "Generic": "U3AS4"}


class Builtin(NamedTuple):
    name: str
    signed: tuple[bool, ...]
    """For each parameter, whether it is a signed integer or points to one."""


def is_builtin(name: str) -> bool:
    return name in _LIBRARY or _OTHERS.fullmatch(name) is not None


def demangle(symbol: str) -> Builtin | None:
    """None unless the symbol is one of OpenCL C's functions."""
    head = re.match(r"_Z([0-9]{1,3})", symbol)
    position = head.end() + int(head[1]) if head else 0
    if head is None or not is_builtin(name := symbol[head.end() : position]):
        return None
    signed: list[bool] = []
    while parameter := _PARAMETER.match(symbol, position):
        code = parameter[1]
        signed.append(any(signed[-1:]) if code.startswith("S") else code in "acsil")
        position = parameter.end() + (int(code) if code.isdigit() else 0)
    return Builtin(name, tuple(signed))


def first_pointee(symbol: str) -> Type | None:
    """What a built-in function's first pointer to numbers points to."""
    pointer = _POINTER.search(symbol)
    return vector(_NUMBERS[pointer[2]], int(pointer[1] or 1)) if pointer else None


def in_spaces(symbol: str, storages: Sequence[str]) -> str:
    """The overload that takes pointers into these in place of its generic ones."""
    head, *rest = symbol.split(_SPACES["Generic"])
    if demangle(symbol) is None or len(rest) != len(storages):
        return symbol
    return head + "".join(_SPACES[each] + part for each, part in zip(storages, rest, strict=True))
