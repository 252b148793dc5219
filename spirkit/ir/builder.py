"""Emits instructions into a function. Whatever is already known is folded, not emitted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from opaque_types import Sampler
from spirkit.errors import VerifyError
from spirkit.grammar import INSTRUCTIONS
from spirkit.ir import types
from spirkit.ir.expr import Expr
from spirkit.ir.rules import check_types
from spirkit.ir.simplify import simplify
from spirkit.ir.types import Pointer, Type, Vector, boolean, f32, i32, image_kind, vector, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import (
    Block,
    Constant,
    Function,
    Instruction,
    Parameter,
    Undef,
    Value,
    constant,
)

Case = Callable[[], Sequence[Expr]]
"""Emits one way through a choice, and returns its results."""

NO_FLAGS: frozenset[str] = frozenset()


class Builder:
    def __init__(self, unit: Unit, function: Function, block: Block | None = None) -> None:
        self.unit = unit
        self.function = function
        self.block = block or self.new_block()
        self.folds = True
        self.origin: int | None = None
        """Given to new instructions, so that a message can point into the module as it was read."""

    def __call__(self, value: Value) -> Expr:
        return Expr(self, value)

    # Instructions

    def op(self, name: str, type: Type, *operands: Any) -> Expr:
        """Any instruction by name: `op("Dot", f32, a, b)` or `op("cl.sqrt", f32, x)`."""
        if name not in INSTRUCTIONS:
            raise VerifyError(f"SPIR-V has no instruction {name!r}")
        values = [o.value if isinstance(o, Expr) else o for o in operands]
        check_types(name, type, values)
        known = simplify(name, type, values) if self.folds else None
        return self(known or self.place(Instruction(name, type, values)))

    def do(self, name: str, *operands: Any) -> Expr:
        """An instruction that has no result."""
        return self.op(name, void, *operands)

    def place(self, instruction: Instruction) -> Instruction:
        if self.block.terminated:
            self.block = self.new_block()
        if instruction.origin is None:
            instruction.origin = self.origin
        return self.block.append(instruction)

    def math(self, name: str, *operands: Any) -> Expr:
        """An OpenCL.std function whose operands and result all have one type."""
        unified = self.unify(*operands)
        return self.op(f"cl.{name}", unified[0].type, *unified)

    def math_pair(self, name: str, x: Expr) -> tuple[Expr, Expr]:
        """An OpenCL.std function such as `frexp`, which gives a second result through a pointer."""
        second = self.variable(x.type.with_scalar(i32) if name == "frexp" else x.type)
        return self.op(f"cl.{name}", x.type, x, second), second.load()

    def call(self, function: Function, *arguments: Any) -> Expr:
        if len(arguments) != len(function.parameters):
            count = len(function.parameters)
            raise VerifyError(f"{function.name} takes {count} arguments, not {len(arguments)}")
        passed = map(self.coerce, arguments, function.signature.parameters)
        return self.op("FunctionCall", function.type, function, *passed)

    # Values

    def constant(self, type: Type, number: Any) -> Expr:
        return self(constant(type, number))

    def undef(self, type: Type) -> Expr:
        return self(Undef(type))

    def coerce(self, value: Any, type: Type) -> Expr:
        """`value` as `type`: a Python number becomes a constant, and a scalar fills a vector."""
        value = self(value) if isinstance(value, Value) else value
        if not isinstance(value, Expr):
            return self.constant(type, value)
        if value.type is type:
            return value
        if isinstance(type, Vector) and value.type is type.element:
            return self.splat(value, type.count)
        raise VerifyError(f"expected {type}, got {value.type}; convert it with .to() or .bitcast()")

    def unify(self, *values: Any) -> list[Expr]:
        """The values in one type and sign, as an operator needs them."""
        typed = [value for value in values if isinstance(value, Expr)]
        if typed:
            type = max((value.type for value in typed), key=lambda type: type.lanes)
        else:
            type = f32 if any(isinstance(value, float) for value in values) else i32
        unsigned = any(value.is_unsigned for value in typed)
        return [Expr(self, self.coerce(value, type).value, unsigned) for value in values]

    def vector(self, *lanes: Any) -> Expr:
        """A vector of these scalars. One scalar stays a scalar."""
        parts = self.unify(*lanes)
        if len(parts) == 1:
            return parts[0]
        built = self.op("CompositeConstruct", vector(parts[0].type, len(parts)), *parts)
        return Expr(self, built.value, parts[0].is_unsigned)

    def splat(self, value: Expr, lanes: int) -> Expr:
        return self.vector(*[value] * lanes)

    def select(self, condition: Expr, chosen: Any, other: Any) -> Expr:
        chosen, other = self.unify(chosen, other)
        type = vector(chosen.type.scalar, max(chosen.type.lanes, condition.type.lanes))
        test = self.coerce(condition, type.with_scalar(boolean))
        result = self.op("Select", type, test, self.coerce(chosen, type), self.coerce(other, type))
        return Expr(self, result.value, chosen.is_unsigned)

    def pick(self, values: Sequence[Expr], index: Expr) -> Expr:
        """The value at a run-time index, by selects."""
        found = values[0]
        for position, value in enumerate(values[1:], 1):
            found = self.select(index == position, value, found)
        return found

    def min(self, value: Expr, limit: Any) -> Expr:
        """The smaller of the two. A NaN `value` gives `limit`."""
        return self.select(value < limit, value, limit)

    def max(self, value: Expr, limit: Any) -> Expr:
        """The larger of the two. A NaN `value` gives `limit`."""
        return self.select(value > limit, value, limit)

    def clamp(self, value: Expr, low: Any, high: Any) -> Expr:
        return self.min(self.max(value, low), high)

    def variable(self, type: Type, initial: Any = None, name: str = "") -> Expr:
        """A pointer to new private memory."""
        variable = Instruction("Variable", Pointer("Function", type), ["Function"], name)
        self.function.variables.append(variable)
        if initial is not None:
            self(variable).store(initial)
        return self(variable)

    def builtin(self, name: str, type: Type | None = None) -> Expr:
        """The value of a built-in variable. Most are three `size_t`s, which is the default."""
        type = type or vector(self.unit.size_type, 3)
        return self(self.unit.builtin_variable(name, type)).load()

    def global_id(self, axis: int) -> Expr:
        return self.builtin("GlobalInvocationId")[axis]

    # Images

    def read_image(
        self,
        image: Expr,
        coordinate: Expr,
        sampler: Any = None,
        scalar: Type = f32,
        level: Expr | tuple[Expr, Expr] | None = None,
    ) -> Expr:
        """`read_imagef`, or with `scalar=i32` the integer reads. `sampler` may be a literal.

        A mipmap's `level` is an integer without a sampler, and else a float or two gradients.
        """
        type = scalar if image_kind(image.type).depth else vector(scalar, 4)
        coordinate = self._padded(coordinate)
        if sampler is None:
            return self.op("ImageRead", type, image, coordinate, *self._at(level))
        state = Constant(types.sampler, sampler) if isinstance(sampler, Sampler) else sampler
        pair = self.op("SampledImage", types.sampled(image.type), image, state)
        options = self._at(self.constant(f32, 0) if level is None else level)
        colour = self.op("ImageSampleExplicitLod", vector(scalar, 4), pair, coordinate, *options)
        return colour[0] if type is scalar else colour

    def write_image(
        self, image: Expr, coordinate: Expr, colour: Expr, level: Expr | None = None
    ) -> None:
        self.do("ImageWrite", image, self._padded(coordinate), colour, *self._at(level))

    def _at(self, level: Expr | tuple[Expr, Expr] | None) -> list[Any]:
        """The image operands."""
        if isinstance(level, tuple):
            return [frozenset({"Grad"}), *map(self._padded, level)]
        return [] if level is None else [frozenset({"Lod"}), level]

    def _padded(self, coordinate: Expr) -> Expr:
        """OpenCL has no coordinate of three lanes."""
        return self.vector(*coordinate, 0) if coordinate.type.lanes == 3 else coordinate

    def image_size(self, image: Expr, level: Any = 0) -> Expr:
        """The size along each axis, the layers last."""
        kind = image_kind(image.type)
        if kind.dim == "Buffer" or kind.multisampled:
            return self.op("ImageQuerySize", vector(i32, kind.axes), image)
        return self.op("ImageQuerySizeLod", vector(i32, kind.axes), image, self.coerce(level, i32))

    # Control flow

    def new_block(self, name: str = "") -> Block:
        self.function.blocks.append(Block(name))
        return self.function.blocks[-1]

    def jump(self, target: Block) -> None:
        """Go to `target`, unless this block has already left."""
        if not self.block.terminated:
            self.do("Branch", target)

    def return_(self, value: Any = None) -> None:
        if value is None:
            self.do("Return")
        else:
            self.do("ReturnValue", self.coerce(value, self.function.type))

    def phi(self, incoming: Sequence[tuple[Value, Block]]) -> Expr:
        if len({value for value, _ in incoming}) == 1:
            return self(incoming[0][0])
        phi = Instruction("Phi", incoming[0][0].type)
        phi.set_incoming(incoming)
        return self(self.block.append(phi))

    @contextmanager
    def if_(self, condition: Expr) -> Iterator[Callable[[], None]]:
        """`with b.if_(c) as otherwise:` runs its body if `c`; what follows `otherwise()`, if not."""
        taken, other, merge = self.new_block(), self.new_block(), self.new_block()
        test = self.coerce(condition, boolean)
        self.do("SelectionMerge", merge, NO_FLAGS)
        self.do("BranchConditional", test, taken, other)
        self.block = taken
        arms = [other]

        def otherwise() -> None:
            self.jump(merge)
            self.block = arms.pop()

        yield otherwise
        if arms:
            otherwise()
        self.jump(merge)
        self.block = merge

    @contextmanager
    def loop(self, step: Callable[[], object] = lambda: None) -> Iterator[Loop]:
        """Repeat the body until it leaves. `step` emits what runs between two rounds."""
        header, body, latch, merge = (self.new_block() for _ in range(4))
        self.jump(header)
        self.block = header
        self.do("LoopMerge", merge, latch, NO_FLAGS)
        self.jump(body)
        self.block = body
        yield Loop(self, latch, merge)
        self.jump(latch)
        self.block = latch
        step()
        self.jump(header)
        self.block = merge

    @contextmanager
    def for_range(self, start: Any, stop: Any, step: int = 1) -> Iterator[Expr]:
        """`with b.for_range(0, n) as i:` counts as Python's `range` does."""
        first, last = self.unify(start, stop)
        counter = self.variable(first.type, first)
        with self.loop(lambda: counter.store(counter.load() + step)) as loop:
            index = Expr(self, counter.load().value, first.is_unsigned)
            loop.break_unless(index < last if step > 0 else index > last)
            yield index

    def match(self, selector: Expr, cases: Mapping[int, Case]) -> list[Expr]:
        """The results of the case that `selector` names, or of the last if it names none.

        A known selector emits that case alone, which is how generic code specialises.
        """
        *numbers, last = cases
        if selector.known is not None or not numbers:
            known = selector.known
            return list(cases[known if known is not None and known in cases else last]())
        blocks = {case: self.new_block() for case in dict.fromkeys(cases.values())}
        merge = self.new_block()
        self.do("SelectionMerge", merge, NO_FLAGS)
        if selector.type is boolean:
            self.do("BranchConditional", selector, blocks[cases[True]], blocks[cases[False]])
        else:
            targets = [operand for n in numbers for operand in (n, blocks[cases[n]])]
            self.do("Switch", selector, blocks[cases[last]], *targets)
        arms = []
        for case, block in blocks.items():
            self.block = block
            results = case()
            arms.append([(result.value, self.block) for result in results])
            self.jump(merge)
        self.block = merge
        return [self.phi(incoming) for incoming in zip(*arms, strict=True)]

    def either(self, condition: Expr, chosen: Callable[[], Any], other: Callable[[], Any]) -> Expr:
        """As `select`, but only one of the two runs. Both return a value, or both return None."""
        if not (callable(chosen) and callable(other)):
            raise VerifyError("`either` takes two functions; `select` chooses between two values")

        def case(emit: Callable[[], Any]) -> Case:
            return lambda: (
                [result] if (result := emit()) is not None and result.type is not void else []
            )

        results = self.match(condition, {True: case(chosen), False: case(other)})
        return results[0] if results else self.undef(void)

    def outline(
        self,
        key: Any,
        name: str,
        emit: Callable[..., Expr],
        *arguments: Expr,
        specialises: bool = True,
    ) -> Expr:
        """Call `emit(builder, *arguments)` through a function, shared by all with this key.

        Known arguments are not passed if it `specialises` the function on them.
        """
        fixed = {a.value for a in arguments if specialises and a.known is not None}
        passed = [argument for argument in arguments if argument.value not in fixed]
        key = (key, *(a.value if a.value in fixed else a.type for a in arguments))
        if key not in self.unit.helpers:
            helper = Function(void, [Parameter(argument.type) for argument in passed], name)
            inner, parameters = Builder(self.unit, helper), iter(helper.parameters)
            values = [a.value if a.value in fixed else next(parameters) for a in arguments]
            result = emit(inner, *map(inner, values))
            helper.type = result.type
            inner.return_(None if result.type is void else result)
            self.unit.functions.append(helper)
            self.unit.helpers[key] = helper
        return self.call(self.unit.helpers[key], *passed)


class Loop:
    """The ways out of one round of a loop."""

    def __init__(self, builder: Builder, latch: Block, merge: Block) -> None:
        self._builder, self._latch, self._merge = builder, latch, merge

    def break_(self) -> None:
        self._builder.jump(self._merge)

    def continue_(self) -> None:
        self._builder.jump(self._latch)

    def break_unless(self, condition: Expr) -> None:
        b = self._builder
        rest = b.new_block()
        b.do("BranchConditional", b.coerce(condition, boolean), rest, self._merge)
        b.block = rest
