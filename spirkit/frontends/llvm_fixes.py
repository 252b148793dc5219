"""Rewrites the IR that LLVM 22's SPIR-V back end would translate wrongly or not at all, as LLVM prints it."""

from __future__ import annotations

import re

_BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
_CONVERSION = re.compile(
    r"^declare .*?(?P<result><\d+ x i\d+>|i\d+) @"
    r"(?P<name>_Z\d+convert_(?P<unsigned>u?)(?P<target>char|short|int|long)\d*"
    r"(?P<saturated>_sat)?(_rt[enpz])?(Dv\d+_)?(?P<code>[chstijlm]))"
    r"\((?P<source><\d+ x i(?P<bits>\d+)>|i(?P<scalar>\d+)).*$",
    re.M,
)
_HALF3 = re.compile(
    r"^declare .*@(?P<name>_Z12vloada_half3m(?P<code>\w+))\(i64.*?, (?P<pointer>ptr( addrspace\(\d\))?).*$",
    re.M,
)
_LDEXP = re.compile(r"@llvm\.ldexp\.(?:v(\d+))?f(16|32|64)\.(?:v\d+)?i32\(")
_SIGNED_BOOLEAN = re.compile(r"= sitofp (?P<source>(i1|<\d+ x i1>) \S+) to (?P<result><[^>]+>|\w+)")


def avoid_faults(text: str) -> str:
    for pattern, define in ((_CONVERSION, _conversion), (_HALF3, _aligned_half3)):
        for match in list(pattern.finditer(text)):
            text = text.replace(match[0], define(match)).replace(
                f"@{match['name']}(", f"@spirkit{match['name']}("
            )
    return _LDEXP.sub(_opencl_ldexp, _SIGNED_BOOLEAN.sub(_select, text))


def _opencl_ldexp(match: re.Match[str]) -> str:
    """The back end has no instruction for the intrinsic."""
    lanes, code = f"Dv{match[1]}_" if match[1] else "", {"16": "Dh", "32": "f", "64": "d"}[match[2]]
    return f"@_Z5ldexp{lanes}{code}{lanes}i("


def _constant(type: str, number: object) -> str:
    return (
        f"splat ({type.rpartition(' ')[2][:-1]} {number})" if type.startswith("<") else str(number)
    )


def _select(match: re.Match[str]) -> str:
    result = match["result"]
    return (
        f"= select {match['source']}, {result} {_constant(result, -1.0)}, {result} zeroinitializer"
    )


def _conversion(match: re.Match[str]) -> str:
    """Between integers, where the back end takes the wrong sign."""
    source, result, from_signed = match["source"], match["result"], match["code"] in "csil"
    width, wanted = int(match["bits"] or match["scalar"]), _BITS[match["target"]]
    to_signed, lines, value = not match["unsigned"], [], "%x"
    limits = [("slt", -(to_signed << wanted - 1))] * (
        from_signed and (wanted < width or not to_signed)
    )
    limits += [("sgt" if from_signed else "ugt", 2 ** (wanted - to_signed) - 1)] * (
        wanted - to_signed < width - from_signed
    )
    for test, limit in limits if match["saturated"] else ():
        bound = _constant(source, limit)
        lines.append(f"%{test} = icmp {test} {source} {value}, {bound}")
        lines.append(
            f"%x.{test} = select {re.sub(r'i[0-9]+', 'i1', source)} %{test}, {source} {bound}, {source} {value}"
        )
        value = f"%x.{test}"
    extend = "sext" if from_signed else "zext"
    resize = ("trunc", "bitcast", extend)[(wanted >= width) + (wanted > width)]
    lines += [f"%result = {resize} {source} {value} to {result}", f"ret {result} %result"]
    return "\n".join(
        [f"define internal spir_func {result} @{match['name']}({source} %x) {{", *lines, "}"]
    )


def _aligned_half3(match: re.Match[str]) -> str:
    """The back end would take it for `vload_half3`, so it is one, from the right place."""
    pointer, plain = match["pointer"], f"<3 x float> @_Z11vload_half3m{match['code']}"
    declaration = f"declare spir_func {plain}(i64, {pointer})" * (plain not in match.string)
    return f"""{declaration}
        define internal spir_func <3 x float> @{match["name"]}(i64 %offset, {pointer} %p) {{
        %scaled = shl i64 %offset, 2
        %at = getelementptr half, {pointer} %p, i64 %scaled
        %result = call spir_func {plain}(i64 0, {pointer} %at)
        ret <3 x float> %result
        }}"""
