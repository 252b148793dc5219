"""Values, and the instructions, blocks and functions that define and use them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from spirkit.errors import VerifyError
from spirkit.grammar.traits import TERMINATORS
from spirkit.ir.types import (
    Bool,
    Decoration,
    Float,
    FunctionType,
    Int,
    Pointer,
    Type,
    Vector,
    label,
    void,
)

ROUNDING_DECORATIONS = ("FPRoundingMode", "SaturatedConversion")
"""They change what an instruction computes."""


class Value:
    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type = type


class Constant(Value):
    """A value known in advance. Like a type it belongs to no module, and has no use list.

    `data` is the bits of a number, the constants of a composite, a sampler's state, or None for
    the null value of a type that is not a number or a vector.
    """

    __slots__ = ("_hash", "data")

    def __init__(self, type: Type, data: Any) -> None:
        self.type = type
        self.data = data
        self._hash = hash((type, data))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and (self.type, self.data) == (other.type, other.data)

    def __hash__(self) -> int:
        return self._hash

    @property
    def signed(self) -> int:
        """An integer's bits in two's complement."""
        sign = 1 << self.type.bits - 1
        return int((self.data ^ sign) - sign)

    @property
    def real(self) -> float:
        size = self.type.bits // 8
        return float(np.array(self.data, f"u{size}").view(f"f{size}"))

    def part(self, index: int) -> Constant:
        if self.data is not None:
            return self.data[index]  # type: ignore[no-any-return]
        member = self.type.member(index)
        assert member is not None
        return null(member)


class Undef(Value):
    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Undef) and self.type is other.type

    def __hash__(self) -> int:
        return hash(self.type)


def constant(type: Type, number: Any) -> Constant:
    """A Python number as a constant. A vector takes one number, or one for each lane."""
    if isinstance(type, Vector):
        numbers = number if isinstance(number, Sequence) else [number] * type.count
        if len(numbers) == type.count:
            return Constant(type, tuple(constant(type.element, each) for each in numbers))
    elif isinstance(type, Float) and isinstance(number, int | float | np.number):
        size = type.width // 8
        with np.errstate(over="ignore"):
            return Constant(type, int(np.array(number, f"f{size}").view(f"u{size}")))
    elif isinstance(type, Int) and isinstance(number, int | np.integer):
        return Constant(type, int(number) % (1 << type.width))
    elif isinstance(type, Bool) and number in (False, True):
        return Constant(type, int(number))
    raise VerifyError(f"{number!r} is not a value of type {type}")


def null(type: Type) -> Constant:
    is_number = isinstance(type.scalar, Bool | Int | Float)
    return constant(type, 0) if is_number else Constant(type, None)


class Node(Value):
    """A value with an identity, which knows the instructions that use it."""

    __slots__ = ("decorations", "name", "origin", "uses")

    def __init__(self, type: Type, name: str = "") -> None:
        self.type = type
        self.name = name
        self.decorations: tuple[Decoration, ...] = ()
        self.uses: dict[Instruction, None] = {}
        self.origin: int | None = None
        """The position of the instruction that this was read from."""

    def decoration(self, name: str) -> tuple[Any, ...] | None:
        """The operands of the decoration with this name, or None if there is none."""
        for decoration in self.decorations:
            if decoration[0] == name:
                return decoration[1:]
        return None

    def undecorate(self, *names: str) -> None:
        self.decorations = tuple(d for d in self.decorations if d[0] not in names)

    def replace_uses(self, replacement: Value) -> None:
        for user in list(self.uses):
            user.set_operands([replacement if o is self else o for o in user.operands])


class Instruction(Node):
    """Any instruction. An operand is a value, a literal, or an enumerant or mask by its names.

    An instruction in no block is a variable, or a constant that depends on a variable's address.
    """

    __slots__ = ("block", "op", "operands")

    def __init__(self, op: str, type: Type, operands: Iterable[Any] = (), name: str = "") -> None:
        # Not through Node's constructor: there are a great many instructions.
        self.type, self.name, self.decorations, self.uses, self.origin = type, name, (), {}, None
        self.op = op
        self.block: Block | None = None
        self.operands: tuple[Any, ...] = ()
        if operands:
            self.set_operands(operands)

    def set_operands(self, operands: Iterable[Any]) -> None:
        for operand in self.operands:
            if isinstance(operand, Node):
                operand.uses.pop(self, None)
        self.operands = tuple(operands)
        for operand in self.operands:
            if isinstance(operand, Node):
                operand.uses[self] = None

    def detach(self) -> None:
        """Stop using the operands. The caller takes it out of its block."""
        self.set_operands(())
        self.block = None

    def copy(self, operands: Iterable[Any], type: Type | None = None) -> Instruction:
        twin = Instruction(self.op, type or self.type, operands, self.name)
        twin.decorations, twin.origin = self.decorations, self.origin
        return twin

    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        """A phi's pairs of value and predecessor."""
        return list(zip(self.operands[::2], self.operands[1::2], strict=True))

    def set_incoming(self, pairs: Iterable[tuple[Value, Block]]) -> None:
        self.set_operands([operand for pair in pairs for operand in pair])

    def __repr__(self) -> str:
        return f"<{self.op} {self.type} {self.name}>"


