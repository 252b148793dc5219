"""The forms in which wide code holds a value for all its lanes, and conversions between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import vector
from spirkit.ir.values import Value


@dataclass(frozen=True)
class Uniform:
    """The same in every lane."""

    value: Value


@dataclass(frozen=True)
class Ramp:
    """An integer that grows by `step` from each lane to the next, wrapping as integers do."""

    first: Value
    step: int


@dataclass(frozen=True)
class Varying:
    """A scalar, as a vector with a component for each lane."""

    value: Value
    near_ramp: bool = False
    """A float that is probably the work-item's x plus something uniform."""


@dataclass(frozen=True)
class Split:
    """A vector, as the form of each component."""

    components: tuple[Form, ...]


@dataclass(frozen=True)
class Packed:
    """A vector of n components as it lies in memory, lane after lane, cut into n vectors."""

    chunks: tuple[Value, ...]


@dataclass(frozen=True)
class Run:
    """Pointers to consecutive elements."""

    first: Value


@dataclass(frozen=True)
class Separate:
    """One value for each lane: what any value can fall back on."""

    values: tuple[Value, ...]


Form = Uniform | Ramp | Varying | Split | Packed | Run | Separate


class Forms:
    def __init__(self, b: Builder, lanes: int) -> None:
        self.b, self.lanes = b, lanes

    def shuffle(self, left: Value, right: Value, picks: Iterable[int]) -> Value:
        chosen = list(picks)
        return self.b.op(
            "VectorShuffle", vector(left.type.scalar, len(chosen)), left, right, *chosen
        ).value

    def concatenate(self, values: Sequence[Value]) -> Value:
        while len(values) > 1:
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [self.shuffle(x, y, range(2 * x.type.lanes)) for x, y in pairs]
        return values[0]

    def varying(self, form: Form) -> Expr:
        """A scalar as a vector of lanes."""
        b = self.b
        match form:
            case Uniform(value):
                return b.splat(b(value), self.lanes)
            case Ramp(first, step):
                return b.splat(b(first), self.lanes) + [step * lane for lane in range(self.lanes)]
            case Separate(values):
                return b.vector(*map(b, values))
        assert isinstance(form, Varying)
        return b(form.value)

    def component(self, form: Form, index: int) -> Form:
        match form:
            case Uniform(value):
                return Uniform(self.b(value)[index].value)
            case Split(components):
                return components[index]
            case Separate(values):
                return Separate(tuple(self.b(value)[index].value for value in values))
        assert isinstance(form, Packed)
        chunks, picks = form.chunks, range(index, 2 * self.lanes, len(form.chunks))
        pairs = zip(chunks[::2], chunks[1::2], strict=True)
        return Varying(self.concatenate([self.shuffle(x, y, picks) for x, y in pairs]))

    def packed(self, form: Form, count: int) -> Sequence[Value]:
        """A vector of two or four components as its chunks."""
        lanes, share = self.lanes, self.lanes // count
        match form:
            case Packed(chunks):
                return chunks
            case Uniform(value):
                return [self.shuffle(value, value, list(range(count)) * share)] * count
            case Separate(values):
                return [self.concatenate(values[i : i + share]) for i in range(0, lanes, share)]
        assert isinstance(form, Split)
        spans = [range(start, start + share) for start in range(0, lanes, share)]
        if len(set(form.components)) == 1:
            whole = self.varying(form.components[0]).value
            return [self.shuffle(whole, whole, sorted([*span] * count)) for span in spans]
        rows = [self.varying(component).value for component in form.components]
        return [self._interleave(rows, span) for span in spans]

    def _interleave(self, rows: list[Value], span: range) -> Value:
        picks = [lane + source for lane in span for source in (0, self.lanes)]
        pairs = [self.shuffle(x, y, picks) for x, y in zip(rows[::2], rows[1::2], strict=True)]
        if len(pairs) == 1:
            return pairs[0]
        half = self.lanes // 2
        return self.shuffle(
            pairs[0], pairs[1], (i + k for i in range(0, half, 2) for k in (0, 1, half, half + 1))
        )

    def separate(self, form: Form) -> Sequence[Value]:
        b, lanes = self.b, range(self.lanes)
        match form:
            case Uniform(value):
                return [value] * self.lanes
            case Ramp(first, step):
                return [(b(first) + step * lane).value for lane in lanes]
            case Run(first):
                return [b(first).at(lane).value for lane in lanes]
            case Varying(value):
                return [lane.value for lane in b(value)]
            case Split(components):
                columns = zip(*map(self.separate, components), strict=True)
                return [b.vector(*map(b, column)).value for column in columns]
            case Packed(chunks):
                count = len(chunks)
                starts = range(0, self.lanes, count)
                return [self.shuffle(c, c, range(i, i + count)) for c in chunks for i in starts]
        return form.values
