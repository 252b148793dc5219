"""The workarounds that rewrite a finished unit."""

from __future__ import annotations

from spirkit.analysis.ranges import may_trap
from spirkit.analysis.uniformity import varying
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.types import image_kind
from spirkit.ir.unit import Unit, callees_first
from spirkit.ir.values import Function, Instruction, defined_by
from spirkit.passes.rewrite import rewrite

_FLOAT4 = 4 << 16 | 5


def avoid_driver_faults(unit: Unit, target: Target) -> None:
    for workaround, avoid in _REWRITES.items():
        if workaround in target.workarounds:
            avoid(unit)


def meets_driver_faults(unit: Unit, target: Target) -> bool:
    """Whether code without images needs one of these rewrites."""
    hazards = {
        Workaround.GUARD_DIVISORS: map(_is_risky_division, unit.instructions()),
        Workaround.NO_VECTORISING_OF_RECURRENCES: map(_has_second_order_recurrence, unit.functions),
    }
    return any(any(hazards[each]) for each in target.workarounds & hazards.keys())


def _is_risky_division(instruction: Instruction) -> bool:
    return instruction.op in traits.INTEGER_DIVISIONS and may_trap(instruction)


def _guard_divisions(unit: Unit) -> None:
    def rule(b: Builder, old: Instruction) -> None:
        if _is_risky_division(old):
            x, y = map(b, old.operands)
            traps = y == 0
            if old.op in traits.SIGNED_DIVISIONS:
                traps |= (x == -(1 << x.type.bits - 1)) & (y == -1)
            old.set_operands([x.value, b.select(traps, 1, y).value])

    rewrite(unit, rule)


def _keep_from_vectorising(unit: Unit) -> None:
    """A vector hint switches the driver's vectoriser off."""
    for entry in unit.entry_points:
        if any(map(_has_second_order_recurrence, callees_first(entry.function))):
            entry.modes["VecTypeHint"] = (_FLOAT4,)


def _has_second_order_recurrence(function: Function) -> bool:
    """It is harmless where both values start differently in each work-item."""
    chains = [
        (phi, other)
        for block in function.blocks
        for phi in block.phis
        for other in phi.operands[::2]
        if other is not phi and defined_by(other, "Phi") and other.block is block
    ]
    differing = varying(function) if chains else set()
    return any(not differing.issuperset(phi.operands[::2]) for pair in chains for phi in pair)


def _refuse_queries_of_buffer_images(unit: Unit) -> None:
    for each in unit.instructions():
        if each.op in traits.IMAGE_QUERIES and image_kind(each.operands[0].type).dim == "Buffer":
            raise UnsupportedError(
                "the driver cannot query an image1d_buffer_t: use the strategy 'buffer'",
                each.origin,
            )


_REWRITES = {
    Workaround.NO_QUERIES_OF_BUFFER_IMAGES: _refuse_queries_of_buffer_images,
    Workaround.NO_VECTORISING_OF_RECURRENCES: _keep_from_vectorising,
    Workaround.GUARD_DIVISORS: _guard_divisions,
}
