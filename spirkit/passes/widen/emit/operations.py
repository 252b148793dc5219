"""Emits one instruction as wide code, by the method that the analysis found for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import starmap
from operator import add, and_, or_
from typing import NamedTuple

from spirkit.analysis.pointers import root
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, vector, void
from spirkit.ir.values import ROUNDING_DECORATIONS, Instruction, Undef, Value
from spirkit.passes.widen.analyse.rules import CLAMPS, Method, Step
from spirkit.passes.widen.analyse.shapes import (
    Indexed,
    Packed,
    Pick,
    Ramp,
    Run,
    Slope,
    Trend,
    Undefined,
    Uniform,
    Varying,
    picks,
    word_for,
)
from spirkit.passes.widen.emit.crossings import Crossing
from spirkit.passes.widen.emit.forms import NOTHING, Form, Forms
from spirkit.passes.widen.emit.guards import Guards
from spirkit.passes.widen.emit.masks import each_lane_of, first_lane_of, in_all_lanes, in_any_lane
from spirkit.passes.widen.emit.memory import Memory
from spirkit.passes.widen.request import Request

_COMBINED_BY = {"Dot": add, "Any": or_, "All": and_}


class Operation(NamedTuple):
    """An instruction of the narrow code, or one component of it."""

    old: Instruction
    type: Type
    step: Step
    operands: Sequence[Form]
    """The forms of the operands that are values, without the literals."""
    mask: Form | None = None
    is_own: bool = False
    """Whether it accesses a variable of which each lane has a part to itself."""


class Operations:
    def __init__(self, forms: Forms, guards: Guards, request: Request) -> None:
        self.b, self.forms, self.guards, self.request = forms.b, forms, guards, request
        self.memory = Memory(forms, request)
        self._made: dict[object, Form] = {}
        self._second_twins: dict[tuple[Form, Form], Form] = {}

    def emit_all(self, rows: Sequence[Operation]) -> list[Form]:
        """Emits one instruction for each of its rows."""
        self._made = {}
        return [self._shared(self.emit, each) for each in rows]

    def cross(self, rows: Sequence[Operation]) -> list[Form]:
        """Emits a load or a store for all its rows at once."""
        old, pointers = rows[0].old, [each.operands[0] for each in rows]
        crossing = Crossing(self.memory, pointers, old.operands[0].type.pointee)
        if old.op == "Load":
            return crossing.load()
        crossing.store([each.operands[1] for each in rows])
        return [NOTHING]

    def _shared(self, make: Callable[..., Form], *arguments: object) -> Form:
        """Rows, and components such as a grey pixel's, compute once what they have in common."""
        if (make, arguments) not in self._made:
            self._made[make, arguments] = make(*arguments)
        return self._made[make, arguments]

    def _component(self, form: Form, index: int) -> Form:
        return self._shared(self.forms.component, form, index)

    def emit(self, operation: Operation) -> Form:
        return _EMITTERS[operation.step.method](self, operation)

    def _again(self, old: Instruction, type: Type, values: Sequence[Value | Expr]) -> Expr:
        """The instruction on other values, with its literals and its rounding."""
        given = (each.value if isinstance(each, Expr) else each for each in values)
        operands = [next(given) if isinstance(each, Value) else each for each in old.operands]
        kept = tuple(each for each in old.decorations if each[0] in ROUNDING_DECORATIONS)
        if not kept:
            return self.b.op(old.op, type, *operands)
        copy = old.copy(operands, type)
        copy.decorations = kept
        return self.b(self.b.place(copy))

    def _again_on_vectors(self, old: Instruction, vectors: Sequence[Expr]) -> Expr:
        return self._again(old, vector(old.type.scalar, self.forms.lanes), vectors)

    # Arithmetic

    def _on_first_lane(self, operation: Operation) -> Form:
        old, type, step, operands, *_ = operation
        firsts = [self.forms.first(each) for each in operands]
        return Form.of(step.shape, self._again(old, type, firsts))

    def _by_lane(self, operation: Operation) -> Form:
        old, type, step, operands, *_ = operation
        lanes = zip(*map(self.forms.separate, operands), strict=True)
        return Form.of(step.shape, *(self._again(old, type, lane) for lane in lanes))

    def _on_vectors(self, operation: Operation) -> Form:
        vectors = [self.forms.varying(each) for each in operation.operands]
        return Form.of(operation.step.shape, self._again_on_vectors(operation.old, vectors))

    def _vector_operands(self, operation: Operation) -> list[Form]:
        """A select's one condition serves all components."""
        first, *others = operation.operands
        if operation.old.operands[0].type.lanes == 1:
            first = Form.split([first] * operation.type.lanes)
        return [first, *others]

    def _on_chunks(self, operation: Operation) -> Form:
        operands, count = self._vector_operands(operation), operation.type.lanes
        rows = zip(*(self.forms.chunks(each, count) for each in operands), strict=True)
        chunks = (self._again_on_vectors(operation.old, [*map(self.b, row)]) for row in rows)
        return Form.of(Packed(), *chunks)

    def _by_component(self, operation: Operation) -> Form:
        old, type, step, *_ = operation
        operands = self._vector_operands(operation)

        def part(index: int, step: Step) -> Form:
            column = tuple(self._component(each, index) for each in operands)
            return self._shared(self.emit, Operation(old, type.scalar, step, column))

        return Form.split(starmap(part, enumerate(step.components)))

    def _reduce(self, operation: Operation) -> Form:
        old, forms = operation.old, self.forms

        def term(index: int) -> Expr:
            factors = [forms.varying(forms.component(each, index)) for each in operation.operands]
            return factors[0] * factors[1] if old.op == "Dot" else factors[0]

        terms = map(term, range(old.operands[0].type.lanes))
        return Form.of(Varying(), reduce(_COMBINED_BY[old.op], terms))

    def _rearrange(self, operation: Operation) -> Form:
        def picked(pick: Pick) -> Form:
            if pick is None:
                return Form.of(Undefined(), Undef(operation.type.scalar))
            position, index = pick
            whole = operation.operands[position]
            return whole if index is None else self._component(whole, index)

        parts = [picked(pick) for pick in picks(operation.old) or ()]
        return Form.split(parts) if len(parts) > 1 else parts[0]

    # Ramps

    def _on_slopes(self, operation: Operation) -> Form:
        """A sum's step is the sum of the steps, and a product's has the uniform factor itself."""
        old, type, step, operands, *_ = operation
        is_product = old.op in ("IMul", "ShiftLeftLogical")
        firsts = [self.forms.first(each) for each in operands]
        steps = [
            first if is_product and isinstance(each.shape, Uniform) else self.forms.step(each)
            for each, first in zip(operands, firsts, strict=True)
        ]
        return Form.of(step.shape, self._again(old, type, firsts), self._again(old, type, steps))

    def _assume_no_wrap(self, operation: Operation) -> Form:
        """Guards the extension of a ramp, or its use as an index, which is signed."""
        (ramp,) = (each for each in operation.operands if isinstance(each.shape, Ramp))
        self.guards.no_wrap(ramp, is_signed=operation.old.op != "UConvert")
        return self._on_base(operation)

    def _assume_same_side(self, operation: Operation) -> Form:
        result = self.guards.same_side(operation.old.op, *operation.operands)
        return Form.of(operation.step.shape, result)

    def _assume_ramp_is_chosen(self, operation: Operation) -> Form:
        condition, chosen, other = operation.operands
        if isinstance(chosen.shape, Ramp):
            self.guards.require(self.forms.first(condition))
            return chosen
        self.guards.require(~self.forms.first(condition))
        return other

    def _assume_unclamped(self, operation: Operation) -> Form:
        (ramp,) = (each for each in operation.operands if isinstance(each.shape, Ramp))
        bounds = (each for each in operation.operands if each is not ramp)
        for ordering, bound in zip(CLAMPS[operation.old.op], bounds, strict=True):
            self.guards.require(self.guards.same_side(ordering, ramp, bound))
        return ramp

    def _assume_ramp(self, operation: Operation) -> Form:
        lanes = self._again_on_vectors(operation.old, [self.forms.varying(operation.operands[0])])
        ramp = Form.of(operation.step.shape, lanes[0])
        self.guards.require_all(lanes == self.forms.varying(ramp))
        return ramp

    # Memory

    def _on_base(self, operation: Operation) -> Form:
        return self._on_first_lane(operation)._replace(components=operation.operands[0].components)

    def _index(self, operation: Operation) -> Form:
        """The last operand is the index that varies, and the chain's own has been made zero."""
        *operands, index = operation.operands
        base = self._on_first_lane(operation._replace(operands=operands))
        for row in operands[0].components:
            index = Form.of(Varying(), self.forms.varying(row) + self.forms.varying(index))
        return base._replace(components=(index,))

    def _load(self, operation: Operation) -> Form:
        (pointer,), old = operation.operands, operation.old
        if operation.step.shape == Packed() and word_for(operation.type):
            return self.memory.load_packed(pointer, operation.type, *_alignment(old))
        width = self.request.widths.get(root(old.operands[0]))
        return self.memory.load(pointer, operation.type, *_alignment(old), width=width)

    def _first_twin(self, operation: Operation) -> Form:
        (pointer, x, distance), type = operation.operands, operation.type
        width = self.request.widths[root(operation.old.operands[0])]
        first, second = self.memory.load_twins(pointer, x, distance, type, width)
        self._second_twins[pointer, distance] = second
        return first

    def _second_twin(self, operation: Operation) -> Form:
        pointer, _, distance = operation.operands
        return self._second_twins[pointer, distance]

    def _store(self, operation: Operation) -> Form:
        (pointer, stored), old = operation.operands, operation.old
        streams = self.request.streams and root(old.operands[0]) in self.request.unread
        self.memory.store(pointer, stored, old.operands[1].type, *_alignment(old), streams=streams)
        return NOTHING

    def _interleave(self, operation: Operation) -> Form:
        pointer, *stored = operation.operands
        elements = [
            self.forms.varying(self._component(form, index) if value.type.lanes > 1 else form)
            for form, value in zip(stored, operation.step.operands[1:], strict=True)
            for index in range(value.type.lanes)
        ]
        self.memory.store_interleaved(pointer, elements)
        return NOTHING

    # Masks

    def _any_lane(self, operation: Operation) -> Form:
        mask, condition = operation.operands
        if isinstance(condition.shape, Uniform):
            return condition
        lanes = self.b.select(self.forms.varying(mask), self.forms.varying(condition), False)
        return Form.of(Uniform(), in_any_lane(lanes))

    def _under_mask(self, operation: Operation) -> Form:
        """Neighbours in memory are still one access if all lanes are on."""
        old, _, step, operands, given, is_own = operation
        assert given
        mask, whole = self.forms.varying(given), operation._replace(step=step.components[0])
        if whole.step.method not in (Method.LOAD, Method.STORE):
            return self._in_turns(whole, mask)
        pointer, held = operands[0], old.operands[0].type.pointee
        if is_own and isinstance(pointer.shape, Run):
            return self.emit(whole) if old.op == "Load" else self._blend(whole, mask)
        has_safe_base = isinstance(pointer.shape, Indexed) and (is_own or not pointer.shape.step)
        is_even = has_safe_base and isinstance(pointer.components[0].shape, Ramp | Slope)
        if old.op == "Load" and has_safe_base:
            safely = partial(self._load_like_an_active_lane, whole, mask)
            at_once = partial(self.emit, whole)
            return self.forms.either(in_all_lanes(mask), at_once, safely) if is_even else safely()
        if (is_run := self.memory.is_run(pointer, held)).known == 0:
            return self._in_turns(whole, mask)
        run = Form.of(Run(held.bits * held.lanes // 8), self.memory.first_address(pointer))
        at_once = partial(self.emit, whole._replace(operands=[run, *operands[1:]]))
        in_turns = partial(self._in_turns, whole, mask)
        return self.forms.either(
            self.b.select(in_all_lanes(mask), is_run, False), at_once, in_turns
        )

    def _in_turns(self, operation: Operation, mask: Expr) -> Form:
        """Runs the instruction in a loop over the lanes that are on."""
        old, type, _, operands, *_ = operation
        results = None if type is void else self.memory.scratch(type)
        types = (each.type for each in old.operands if isinstance(each, Value))
        lookups = [*map(self.memory.by_number, operands, types)]
        with each_lane_of(mask) as lane:
            result = self._again(old, type, [lookup(lane) for lookup in lookups])
            if results:
                self.forms.first(results).at(lane).store(result)
        return self.memory.load(results, type) if results else NOTHING

    def _blend(self, store: Operation, mask: Expr) -> Form:
        """The lanes that are off store what they have there already."""
        (pointer, stored), type = store.operands, store.old.operands[1].type
        if type.lanes > 1 or self.memory.is_run(pointer, type).known != 1:
            return self._in_turns(store, mask)
        place = self.forms.first(pointer).pointing_to(vector(type, self.forms.lanes))
        access = frozenset(
            {"Aligned", "Volatile"} if self.request.has_volatile_blends else {"Aligned"}
        )
        before = self.b.op("Load", place.pointer_type.pointee, place, access, type.bits // 8)
        after = self.b.select(mask, self.forms.varying(stored), before)
        return self._store(store._replace(operands=[pointer, Form.of(Varying(), after)]))

    def _load_like_an_active_lane(self, load: Operation, mask: Expr) -> Form:
        """Gives the lanes that are off the index of one that is on, as theirs may lead anywhere."""
        (pointer,) = load.operands
        assert isinstance(pointer.shape, Indexed)
        indices = self.forms.varying(pointer.components[0])
        safe = self.b.select(mask, indices, indices[first_lane_of(mask)])
        trend = Trend.NONE if pointer.shape.slope else pointer.shape.trend
        shape = replace(pointer.shape, slope=0, trend=trend)
        return self.emit(
            load._replace(operands=[Form(shape, pointer.values, (Form.of(Varying(), safe),))])
        )


def _alignment(access: Instruction) -> Sequence[int]:
    """The alignment that a load or a store states, as a list of one or none."""
    literals = [each for each in access.operands if not isinstance(each, Value)]
    return literals[1:2] if literals and "Aligned" in literals[0] else ()


_EMITTERS: dict[Method, Callable[[Operations, Operation], Form]] = {
    Method.ONCE: Operations._on_first_lane,
    Method.ON_FIRST_LANE: Operations._on_first_lane,
    Method.ON_SLOPES: Operations._on_slopes,
    Method.BY_LANE: Operations._by_lane,
    Method.BY_COMPONENT: Operations._by_component,
    Method.ON_VECTORS: Operations._on_vectors,
    Method.ON_CHUNKS: Operations._on_chunks,
    Method.REARRANGE: Operations._rearrange,
    Method.REDUCE: Operations._reduce,
    Method.INDEX: Operations._index,
    Method.ON_BASE: Operations._on_base,
    Method.LOAD: Operations._load,
    Method.FIRST_TWIN: Operations._first_twin,
    Method.SECOND_TWIN: Operations._second_twin,
    Method.STORE: Operations._store,
    Method.DEFERRED: lambda *_: NOTHING,
    Method.INTERLEAVE: Operations._interleave,
    Method.ANY_LANE: Operations._any_lane,
    Method.UNDER_MASK: Operations._under_mask,
    Method.ASSUME_NO_WRAP: Operations._assume_no_wrap,
    Method.ASSUME_SAME_SIDE: Operations._assume_same_side,
    Method.ASSUME_RAMP_IS_CHOSEN: Operations._assume_ramp_is_chosen,
    Method.ASSUME_UNCLAMPED: Operations._assume_unclamped,
    Method.ASSUME_RAMP: Operations._assume_ramp,
}
