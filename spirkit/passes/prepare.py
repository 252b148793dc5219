"""Brings a unit to where a strategy can lower it: each image operation names its arguments."""

from __future__ import annotations

import re

from spirkit.ir.types import Type, is_sampled_image, reachable_types
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Node
from spirkit.passes.cleanup import cleanup
from spirkit.passes.dispatch import dispatch, is_handle
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote


def prepare(unit: Unit) -> None:
    cleanup(unit)
    kernels = {entry.function for entry in unit.entry_points}

    def must_inline(function: Function) -> bool:
        # Inlining a lone call costs nothing, and removes the wrappers that producers add.
        return function in kernels or len(function.uses) == 1 or _holds_handle(function.signature)

    inline(unit, must_inline)
    promote(unit, lambda type: _holds_handle(type) or not type.scalar.children)
    cleanup(unit)
    dispatch(unit)
    _internalize(unit)


def _holds_handle(type: Type) -> bool:
    return any(is_handle(each) or is_sampled_image(each) for each in reachable_types(type))


def _internalize(unit: Unit) -> None:
    """Drivers read meaning into names: a kernel's, a built-in function's, an LLVM intrinsic's."""
    kernels = {entry.name for entry in unit.entry_points}
    symbols: list[Node] = [*unit.functions, *unit.global_variables()]
    for symbol in symbols:
        linkage = symbol.decoration("LinkageAttributes")
        if symbol.decoration("BuiltIn") or (linkage and linkage[1] == "Import"):
            continue
        symbol.undecorate("LinkageAttributes")
        symbol.name = re.sub(r"\W", "_", symbol.name).strip("_")
        if symbol.name and isinstance(symbol, Function):
            symbol.name += "_fn"
        if symbol.name in kernels:
            symbol.name = ""
    for entry in unit.entry_points:
        entry.function.name = entry.name
    # At -O0 clang forbids inlining everywhere, which says nothing about what the author wants.
    for function in unit.functions:
        function.control -= {"DontInline", "OptNoneEXT"}
