"""Loads and stores of all lanes at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_

from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Int, Type, boolean, vector
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Value
from spirkit.passes.widen.analyse.shapes import (
    Indexed,
    Packed,
    Ramp,
    Run,
    Separate,
    Uniform,
    Varying,
    fits_vectors,
    from_memory,
    word_for,
)
from spirkit.passes.widen.emit.forms import NOTHING, Form, Forms
from spirkit.passes.widen.emit.masks import in_all_lanes
from spirkit.passes.widen.emit.windows import load_nearby, may_be_close

_STREAMING, _STREAMED_BYTES = frozenset({"Aligned", "Nontemporal"}), 16


class Memory:
    def __init__(self, forms: Forms, window: int) -> None:
        self.b, self.forms, self.window = forms.b, forms, window

    def is_run(self, pointer: Form, type: Type) -> Expr:
        """Whether the lanes' values lie side by side there, so that they can move as vectors."""
        b, shape, forms = self.b, pointer.shape, self.forms
        size = type.bits * type.lanes // 8 if fits_vectors(type) else None
        if not isinstance(shape, Indexed) or not shape.trend:
            return b.constant(boolean, shape == Run(size or 0))
        if shape.scale + shape.step != size:
            return b.constant(boolean, False)
        (index,), first = pointer.components, self._first_index(pointer)
        rises = first < first + (forms.lanes - 1)
        if index.shape == Ramp(1):
            is_small = storage_of(pointer.values[0].type) in ("Workgroup", "Function")
            return rises | (is_small and first.type.bits >= 32)  # No valid index wraps there.
        return rises & in_all_lanes(forms.varying(index) == forms.varying(Form.of(Ramp(1), first)))

    def load(self, pointer: Form, type: Type, *alignment: int, width: Value | None = None) -> Form:
        """Loads in the shape that `from_memory` gives. `width` is that of the image, if any."""
        if not fits_vectors(type):
            return self._gather(pointer, type, *alignment)
        held = word_for(type) or type

        def as_vectors() -> Form:
            places = self._chunk_pointers(pointer, held)
            return Form.of(Packed(), *(place.load(type.bits // 8) for place in places))

        def gathered() -> Form:
            lanes = self._gather(pointer, held, *alignment)
            return Form.of(Packed(), *self._as_in_memory(lanes, held))

        if width and may_be_close(pointer.shape, type, self.window):
            return self._from_windows(pointer, type, width)[0]
        chunks = self.forms.either(self.is_run(pointer, type), as_vectors, gathered).values
        return self._taken_apart(chunks, type)

    def load_twins(
        self, first: Form, x: Form, distance: Form, type: Type, width: Value
    ) -> Sequence[Form]:
        """Loads each lane's texel, and the one `distance` behind it, with one access.

        A texel that is its own twin is loaded with the one before it, unless it starts its row.
        """
        b, forms, word = self.b, self.forms, Int(type.bits * type.lanes)
        if may_be_close(first.shape, type, self.window):
            return self._from_windows(first, type, width, forms.varying(distance))
        is_alone, starts_row = forms.varying(distance) == 0, forms.varying(x) == 0
        is_late, index = is_alone & ~starts_row, forms.varying(first.components[0])
        start = first._replace(
            components=(Form.of(Varying(), index - is_late.to(index.type.scalar)),)
        )
        pairs = forms.varying(self._gather(start, Int(2 * word.bits), type.bits // 8)).unsigned
        left, right = pairs.to(word), (pairs >> word.bits).to(word)
        twins = b.select(is_late, right, left), b.select(is_alone & starts_row, left, right)
        held = vector(word_for(type) or type, forms.lanes)
        return [self._taken_apart([each.bitcast(held).value], type) for each in twins]

    def _from_windows(self, pointer: Form, type: Type, width: Value, *further: Expr) -> list[Form]:
        row = self.forms.first(pointer).pointing_to(word_for(type) or type)
        x = self.forms.varying(pointer.components[0])
        taps = [x, *(x + each.to(x.type.scalar) for each in further)]
        found = load_nearby(row, taps, self.b(width), self.window)
        return [self._taken_apart([each.value], type) for each in found]

    def _taken_apart(self, chunks: Sequence[Value], type: Type) -> Form:
        """What was loaded, in its shape. A small vector came as one word for each lane."""
        if word_for(type) is None:
            return Form.of(from_memory(type), *chunks)
        fields = (self.b(chunks[0]).unsigned >> type.bits * index for index in range(type.lanes))
        return Form.split(Form.of(Varying(), field.to(type.scalar)) for field in fields)

    def store(
        self, pointer: Form, stored: Form, type: Type, *alignment: int, streams: bool = False
    ) -> None:
        """With `streams`, the store goes past the cache if the alignment allows it."""

        def as_vectors() -> Form:
            held, form, word = type, stored, word_for(type)
            if word and stored.shape != Packed():
                held, form = word, self._as_words(stored, type, word)
            chunks = self._as_in_memory(form, held)
            for place, chunk in zip(self._chunk_pointers(pointer, held), chunks, strict=True):
                if streams and type.bits * type.lanes == 8 * _STREAMED_BYTES:
                    self.b.do("Store", place, chunk, _STREAMING, _STREAMED_BYTES)
                else:
                    place.store(chunk, type.bits // 8)
            return NOTHING

        def scattered() -> Form:
            for place, value in zip(*map(self.forms.separate, (pointer, stored)), strict=True):
                self.b(place).store(value, *alignment)
            return NOTHING

        self.forms.either(self.is_run(pointer, type), as_vectors, scattered)

    def scratch(self, type: Type) -> Form:
        """A private place for each lane."""
        size = layout(type, self.b.unit.size_type.width).size
        return Form.of(Run(size), self.b.variable(Array(type, self.forms.lanes)).field(0))

    def by_number(self, form: Form, type: Type) -> Callable[[Expr], Expr]:
        """A way to get the value of a lane whose number is known only at run time."""
        match form.shape:
            case Uniform():
                return lambda _: self.forms.first(form)
            case Ramp(step):
                return lambda lane: self.forms.first(form) + lane.to(type) * step
            case Run():
                return partial(self.forms.address, form)
            case Indexed():
                indices = self.forms.varying(form.components[0])
                index = self.by_number(Form.of(Varying(), indices), indices.type.scalar)
                return lambda lane: self.forms.address(form, lane, index(lane))
        spilled = self.scratch(type)
        self.store(spilled, form, type)
        return lambda lane: self.forms.first(spilled)[lane]

    def first_address(self, pointer: Form) -> Expr:
        index = self._first_index(pointer) if pointer.components else None
        return self.forms.address(pointer, 0, index)

    def _first_index(self, pointer: Form) -> Expr:
        (index,), forms = pointer.components, self.forms
        first = forms.first(index) if isinstance(index.shape, Ramp) else forms.varying(index)[0]
        is_signed = isinstance(pointer.shape, Indexed) and pointer.shape.is_signed
        return first if is_signed else first.unsigned

    def _gather(self, pointer: Form, held: Type, *alignment: int) -> Form:
        places = (self.b(each).pointing_to(held) for each in self.forms.separate(pointer))
        return Form.of(Separate(), *(place.load(*alignment) for place in places))

    def _as_words(self, form: Form, type: Type, word: Type) -> Form:
        parts = [self.forms.component(form, index) for index in range(type.lanes)]
        fields = (self.forms.varying(part).unsigned.to(word) for part in parts)
        shifted = (field << type.bits * index for index, field in enumerate(fields))
        return Form.of(Varying(), reduce(or_, shifted))

    def _as_in_memory(self, form: Form, type: Type) -> list[Value]:
        if type.lanes == 1:
            return [self.forms.varying(form).value]
        return list(self.forms.chunks(form, type.lanes))

    def _chunk_pointers(self, run: Form, type: Type) -> list[Expr]:
        """The addresses of the vectors that hold a run: one for each component of `type`."""
        lanes = self.forms.lanes
        start, chunk = self.first_address(run).pointing_to(type.scalar), vector(type.scalar, lanes)
        return [start.at(index * lanes).pointing_to(chunk) for index in range(type.lanes)]
