"""Values of the wide code, each in its shape, and conversions from one shape to another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, i8, vector
from spirkit.ir.values import Value
from spirkit.passes.widen.analyse.shapes import (
    Indexed,
    Packed,
    Ramp,
    Run,
    Separate,
    Shape,
    Slope,
    Split,
    Undefined,
    Uniform,
    Varying,
)


class Form(NamedTuple):
    """A value of the narrow code, for all lanes."""

    shape: Shape
    values: tuple[Value, ...] = ()
    """A `Packed`'s chunks, a `Separate`'s lanes, a `Varying`'s vector, or else the first lane.

    For an `Indexed`, that is the base. A `Slope` has its step after that.
    """
    components: tuple[Form, ...] = ()
    """A `Split`'s components, which it has in place of `values`, or an `Indexed`'s index."""

    @classmethod
    def of(cls, shape: Shape, *values: Value | Expr) -> Form:
        return cls(shape, tuple(each.value if isinstance(each, Expr) else each for each in values))

    @classmethod
    def split(cls, components: Iterable[Form]) -> Form:
        parts = tuple(components)
        return cls(Split(tuple(part.shape for part in parts)), (), parts)

    def all_values(self) -> list[Value]:
        return [*self.values, *(value for part in self.components for value in part.all_values())]

    def with_values(self, values: Iterator[Value]) -> Form:
        """The same shape with other values, of which it takes as many as `all_values` gives."""
        own = tuple(next(values) for _ in self.values)
        return Form(self.shape, own, tuple(each.with_values(values) for each in self.components))


NOTHING = Form(Undefined())
"""What an instruction without a result gives."""


class Forms:
    def __init__(self, b: Builder, lanes: int) -> None:
        self.b, self.lanes = b, lanes

    def types(self, shape: Shape, type: Type) -> list[Type]:
        """The types of the values that hold a `type` in any shape but `Split`."""
        match shape:
            case Packed() | Varying():
                return [vector(type.scalar, self.lanes)] * type.lanes
            case Separate():
                return [type] * self.lanes
            case Slope():
                return [type, type]
        return [type]

    def converted(self, form: Form, shape: Shape, type: Type) -> Form:
        """The value in another shape, which has to be one that `join` gives for its own."""
        match shape:
            case Split(components):
                parts = (self.component(form, index) for index in range(type.lanes))
                pairs = zip(parts, components, strict=True)
                return Form.split(self.converted(part, each, type.scalar) for part, each in pairs)
            case Packed():
                return Form.of(shape, *self.chunks(form, type.lanes))
            case Separate():
                return Form.of(shape, *self.separate(form))
            case Varying():
                return Form.of(shape, self.varying(form))
            case Slope():
                return Form.of(shape, self.first(form), self.step(form))
        return Form.of(shape, *form.values)

    def first(self, form: Form) -> Expr:
        """The first lane of what is uniform, a ramp or a run."""
        return self.b(form.values[0])

    def step(self, form: Form) -> Expr:
        """What an integer that is uniform, a ramp or a slope gains from one lane to the next."""
        if isinstance(form.shape, Slope):
            return self.b(form.values[1])
        step = form.shape.step if isinstance(form.shape, Ramp) else 0
        return self.b.constant(form.values[0].type, step)

    def varying(self, form: Form) -> Expr:
        """A scalar as a vector of lanes."""
        b = self.b
        match form.shape:
            case Uniform():
                return b.splat(self.first(form), self.lanes)
            case Ramp(step):
                return b.splat(self.first(form), self.lanes) + [step * n for n in range(self.lanes)]
            case Slope():
                firsts, steps = (b.splat(b(each), self.lanes) for each in form.values)
                return firsts + steps * [*range(self.lanes)]
            case Separate():
                return b.vector(*map(b, form.values))
        return b(form.values[0])

    def component(self, form: Form, index: int) -> Form:
        match form.shape:
            case Split():
                return form.components[index]
            case Packed():
                chunks = form.values
                wanted = range(index, 2 * self.lanes, len(chunks))
                pairs = zip(chunks[::2], chunks[1::2], strict=True)
                pieces = [self.shuffled(left, right, wanted) for left, right in pairs]
                return Form.of(Varying(), self.concatenated(pieces))
        return Form.of(form.shape, *(self.b(value)[index] for value in form.values))

    def chunks(self, form: Form, count: int) -> Sequence[Value]:
        """A vector of two or four components, as `Packed` holds it."""
        share = self.lanes // count
        spans = [range(start, start + share) for start in range(0, self.lanes, share)]
        match form.shape:
            case Packed():
                return form.values
            case Uniform():
                (value,) = form.values
                return [self.shuffled(value, value, [*range(count)] * share)] * count
            case Separate():
                return [self.concatenated([form.values[lane] for lane in span]) for span in spans]
        if len(set(form.components)) == 1:  # As in a grey pixel, one shuffle does for each chunk.
            whole = self.varying(form.components[0]).value
            return [self.shuffled(whole, whole, sorted([*span] * count)) for span in spans]
        rows = [self.varying(part).value for part in form.components]
        return [self._interleave(rows, span) for span in spans]

    def separate(self, form: Form) -> Sequence[Value]:
        """The value of each lane."""
        b, lanes = self.b, range(self.lanes)
        match form.shape:
            case Uniform():
                return form.values * self.lanes
            case Ramp() | Slope():
                return [(self.first(form) + self.step(form) * lane).value for lane in lanes]
            case Run():
                return [self.address(form, lane).value for lane in lanes]
            case Indexed():
                indices = map(b, self.separate(form.components[0]))
                return [self.address(form, *pair).value for pair in enumerate(indices)]
            case Varying():
                return [lane.value for lane in b(form.values[0])]
            case Split():
                columns = zip(*map(self.separate, form.components), strict=True)
                return [b.vector(*map(b, column)).value for column in columns]
            case Packed():
                count = len(form.values)
                spans = [range(start, start + count) for start in range(0, self.lanes, count)]
                return [
                    self.shuffled(chunk, chunk, span) for chunk in form.values for span in spans
                ]
        return form.values

    def address(self, pointer: Form, lane: int | Expr, index: Expr | None = None) -> Expr:
        """One lane's address. It promises nothing of bounds, as the first lane may be off."""
        b, shape, base = self.b, pointer.shape, self.first(pointer)
        assert isinstance(shape, Run | Indexed)
        size = b.unit.size_type
        offset = (b.constant(size, lane) if isinstance(lane, int) else lane.to(size)) * shape.step
        if isinstance(shape, Indexed) and index is not None:
            offset += (index.signed if shape.is_signed else index.unsigned).to(size) * shape.scale
        if offset.known == 0:
            return base
        start = base.pointing_to(i8)
        return b.op("PtrAccessChain", start.type, start, offset).bitcast(base.type)

    def either(self, test: Expr, one: Callable[[], Form], other: Callable[[], Form]) -> Form:
        """Branches between two ways to a value in one shape."""
        made: list[Form] = []

        def values(way: Callable[[], Form]) -> list[Expr]:
            made.append(way())
            return [*map(self.b, made[-1].all_values())]

        joined = self.b.match(test, {True: partial(values, one), False: partial(values, other)})
        return made[0].with_values(each.value for each in joined)

    def picked(self, vectors: Sequence[Value], wanted: Sequence[int]) -> Value:
        """The components at these positions, counted through all the vectors in turn."""
        sources = sorted({each // self.lanes for each in wanted})
        found, held = vectors[sources[0]], [each % self.lanes for each in wanted]
        for source in sources[1:] or sources:
            pairs = zip(wanted, held, strict=True)
            lanes = [
                self.lanes + n % self.lanes if n // self.lanes == source else h for n, h in pairs
            ]
            found, held = self.shuffled(found, vectors[source], lanes), [*range(self.lanes)]
        return found

    def shuffled(self, left: Value, right: Value, wanted: Iterable[int]) -> Value:
        indices = list(wanted)
        type = vector(left.type.scalar, len(indices))
        return self.b.op("VectorShuffle", type, left, right, *indices).value

    def concatenated(self, values: Sequence[Value]) -> Value:
        while len(values) > 1:
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [
                self.shuffled(left, right, range(2 * left.type.lanes)) for left, right in pairs
            ]
        return values[0]

    def _interleave(self, rows: list[Value], span: range) -> Value:
        """The lanes in `span` of two or four components, lane after lane."""
        in_turns = [lane + source for lane in span for source in (0, self.lanes)]
        pairs = zip(rows[::2], rows[1::2], strict=True)
        halves = [self.shuffled(left, right, in_turns) for left, right in pairs]
        if len(halves) == 1:
            return halves[0]
        middle = self.lanes // 2
        offsets = (0, 1, middle, middle + 1)
        two_by_two = (start + offset for start in range(0, middle, 2) for offset in offsets)
        return self.shuffled(halves[0], halves[1], two_by_two)
