"""The types of a kernel's arguments as its source declares them. SPIR-V's own types say less.

They travel as strings in the module, in the form that the Khronos translator gives them:
`kernel_arg_type.KERNEL.uint,float4*,` and likewise `kernel_arg_type_qual`. spirkit adds
`kernel_arg_base_type`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from spirkit.codec.binary import decode, encode
from spirkit.codec.listing import LLVM_BACK_END, TRANSLATOR, Listing
from spirkit.codec.sections import Sections
from spirkit.frontends.llvm.locations import unescaped, with_strings
from spirkit.frontends.shader_types import shader_types
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import ADDRESS_SPACES, Opaque, Pointer

_KINDS = ("kernel_arg_type", "kernel_arg_type_qual", "kernel_arg_base_type")
_KERNEL = re.compile(r'^define [^@\n]*\bspir_kernel [^@\n]*@"?([^"(\n]+)"?\((.*)', re.M)
_STRINGS = re.compile(r'^!(\d+) = !\{(!".*")\}$', re.M)


class Declared(NamedTuple):
    type: str
    """The type's name, without its address space or qualifiers."""
    qualifiers: list[str]
    base_type: str = ""
    """The type with typedefs resolved, where the module has that too."""


def argument_lists(ir: str) -> dict[str, dict[str, list[str]]]:
    """By kernel, the lists of strings in its metadata, such as `kernel_arg_type`."""
    nodes = {number: re.findall(r'!"([^"]*)"', node) for number, node in _STRINGS.findall(ir)}
    return {
        unescaped(kernel): {
            kind: [*map(unescaped, nodes[number])]
            for kind, number in re.findall(r"!(\w+) !(\d+)", rest)
            if number in nodes
        }
        for kernel, rest in _KERNEL.findall(ir)
    }


def record_declared_types(binary: bytes, ir: str) -> bytes:
    """Copies the declared types from the metadata of the LLVM IR behind the module."""
    strings = [
        _string(kind, kernel, entries)
        for kernel, lists in argument_lists(ir).items()
        for kind, entries in lists.items()
        if kind in _KINDS
    ]
    return encode(with_strings(decode(binary), strings)) if strings else binary


def with_declared_types(listing: Listing, kernel: str, types: Iterable[str]) -> Listing:
    return with_strings(listing, [_string(_KINDS[0], kernel, types)])


def _string(kind: str, kernel: str, entries: Iterable[str]) -> str:
    return f"{kind}.{kernel}.{''.join(f'{each},' for each in entries)}"


def declared_types(sections: Sections, kernel: str, count: int) -> list[Declared] | None:
    """The declared types of a kernel with `count` arguments, if the module has them."""
    lists = (sections.string_after(f"{kind}.{kernel}.") or "" for kind in _KINDS)
    types, qualifiers, bases = (each.split(",")[:-1] for each in lists)
    if len(types) != count:
        return None
    rows = zip(types, qualifiers + [""] * count, bases + [""] * count, strict=False)
    return [Declared(type, words.split(), base) for type, words, base in rows]


def as_declared(signature: Signature, sections: Sections) -> Signature:
    """The signature with the source's types, or else marked where its producer erased those."""
    if declared := declared_types(sections, signature.name, len(signature)):
        return replace(signature, arguments=tuple(map(_retyped, signature, declared)))
    if sections.memory_model != "OpenCL":
        types = shader_types(sections.listing)
        return replace(signature, arguments=tuple(_of_shader(a, types) for a in signature))
    if sections.listing.generator >> 16 in (TRANSLATOR, LLVM_BACK_END):
        return replace(signature, arguments=tuple(map(_erased, signature)))
    return signature


def _retyped(argument: Argument, declared: Declared) -> Argument:
    type = argument.ir_type
    if isinstance(type, Opaque):
        return argument
    space = (
        f"{ADDRESS_SPACES.get(type.storage, type.storage)} " if isinstance(type, Pointer) else ""
    )
    # The declared type of a pointer to an array has the address space already.
    name = re.sub(r"^__(global|constant|local) ", "", declared.type)
    return replace(
        argument,
        type=space + name,
        provenance="declared",
        base_type=declared.base_type or name,
        is_const="const" in declared.qualifiers and space not in ("", "constant "),
    )


def _of_shader(argument: Argument, types: Mapping[str, str]) -> Argument:
    type = types.get(argument.name, "")
    is_buffer = isinstance(argument.ir_type, Pointer)
    fits = type.endswith("*") if is_buffer else type.removeprefix("u") == argument.type
    return _retyped(argument, Declared(type, [])) if fits else _erased(argument)


def _erased(argument: Argument) -> Argument:
    return argument if argument.provenance == "declared" else replace(argument, provenance="erased")
