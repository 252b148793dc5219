"""Finds the numbers behind the typedefs of pointer arguments, which Intel's compiler leaves out."""

from __future__ import annotations

import re

from spirkit.codec.binary import decode, encode
from spirkit.frontends.llvm.locations import with_strings

_DECLARED = re.compile(rb"kernel_arg_type\.([^\0]+)")
_POINTER = re.compile(r"(?<=[.,])(\w+)(?=\*,)")
_BUILT_IN = re.compile(r"void|bool|(u?(char|short|int|long)|half|float|double)\d*")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_TYPEDEF = re.compile(r"\btypedef\s+((?:\w+\s+)+?)(\w+(?:\s*,\s*\w+)*)\s*;")
_IDLE_WORDS = ("const", "volatile", "signed", "unsigned")


def _declared(binary: bytes) -> list[str]:
    return [each.decode(errors="replace") for each in _DECLARED.findall(binary)]


def names_typedefs(binary: bytes) -> bool:
    """Whether a kernel's pointers name a typedef, other than of a struct that the module names."""
    names = {name for each in _declared(binary) for name in _POINTER.findall(each)}
    return any(not _BUILT_IN.fullmatch(n) and f"struct.{n}".encode() not in binary for n in names)


def record_base_types(binary: bytes, preprocessed: str) -> bytes:
    """Adds each kernel's types with typedefs resolved. A name with two meanings stays as it is."""
    bases: dict[str, str] = {}
    for words, names in _TYPEDEF.findall(_ATTRIBUTE.sub(" ", preprocessed)):
        base = _one_word(words.split())
        meaning = bases.get(base, base)
        for name in re.findall(r"\w+", names):
            bases[name] = meaning if bases.get(name, meaning) == meaning else name
    resolved = (_POINTER.sub(lambda m: bases.get(m[1], m[1]), each) for each in _declared(binary))
    return encode(
        with_strings(decode(binary), [f"kernel_arg_base_type.{each}" for each in resolved])
    )


def _one_word(words: list[str]) -> str:
    """`unsigned long int` is `ulong`."""
    named = [each for each in words if each not in (*_IDLE_WORDS, "int")] or ["int"]
    return f"u{named[0]}" if "unsigned" in words else named[0]
