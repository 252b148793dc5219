"""Loads and stores of all rows at once, where the rows of a lane lie side by side in memory.

Each lane moves several rows at once, and rounds of shuffles turn lanes into rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import and_

from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, boolean, vector
from spirkit.ir.values import Value
from spirkit.passes.widen.analyse.shapes import Slope, Varying, word_for
from spirkit.passes.widen.emit.forms import NOTHING, Form
from spirkit.passes.widen.emit.memory import Memory

_SHUFFLED_BITS = 128
"""Within so many, a processor interleaves two vectors with one instruction."""


class Crossing:
    """One access of the kernel, with its pointers in each row."""

    def __init__(self, memory: Memory, pointers: Sequence[Form], type: Type) -> None:
        self.memory, self.pointers, self.type = memory, pointers, type
        self.b, self.forms, self.word = memory.b, memory.forms, word_for(type) or type
        self.rows, self.alignment = len(pointers), type.bits // 8
        self.side = min(_SHUFFLED_BITS // self.word.bits, self.rows)
        """That of the squares which are transposed."""
        rises, falls = self._directions()
        self.rises, self.is_dense = rises, (rises | falls) & self._move_alike()

    def load(self) -> list[Form]:
        forms, side = self.forms, self.side

        def by_shuffles() -> Form:
            rows: list[Value] = []
            for places in self._squares():
                pieces = [each.load(self.alignment).value for each in places]
                rows += self._turned([forms.concatenated(pieces[n::side]) for n in range(side)])
            return Form.split(
                Form.of(Varying(), each) for each in self._in_order([*map(self.b, rows)])
            )

        def one_by_one() -> Form:
            kept = [self.memory.scratch(self.word) for _ in self.pointers]
            self._in_turns(kept, is_load=True)
            return Form.split(self.memory.load(each, self.word) for each in kept)

        rows = forms.either(self.is_dense, by_shuffles, one_by_one).components
        return [self.memory.taken_apart(each.values, self.type) for each in rows]

    def store(self, stored: Sequence[Form]) -> None:
        forms, side = self.forms, self.side
        words = [self.memory.as_words(each, self.type) for each in stored]

        def by_shuffles() -> Form:
            rows = [each.value for each in self._in_order([*map(forms.varying, words)])]
            for first, places in zip(range(0, self.rows, side), self._squares(), strict=True):
                turned = self._turned(rows[first : first + side])
                for lane, place in enumerate(places):
                    whole, start = turned[lane % side], lane - lane % side
                    place.store(
                        forms.shuffled(whole, whole, range(start, start + side)), self.alignment
                    )
            return NOTHING

        def one_by_one() -> Form:
            kept = [self.memory.scratch(self.word) for _ in self.pointers]
            for place, each in zip(kept, words, strict=True):
                self.memory.store(place, each, self.word)
            self._in_turns(kept, is_load=False)
            return NOTHING

        forms.either(self.is_dense, by_shuffles, one_by_one)

    def _directions(self) -> tuple[Expr, Expr]:
        """Whether each row's first lane lies right after that of the row before, or right before it."""
        b, size = self.b, self.word.bits // 8
        are_shared = len({each.components for each in self.pointers}) == 1
        starts = map(self.forms.first if are_shared else self.memory.first_address, self.pointers)
        first, *others = (b.op("ConvertPtrToU", b.unit.size_type, each) for each in starts)
        rises, falls = (
            reduce(and_, (each - first == n * step for n, each in enumerate(others, 1)))
            for step in (size, -size)
        )
        return rises, falls

    def _move_alike(self) -> Expr:
        """Whether the other lanes keep the distances of the first."""
        first, *others = indices = [each.components[0] for each in self.pointers]
        if len({*indices}) == 1 or not isinstance(first.shape, Slope):
            return self.b.constant(boolean, len({*indices}) == 1)
        return reduce(and_, (self.forms.step(each) == self.forms.step(first) for each in others))

    def _squares(self) -> list[list[Expr]]:
        """For each `side` rows, the place at which each lane has them."""
        lowest = self.b.select(self.rises, self.b.constant(self.b.unit.size_type, 0), 1 - self.rows)
        starts = [
            each.pointing_to(self.word).at(lowest) for each in self.memory.places(self.pointers[0])
        ]
        piece = vector(self.word, self.side)
        return [
            [each.at(n).pointing_to(piece) for each in starts]
            for n in range(0, self.rows, self.side)
        ]

    def _in_order(self, rows: list[Expr]) -> list[Expr]:
        return self.b.match(self.rises, {True: lambda: rows, False: lambda: rows[::-1]})

    def _turned(self, vectors: list[Value]) -> list[Value]:
        """Transposes each of the squares that these vectors hold side by side."""
        lanes, side, half = self.forms.lanes, self.side, self.side // 2
        low = [n - n % side + n % side // 2 + n % 2 * lanes for n in range(lanes)]
        picks = low, [n + half for n in low]
        for _ in range(side.bit_length() - 1):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [self.forms.shuffled(*pair, each) for pair in pairs for each in picks]
        return vectors

    def _in_turns(self, kept: Sequence[Form], is_load: bool) -> None:
        lookups = [self.memory.by_number(each, each.values[0].type) for each in self.pointers]
        with self.b.for_range(0, self.forms.lanes) as lane:
            for lookup, own in zip(lookups, kept, strict=True):
                shared, private = (
                    lookup(lane).pointing_to(self.word),
                    self.forms.first(own).at(lane),
                )
                source, target = (shared, private) if is_load else (private, shared)
                target.store(source.load(self.alignment), self.alignment)
