"""Finds the shape of every value, and the method that computes it. It emits nothing.

Shapes take for granted that the lanes go through the function together. `decide` sees to that.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.uniformity import erratic, varying
from spirkit.grammar import traits
from spirkit.ir.values import Constant, Function, Instruction, Value
from spirkit.passes.widen.linearize import ANY_LANE, Masks
from spirkit.passes.widen.request import Request
from spirkit.passes.widen.shapes import (
    Packed,
    Pick,
    Ramp,
    Run,
    Separate,
    Shape,
    Split,
    Undefined,
    Uniform,
    Varying,
    component,
    fits_vectors,
    from_memory,
    is_number,
    join,
    picks,
    uniform,
)


class Method(Enum):
    """How wide code computes an instruction. Those that assume something emit a guard for it."""

    LAUNCH = auto()
    """A built-in variable that the widened launch changes."""
    ONCE = auto()
    BY_LANE = auto()
    BY_COMPONENT = auto()
    ON_VECTORS = auto()
    ON_CHUNKS = auto()
    ON_FIRST_LANE = auto()
    REARRANGE = auto()
    REDUCE = auto()
    LOAD = auto()
    STORE = auto()
    ANY_LANE = auto()
    UNDER_MASK = auto()
    ASSUME_NO_WRAP = auto()
    ASSUME_SAME_SIDE = auto()
    ASSUME_RAMP_IS_CHOSEN = auto()
    ASSUME_UNCLAMPED = auto()
    ASSUME_RAMP = auto()


class Step(NamedTuple):
    method: Method
    shape: Shape
    components: tuple[Step, ...] = ()
    """For `BY_COMPONENT`, the step of each. For `UNDER_MASK`, the step where no lane is off."""


CLAMPS = {
    "cl.s_min": ("SLessThanEqual",),
    "cl.u_min": ("ULessThanEqual",),
    "cl.s_max": ("SGreaterThanEqual",),
    "cl.u_max": ("UGreaterThanEqual",),
    "cl.s_clamp": ("SGreaterThanEqual", "SLessThanEqual"),
    "cl.u_clamp": ("UGreaterThanEqual", "ULessThanEqual"),
}
"""How a value has to compare with each bound to come through unchanged."""

_BY_LANE = Step(Method.BY_LANE, Separate())
_OF_THE_LAUNCH: dict[str, Shape] = {
    "GlobalInvocationId": Split((Ramp(1), Uniform(), Uniform())),
    "GlobalSize": Uniform(),
    "GlobalOffset": Uniform(),
}
_KEEPS_NEAR_RAMP = {"FAdd", "FSub", "Select", "cl.floor", "cl.rint", "cl.round", "cl.trunc"}
_KEEPS_NEAR_RAMP |= {"cl.fmin", "cl.fmax", "cl.fclamp"}
_STEEPEST_RAMP = 7


class Analysis:
    def __init__(self, function: Function, masks: Masks) -> None:
        self.function, self.masks = function, masks
        self.varying = varying(function)
        self.erratic = erratic(function)
        self.shapes: dict[Value, Shape] = {}
        self.steps: dict[Instruction, Step] = {}
        """For each instruction but phis, variables and terminators."""

    def shape(self, value: Value) -> Shape:
        return self.shapes.get(value) or uniform(value)


def analyse(function: Function, masks: Masks, request: Request) -> Analysis:
    """A loop's phi is first taken to keep the shape that it enters with, and widened until it does."""
    analysis = Analysis(function, masks)
    rules, shapes = _Rules(analysis, request), analysis.shapes
    for instruction in (each for block in function.blocks for each in (*block.phis, *block.body)):
        shapes[instruction] = Undefined()
    phis = [phi for block in function.blocks for phi in block.phis]

    def joined(phi: Instruction) -> Shape:
        shape = shapes[phi]
        for value, _ in phi.incoming:
            shape = join(shape, analysis.shape(value), phi.type)
        return shape

    while True:
        for block in function.blocks:
            for phi in block.phis:
                shapes[phi] = joined(phi)
            for instruction in block.body[:-1]:
                step = analysis.steps[instruction] = rules.step(instruction)
                shapes[instruction] = step.shape
        if all(joined(phi) == shapes[phi] for phi in phis):
            return analysis


def _are_uniform(shapes: Sequence[Shape]) -> bool:
    return all(isinstance(shape, Uniform) for shape in shapes)


def _slope(shape: Shape) -> int:
    return shape.step if isinstance(shape, Ramp) else 0


def _sloping(step: int) -> Step:
    return Step(Method.ON_FIRST_LANE, Ramp(step) if step else Uniform())


