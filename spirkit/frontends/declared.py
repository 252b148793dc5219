"""The types of a kernel's arguments as its source declares them. SPIR-V's own types say less.

They travel as strings in the module, in the form that the Khronos translator gives them:
`kernel_arg_type.KERNEL.uint,float4*,` and likewise `kernel_arg_type_qual`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from spirkit.codec.binary import decode, encode
from spirkit.codec.sections import Sections
from spirkit.frontends.lines import with_strings

_KINDS = ("kernel_arg_type", "kernel_arg_type_qual")
_KERNEL = re.compile(r"^define [^@\n]*\bspir_kernel [^@\n]*@(\w+)\((.*)", re.M)
_STRINGS = re.compile(r'^!(\d+) = !\{(!".*")\}$', re.M)


class Declared(NamedTuple):
    type: str
    """Without its address space or qualifiers."""
    qualifiers: list[str]


def record_declared_types(binary: bytes, ir: str) -> bytes:
    """Copies them from the metadata of the LLVM IR that the module was written from."""
    nodes = {number: re.findall(r'!"([^"]*)"', node) for number, node in _STRINGS.findall(ir)}
    strings = [
        f"{kind}.{kernel}.{''.join(f'{each},' for each in nodes[number])}"
        for kernel, rest in _KERNEL.findall(ir)
        for kind, number in re.findall(r"!(\w+) !(\d+)", rest)
        if kind in _KINDS and number in nodes
    ]
    return encode(with_strings(decode(binary), strings)) if strings else binary


def declared_types(sections: Sections, kernel: str, count: int) -> list[Declared] | None:
    """Of a kernel with `count` arguments, if the module has them."""
    strings = [r.operands[0] for r in sections.section("sources") if r.entry.name == "String"]

    def listed(kind: str) -> list[str]:
        prefix = f"{kind}.{kernel}."
        found = (each.removeprefix(prefix) for each in strings if each.startswith(prefix))
        return next(found, "").split(",")[:-1]

    types, qualifiers = map(listed, _KINDS)
    if len(types) != count:
        return None
    qualifiers += [""] * count
    return [Declared(type, words.split()) for type, words in zip(types, qualifiers, strict=False)]
