"""How wide code computes one instruction, given the shapes of its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from spirkit.analysis.effects import has_effect, is_volatile
from spirkit.analysis.groups import builtin_read
from spirkit.analysis.pointers import index_of, root, strides
from spirkit.analysis.ranges import value_range
from spirkit.grammar import traits
from spirkit.ir.types import Pointer, boolean
from spirkit.ir.values import Constant, Function, Instruction, Value
from spirkit.passes.widen.analyse.restart import past_return
from spirkit.passes.widen.analyse.shapes import (
    Indexed,
    Packed,
    Pick,
    Ramp,
    Run,
    Separate,
    Shape,
    Slope,
    Split,
    Trend,
    Undefined,
    Uniform,
    Varying,
    component,
    fits_vectors,
    from_memory,
    is_number,
    picks,
    stepping,
    trend_of,
)
from spirkit.passes.widen.opcodes import ANY_LANE, LANE
from spirkit.passes.widen.prepare.work_items import ranges_of_ids
from spirkit.passes.widen.request import Request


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
    ON_SLOPES = auto()
    REARRANGE = auto()
    REDUCE = auto()
    INDEX = auto()
    ON_BASE = auto()
    LOAD = auto()
    FIRST_TWIN = auto()
    SECOND_TWIN = auto()
    """Loads of two texels that lie side by side, as `twins.py` finds them."""
    STORE = auto()
    DEFERRED = auto()
    INTERLEAVE = auto()
    """Stores that fill each other's gaps, as `interleaving.py` finds them. The last does all."""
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
    """For `BY_COMPONENT`, each component's step. For `UNDER_MASK`, the step where no lane is off."""
    operands: tuple[Value, ...] = ()
    """What the method works on, where that is not the instruction's own operands."""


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
    "LocalInvocationId": Split((Ramp(1), Uniform(), Uniform())),
    "GlobalSize": Uniform(),
    "GlobalOffset": Uniform(),
}
_KEEPS_NEAR_RAMP = {
    *("FAdd", "FSub", "IAdd", "ISub", "Select", *traits.CONVERSIONS, *CLAMPS),
    *("cl.floor", "cl.rint", "cl.round", "cl.trunc", "cl.fmin", "cl.fmax", "cl.fclamp"),
}
_KEEPS_SMOOTH = {*_KEEPS_NEAR_RAMP, "FMul", "FDiv", "FNegate", "cl.fabs", "cl.fma", "cl.mad"}
_STEEPEST_RAMP = 64
_ONE_FOR_ALL = {"Store", *traits.COPIES, *traits.BARRIERS}
"""The instructions whose effect is the same however many lanes run them."""


def _are_uniform(shapes: Sequence[Shape]) -> bool:
    return all(isinstance(shape, Uniform) for shape in shapes)


def _is_assumed(shapes: Sequence[Shape]) -> bool:
    return Uniform(is_assumed=True) in shapes


def _slope(shape: Shape) -> int:
    """The constant step from one lane to the next, or zero."""
    return shape.step if isinstance(shape, Ramp | Run) else 0


def _sloping(step: int) -> Step:
    return Step(Method.ON_FIRST_LANE, Ramp(step) if step else Uniform())