class _Rules:
    def __init__(self, analysis: Analysis, request: Request) -> None:
        self.analysis, self.request = analysis, request

    def step(self, old: Instruction) -> Step:
        step, mask = self._in_all_lanes(old), self.analysis.masks.get(old)
        if mask is None or isinstance(self.analysis.shape(mask), Uniform):
            return step
        if step.method is Method.ONCE:
            return step
        return Step(Method.UNDER_MASK, from_memory(old.type), (step,))

    def _in_all_lanes(self, old: Instruction) -> Step:
        if old.op == ANY_LANE:
            return Step(Method.ANY_LANE, Uniform())
        if shape := _OF_THE_LAUNCH.get(builtin_read(old)):
            return Step(Method.LAUNCH, shape)
        operands = [self.analysis.shape(each) for each in old.operands if isinstance(each, Value)]
        if _are_uniform(operands):
            return Step(Method.ONCE, Uniform(old))
        if sources := picks(old):
            parts = [_picked(pick, operands) for pick in sources]
            return Step(Method.REARRANGE, Split(tuple(parts)) if len(parts) > 1 else parts[0])
        if old.op in traits.REDUCTIONS:
            return Step(Method.REDUCE, Varying())
        if old.op in traits.STEPPING_CHAINS and operands == [Uniform(), Ramp(1)]:
            return Step(Method.ASSUME_NO_WRAP, Run())
        if old.op == "Load" and fits_vectors(old.type):
            return Step(Method.LOAD, from_memory(old.type))
        if old.op == "Store" and operands[0] == Run() and fits_vectors(old.operands[1].type):
            return Step(Method.STORE, Uniform())
        return self._lane_wise(old, operands) if self._is_lane_wise(old) else _BY_LANE

    def _is_lane_wise(self, old: Instruction) -> bool:
        if old.op not in traits.LANE_WISE or old.op in self.request.scalar_only:
            return False
        if not all(
            isinstance(each, Value) and is_number(each.type) for each in (old, *old.operands)
        ):
            return False
        return old.op == "Select" or all(each.type.lanes == old.type.lanes for each in old.operands)

    def _lane_wise(self, old: Instruction, operands: list[Shape]) -> Step:
        count = old.type.lanes
        if count == 1:
            return self._scalar(old, operands)
        if old.operands[0].type.lanes == 1:  # A select's one condition serves all components.
            operands[0] = Split((operands[0],) * count)
        if Packed() in operands:
            return Step(Method.ON_CHUNKS, Packed())
        columns = ([component(each, index) for each in operands] for index in range(count))
        steps = tuple(self._scalar(old, column) for column in columns)
        return Step(Method.BY_COMPONENT, Split(tuple(step.shape for step in steps)), steps)

    def _scalar(self, old: Instruction, operands: list[Shape]) -> Step:
        """For a scalar instruction, or for one component of a vector's."""
        if _are_uniform(operands):
            return Step(Method.ONCE, Uniform())
        is_linear = all(isinstance(each, Uniform | Ramp) for each in operands)
        saturates = old.decoration("SaturatedConversion") is not None
        if is_linear and not saturates and (step := self._on_ramps(old, operands)):
            return step
        if old.type.bits == 64 and all(use.op in traits.ACCESS_CHAINS for use in old.uses):
            return _BY_LANE  # Each address is needed alone anyway.
        if old in self.analysis.erratic:
            return Step(Method.ON_VECTORS, Varying())
        return _on_vectors(old, operands)

    def _on_ramps(self, old: Instruction, operands: list[Shape]) -> Step | None:
        """What stays a ramp, or becomes uniform."""
        slopes = [_slope(each) for each in operands]
        match old.op, slopes:
            case "IAdd", (left, right):
                return _sloping(left + right)
            case "ISub", (left, right):
                return _sloping(left - right)
            case "SNegate", (slope,):
                return _sloping(-slope)
            case "IMul" | "ShiftLeftLogical", (slope, 0):
                return _scaled(old.op, slope, operands[1])
            case "SConvert" | "UConvert", (slope,):
                extends = old.type.bits > old.operands[0].type.bits
                return Step(Method.ASSUME_NO_WRAP, Ramp(slope)) if extends else _sloping(slope)
            case "Select", (_, chosen, other) if chosen == other:
                return _sloping(chosen)
            case "Select", (_, chosen, other) if 0 in (chosen, other):
                # A condition on x is a clamp at the border, which few work-items meet.
                if old.operands[0] in self.analysis.varying:
                    return Step(Method.ASSUME_RAMP_IS_CHOSEN, Ramp(chosen or other))
            case op, _ if op in traits.INTEGER_ORDERINGS and 0 in slopes:
                return Step(Method.ASSUME_SAME_SIDE, Uniform())
            case op, (slope, 0) | (0, slope) | (slope, 0, 0) if op in CLAMPS:
                return Step(Method.ASSUME_UNCLAMPED, Ramp(slope))
        return None


def _picked(pick: Pick, operands: list[Shape]) -> Shape:
    if pick is None:
        return Undefined()
    position, index = pick
    return operands[position] if index is None else component(operands[position], index)


def _scaled(op: str, slope: int, by: Shape) -> Step | None:
    if not isinstance(by, Uniform) or not isinstance(by.narrow, Constant):
        return None
    factor = by.narrow.signed if op == "IMul" else 1 << min(by.narrow.data, _STEEPEST_RAMP)
    return _sloping(slope * factor) if abs(slope * factor) <= _STEEPEST_RAMP else None


def _on_vectors(old: Instruction, operands: list[Shape]) -> Step:
    """A coordinate that passes through floats is followed, so that it can become a ramp again."""
    numbers = operands[1:] if old.op == "Select" else operands
    moving = [each for each in numbers if not isinstance(each, Uniform)]
    is_near = moving == [Varying(near_ramp=True)]
    if old.op in ("ConvertFToS", "ConvertFToU") and is_near:
        return Step(Method.ASSUME_RAMP, Ramp(1))
    if old.op in ("ConvertSToF", "ConvertUToF"):
        return Step(Method.ON_VECTORS, Varying(near_ramp=operands == [Ramp(1)]))
    falls = old.op == "FSub" and isinstance(operands[0], Uniform)
    return Step(Method.ON_VECTORS, Varying(is_near and old.op in _KEEPS_NEAR_RAMP and not falls))
