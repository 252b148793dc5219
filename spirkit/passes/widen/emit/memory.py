"""Loads and stores of all lanes at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_

from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Int, Type, boolean, i8, vector
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Value
from spirkit.passes.widen.analyse.shapes import (
    Indexed,
    Packed,
    Ramp,
    Run,
    Separate,
    Slope,
    Trend,
    Uniform,
    Varying,
    fits_vectors,
    from_memory,
    stride,
    word_for,
)
from spirkit.passes.widen.emit.forms import NOTHING, Form, Forms
from spirkit.passes.widen.emit.masks import in_all_lanes
from spirkit.passes.widen.emit.windows import load_nearby, may_be_close
from spirkit.passes.widen.request import Request

_LONGEST_STRIDE = 8
"""In elements. Further apart, a gather is quicker than picking from whole vectors."""
_STREAMING, _STREAMED_BYTES = frozenset({"Aligned", "Nontemporal"}), 16


class Memory:
    """Each lane's place has to be valid, so an access under a mask comes here only if all are on."""

    def __init__(self, forms: Forms, request: Request) -> None:
        self.b, self.forms = forms.b, forms
        self.window, self.is_small = request.window, request.is_small
        self.least_trend = Trend.POSITIONAL if request.is_for_a_trial else Trend.SMOOTH
        """Indices with this are tested for being neighbours. Each test adds to the driver's build."""

    def is_run(self, pointer: Form, type: Type) -> Expr:
        """Whether the lanes' values lie side by side there, so that they can move as vectors."""
        b, shape, forms = self.b, pointer.shape, self.forms
        size = type.bits * type.lanes // 8 if fits_vectors(type) else None
        if stride(shape):
            return self._keeps_its_stride(pointer) & (stride(shape) == size)
        if not isinstance(shape, Indexed) or shape.trend < self.least_trend or not size:
            return b.constant(boolean, False)
        (index,) = pointer.components
        step, largest = (
            (size - shape.step) // (shape.scale or 1),
            1 << index.values[0].type.bits - 1,
        )
        if step * shape.scale + shape.step != size or not 0 < step * forms.lanes < largest:
            return b.constant(boolean, False)
        first, indices = self._first_index(pointer), forms.varying(index)
        rises = first < first + step * (forms.lanes - 1)
        return rises & in_all_lanes(indices == forms.varying(Form.of(Ramp(step), first)))

    def _keeps_its_stride(self, pointer: Form) -> Expr:
        if not isinstance(pointer.shape, Indexed) or self._cannot_wrap(pointer):
            return self.b.constant(boolean, True)
        first, span = self._first_index(pointer), pointer.shape.slope * (self.forms.lanes - 1)
        if first.type.bits < 32 and abs(span) >> first.type.bits - 1:
            return self.b.constant(boolean, False)
        return first < first + span if span > 0 else first > first + span

    def _cannot_wrap(self, pointer: Form) -> bool:
        """An index that wraps would leave small memory."""
        is_own = storage_of(pointer.values[0].type) in ("Workgroup", "Function")
        return (self.is_small or is_own) and pointer.components[0].values[0].type.bits >= 32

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
        steps, rest = divmod(8 * stride(pointer.shape), held.bits)
        if held.lanes == 1 and not rest and steps not in (0, 1) and abs(steps) <= _LONGEST_STRIDE:
            with_gaps = partial(self._load_with_gaps, pointer, held, steps, type.bits // 8)
            loaded = self.forms.either(self._keeps_its_stride(pointer), with_gaps, gathered)
        else:
            loaded = self.forms.either(self.is_run(pointer, type), as_vectors, gathered)
        return self.taken_apart(loaded.values, type)

    def load_packed(self, pointer: Form, type: Type, *alignment: int) -> Form:
        """Small vectors as they lie in memory, and not taken apart."""
        word, lanes = word_for(type), self.forms.lanes
        assert word

        def as_vectors() -> Form:
            places = self._chunk_pointers(pointer, type)
            return Form.of(Packed(), *(place.load(type.bits // 8) for place in places))

        def gathered() -> Form:
            words = self.forms.separate(self._gather(pointer, word, *alignment or [type.bits // 8]))
            share, chunk = lanes // type.lanes, vector(type.scalar, lanes)
            parts = (
                self.b.vector(*map(self.b, words[n : n + share])) for n in range(0, lanes, share)
            )
            return Form.of(Packed(), *(each.bitcast(chunk) for each in parts))

        return self.forms.either(self.is_run(pointer, type), as_vectors, gathered)

    def _load_with_gaps(self, pointer: Form, type: Type, steps: int, alignment: int) -> Form:
        """Loads all that lies between the first lane's element and the last, and picks from it."""
        lanes, first = self.forms.lanes, self.first_address(pointer).pointing_to(type)
        wanted = [steps * lane for lane in range(lanes)]
        low, last = min(wanted), max(wanted) - (lanes - 1)
        starts = [*range(low, last, lanes), last]
        chunks = [first.at(at).pointing_to(vector(type, lanes)).load(alignment) for at in starts]
        positions = [n - low if n < last else n - last + lanes * (len(starts) - 1) for n in wanted]
        return Form.of(Packed(), self.forms.picked([each.value for each in chunks], positions))

    def store_interleaved(self, pointer: Form, elements: Sequence[Expr]) -> None:
        """Each lane stores its part of all these vectors side by side, right after the one before."""
        lanes, alignment = self.forms.lanes, elements[0].type.bits // 8
        words = [each.bitcast(vector(Int(each.type.bits), lanes)).unsigned for each in elements]
        while len(words) % 2 == 0 and (bits := words[0].type.bits) < 32:  # Shifts beat shuffles.
            words = [each.to(Int(2 * bits)) for each in words]
            words = [low | high << bits for low, high in zip(words[::2], words[1::2], strict=True)]
        count, first = len(words), self.first_address(pointer).pointing_to(words[0].type.scalar)
        for start in range(0, count * lanes, lanes):
            wanted = [n % count * lanes + n // count for n in range(start, start + lanes)]
            chunk = self.forms.picked([each.value for each in words], wanted)
            first.at(start).pointing_to(chunk.type).store(chunk, alignment)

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
        return [self.taken_apart([each.bitcast(held).value], type) for each in twins]

    def _from_windows(self, pointer: Form, type: Type, width: Value, *further: Expr) -> list[Form]:
        row = self.forms.first(pointer).pointing_to(word_for(type) or type)
        x = self.forms.varying(pointer.components[0])
        taps = [x, *(x + each.to(x.type.scalar) for each in further)]
        found = load_nearby(row, taps, self.b(width), self.window)
        return [self.taken_apart([each.value], type) for each in found]

    def taken_apart(self, chunks: Sequence[Value], type: Type) -> Form:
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
                held, form = word, self.as_words(stored, type)
            chunks = self._as_in_memory(form, held)
            for place, chunk in zip(self._chunk_pointers(pointer, held), chunks, strict=True):
                if streams and type.bits * type.lanes == 8 * _STREAMED_BYTES:
                    self.b.do("Store", place, chunk, _STREAMING, _STREAMED_BYTES)
                else:
                    place.store(chunk, type.bits // 8)
            return NOTHING

        def scattered() -> Form:
            for place, value in zip(self.places(pointer), self.forms.separate(stored), strict=True):
                place.store(value, *alignment)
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
            case Ramp() | Slope():
                return lambda lane: self.forms.first(form) + lane.to(type) * self.forms.step(form)
            case Run():
                return partial(self.forms.address, form)
            case Indexed():
                (indices,) = form.components
                index = self.by_number(indices, indices.values[0].type.scalar)
                return lambda lane: self.forms.address(form, lane, index(lane))
        spilled = self.scratch(type)
        self.store(spilled, form, type)
        return lambda lane: self.forms.first(spilled)[lane]

    def first_address(self, pointer: Form) -> Expr:
        index = self._first_index(pointer) if pointer.components else None
        return self.forms.address(pointer, 0, index)

    def _first_index(self, pointer: Form) -> Expr:
        (index,), forms = pointer.components, self.forms
        first = (
            forms.first(index) if isinstance(index.shape, Ramp | Slope) else forms.varying(index)[0]
        )
        is_signed = isinstance(pointer.shape, Indexed) and pointer.shape.is_signed
        return first if is_signed else first.unsigned

    def _gather(self, pointer: Form, held: Type, *alignment: int) -> Form:
        places = (each.pointing_to(held) for each in self.places(pointer))
        return Form.of(Separate(), *(place.load(*alignment) for place in places))

    def places(self, pointer: Form) -> list[Expr]:
        """Where it can, each is the first plus a distance, which a loop then computes only once."""
        b, shape = self.b, pointer.shape
        is_even = isinstance(shape, Indexed) and isinstance(
            pointer.components[0].shape, Ramp | Slope
        )
        if not isinstance(shape, Indexed) or not is_even or not self._cannot_wrap(pointer):
            return [*map(b, self.forms.separate(pointer))]
        first = self.first_address(pointer)
        step = (
            self.forms.step(pointer.components[0]).to(b.unit.size_type) * shape.scale + shape.step
        )
        places = (first.pointing_to(i8).at(step * lane) for lane in range(self.forms.lanes))
        return [each.bitcast(first.type) for each in places]

    def as_words(self, form: Form, type: Type) -> Form:
        """Each lane's small vector as one integer. A scalar stays as it is."""
        if not (word := word_for(type)):
            return form
        if form.shape == Packed():
            part = vector(word, self.forms.lanes // type.lanes)
            pieces = [self.b(each).bitcast(part).value for each in form.values]
            return Form.of(Varying(), self.forms.concatenated(pieces))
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