class Rules:
    def __init__(
        self, function: Function, shape: Callable[[Value], Shape], request: Request
    ) -> None:
        self.shape, self.request = shape, request
        self.unguarded = past_return(function, request)
        """The instructions that cannot have a guard."""
        self.ranges = ranges_of_ids(function, request)

    def step(self, old: Instruction) -> Step:
        if old.op == ANY_LANE:
            return Step(Method.ANY_LANE, Uniform())
        if old.op == LANE:
            return Step(Method.LAUNCH, Ramp(1))
        if shape := _OF_THE_LAUNCH.get(builtin_read(old)):
            return Step(Method.LAUNCH, shape)
        operands = [self.shape(each) for each in old.operands if isinstance(each, Value)]
        if is_volatile(old) or (has_effect(old) and old.op not in _ONE_FOR_ALL):
            return _BY_LANE
        if _are_uniform(operands):
            return Step(Method.ONCE, Uniform(old, _is_assumed(operands)))
        if sources := picks(old):
            parts = [_picked(pick, operands) for pick in sources]
            return Step(Method.REARRANGE, Split(tuple(parts)) if len(parts) > 1 else parts[0])
        if old.op in traits.REDUCTIONS:
            return Step(Method.REDUCE, Varying())
        if old.op in traits.ACCESS_CHAINS:
            return self._chain(old, operands)
        if isinstance(operands[0], Run | Indexed) and isinstance(old.type, Pointer):
            keeps_places = old.op in ("Bitcast", "PtrCastToGeneric")
            return Step(Method.ON_BASE, operands[0]) if keeps_places else _BY_LANE
        if old.op == "Load" and fits_vectors(old.type):
            is_whole = not any(use.op == "CompositeExtract" for use in old.uses)
            stays_packed = self.request.has_packed_channels and old.type.lanes > 1 and is_whole
            return Step(Method.LOAD, Packed() if stays_packed else from_memory(old.type))
        if old.op == "Store" and fits_vectors(old.operands[1].type):
            return Step(Method.STORE, Uniform())
        return self._lane_wise(old, operands) if self._is_lane_wise(old) else _BY_LANE

    def _chain(self, old: Instruction, operands: list[Shape]) -> Step:
        """The step for an access chain. Only one with at most one moving index stays whole."""
        base, *_ = operands
        moving = [n for n, each in enumerate(operands) if n and not isinstance(each, Uniform)]
        if not isinstance(base, Uniform | Run | Indexed) or len(moving) > 1:
            return _BY_LANE
        if not moving:
            return Step(Method.ON_BASE, stepping(base, 0))
        (position,) = moving
        index, scale = operands[position], strides(old, self.request.address_bits)[1][position]
        is_whole = old.operands[position].type.bits == self.request.address_bits
        if isinstance(index, Ramp) and (is_whole or old not in self.unguarded):
            shape = stepping(base, index.step * scale)
            return Step(Method.ON_BASE if is_whole else Method.ASSUME_NO_WRAP, shape)
        value, is_signed = index_of(old, position)
        if isinstance(base, Indexed):
            is_in_a_row = root(old) in self.request.widths and base.scale == scale
            shape = replace(base, trend=Trend.NONE, slope=0)
            return Step(Method.INDEX, shape) if is_in_a_row else _BY_LANE
        slope = _slope(self.shape(value))
        trend = trend_of(self.shape(value)) if slope in (0, 1) else Trend.NONE
        return Step(Method.INDEX, Indexed(scale, is_signed, trend, _slope(base), slope))

    def _is_lane_wise(self, old: Instruction) -> bool:
        if old.op not in traits.LANE_WISE:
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
        """The step for a scalar instruction, or for one component of a vector's."""
        if _are_uniform(operands):
            return Step(Method.ONCE, Uniform(None, _is_assumed(operands)))
        is_linear = all(isinstance(each, Uniform | Ramp) for each in operands)
        saturates = old.decoration("SaturatedConversion") is not None
        step = self._on_ramps(old, operands) if is_linear and not saturates else None
        if step and (step.method is Method.ON_FIRST_LANE or old not in self.unguarded):
            return step
        if not saturates and _is_a_slope(old, operands):
            return Step(Method.ON_SLOPES, Slope())
        trend = _resulting_trend(old, operands)
        is_index = old.op in ("ConvertFToS", "ConvertFToU") and trend is Trend.NEAR_RAMP
        if is_index and old not in self.unguarded:
            return Step(Method.ASSUME_RAMP, Ramp(1))
        return Step(Method.ON_VECTORS, Varying(trend))

    def _on_ramps(self, old: Instruction, operands: list[Shape]) -> Step | None:
        """The step for arithmetic on ramps, if its result is a ramp or is uniform."""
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
            case "IMul", (0, slope):
                return _scaled(old.op, slope, operands[0])
            case "SConvert" | "UConvert", (slope,):
                return (
                    Step(Method.ASSUME_NO_WRAP, Ramp(slope))
                    if self._may_wrap(old, slope)
                    else _sloping(slope)
                )
            case "Select", (_, chosen, other) if chosen == other:
                return _sloping(chosen)
            case "Select", (_, chosen, other) if 0 in (chosen, other):
                # A condition on x is a clamp at the border, which few work-items meet.
                if _is_assumed(operands[:1]):
                    return Step(Method.ASSUME_RAMP_IS_CHOSEN, Ramp(chosen or other))
            case "IEqual" | "INotEqual", (left, right) if left == right:
                return _sloping(0)
            case op, _ if op in traits.INTEGER_ORDERINGS and len({*slopes} - {0}) == 1:
                return Step(Method.ASSUME_SAME_SIDE, Uniform(is_assumed=True))
            case op, (slope, 0) | (0, slope) | (slope, 0, 0) if op in CLAMPS:
                return Step(Method.ASSUME_UNCLAMPED, Ramp(slope))
        return None

    def _may_wrap(self, conversion: Instruction, slope: int) -> bool:
        """Whether the ramp that is extended may wrap between two lanes.

        Its range ignores branches, so it also holds in the lanes that are off.
        """
        (source,) = conversion.operands
        if conversion.type.bits <= source.type.bits:
            return False
        low, high = value_range(source, self.ranges)
        is_near_all = high - low + abs(slope) * self.request.lanes >= 1 << source.type.bits
        return is_near_all or (conversion.op == "UConvert" and low < 0)


