"""Brings a unit to where a strategy can lower it: each image operation names its arguments."""

from __future__ import annotations

from spirkit.errors import VerifyError
from spirkit.grammar import spelling
from spirkit.ir.types import Type, is_sampled_image, reachable_types
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Undef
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
    for use in (each for function in unit.functions for each in function.instructions()):
        if any(isinstance(operand, Undef) and is_handle(operand.type) for operand in use.operands):
            raise VerifyError(
                f"{spelling(use.op)} uses an image or a sampler that is undefined", use.origin
            )


def _holds_handle(type: Type) -> bool:
    return any(is_handle(each) or is_sampled_image(each) for each in reachable_types(type))
