"""Copies a function's control flow as wide code, and decides the form of each phi."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, Vector, boolean, vector
from spirkit.ir.values import Block, Function, Instruction, Undef, Value
from spirkit.passes.widen.analysis import builtin_read, varying
from spirkit.passes.widen.forms import Form, Packed, Ramp, Separate, Split, Uniform, Varying
from spirkit.passes.widen.operations import Operations

Shape = Any
"""A form without its values: a class, a ramp's step, a tuple of shapes, or None for undefined."""


def emit_wide(
    b: Builder,
    function: Function,
    lanes: int,
    first_ids: Sequence[Expr],
    builtins: Mapping[str, Expr],
    slow: Block,
) -> None:
    """A loop's phi is first taken to keep the shape that it enters with. If not, try again."""
    known: dict[str, Form] = {name: Uniform(value.value) for name, value in builtins.items()}
    x, y, z = (each.value for each in first_ids)
    known["GlobalInvocationId"] = Split((Ramp(x, 1), Uniform(y), Uniform(z)))
    start, shapes, differing = b.block, {}, varying(function)  # type: ignore[var-annotated]
    while True:
        first = b.block = b.new_block()
        if _Attempt(Operations(b, lanes, slow, differing), known, shapes).run(function):
            break
    b.block = start
    b.jump(first)


def _shape(form: Form) -> Shape:
    match form:
        case Uniform(Undef()):
            return None
        case Ramp(_, step):
            return step
        case Split(components):
            return tuple(map(_shape, components))
    return type(form) if isinstance(form, Uniform | Varying | Packed) else Separate


def _join(one: Shape, other: Shape, type: Type) -> Shape:
    """The most specific shape that both can be converted to."""
    if one is None or other is None or one == other:
        return other if one is None else one
    if not type.bits and type.scalar is not boolean:
        return Separate
    if not isinstance(type, Vector):
        return Varying
    if Packed in (one, other):
        return Packed
    sides = (s if isinstance(s, tuple) else (s,) * type.count for s in (one, other))
    return tuple(_join(x, y, type.element) for x, y in zip(*sides, strict=True))


class _Attempt:
    def __init__(
        self, operations: Operations, builtins: dict[str, Form], shapes: dict[Value, Shape]
    ):
        self.ops, self.b, self.builtins, self.shapes = operations, operations.b, builtins, shapes
        self.forms: dict[Value, Form] = {}
        self.edges: dict[tuple[Block, Block], Block] = {}
        """Each edge has a block of its own, in which values take the form of the target's phis."""
        self.phis: dict[Instruction, list[Instruction]] = {}

    def form(self, operand: Any) -> Any:
        return (
            self.forms.get(operand) or Uniform(operand) if isinstance(operand, Value) else operand
        )

    def run(self, function: Function) -> bool:
        b = self.b
        for variable in function.variables:
            b.function.variables.append(variable.copy(variable.operands))
            self.forms[variable] = Uniform(b.function.variables[-1])
        twins = {block: b.new_block() for block in function.blocks}
        b.jump(twins[function.blocks[0]])
        for block, twin in twins.items():
            b.block = twin
            self.block(block)
        fits = [self.fits(phi) for phi in self.phis]
        for (source, target), edge in self.edges.items():
            b.block = edge
            for phi in target.phis if all(fits) else ():
                value = next(value for value, parent in phi.incoming if parent is source)
                values = self.values(self.form(value), self.shapes[phi], phi.type)
                for part, each in zip(self.phis[phi], values, strict=True):
                    part.set_operands([*part.operands, each, edge])
            b.jump(twins[target])
        return all(fits)

    def block(self, block: Block) -> None:
        for phi in block.phis:
            self.shapes[phi] = self.joined(
                phi, [v for v, p in phi.incoming if (p, block) in self.edges]
            )
            self.phis[phi] = []
            self.forms[phi] = self.new_phi(self.shapes[phi], phi.type, self.phis[phi])
        *body, branch = block.body
        for old in body:
            builtin = self.builtins.get(builtin_read(old))
            self.forms[old] = builtin or self.ops.widen(old, [*map(self.form, old.operands)])
        self.edges |= {(block, target): self.b.new_block() for target in block.successors}

        def twin(operand: Any) -> Any:
            if isinstance(operand, Block):
                return self.edges[block, operand]
            return self.ops.agreed(self.form(operand)) if isinstance(operand, Value) else operand

        self.b.do(branch.op, *map(twin, branch.operands))

    def joined(self, phi: Instruction, values: Sequence[Value]) -> Shape:
        shape = self.shapes.get(phi)
        for value in values:
            shape = _join(shape, _shape(self.form(value)), phi.type)
        return shape

    def fits(self, phi: Instruction) -> bool:
        assumed, self.shapes[phi] = self.shapes[phi], self.joined(phi, phi.operands[::2])
        return bool(assumed == self.shapes[phi])

    def new_phi(self, shape: Shape, type: Type, parts: list[Instruction]) -> Form:
        def part(type: Type) -> Value:
            parts.append(self.b.block.append(Instruction("Phi", type)))
            return parts[-1]

        lanes = self.ops.lanes
        if shape is None:
            return Uniform(Undef(type))
        if isinstance(shape, tuple):
            return Split(tuple(self.new_phi(each, type.scalar, parts) for each in shape))
        if shape is Packed:
            return Packed(tuple(part(vector(type.scalar, lanes)) for _ in range(type.lanes)))
        if shape is Separate:
            return Separate(tuple(part(type) for _ in range(lanes)))
        if shape is Varying:
            return Varying(part(vector(type, lanes)))
        return Uniform(part(type)) if shape is Uniform else Ramp(part(type), shape)

    def values(self, form: Form, shape: Shape, type: Type) -> Iterator[Value]:
        """What `form` gives to the parts that `new_phi` made for `shape`."""
        if isinstance(shape, tuple):
            for index, each in enumerate(shape):
                yield from self.values(self.ops.component(form, index), each, type.scalar)
        elif shape is Packed:
            yield from self.ops.packed(form, type.lanes)
        elif shape is Separate:
            yield from self.ops.separate(form)
        elif shape is Varying:
            yield self.ops.varying(form).value
        elif shape is not None:
            yield self.ops.separate(form)[0]
