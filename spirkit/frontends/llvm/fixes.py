"""Rewrites the IR that LLVM's SPIR-V writers would translate wrongly or not at all.

Their output is valid and means something else, so no repair could undo it. The patterns expect IR
as LLVM prints it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from opaque_types.sampler import Sampler, UnnormalizedRepeat
from spirkit.codec.binary import decode, encode
from spirkit.codec.listing import Record
from spirkit.frontends.llvm.atomics import with_explicit_atomics
from spirkit.grammar import ENUMS
from spirkit.ir.work_items import FENCE_FLAGS

_BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
_TYPE = r"<\d+ x \w+>|ptr(?: addrspace\(\d+\))?|void|half|float|double|i\d+"
_DECLARATION = re.compile(
    rf"^declare .*?(?P<result>{_TYPE}) @(?P<symbol>_Z\w+)\((?P<parameters>.*)\).*$", re.M
)
_SYMBOL_IN_CODE = re.compile(r"^[@!].*|@(?P<symbol>[\w.]+)\(", re.M)
"""The first half passes over the lines that can hold a user's strings."""
_SIGNED_BOOLEAN = re.compile(
    rf"^(?P<head> +%.* = )sitofp (?P<source>(i1|<\d+ x i1>) [^\n]+?) to (?P<result>{_TYPE})", re.M
)
_RUN_TIME_FLAGS = re.compile(
    r"^( +.*call .*@_Z\d+(?:\w*barrier|\w*mem_fence|atomic_work_item_fence)j\w*\(i32 (?:noundef )?)"
    r"%[^,)]+",
    re.M,
)

_CONVERSION = re.compile(
    r"_Z\d+convert_(?P<unsigned>u?)(?P<target>char|short|int|long)\d*"
    r"(?P<saturated>_sat)?(_rt[enpz])?(Dv\d+_)?(?P<code>[chstijlm])"
)
_HALF3 = re.compile(r"_Z12vloada_half3(?P<code>\w+)")
_LDEXP = re.compile(r"llvm\.ldexp\.(?:v(?P<lanes>\d+))?f(?P<bits>16|32|64)\.(?:v\d+)?i32")
_MISREAD = re.compile(
    r"_Z\d+("
    # It drops the level of a mipmapped access.
    r"read_image\w+ocl_sampler(ff|Dv\d_f(f|S\d*_|Dv)|fff)\w*"
    r"|write_image(f|i|ui)\d+ocl_image\w+_(wo|rw)(i|Dv\d_i)i\w+"
    r"|\w+_barrierj12memory_scope"  # It takes the scope for the group.
    r"|dotDv4_[ch]\w+"  # It takes the integers for floats.
    r"|atomic_(load|store)_explicit\w+"  # It swaps the order and the scope, or drops them.
    r"|async_work_group_\w+"  # It guesses the type of the elements.
    r"|wait_group_eventsiP9ocl_event|(sub|work)_group_(?!barrier|\w+_pipe)\w+"  # It may crash.
    r")"
)
"""The functions that the back end gets wrong."""
_HIDDEN = "_Y"
"""In place of `_Z`, it keeps the back end from knowing a function, which then stays an import."""
_LOCAL_VARIABLE = re.compile(r"^(@.* addrspace\(3\) global .*) (?:undef|poison)\b", re.M)
"""Without an initializer, it may get the type of its first use: one byte in place of an array."""
_SAMPLER_LITERAL = re.compile(r"(@__translate_sampler_initializer\(i32 (?:noundef )?)(-?\d+)")
_ODD_WIDTH = re.compile(r"^ +%[^\"\n]*? <?i(?!(?:1|8|16|32|64)\b)(\d+)\b", re.M)
_WORKGROUP = ENUMS["StorageClass"].to_number("Workgroup")


def avoid_common_faults(text: str) -> str:
    """Those of the translator too: `sitofp i1 true` gives 1.0, and run-time fence flags none."""
    text = _SIGNED_BOOLEAN.sub(_select, text)
    return _RUN_TIME_FLAGS.sub(rf"\g<1>{sum(FENCE_FLAGS.values())}", text)


def odd_width(text: str) -> int | None:
    """The optimiser makes such integers, and the back end widens them without wrapping them."""
    return int(found[1]) if (found := _ODD_WIDTH.search(text)) else None


def avoid_back_end_faults(text: str) -> str:
    """What comes of the result has to pass through `restore`."""
    text = _SAMPLER_LITERAL.sub(_with_known_modes, with_explicit_atomics(text))
    replaced: set[str] = set()
    declared = {match["symbol"] for match in _DECLARATION.finditer(text)}
    definitions = []
    for match in _DECLARATION.finditer(text):
        parameters = re.findall(rf"(?:^|, )({_TYPE})", match["parameters"])
        for pattern, define in _STAND_INS.items():
            if name := pattern.fullmatch(match["symbol"]):
                stand_in = _StandIn(match["result"], parameters, declared)
                define(stand_in, name)
                definitions.append(stand_in.text(f"spirkit{name[0]}"))
                replaced.add(name[0])

    def rename(match: re.Match[str]) -> str:
        symbol = match["symbol"] or ""
        if symbol in replaced and not _is_in_declaration(match):
            return f"@spirkit{symbol}("
        if _MISREAD.fullmatch(symbol):
            return f"@{_HIDDEN}{symbol.removeprefix('_Z')}("
        return _opencl_ldexp(ldexp) if (ldexp := _LDEXP.fullmatch(symbol)) else match[0]

    text = _LOCAL_VARIABLE.sub(r"\1 zeroinitializer", avoid_common_faults(text))
    return "\n".join([_SYMBOL_IN_CODE.sub(rename, text), *definitions])


