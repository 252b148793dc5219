"""Finds how far to the left and right of its own pixel a kernel looks.

The guards test coordinates such as `x + 2`, or `x + i` in a loop from -5 to 5. The answer only sets
the margin, so a wrong one costs time and changes no result.
"""

from __future__ import annotations

from collections.abc import Iterator

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.ranges import Range, value_range
from spirkit.grammar import traits
from spirkit.ir.values import Constant, Instruction, Value, defined_by
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.rules import CLAMPS, Method
from spirkit.passes.widen.analyse.shapes import Ramp, component, picks

_AT_A_BORDER = (Method.ASSUME_SAME_SIDE, Method.ASSUME_UNCLAMPED)
_COMPARISONS = traits.INTEGER_ORDERINGS | {"IEqual", "INotEqual"}
_DEPTH = 12
"""How many instructions back a coordinate is followed."""


def reaches(analysis: Analysis, unseen: int) -> Iterator[int]:
    """How far each guarded coordinate lies from x, or `unseen` where the code does not show that."""
    for value, index in _guarded_coordinates(analysis):
        offsets = _offsets(analysis, value, index, _DEPTH)
        yield max(-offsets.low, offsets.high) if offsets else unseen


def _guarded_coordinates(analysis: Analysis) -> Iterator[tuple[Value, int]]:
    """Each coordinate is a value with the index of a component."""
    for instruction, whole in analysis.steps.items():
        for index, step in enumerate(whole.components or [whole]):
            if step.method in _AT_A_BORDER:
                yield from ((each, index) for each in _ramps(analysis, instruction, index))


def _ramps(analysis: Analysis, instruction: Instruction, index: int) -> Iterator[Value]:
    """The operands that move with x."""
    for operand in instruction.operands:
        shape = analysis.shape(operand)
        if isinstance(component(shape, index) if operand.type.lanes > 1 else shape, Ramp):
            yield operand


def _offsets(analysis: Analysis, value: Value, index: int, depth: int) -> Range | None:
    """The values that a component takes where x is 0 and no clamp applies, if they can be seen."""
    if isinstance(value, Constant):
        part = value.data[index] if value.type.lanes > 1 else value
        return value_range(part) if isinstance(part, Constant) else None
    if not isinstance(value, Instruction) or not depth:
        return None

    def of(operand: Value, index: int = index) -> Range | None:
        return _offsets(analysis, operand, index, depth - 1)

    if builtin_read(value) == "GlobalInvocationId":
        return Range(0, 0) if index == 0 else None
    if (sources := picks(value)) and (pick := sources[index]):
        position, part_index = pick
        return of(value.operands[position], part_index or 0)
    if value.op in ("SConvert", "UConvert"):
        return of(value.operands[0])
    if value.op in ("Select", *CLAMPS):
        return next(map(of, _ramps(analysis, value, index)), None)
    if value.op in ("IAdd", "ISub"):
        left, right = map(of, value.operands)
        if left and right and value.op == "IAdd":
            return Range(left.low + right.low, left.high + right.high)
        return left and right and Range(left.low - right.high, left.high - right.low)
    return _counted(value) if value.op == "Phi" and value.type.lanes == 1 else None


def _counted(phi: Instruction) -> Range | None:
    """The range, to within a step, of a loop's counter that goes from one constant to another."""
    incoming = [value for value, _ in phi.incoming]
    start = next((each for each in incoming if isinstance(each, Constant)), None)
    following = next(filter(None, (defined_by(each, "IAdd") for each in incoming)), None)
    if not start or not following or following.operands[0] is not phi:
        return None
    if not isinstance(step := following.operands[1], Constant):
        return None
    lasts = [*_bounds(phi), *(bound - step.signed for bound in _bounds(following))]
    return Range(min(start.signed, *lasts), max(start.signed, *lasts)) if lasts else None


def _bounds(counter: Instruction) -> list[int]:
    """The constants that the counter is compared with."""
    tests = (use for use in counter.uses if use.op in _COMPARISONS)
    return [each.signed for test in tests for each in test.operands if isinstance(each, Constant)]
