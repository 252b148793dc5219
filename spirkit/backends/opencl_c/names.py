"""Identifiers and strings. What a module calls things is data, and never becomes code."""

from __future__ import annotations

import re

from spirkit.ir.mangling import is_builtin

_LONGEST = 48
_WORDS = """
    main auto break case const continue default do else enum extern for goto if inline register
    restrict return signed sizeof static struct switch typedef union unsigned void volatile asm
    typeof true false kernel global local constant private generic uniform pipe complex imaginary
    vec_step defined linux unix ndrange
    memcpy memmove memset abort exit free malloc puts
"""
_RESERVED = re.compile(
    r"(u?(char|short|int|long)|float|double|half|bool|quad)(\d+(x\d+)?)?"
    r"|(cl|as|convert|get|read|write|atomic|atom|async|wait|mem|memory|work_group|sub_group|to|is"
    r"|enqueue|reserve|commit|retain|release|create|set|capture|ndrange|intel|amd|arm|bitfield|bit"
    r"|dot|clock|any|kernel)_\w*"
    r"|\w+_t?|[A-Z][A-Z0-9_]+\w*|(v|block|Struct|Array|Pointer)\d+"
)


def is_free(name: str) -> bool:
    """Whether a kernel can keep its name: the language, its library and this back end leave it."""
    is_plain = re.fullmatch(rf"[A-Za-z][A-Za-z0-9_]{{0,{2 * _LONGEST}}}", name) is not None
    return is_plain and not (
        is_builtin(name) or name in _WORDS.split() or _RESERVED.fullmatch(name)
    )


class Names:
    """Nothing that OpenCL C defines starts with a letter and ends in an underscore; these do."""

    def __init__(self, outer: Names | None = None) -> None:
        self._outer: set[str] = outer._taken if outer else set()
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def fresh(self, wanted: str, otherwise: str = "v") -> str:
        stem = re.sub("[^A-Za-z0-9]+", "_", wanted).lstrip("_0123456789")[:_LONGEST].rstrip("_")
        while True:
            count = self._counts[stem or otherwise] = self._counts.get(stem or otherwise, 0) + 1
            name = f"{stem}{count if count > 1 else ''}_" if stem else f"{otherwise}{count}"
            if name not in self._taken and name not in self._outer:
                self._taken.add(name)
                return name


def string_literal(data: bytes) -> str:
    """A question mark is escaped too, since it could start a trigraph."""
    escapes = {ord("\n"): r"\n", **{ord(c): f"\\{c}" for c in '"\\?'}}
    return (
        '"' + "".join(escapes.get(b, chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in data) + '"'
    )
