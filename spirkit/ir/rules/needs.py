"""The vocabulary of type rules, and the messages that follow from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from spirkit.errors import VerifyError
from spirkit.grammar import Slot, spelling
from spirkit.ir import types as t
from spirkit.ir.types import Type

RESULT = -1
"""In place of an operand's position."""


@dataclass(frozen=True)
class Need:
    text: str
    """Follows "needs X to be". Each `{}` is the name of what it refers to."""
    test: Callable[..., object]
    """Takes the type, then the types that it refers to."""
    refers_to: tuple[int, ...] = ()

    def __and__(self, other: Need) -> Need:
        count = len(self.refers_to)
        return Need(
            f"{self.text} {other.text}",
            lambda type, *rest: self.test(type, *rest[:count]) and other.test(type, *rest[count:]),
            self.refers_to + other.refers_to,
        )


@dataclass(frozen=True)
class Use:
    """An instruction as the rules see it: a type, or a constant, stands for each value."""

    op: str
    type: Type
    operands: Sequence[Any]
    slots: Sequence[Slot]

    def type_at(self, place: int) -> Type:
        operand = self.type if place == RESULT else self.operands[place]
        return operand if isinstance(operand, Type) else operand.type

    def name(self, place: int) -> str:
        if place == RESULT:
            return "its result"
        slot = self.slots[place]
        if slot.quantifier != "*":
            return f"`{slot.name}`"
        return f"`{slot.name.split(',')[0].rstrip(' 01')} {place - self.slots.index(slot)}`"

    def require(self, place: int, need: Need) -> None:
        if not need.test(*map(self.type_at, (place, *need.refers_to))):
            wanted = need.text.format(*map(self.name, need.refers_to))
            self.fail(f"{self.name(place)} to be {wanted}", place, *need.refers_to)

    def fail(self, wanted: str, *places: int) -> NoReturn:
        facts = [f"{self.name(place)} is {self.type_at(place)}" for place in dict.fromkeys(places)]
        raise VerifyError(
            f"{spelling(self.op)} needs {wanted}" + f", but {' and '.join(facts)}" * bool(facts)
        )


Check = Callable[[Use], None]


def pointee(type: Type) -> Type:
    return type.pointee if isinstance(type, t.Pointer) else t.void


def of_class(text: str, *classes: type) -> Need:
    return Need(text, lambda type: isinstance(type, classes))


def exactly(wanted: Type) -> Need:
    return Need(str(wanted).replace("{", "(").replace("}", ")"), lambda type: type is wanted)


def opaque(op: str, text: str) -> Need:
    return Need(text, lambda type: isinstance(type, t.Opaque) and type.op == op)


def width(*bits: int) -> Need:
    return Need(f"of {' or '.join(map(str, bits))} bits", lambda type: type.bits in bits)


def lanes(*counts: int) -> Need:
    return Need(
        f"with {' or '.join(map(str, counts))} components", lambda type: type.lanes in counts
    )


def pointing_into(*spaces: str) -> Need:
    names = " or ".join(t.ADDRESS_SPACES.get(space, space) for space in spaces)
    return Need(
        f"a pointer to {names} memory", lambda type: getattr(type, "storage", None) in spaces
    )


def _relation(text: str, test: Callable[[Type, Type], object]) -> Callable[[int], Need]:
    return lambda place: Need(text, test, (place,))


same = _relation("of the type of {}", lambda type, other: type is other)
same_lanes = _relation(
    "with as many components as {}", lambda type, other: type.lanes == other.lanes
)
same_width = _relation("of the width of {}", lambda type, other: type.bits == other.bits)
same_component = _relation(
    "with the component type of {}", lambda type, other: type.scalar is other.scalar
)
component_of = _relation("of the component type of {}", lambda type, other: type is other.scalar)
pointed_to_by = _relation(
    "of the type that {} points to", lambda type, other: type is pointee(other)
)
pointer_to = _relation("a pointer to the type of {}", lambda type, other: pointee(type) is other)
same_pointee = _relation(
    "pointing to the type that {} does", lambda type, other: pointee(type) is pointee(other)
)
pointer_to_component = _relation(
    "a pointer to the component type of {}", lambda type, other: pointee(type) is other.scalar
)
pointer_to_exponents = _relation(
    "a pointer to 32-bit integers, as many as {} has components",
    lambda type, other: pointee(type) is other.with_scalar(t.i32),
)
pair_of = _relation(
    "a struct of two of the type of {}",
    lambda type, other: isinstance(type, t.Struct) and type.members == (other, other),
)

ANY = Need("anything", lambda type: True)
VOID, BOOL, INT32 = exactly(t.void), exactly(t.boolean), exactly(t.i32)
INT, FLOAT = of_class("an integer scalar", t.Int), of_class("a float scalar", t.Float)
VECTOR, MATRIX = of_class("a vector", t.Vector), of_class("a matrix", t.Matrix)
POINTER = of_class("a pointer", t.Pointer)
INTS = Need("a scalar or vector of integers", t.is_int)
FLOATS = Need("a scalar or vector of floats", t.is_float)
BOOLS = Need("a scalar or vector of booleans", t.is_bool)
NUMBERS = Need("a scalar or vector of integers or floats", lambda type: type.bits)
PLAIN = Need("a scalar or vector", lambda type: type.bits or t.is_bool(type))
FLOAT_VECTOR = Need("a vector of floats", lambda type: t.is_float(type) and type.lanes > 1)
WRITABLE = Need(
    "a pointer to memory that can be written",
    lambda type: (
        getattr(type, "storage", "Input") not in ("Input", "UniformConstant", "PushConstant")
    ),
)
R = RESULT
