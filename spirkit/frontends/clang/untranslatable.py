"""Keeps what no SPIR-V writer can translate from failing a whole source.

Macros turn each such construct into a call of a function that is never defined. All kernels then
compile, and lowering refuses by name just those that reach such a call.

A source gets only the macros for what it uses. Where a name is the source's own, as in the
definition of a function or in `int volatile (*p)[4]`, a macro makes a syntax error, and so never
another meaning.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from spirkit.codec.binary import decode
from spirkit.conversion.legality import UNTRANSLATED
from spirkit.grammar import ENUMS

UNKNOWN_TO_CLANG = re.compile(r"\b(__)?asm(__)?\b|undeclared identifier 'clock_read_")
"""Errors that may be none to a driver. Assembly is written for the device's processor."""

_STRING_OR_CHARACTER = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_ASSEMBLY = re.compile(r'\b(asm|__asm|__asm__)\b\s*(\w*)\s*\(\s*"')
_WITH_A_BLOCK = re.compile(
    r"\b(enqueue_kernel|get_kernel_(?:work_group_size|preferred_work_group_size_multiple"
    r"|sub_group_count_for_ndrange|max_sub_group_size_for_ndrange))\s*\("
)
_ON_EVENTS = (
    *("enqueue_marker", "create_user_event", "set_user_event_status", "retain_event"),
    *("release_event", "is_valid_event", "capture_event_profiling_info"),
)
_CLOCK = re.compile(r"\b(clock_read_(hilo_)?(?:device|work_group|sub_group))\s*\(")
_PREFETCH = re.compile(r"\b__builtin_prefetch\b")
_GLOBAL = ENUMS["StorageClass"].to_number("CrossWorkgroup")


class Prelude(NamedTuple):
    text: str
    """What goes before the source. It is empty if the source has none of the constructs."""
    hides_code: bool
    """Whether operands or blocks are lost, which may have been all that wrote a variable."""


def prelude_for(preprocessed: str) -> Prelude:
    source = _STRING_OR_CHARACTER.sub('""', preprocessed)
    declarations: dict[str, None] = {}
    macros: dict[str, str] = {}

    def call(construct: str, type: str = "int") -> str:
        declarations[f"int {UNTRANSLATED}{construct}(void);"] = None
        return f"(({type}){UNTRANSLATED}{construct}())"

    for keyword, qualifier in _ASSEMBLY.findall(source):
        # `asm(...)` meets the second macro, and `asm volatile(...)` becomes `1 ? call : 0`.
        declarations["enum { __spirkit_asm = 1 };"] = None
        macros[keyword] = "__spirkit_asm"
        macros["__spirkit_asm(...)"] = call("inline_assembly", "void")
        if qualifier:
            macros[f"{qualifier}(...)"] = f"? {call('inline_assembly', 'void')} : (void)0"
    for name in _WITH_A_BLOCK.findall(source):
        macros[f"{name}(...)"] = call("enqueue_on_the_device")
    # LLVM's back end crashes on this type, and clang makes invalid IR of CLK_NULL_EVENT.
    if re.search(r"\bclk_event_t\b", source):
        macros |= {f"{name}(...)": call("enqueue_on_the_device") for name in _ON_EVENTS}
        macros["clk_event_t"] = "size_t"
    hides_code = bool(macros)
    for name, hilo in _CLOCK.findall(source):
        macros[f"{name}(...)"] = call("kernel_clocks", "uint2" if hilo else "ulong")
    if _PREFETCH.search(source):  # It is only a hint, and its other arguments are constants.
        macros["__builtin_prefetch(address, ...)"] = "((void)(address))"
    lines = [f"#define {name} {value}" for name, value in macros.items()]
    if declarations:
        lines += ["#ifdef __cplusplus", 'extern "C" {', "#endif", *declarations]
        lines += ["#ifdef __cplusplus", "}", "#endif"]
    return Prelude("\n".join(lines), hides_code)


def has_global_variables(binary: bytes) -> bool:
    records = decode(binary).records
    return any(each.entry.name == "Variable" and each.operands[0] == _GLOBAL for each in records)
