"""Emits one instruction as wide code, by the method that the analysis found for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from operator import add, and_, or_
from typing import NamedTuple

from spirkit.grammar import traits
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, f32, vector, void
from spirkit.ir.values import ROUNDING_DECORATIONS, Instruction, Undef, Value
from spirkit.passes.widen.analysis import CLAMPS, Method, Step
from spirkit.passes.widen.forms import Form, Forms
from spirkit.passes.widen.guards import Guards
from spirkit.passes.widen.masks import each_lane_of, in_all_lanes, in_any_lane
from spirkit.passes.widen.memory import Memory
from spirkit.passes.widen.request import Request
from spirkit.passes.widen.shapes import (
    Packed,
    Pick,
    Ramp,
    Run,
    Undefined,
    Uniform,
    Varying,
    picks,
)

_LARGE_ANGLE = 2.0**23
_COMBINED_BY = {"Dot": add, "Any": or_, "All": and_}


class Operation(NamedTuple):
    """An instruction of the narrow code, or one component of it."""

    old: Instruction
    type: Type
    step: Step
    operands: Sequence[Form]
    """For those that are values."""
    mask: Form | None = None


class Operations:
    def __init__(self, forms: Forms, guards: Guards, request: Request) -> None:
        self.b, self.forms, self.guards, self.request = forms.b, forms, guards, request
        self.memory = Memory(forms)

    def emit(self, operation: Operation) -> Form:
        return _EMITTERS[operation.step.method](self, operation)

    def _again(self, old: Instruction, type: Type, values: Sequence[Value | Expr]) -> Expr:
        """The instruction on other values, with its literals and its rounding."""
        given = (each.value if isinstance(each, Expr) else each for each in values)
        operands = [next(given) if isinstance(each, Value) else each for each in old.operands]
        kept = tuple(each for each in old.decorations if each[0] in ROUNDING_DECORATIONS)
        if not kept:
            return self.b.op(old.op, type, *operands)
        twin = old.copy(operands, type)
        twin.decorations = kept
        return self.b(self.b.place(twin))

    def _again_on_vectors(self, old: Instruction, vectors: Sequence[Expr]) -> Expr:
        is_angle = old.op in traits.TRIGONOMETRY and old.type.scalar is f32
        if is_angle and self.request.guards_large_angles:
            self.guards.require_all(self.b.math("fabs", vectors[0]) < _LARGE_ANGLE)
        return self._again(old, vector(old.type.scalar, self.forms.lanes), vectors)

    # Arithmetic

    def _on_first_lane(self, operation: Operation) -> Form:
        old, type, step, operands, _ = operation
        firsts = [self.forms.first(each) for each in operands]
        return Form.of(step.shape, self._again(old, type, firsts))

    def _by_lane(self, operation: Operation) -> Form:
        old, type, step, operands, _ = operation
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
        """Components with the same operands, as a grey pixel has them, are computed once."""
        old, type, step, *_ = operation
        operands = self._vector_operands(operation)
        columns = [
            tuple(self.forms.component(each, index) for each in operands)
            for index in range(type.lanes)
        ]
        steps = dict(zip(columns, step.components, strict=True))
        results = {
            column: self.emit(Operation(old, type.scalar, each, column))
            for column, each in steps.items()
        }
        return Form.split(results[column] for column in columns)

    def _reduce(self, operation: Operation) -> Form:
        old, forms = operation.old, self.forms

        def term(index: int) -> Expr:
            factors = [forms.varying(forms.component(each, index)) for each in operation.operands]
            return factors[0] * factors[1] if old.op == "Dot" else factors[0]

        terms = map(term, range(old.operands[0].type.lanes))
        return Form.of(Varying(), reduce(_COMBINED_BY[old.op], terms))

    def _rearrange(self, operation: Operation) -> Form:
        @cache  # Equal components have to stay one value, so that they are computed once.
        def picked(pick: Pick) -> Form:
            if pick is None:
                return Form.of(Undefined(), Undef(operation.type.scalar))
            position, index = pick
            whole = operation.operands[position]
            return whole if index is None else self.forms.component(whole, index)

        parts = [picked(pick) for pick in picks(operation.old) or ()]
        return Form.split(parts) if len(parts) > 1 else parts[0]

    # Ramps

    def _assume_no_wrap(self, operation: Operation) -> Form:
        """For the extension of a ramp, and for its use as an index, which is signed."""
        self.guards.no_wrap(operation.operands[-1], is_signed=operation.old.op != "UConvert")
        return self._on_first_lane(operation)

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

    def _load(self, operation: Operation) -> Form:
        return self.memory.load(operation.operands[0], operation.type, *operation.old.operands[2:3])

    def _store(self, operation: Operation) -> Form:
        pointer, stored = operation.operands
        self.memory.store(pointer, stored, operation.old.operands[1].type)
        return Form.of(Undefined(), Undef(operation.type))

    # Masks

    def _any_lane(self, operation: Operation) -> Form:
        mask, condition = operation.operands
        if isinstance(condition.shape, Uniform):
            return condition
        lanes = self.b.select(self.forms.varying(mask), self.forms.varying(condition), False)
        return Form.of(Uniform(), in_any_lane(lanes))

    def _under_mask(self, operation: Operation) -> Form:
        """The lanes that are on take turns. Neighbours in memory are still one access if all are."""
        old, type, step, operands, given = operation
        assert given
        mask, (whole,) = self.forms.varying(given), step.components
        results = None if type is void else self.memory.scratch(type)

        def in_turns() -> None:
            types = (each.type for each in old.operands if isinstance(each, Value))
            lookups = [*map(self.memory.by_number, operands, types)]
            with each_lane_of(mask) as lane:
                result = self._again(old, type, [lookup(lane) for lookup in lookups])
                if results:
                    self.forms.first(results).at(lane).store(result)

        if whole.method in (Method.LOAD, Method.STORE) and operands[0].shape == Run():
            with self.b.if_(in_all_lanes(mask)) as otherwise:
                loaded = self.emit(Operation(old, type, whole, operands))
                if results:
                    self.memory.store(results, loaded, type)
                otherwise()
                in_turns()
        else:
            in_turns()
        return self.memory.load(results, type) if results else Form.of(Undefined(), Undef(type))


_EMITTERS: dict[Method, Callable[[Operations, Operation], Form]] = {
    Method.ONCE: Operations._on_first_lane,
    Method.ON_FIRST_LANE: Operations._on_first_lane,
    Method.BY_LANE: Operations._by_lane,
    Method.BY_COMPONENT: Operations._by_component,
    Method.ON_VECTORS: Operations._on_vectors,
    Method.ON_CHUNKS: Operations._on_chunks,
    Method.REARRANGE: Operations._rearrange,
    Method.REDUCE: Operations._reduce,
    Method.LOAD: Operations._load,
    Method.STORE: Operations._store,
    Method.ANY_LANE: Operations._any_lane,
    Method.UNDER_MASK: Operations._under_mask,
    Method.ASSUME_NO_WRAP: Operations._assume_no_wrap,
    Method.ASSUME_SAME_SIDE: Operations._assume_same_side,
    Method.ASSUME_RAMP_IS_CHOSEN: Operations._assume_ramp_is_chosen,
    Method.ASSUME_UNCLAMPED: Operations._assume_unclamped,
    Method.ASSUME_RAMP: Operations._assume_ramp,
}
