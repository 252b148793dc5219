"""Steers a SPIR-V writer around its faults, by rewriting the LLVM IR that it is given.

Its output would be valid and mean something else, so no repair could undo it. The patterns expect
IR as LLVM prints it, in which only instructions are indented.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from opaque_types.sampler import Sampler, UnnormalizedRepeat
from spirkit.codec.binary import decode, encode
from spirkit.codec.compiler_faults import CompilerFault
from spirkit.codec.listing import Record
from spirkit.frontends.llvm.atomics import with_explicit_atomics
from spirkit.frontends.llvm.lines import PLAIN_TYPE, SYMBOL, constant, declared, declared_once
from spirkit.frontends.llvm.stand_ins import with_stand_ins
from spirkit.frontends.llvm.symbols import alias_for, renamed, with_imports_renamed
from spirkit.grammar import ENUMS
from spirkit.ir.work_items import FENCE_FLAGS

_SIGNED_BOOLEAN = re.compile(
    rf"^(?P<head> +%.* = )sitofp (?P<source>(i1|<\d+ x i1>) [^\n]+?) to (?P<result>{PLAIN_TYPE})",
    re.M,
)
_RUN_TIME_FLAGS = re.compile(
    r"^( +.*call .*@_Z\d+(?:\w*barrier|\w*mem_fence|atomic_work_item_fence)j\w*\(i32 (?:noundef )?)"
    r"%[^,)]+",
    re.M,
)
_LDEXP = re.compile(r"llvm\.ldexp\.(?:v(?P<lanes>\d+))?f(?P<bits>16|32|64)\.(?:v\d+)?i32")
_UNSET_LOCAL_VARIABLE = re.compile(
    rf"^({SYMBOL} = (?:\w+ )*addrspace\(3\) global .*) (?:undef|poison)\b", re.M
)
_SAMPLER_LITERAL = re.compile(
    r"^( +.*@__translate_sampler_initializer\(i32 (?:noundef )?)(-?\d+)", re.M
)
_ADDRESS_OF_A_BLOCK = re.compile(
    r'"[^"]*"|(addrspacecast \(ptr @[\w$.]*_block_invoke(?:_\d+)? to ptr addrspace\(4\)\))'
)
_FILTER_BITS, _OTHER_BITS = 0x30, 0xF
_ODD_WIDTH = re.compile(r"^ +%[^\"\n]*? <?i(?!(?:1|8|16|32|64)\b)(\d+)\b", re.M)
_WORKGROUP = ENUMS["StorageClass"].to_number("Workgroup")

_MISREAD = {
    CompilerFault.LEVELS_OF_MIPMAPS: (
        r"read_image\w+ocl_sampler(ff|Dv\d_f(f|S\d*_|Dv)|fff)\w*"
        r"|write_image(f|i|ui)\d+ocl_image\w+_(wo|rw)(i|Dv\d_i)i\w+"
    ),
    CompilerFault.SCOPES_OF_BARRIERS: r"\w+_barrierj12memory_scope",
    CompilerFault.INTEGER_DOT_PRODUCTS: r"dotDv4_[ch]\w+",
    CompilerFault.ATOMIC_LOADS_AND_STORES: r"atomic_(load|store)_explicit\w+",
    CompilerFault.ELEMENTS_OF_COPIES: r"async_work_group_\w+",
    CompilerFault.GROUP_FUNCTIONS: (
        r"wait_group_eventsiP9ocl_event|(sub|work)_group_(?!barrier|\w+_pipe)\w+"
    ),
}
"""The mangled names, after their length, of the functions that a writer must not recognise.

