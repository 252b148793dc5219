"""How a value differs from lane to lane, which is also how wide code holds it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import IntEnum

from spirkit.ir.simplify import UNDEFINED_LANE, simplify
from spirkit.ir.types import Int, Type, Vector, boolean
from spirkit.ir.values import Instruction, Undef, Value


@dataclass(frozen=True)
class Uniform:
    """A value that is the same in every lane."""

    narrow: Value | None = field(default=None, compare=False)
    """The value in the narrow code, if it has one there."""
    is_assumed: bool = False
    """Whether the value is uniform only because a guard keeps the border away."""


@dataclass(frozen=True)
class Undefined(Uniform):
    """An undefined value, which can take any shape."""


@dataclass(frozen=True)
class Ramp:
    """An integer that grows by `step` from each lane to the next, wrapping as integers do."""

    step: int


@dataclass(frozen=True)
class Slope:
    """As a ramp, but with a step that is large, or known only at run time."""


class Trend(IntEnum):
    """What can be guessed of the lanes of a number."""

    NONE = 0
    POSITIONAL = 1
    """The number follows from x and not from data, as an index does that is mirrored at a border."""
    SMOOTH = 2
    """The number is a smooth function of x alone, or a test of one."""
    NEAR_RAMP = 3
    """The number is probably x plus something uniform."""


@dataclass(frozen=True)
class Varying:
    """A scalar, as a vector with a component for each lane."""

    trend: Trend = Trend.NONE


@dataclass(frozen=True)
class Split:
    """A vector, as the shape of each component."""

    components: tuple[Shape, ...]


@dataclass(frozen=True)
class Packed:
    """A vector of n components as it lies in memory, lane after lane, cut into n vectors."""


@dataclass(frozen=True)
class Run:
    """Pointers with a constant distance."""

    step: int
    """The distance in bytes."""


@dataclass(frozen=True)
class Indexed:
    """Pointers that are a run, or one base, plus an index for each lane."""

    scale: int
    """The bytes of one unit of the index."""
    is_signed: bool
    trend: Trend
    """The index's. It says if a test at run time is worthwhile, whether the places are neighbours."""
    step: int = 0
    slope: int = 0
    """The index's step, if it is a ramp. The pointers are then a run, unless it wraps."""


@dataclass(frozen=True)
class Separate:
    """One value for each lane: what any value can fall back on."""


Shape = Uniform | Ramp | Slope | Varying | Split | Packed | Run | Indexed | Separate


def uniform(narrow: Value | None) -> Uniform:
    return Undefined(narrow) if isinstance(narrow, Undef) else Uniform(narrow)


def stepping(pointer: Uniform | Run | Indexed, step: int) -> Shape:
    """The pointers' shape once each lane lies `step` more bytes behind the one before."""
    if isinstance(pointer, Indexed):
        return replace(pointer, step=pointer.step + step)
    total = step + (pointer.step if isinstance(pointer, Run) else 0)
    return Run(total) if total else Uniform()


def stride(pointer: Shape) -> int:
    """The bytes from one lane's place to the next where no index wraps, or zero if that varies."""
    if isinstance(pointer, Indexed):
        return pointer.slope and pointer.slope * pointer.scale + pointer.step
    return pointer.step if isinstance(pointer, Run) else 0


def trend_of(shape: Shape) -> Trend:
    if isinstance(shape, Ramp):
        return Trend.NEAR_RAMP if shape.step == 1 else Trend.SMOOTH
    return shape.trend if isinstance(shape, Varying) else Trend.NONE


def is_number(type: Type) -> bool:
    """Whether the type is a number, a boolean or a vector of them, so that vectors can hold it."""
    return bool(type.bits) or type.scalar is boolean


def word_for(type: Type) -> Type | None:
    """The one integer that holds a small vector. Shifts take it apart faster than shuffles."""
    is_small = isinstance(type.scalar, Int) and type.lanes > 1 and type.bits * type.lanes <= 32
    return Int(type.bits * type.lanes) if is_small else None


def fits_vectors(type: Type) -> bool:
    """Whether the values of all lanes, side by side in memory, can be moved as vectors."""
    return bool(type.bits) and type.lanes in (1, 2, 4)


def from_memory(type: Type) -> Shape:
    """The shape in which a load gives values of this type."""
    if not fits_vectors(type):
        return Separate()
    if word_for(type):
        return Split((Varying(),) * type.lanes)
    return Packed() if type.lanes > 1 else Varying()


def component(vector: Shape, index: int) -> Shape:
    match vector:
        case Uniform(None):
            return vector
        case Uniform(Value() as whole, is_assumed):
            part = uniform(simplify("CompositeExtract", whole.type.scalar, [whole, index]))
            return replace(part, is_assumed=is_assumed)
        case Split(components):
            return components[index]
        case Packed():
            return Varying()
    return Separate()


def join(one: Shape, other: Shape, type: Type) -> Shape:
    """The most specific shape for a phi that both can be converted to."""
    one, other = _for_a_phi(one), _for_a_phi(other)
    if isinstance(one, Undefined):
        return other
    if isinstance(other, Undefined) or one == other:
        return one
    if not is_number(type):
        return Separate()
    if not isinstance(type, Vector):
        trends = (trend_of(each) for each in (one, other) if not isinstance(each, Uniform))
        return Varying(min([Trend.POSITIONAL, *trends]))
    if Packed() in (one, other):
        return Packed()
    pairs = ((component(one, index), component(other, index)) for index in range(type.count))
    return Split(tuple(join(left, right, type.element) for left, right in pairs))


def _for_a_phi(shape: Shape) -> Shape:
    """The shape without what holds only for the value of one edge."""
    match shape:
        case Undefined():
            return Undefined()
        case Uniform():
            return Uniform()
        case Varying(trend):
            return Varying(min(trend, Trend.POSITIONAL))
        case Indexed():
            return Separate()
        case Split(components):
            return Split(tuple(map(_for_a_phi, components)))
    return shape


Pick = tuple[int, int | None] | None
"""The position of an operand, with a component if that is a vector. None is an undefined value."""


def picks(old: Instruction) -> list[Pick] | None:
    """Where each component of the result comes from, if the instruction only moves components."""

    def all_of(position: int) -> list[Pick]:
        count = old.operands[position].type.lanes
        return [(position, index if count > 1 else None) for index in range(count)]

    match old.op, old.operands:
        case "CompositeExtract", (whole, index) if isinstance(whole.type, Vector):
            return [(0, index)]
        case "CompositeInsert", (_, _, index) if isinstance(old.type, Vector):
            return [*all_of(1)[:index], (0, None), *all_of(1)[index + 1 :]]
        case "CompositeConstruct", parts if isinstance(old.type, Vector):
            return [pick for position in range(len(parts)) for pick in all_of(position)]
        case "VectorShuffle", (_, _, *indices):
            sources = all_of(0) + all_of(1)
            return [None if index == UNDEFINED_LANE else sources[index] for index in indices]
    return None
