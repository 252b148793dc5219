"""OpenCL C that replaces the built-in functions which LLVM 22's SPIR-V back end gets wrong.

It mistakes the sign in conversions between integers, and drops the `a` of `vloada_half3`. The
result is valid SPIR-V that means something else, so no repair could undo it.
"""

from __future__ import annotations

import re

_RANGES = {
    f"{'u' * unsigned}{name}": (0, 2**bits - 1)
    if unsigned
    else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    for name, bits in (("char", 8), ("short", 16), ("int", 32), ("long", 64))
    for unsigned in (False, True)
}
_CONVERSION = re.compile(rf"\bconvert_({'|'.join(_RANGES)})(\d*)(_sat)?(_rt[enpz])?\b")
_INLINE = "static inline __attribute__((overloadable, always_inline, unused))"


def prelude(preprocessed: str) -> str:
    """For the functions that a source uses."""
    lines = [
        line
        for use in dict.fromkeys(_CONVERSION.findall(preprocessed))
        for line in _conversion(*use)
    ]
    if "vloada_half3" in preprocessed:
        lines.append("#define vloada_half3(offset, p) vload_half3(0, (p) + 4 * (size_t)(offset))")
    return "\n".join(lines) + "\n"


def _conversion(target: str, lanes: str, saturated: str, rounding: str) -> list[str]:
    name, result = f"convert_{target}{lanes}{saturated}{rounding}", target + lanes
    head = f"{_INLINE} {result} __spirkit_{name}"
    lines = [f"{head}(float{lanes} x) {{ return {name}(x); }}"]
    for source, extension in (("double", "cl_khr_fp64"), ("half", "cl_khr_fp16")):
        lines += [f"#ifdef {extension}", f"#pragma OPENCL EXTENSION {extension} : enable"]
        lines += [f"{head}({source}{lanes} x) {{ return {name}(x); }}", "#endif"]
    for source, (lowest, highest) in _RANGES.items():
        low, high = max(lowest, _RANGES[target][0]), min(highest, _RANGES[target][1])
        clamps = [(low > lowest, "<", low), (high < highest, ">", high)] if saturated else []
        steps = [
            f"x = x {test} ({source}){n}L ? ({source}{lanes})({n}L) : x;"
            for needed, test, n in clamps
            if needed
        ]
        cast = f"__builtin_convertvector(x, {result})" if lanes else f"({result})x"
        lines.append(f"{head}({source}{lanes} x) {{ {' '.join(steps)} return {cast}; }}")
    return [*lines, f"#define {name} __spirkit_{name}"]
