"""Gives functions and global variables names that mean nothing to a driver.

Drivers read meaning into names: a kernel's, a built-in function's, an LLVM intrinsic's. And they
take two functions with one name to be one function.
"""

from __future__ import annotations

import re
from collections import Counter

from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Node


def internalize(unit: Unit) -> None:
    counts = Counter(entry.name for entry in unit.entry_points)
    symbols: list[Node] = [*unit.functions, *unit.global_variables()]
    for symbol in symbols:
        linkage = symbol.decoration("LinkageAttributes")
        if symbol.decoration("BuiltIn") or (linkage and linkage[1] == "Import"):
            continue
        symbol.undecorate("LinkageAttributes")
        stem = re.sub(r"\W", "_", symbol.name, flags=re.ASCII).strip("_")
        symbol.name = stem = stem and stem + "_fn" * isinstance(symbol, Function)
        while stem and symbol.name in counts:
            counts[stem] += 1
            symbol.name = f"{stem}{counts[stem]}"
        counts[symbol.name] += 1
    for entry in unit.entry_points:
        entry.function.name = entry.name
    # At -O0 clang forbids inlining everywhere, which says nothing about what the author wants.
    for function in unit.functions:
        function.control -= {"DontInline", "OptNoneEXT"}