Under an alias such a function stays an import, of which `passes/imports.py` makes the instruction.
"""


def write_around(
    faults: Collection[CompilerFault], text: str, write: Callable[[str], bytes]
) -> bytes:
    """The SPIR-V for some IR, from a writer that has these faults."""
    for fault, rewrite in _REWRITES.items():
        if fault in faults:
            text = rewrite(text)
    text = with_stand_ins(text, faults)
    aliases = {symbol: alias_for(symbol, text) for symbol in _misread(text, faults)}
    initialized = 0
    if CompilerFault.TYPES_OF_LOCAL_ARRAYS in faults:  # An initializer states the whole type.
        text, initialized = _UNSET_LOCAL_VARIABLE.subn(r"\1 zeroinitializer", text)

    binary = write(renamed(text, aliases))

    if not aliases and not initialized:
        return binary
    listing = with_imports_renamed(decode(binary), {new: old for old, new in aliases.items()})
    if initialized:
        listing = replace(listing, records=[*map(_without_local_initializer, listing.records)])
    return encode(listing)


def odd_width(text: str) -> int | None:
    """The width of the first integer that SPIR-V has no type for. The optimiser makes such."""
    return int(found[1]) if (found := _ODD_WIDTH.search(text)) else None


def _misread(text: str, faults: Collection[CompilerFault]) -> list[str]:
    patterns = [rf"_Z\d+({names})" for fault, names in _MISREAD.items() if fault in faults]
    return [
        symbol for symbol in declared(text) if any(re.fullmatch(each, symbol) for each in patterns)
    ]


def _without_local_initializer(record: Record) -> Record:
    if record.entry.name != "Variable" or record.operands[0] != _WORKGROUP:
        return record
    return record._replace(operands=record.operands[:1], slots=record.slots[:1])


def _with_known_sampler_modes(text: str) -> str:
    """A sampler that repeats unnormalized coordinates stays one, so that a message can name it."""

    def known(call: re.Match[str]) -> str:
        given = int(call[2])
        state = Sampler.from_packed(given)
        if isinstance(state, UnnormalizedRepeat):
            return f"{call[1]}{given & _OTHER_BITS | state.packed & _FILTER_BITS}"
        return f"{call[1]}{state.packed}"

    return _SAMPLER_LITERAL.sub(known, text)


def _with_selects_for_signed_booleans(text: str) -> str:
    def select(conversion: re.Match[str]) -> str:
        result = conversion["result"]
        choices = f"{result} {constant(result, -1.0)}, {result} zeroinitializer"
        return f"{conversion['head']}select {conversion['source']}, {choices}"

    return _SIGNED_BOOLEAN.sub(select, text)


def _with_every_fence_for_run_time_flags(text: str) -> str:
    return _RUN_TIME_FLAGS.sub(rf"\g<1>{sum(FENCE_FLAGS.values())}", text)


def _without_addresses_of_blocks(text: str) -> str:
    """clang calls a block's function by its name, so nothing reads the address."""
    if "_block_invoke" not in text:
        return text
    return _ADDRESS_OF_A_BLOCK.sub(lambda found: "null" if found[1] else found[0], text)


def _with_opencl_ldexp(text: str) -> str:
    names = {}
    for intrinsic in filter(None, map(_LDEXP.fullmatch, declared(text))):
        lanes = f"Dv{intrinsic['lanes']}_" if intrinsic["lanes"] else ""
        code = {"16": "Dh", "32": "f", "64": "d"}[intrinsic["bits"]]
        names[intrinsic[0]] = f"_Z5ldexp{lanes}{code}{lanes}i"
    return declared_once(renamed(text, names))


_REWRITES: dict[CompilerFault, Callable[[str], str]] = {
    CompilerFault.DEFAULTS_OF_ATOMICS: with_explicit_atomics,
    CompilerFault.ODD_SAMPLERS: _with_known_sampler_modes,
    CompilerFault.SIGNED_BOOLEANS: _with_selects_for_signed_booleans,
    CompilerFault.RUN_TIME_FENCE_FLAGS: _with_every_fence_for_run_time_flags,
    CompilerFault.LDEXP_INTRINSIC: _with_opencl_ldexp,
    CompilerFault.ADDRESSES_OF_BLOCKS: _without_addresses_of_blocks,
}
