"""Finds the accesses that cross the launch, as in a transpose: lanes lie apart, and rows side by side.

The wide code tests that at run time, so a wrong guess only costs time.
"""

from __future__ import annotations

from collections.abc import Container

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.pointers import steps_back, strides
from spirkit.grammar import traits
from spirkit.ir.values import Instruction, Value, defined_by
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.rows import depending_on_axis
from spirkit.passes.widen.analyse.rules import CLAMPS, Method
from spirkit.passes.widen.analyse.shapes import Indexed, picks, stride, word_for
from spirkit.passes.widen.request import Request

_DEPTH = 12


def find_crossings(analysis: Analysis, request: Request) -> dict[Instruction, int]:
    """Each such load and store, with the bytes of its element."""
    by_row, found = depending_on_axis(analysis.function, 1), dict[Instruction, int]()
    for each, step in analysis.steps.items() if request.row_axis and request.is_small else ():
        pointer = each.operands[0] if step.method in (Method.LOAD, Method.STORE) else None
        if (
            not pointer
            or not isinstance(shape := analysis.shape(pointer), Indexed)
            or stride(shape)
        ):
            continue
        size = pointer.type.pointee.bits * pointer.type.pointee.lanes // 8
        moving = [
            (chain.operands[position], scale)
            for chain in steps_back(pointer)
            if chain.op in traits.ACCESS_CHAINS
            for position, scale in strides(chain, request.address_bits)[1].items()
            if chain.operands[position] in by_row
        ]
        is_a_word = size <= 4 and (
            pointer.type.pointee.lanes == 1 or word_for(pointer.type.pointee)
        )
        if is_a_word and len(moving) == 1 and moving[0][1] == size:
            found |= {each: size} if _follows_y(moving[0][0], 0, by_row, _DEPTH) else {}
    return found


def _follows_y(value: Value, lane: int, by_row: Container[Value], depth: int) -> bool:
    """Whether this component is y or its negative, plus something else, away from the borders."""
    made = value if isinstance(value, Instruction) and value in by_row and depth else None
    if not made or builtin_read(made):
        return made is not None and lane == 1
    if sources := picks(made):
        position, part = sources[lane] or (None, None)
        return position is not None and _follows_y(
            made.operands[position], part or 0, by_row, depth - 1
        )
    if not defined_by(made, "IAdd", "ISub", "SConvert", "UConvert", "Select", *CLAMPS):
        return False
    parts = (each for each in made.operands if each.type.bits)
    return any(_follows_y(each, lane, by_row, depth - 1) for each in parts)