def defined_by(value: Any, *ops: str) -> Instruction | None:
    """`value` as an instruction, if it is one of these."""
    return value if isinstance(value, Instruction) and value.op in ops else None


def constituents(value: Value) -> tuple[Value, ...]:
    """What a constant composite is written as, also one with addresses. A null one has none."""
    if isinstance(value, Instruction):
        return value.operands if value.op == "CompositeConstruct" else ()
    return value.data if isinstance(value, Constant) and isinstance(value.data, tuple) else ()


class Parameter(Node):
    __slots__ = ()

    @property
    def by_value(self) -> bool:
        """Whether this pointer stands for a copy of what it points to."""
        return isinstance(self.type, Pointer) and ("FuncParamAttr", "ByVal") in self.decorations


class Block(Node):
    __slots__ = ("body", "phis")

    def __init__(self, name: str = "") -> None:
        super().__init__(label, name)
        self.phis: list[Instruction] = []
        self.body: list[Instruction] = []

    def append(self, instruction: Instruction) -> Instruction:
        instruction.block = self
        (self.phis if instruction.op == "Phi" else self.body).append(instruction)
        return instruction

    @property
    def terminated(self) -> bool:
        return bool(self.body) and self.body[-1].op in TERMINATORS

    @property
    def successors(self) -> list[Block]:
        return list({o: None for o in self.body[-1].operands if isinstance(o, Block)})

    @property
    def predecessors(self) -> list[Block]:
        return [use.block for use in self.uses if use.op in TERMINATORS and use.block]

    def rename_predecessor(self, old: Block, new: Block) -> None:
        for phi in self.phis:
            phi.set_operands([new if o is old else o for o in phi.operands])


class Function(Node):
    """A function. One without blocks is a declaration."""

    __slots__ = ("blocks", "control", "parameters", "variables")

    def __init__(self, result: Type = void, parameters: Iterable[Parameter] = (), name: str = ""):
        super().__init__(result, name)
        self.parameters = list(parameters)
        self.variables: list[Instruction] = []
        self.blocks: list[Block] = []
        self.control: frozenset[str] = frozenset()

    @property
    def signature(self) -> FunctionType:
        return FunctionType(self.type, tuple(p.type for p in self.parameters))

    def instructions(self) -> Iterator[Instruction]:
        yield from self.variables
        for block in self.blocks:
            yield from block.phis
            yield from block.body

    @property
    def callees(self) -> list[Function]:
        """The functions that it calls or enqueues."""
        operands = (o for block in self.blocks for each in block.body for o in each.operands)
        return list({operand: None for operand in operands if isinstance(operand, Function)})
