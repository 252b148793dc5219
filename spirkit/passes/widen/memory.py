"""Loads and stores of all lanes at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_

from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Type, vector
from spirkit.ir.values import Value
from spirkit.passes.widen.forms import Form, Forms
from spirkit.passes.widen.shapes import (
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


class Memory:
    def __init__(self, forms: Forms) -> None:
        self.b, self.forms = forms.b, forms

    def load(self, pointer: Form, type: Type, *alignment: int) -> Form:
        """In the shape that `from_memory` gives."""
        if not fits_vectors(type):
            return self._gather(pointer, type, *alignment)
        word = word_for(type)
        held = word or type
        if pointer.shape == Run():
            places = self._chunk_pointers(pointer, held)
            chunks = [place.load(held.bits // 8).value for place in places]
        else:
            chunks = self._as_in_memory(self._gather(pointer, held, *alignment), held)
        if word is None:
            return Form.of(from_memory(type), *chunks)
        fields = (self.b(chunks[0]).unsigned >> type.bits * index for index in range(type.lanes))
        return Form.split(Form.of(Varying(), field.to(type.scalar)) for field in fields)

    def store(self, run: Form, stored: Form, type: Type) -> None:
        if not fits_vectors(type):
            for place, value in zip(*map(self.forms.separate, (run, stored)), strict=True):
                self.b(place).store(value)
            return
        word = word_for(type)
        if word and stored.shape != Packed():
            type, stored = word, self._as_words(stored, type, word)
        chunks = self._as_in_memory(stored, type)
        for place, chunk in zip(self._chunk_pointers(run, type), chunks, strict=True):
            place.store(chunk, type.bits // 8)

    def scratch(self, type: Type) -> Form:
        """A private place for each lane."""
        return Form.of(Run(), self.b.variable(Array(type, self.forms.lanes)).field(0))

    def by_number(self, form: Form, type: Type) -> Callable[[Expr], Expr]:
        """A way to get the value of a lane whose number is known only at run time."""
        match form.shape:
            case Uniform():
                return lambda _: self.forms.first(form)
            case Ramp(step):
                return lambda lane: self.forms.first(form) + lane.to(type) * step
            case Run():
                return self.forms.first(form).at
        spilled = self.scratch(type)
        self.store(spilled, form, type)
        return self.forms.first(spilled).__getitem__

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
        """The values of all lanes lie there, in one vector for each component of `type`."""
        lanes = self.forms.lanes
        start, chunk = self.forms.first(run).pointing_to(type.scalar), vector(type.scalar, lanes)
        return [start.at(index * lanes).pointing_to(chunk) for index in range(type.lanes)]
