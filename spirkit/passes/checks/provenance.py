"""Computes, beside each pointer, which argument or variable it stems from and how far it lies in it.

No address is compared, so the driver can still keep an array in registers, and an index that lands
in another buffer is a mistake all the same.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from spirkit.analysis.pointers import offset_from_root, origins, root, strides
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.signature import signature
from spirkit.ir.types import i8, i32
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Parameter, Value, constant, defined_by, null
from spirkit.passes.checks.findings import Findings
from spirkit.passes.rewrite import by_opcode, fill_phi, phi_beside, rewrite

UNBOUNDED = -1
"""The size of what has none that is known."""
_ARGUMENTS = ("CrossWorkgroup", "UniformConstant", "Workgroup")
_MOVES_AN_ADDRESS = ("IAdd", "ISub", "BitwiseAnd", "BitwiseOr", "UConvert", "SConvert")


class Position(NamedTuple):
    root: Value
    """The number of the argument or the variable."""
    offset: Value


class Provenance:
    def __init__(self, b: Builder, findings: Findings) -> None:
        """The builder stands at the kernel's start."""
        self.unit, self.kernel, self.findings = b.unit, b.function, findings
        self._numbers: dict[Value, int] = {}
        self._positions: dict[Value, Position] = {}
        self._roots: dict[Value, list[Value]] = {}
        for each in b.function.instructions():  # A guard would hide the root that it replaces.
            if storage_of(each.type):
                self.roots(each)
        arguments = b.function.parameters[: len(signature(findings.entry))]
        self.bounded = [i for i, p in enumerate(arguments) if storage_of(p.type) in _ARGUMENTS]
        self._sizes: dict[Value, Value] = {
            arguments[i]: findings.parameter(b.unit.size_type, f"{arguments[i].name}_bound")
            for i in self.bounded
        }
        self._phis = [
            each for block in b.function.blocks for each in block.phis if storage_of(each.type)
        ]
        for phi in self._phis:
            self._positions[phi] = Position(phi_beside(phi, i32), phi_beside(phi, b.unit.size_type))

    def roots(self, pointer: Value) -> list[Value]:
        """In an order that is the same in every run."""
        if pointer not in self._roots:
            found = origins(pointer)
            stand_ins = {null(each.type) for each in found if defined_by(each, "Load")}
            self._roots[pointer] = sorted(found | stand_ins, key=_rank)
        return self._roots[pointer]

    def size_of(self, root: Value) -> Value | None:
        """None for a pointer whose origin is lost."""
        if root in self._sizes:
            return self._sizes[root]
        if isinstance(root, Constant):
            return constant(self.unit.size_type, 0)
        if defined_by(root, "Variable") or (isinstance(root, Parameter) and root.by_value):
            size = layout(*root.type.children, self.unit.size_type.width).size
            return constant(self.unit.size_type, size)
        return None

    def is_lost(self, pointer: Value) -> bool:
        return None in map(self.size_of, self.roots(pointer))

    def choose(self, b: Builder, pointer: Value, of_root: Callable[[Value], Expr]) -> Expr:
        """What holds for the root that the pointer has at run time."""
        first, *others = self.roots(pointer)
        number, found = b(self.position(pointer).root), of_root(first)
        for each in others:
            found = b.select(number == self._number(each), of_root(each), found)
        return found

    def size(self, b: Builder, pointer: Value) -> Expr:
        unknown = constant(self.unit.size_type, UNBOUNDED)
        return self.choose(b, pointer, lambda each: b(self.size_of(each) or unknown))

    def name(self, b: Builder, pointer: Value) -> Expr:
        return self.choose(b, pointer, lambda e: b.constant(i32, self.findings.name_of(e)))

    def may_be_unbounded(self, pointer: Value) -> bool:
        """A launch does not know the size of all shared virtual memory."""
        roots = (each for each in self.roots(pointer) if each in self._sizes)
        return self.is_lost(pointer) or any(storage_of(e.type) != "Workgroup" for e in roots)

    def position(self, pointer: Value) -> Position:
        """`follow` has to have seen the pointer, unless it is a root or a constant."""
        if pointer in self._positions:
            return self._positions[pointer]
        offset = offset_from_root(pointer, self.unit.size_type.width) or 0
        number = self._number(root(pointer))
        return Position(constant(i32, number), constant(self.unit.size_type, offset))

    def follow(self, b: Builder, old: Instruction) -> None:
        """A rule that emits a pointer's position before the pointer."""
        if not storage_of(old.type):
            return
        if old.op == "Select":
            pairs = zip(*map(self.position, old.operands[1:]), strict=True)
            chosen = (b.select(b(old.operands[0]), *map(b, pair)).value for pair in pairs)
            self._positions[old] = Position(*chosen)
        elif root(old) is not old:
            start = self.position(old.operands[0])
            offset = b(start.offset) + (_step(b, old) if old.op in traits.ACCESS_CHAINS else 0)
            self._positions[old] = start._replace(offset=offset.value)

    def inherit(self, old: Instruction, new: Value, is_loaded: Expr) -> None:
        """For the load of a pointer, whose stand-in is null."""
        b, numbers = is_loaded.builder, (self._number(each) for each in (old, null(old.type)))
        self._roots[new] = self.roots(old)
        self._positions[new] = self.position(old)._replace(root=b.select(is_loaded, *numbers).value)

    def close_phis(self) -> None:
        for old in self._phis:
            for part, phi in enumerate(self._positions[old]):
                assert isinstance(phi, Instruction)
                fill_phi(self.unit, self.kernel, phi, old, self._part(part))

    def _part(self, part: int) -> Callable[[Builder, Value], Expr]:
        return lambda b, pointer: b(self.position(pointer)[part])

    def _number(self, root: Value) -> int:
        return self._numbers.setdefault(root, len(self._numbers))


