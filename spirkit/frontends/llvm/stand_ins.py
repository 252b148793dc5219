"""Defines, in LLVM IR, the built-in functions that a SPIR-V writer would compute wrongly."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from spirkit.codec.compiler_faults import CompilerFault
from spirkit.frontends.llvm.lines import PLAIN_TYPE, constant, declared_once
from spirkit.frontends.llvm.symbols import alias_for, renamed

_BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
_DECLARATION = re.compile(
    rf"^declare .*?(?P<result>{PLAIN_TYPE}) @(?P<symbol>_Z\w+)\((?P<parameters>.*)\).*$", re.M
)
_CONVERSION = re.compile(
    r"_Z\d+convert_(?P<unsigned>u?)(?P<target>char|short|int|long)\d*"
    r"(?P<saturated>_sat)?(_rt[enpz])?(Dv\d+_)?(?P<code>[chstijlm])"
)
_HALF3 = re.compile(r"_Z12vloada_half3(?P<code>\w+)")


def with_stand_ins(text: str, faults: Collection[CompilerFault]) -> str:
    """Each such function's declaration gives way to a definition under another name."""
    rules = [rule for fault, rule in _STAND_INS.items() if fault in faults]
    aliases, definitions = {}, []

    def replace(declaration: re.Match[str]) -> str:
        symbol = declaration["symbol"]
        for pattern, define in rules:
            if name := pattern.fullmatch(symbol):
                parameters = re.findall(rf"(?:^|, )({PLAIN_TYPE})", declaration["parameters"])
                stand_in = _StandIn(declaration["result"], parameters)
                define(stand_in, name)
                aliases[symbol] = alias_for(symbol, text)
                definitions.append(stand_in.text(aliases[symbol]))
                return "\n".join(stand_in.declarations)
        return declaration[0]

    rest = _DECLARATION.sub(replace, text)
    return "\n".join([declared_once(renamed(rest, aliases)), *definitions])


class _StandIn:
    """A function that takes the place of a built-in one. Its parameters are %p0, %p1 and so on."""

    def __init__(self, result: str, parameters: list[str]) -> None:
        self.result, self.parameters = result, parameters
        self.declarations: list[str] = []
        self.lines: list[str] = []
        """The last of the lines gives %result."""

    def return_call(self, symbol: str, arguments: list[str]) -> None:
        types = ", ".join(argument.rpartition(" ")[0] for argument in arguments)
        self.declarations.append(f"declare spir_func {self.result} @{symbol}({types})")
        self.lines.append(
            f"%result = call spir_func {self.result} @{symbol}({', '.join(arguments)})"
        )

    def text(self, symbol: str) -> str:
        parameters = ", ".join(f"{type} %p{index}" for index, type in enumerate(self.parameters))
        head = f"define internal spir_func {self.result} @{symbol}({parameters}) {{"
        return "\n".join([head, *self.lines, f"ret {self.result} %result", "}"])


def _conversion(function: _StandIn, name: re.Match[str]) -> None:
    """A conversion between integers: a clamp if it saturates, and then a change of width."""
    (source,) = function.parameters
    from_signed, to_signed = name["code"] in "csil", not name["unsigned"]
    width, wanted = int(source.rpartition("i")[2].rstrip(">")), _BITS[name["target"]]
    limits = _limits(width, from_signed, wanted, to_signed) if name["saturated"] else {}
    value, truths = "%p0", re.sub(r"i\d+", "i1", source)
    for test, limit in limits.items():
        bound = constant(source, limit)
        function.lines += [
            f"%{test} = icmp {test} {source} {value}, {bound}",
            f"%x.{test} = select {truths} %{test}, {source} {bound}, {source} {value}",
        ]
        value = f"%x.{test}"
    resize = "bitcast"
    if wanted < width:
        resize = "trunc"
    elif wanted > width:
        resize = "sext" if from_signed else "zext"
    function.lines.append(f"%result = {resize} {source} {value} to {function.result}")


def _limits(width: int, from_signed: bool, wanted: int, to_signed: bool) -> dict[str, int]:
    """The ends of the wanted type that a value can pass, by the comparison that finds it beyond."""
    limits = {}
    if from_signed and (wanted < width or not to_signed):
        limits["slt"] = -(2 ** (wanted - 1)) if to_signed else 0
    if wanted - to_signed < width - from_signed:
        limits["sgt" if from_signed else "ugt"] = 2 ** (wanted - to_signed) - 1
    return limits


def _aligned_half3(function: _StandIn, name: re.Match[str]) -> None:
    """`vloada_half3` is a `vload_half3` from a place that steps by four halves."""
    size, pointer = function.parameters
    function.lines += [
        f"%scaled = shl {size} %p0, 2",
        f"%at = getelementptr half, {pointer} %p1, {size} %scaled",
    ]
    function.return_call(f"_Z11vload_half3{name['code']}", [f"{size} 0", f"{pointer} %at"])


_Define = Callable[[_StandIn, re.Match[str]], None]
_STAND_INS: dict[CompilerFault, tuple[re.Pattern[str], _Define]] = {
    CompilerFault.SIGNS_OF_CONVERSIONS: (_CONVERSION, _conversion),
    CompilerFault.ALIGNED_HALF3: (_HALF3, _aligned_half3),
}