def restore(binary: bytes, text: str) -> bytes:
    """Takes the detours out of what the back end made of `text`."""
    if _LOCAL_VARIABLE.search(text):
        listing = decode(binary)
        binary = encode(
            replace(listing, records=[*map(_unless_local_initializer, listing.records)])
        )
    hidden = rb"(?=\d+((read|write)_image|(async_work|work|sub|wait)_group_|dotDv4_|atomic_))"
    return re.sub(_HIDDEN.encode() + hidden, b"_Z", binary)


def _unless_local_initializer(record: Record) -> Record:
    if record.entry.name != "Variable" or record.operands[0] != _WORKGROUP:
        return record
    return record._replace(operands=record.operands[:1], slots=record.slots[:1])


def _with_known_modes(match: re.Match[str]) -> str:
    """The back end crashes on others. A sampler that repeats is kept, so that it can be named."""
    state = Sampler.from_packed(int(match[2]))
    packed = int(match[2]) & 0xF | state.packed & 0x30
    return f"{match[1]}{packed if isinstance(state, UnnormalizedRepeat) else state.packed}"


def _is_in_declaration(match: re.Match[str]) -> bool:
    return match.string.startswith("declare ", match.string.rfind("\n", 0, match.start()) + 1)


def _opencl_ldexp(match: re.Match[str]) -> str:
    """The back end has no instruction for the intrinsic."""
    lanes = f"Dv{match['lanes']}_" if match["lanes"] else ""
    code = {"16": "Dh", "32": "f", "64": "d"}[match["bits"]]
    return f"@_Z5ldexp{lanes}{code}{lanes}i("


def _constant(type: str, number: object) -> str:
    if not (vector := re.fullmatch(r"<(\d+) x (\w+)>", type)):
        return str(number)
    return f"<{', '.join([f'{vector[2]} {number}'] * int(vector[1]))}>"


def _select(match: re.Match[str]) -> str:
    result = match["result"]
    choices = f"{result} {_constant(result, -1.0)}, {result} zeroinitializer"
    return f"{match['head']}select {match['source']}, {choices}"


class _StandIn:
    """A function that takes the place of a built-in one. Its parameters are %p0, %p1 and so on."""

    def __init__(self, result: str, parameters: list[str], declared: set[str]) -> None:
        self.result, self.parameters, self.declared = result, parameters, declared
        self.arguments = [f"{type} %p{index}" for index, type in enumerate(parameters)]
        self.declarations: list[str] = []
        self.lines: list[str] = []

    def return_call(self, symbol: str, arguments: list[str]) -> None:
        if symbol not in self.declared:
            self.declared.add(symbol)
            types = ", ".join(argument.rpartition(" ")[0] for argument in arguments)
            self.declarations.append(f"declare spir_func {self.result} @{symbol}({types})")
        call = f"call spir_func {self.result} @{symbol}({', '.join(arguments)})"
        self.lines.append(call if self.result == "void" else f"%result = {call}")

    def text(self, symbol: str) -> str:
        head = f"define internal spir_func {self.result} @{symbol}({', '.join(self.arguments)}) {{"
        last = "ret void" if self.result == "void" else f"ret {self.result} %result"
        return "\n".join([*self.declarations, head, *self.lines, last, "}"])


def _conversion(function: _StandIn, name: re.Match[str]) -> None:
    """Between integers, where the back end takes the wrong sign."""
    (source,), from_signed, to_signed = (
        function.parameters,
        name["code"] in "csil",
        not name["unsigned"],
    )
    width, wanted = int(source.rpartition("i")[2].rstrip(">")), _BITS[name["target"]]
    limits = {}
    if from_signed and (wanted < width or not to_signed):
        limits["slt"] = -(2 ** (wanted - 1)) if to_signed else 0
    if wanted - to_signed < width - from_signed:
        limits["sgt" if from_signed else "ugt"] = 2 ** (wanted - to_signed) - 1
    value, truths = "%p0", re.sub(r"i\d+", "i1", source)
    for test, limit in limits.items() if name["saturated"] else ():
        bound = _constant(source, limit)
        function.lines += [
            f"%{test} = icmp {test} {source} {value}, {bound}",
            f"%x.{test} = select {truths} %{test}, {source} {bound}, {source} {value}",
        ]
        value = f"%x.{test}"
    extend = "sext" if from_signed else "zext"
    resize = "trunc" if wanted < width else "bitcast" if wanted == width else extend
    function.lines.append(f"%result = {resize} {source} {value} to {function.result}")


def _aligned_half3(function: _StandIn, name: re.Match[str]) -> None:
    """The back end would take it for `vload_half3`, so it is one, from the right place."""
    size, pointer = function.parameters
    function.lines += [
        f"%scaled = shl {size} %p0, 2",
        f"%at = getelementptr half, {pointer} %p1, {size} %scaled",
    ]
    function.return_call(f"_Z11vload_half3{name['code']}", [f"{size} 0", f"{pointer} %at"])


_STAND_INS: dict[re.Pattern[str], Callable[[_StandIn, re.Match[str]], None]] = {
    _CONVERSION: _conversion,
    _HALF3: _aligned_half3,
}
