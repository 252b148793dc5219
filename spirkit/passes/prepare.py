"""Brings a unit to where a strategy can lower it: each image operation names its arguments."""

from __future__ import annotations

from spirkit.ir.unit import Unit
from spirkit.ir.values import Function
from spirkit.passes.cleanup import cleanup
from spirkit.passes.dispatch import dispatch
from spirkit.passes.handles import check_handles, holds_handle, read_constant_samplers
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote


def prepare(unit: Unit) -> None:
    cleanup(unit)
    kernels = {entry.function for entry in unit.entry_points}

    def must_inline(function: Function) -> bool:
        # Inlining a lone call costs nothing, and removes the wrappers that producers add.
        return function in kernels or len(function.uses) == 1 or holds_handle(function.signature)

    inline(unit, must_inline)
    promote(unit, lambda type: holds_handle(type) or not type.scalar.children)
    read_constant_samplers(unit)
    cleanup(unit)
    dispatch(unit)
    check_handles(unit)
