"""Brings a unit to where a strategy can lower it: each image operation names its arguments."""

from __future__ import annotations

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
    """Drivers find a kernel by its function's name, so no other symbol may have that name."""
    names = {entry.name for entry in unit.entry_points}
    symbols: list[Node] = [*unit.functions, *unit.global_variables()]
    for symbol in symbols:
        if symbol.name in names:
            symbol.name += ".internal"
        if (linkage := symbol.decoration("LinkageAttributes")) and linkage[1] != "Import":
            symbol.undecorate("LinkageAttributes")
    for entry in unit.entry_points:
        entry.function.name = entry.name
    # At -O0 clang forbids inlining everywhere, which says nothing about what the author wants.
    for function in unit.functions:
        function.control -= {"DontInline", "OptNoneEXT"}