def _picked(pick: Pick, operands: list[Shape]) -> Shape:
    if pick is None:
        return Undefined()
    position, index = pick
    return operands[position] if index is None else component(operands[position], index)


def _scaled(op: str, slope: int, by: Shape) -> Step | None:
    """The step for a ramp that is multiplied or shifted by a small constant."""
    if not isinstance(by, Uniform) or not isinstance(by.narrow, Constant):
        return None
    factor = by.narrow.signed if op == "IMul" else 1 << min(by.narrow.data, 16)
    return _sloping(slope * factor) if abs(slope * factor) <= _STEEPEST_RAMP else None


def _is_a_slope(old: Instruction, operands: list[Shape]) -> bool:
    """Whether it is linear in the lane's number, however its integers wrap."""
    if not all(isinstance(each, Uniform | Ramp | Slope) for each in operands):
        return False
    if old.op in ("SConvert", "UConvert"):
        return bool(old.type.bits < old.operands[0].type.bits)
    factors = {"IMul": operands, "ShiftLeftLogical": operands[1:]}.get(old.op, ())
    return old.op in ("IAdd", "ISub", "SNegate") or any(isinstance(f, Uniform) for f in factors)


def _resulting_trend(old: Instruction, operands: list[Shape]) -> Trend:
    """A coordinate is followed through floats and clamps, so that it can become a ramp again."""
    least = min(trend_of(each) for each in operands if not isinstance(each, Uniform))
    if least < Trend.SMOOTH:
        return least
    numbers = operands[1:] if old.op == "Select" else operands
    moving = [trend_of(each) for each in numbers if not isinstance(each, Uniform)]
    falls = old.op in ("FSub", "ISub") and isinstance(operands[0], Uniform)
    if moving == [Trend.NEAR_RAMP] and old.op in _KEEPS_NEAR_RAMP and not falls:
        return Trend.NEAR_RAMP
    is_smooth = old.op in _KEEPS_SMOOTH or old.type.scalar is boolean
    return Trend.SMOOTH if is_smooth else Trend.POSITIONAL