def _rank(root: Value) -> tuple[int, str]:
    return getattr(root, "origin", None) or 0, getattr(root, "name", "")


def _step(b: Builder, chain: Instruction) -> Expr:
    size = b.unit.size_type
    fixed, scales = strides(chain, size.width)
    steps = (b(chain.operands[position]).to(size) * scale for position, scale in scales.items())
    return sum(steps, b.constant(size, fixed))


def follow_addresses(unit: Unit) -> None:
    """A number that is made of one root's address, and then a pointer again, becomes a step from that."""
    rewrite(unit, by_opcode({"ConvertUToPtr": _from_its_root}))


def _from_its_root(b: Builder, old: Instruction) -> Expr | None:
    number, found = b(old.operands[0]), _addressed(old.operands[0], set())
    if not found or len(found) > 1 or number.type is not b.unit.size_type:
        return None
    (start,) = found
    is_named = isinstance(start, Parameter) or defined_by(start, "Variable")
    if not is_named or storage_of(start.type) != storage_of(old.type):
        return None
    distance = number - b.op("ConvertPtrToU", number.type, start)
    bytes = b(start).pointing_to(i8)
    return b.op("PtrAccessChain", bytes.type, bytes, distance).bitcast(old.type)


def _addressed(number: Value, seen: set[Value]) -> set[Value] | None:
    """The roots of which it is an address. None if it may be no address at all."""
    if not isinstance(number, Instruction):
        return None
    if number.op == "ConvertPtrToU":
        return origins(number.operands[0])
    if number in seen:
        return set() if number.op == "Phi" else None
    seen = seen | {number}
    if number.op in traits.CHOICES:
        options = [_addressed(o, seen) for o in number.operands if o.type is number.type]
        return None if None in options else set[Value]().union(*filter(None, options))
    if number.op not in _MOVES_AN_ADDRESS or len(seen) > 12:
        return None
    if number.op == "ISub" and defined_by(number.operands[1], "ConvertPtrToU"):
        return None
    parts = [part for each in number.operands if (part := _addressed(each, seen)) is not None]
    return set[Value]().union(*parts) if parts else None
