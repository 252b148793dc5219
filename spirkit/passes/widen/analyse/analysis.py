"""Finds the shape of every value, and the method that computes it. It emits nothing.

Shapes take for granted that the lanes go through the function together. Masks see to that.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial

from spirkit.analysis.pointers import index_of
from spirkit.grammar import traits
from spirkit.ir.values import Block, Function, Instruction, Value
from spirkit.passes.widen.analyse.interleaving import find_interleaved
from spirkit.passes.widen.analyse.restart import has_barrier
from spirkit.passes.widen.analyse.rules import Method, Rules, Step
from spirkit.passes.widen.analyse.shapes import (
    Shape,
    Slope,
    Undefined,
    Uniform,
    from_memory,
    join,
    stride,
    uniform,
)
from spirkit.passes.widen.analyse.twins import Twins, find_twins
from spirkit.passes.widen.request import Request

Masks = Mapping[Instruction, Value]
"""The mask of each instruction that must not run in every lane. No mask is empty when reached."""


class Analysis:
    def __init__(self, function: Function, masks: Masks, own: Collection[Value]) -> None:
        self.function, self.masks = function, masks
        self.own = own
        """The variables of which each lane has a part to itself."""
        self.shapes: dict[Value, Shape] = {}
        self.steps: dict[Instruction, Step] = {}
        """The step of each instruction but phis, variables and terminators."""
        self.crossings: dict[Instruction, int] = {}
        """The accesses that go by blocks, as `crossings.py` finds them."""
        self.widths_of_twins: list[Value] = []
        """The widths of images that the steps take to be at least 2, which needs a guard."""

    def shape(self, value: Value) -> Shape:
        return self.shapes.get(value) or uniform(value)

    @property
    def is_scattered(self) -> bool:
        """Whether neighbours in x reach for places far apart, as down the column of a matrix."""
        indices = (
            index_of(each, position)[0]
            for each in self.steps
            if each.op in traits.ACCESS_CHAINS
            for position in range(1, len(each.operands))
        )
        return any(self.shape(each) == Slope() for each in indices)

    def diverges(self, block: Block) -> bool:
        """Whether lanes may leave the block by different ways."""
        values = (each for each in block.body[-1].operands if isinstance(each, Value))
        return not all(isinstance(self.shape(each), Uniform) for each in values)


def analyse(
    function: Function, request: Request, masks: Masks | None = None, own: Collection[Value] = ()
) -> Analysis:
    """A loop's phi is first taken to keep the shape that it enters with, and widened until it does."""
    analysis = Analysis(function, masks or {}, own)
    rules, shapes = Rules(function, analysis.shape, request), analysis.shapes
    order = [each for block in function.blocks for each in (*block.phis, *block.body[:-1])]
    position = {each: index for index, each in enumerate(order)}
    shapes.update(dict.fromkeys(order, Undefined()))
    under_mask = defaultdict(list)
    for masked, mask in analysis.masks.items():
        under_mask[mask].append(masked)

    pending, is_pending = list(range(len(order))), set(order)
    while pending:
        old = order[heapq.heappop(pending)]
        is_pending.remove(old)
        shape = before = shapes[old]
        if old.op == "Phi":
            for value, _ in old.incoming:
                shape = join(shape, analysis.shape(value), old.type)
        else:
            analysis.steps[old] = _under_its_mask(analysis, old, rules.step(old))
            shape = analysis.steps[old].shape
        shapes[old] = shape
        if shape != before:
            # An access chain looks through the conversion of its index, so it is visited too.
            further = (each for use in old.uses for each in use.uses if use.type.bits == 64)
            for use in {*old.uses, *further, *under_mask.get(old, ())} - is_pending:
                if use in position:
                    is_pending.add(use)
                    heapq.heappush(pending, position[use])
    if not has_barrier(function):  # Otherwise it has nothing to fall back on for narrower images.
        for twins in find_twins(function, analysis.shape, request):
            _load_together(analysis, twins)
    for block in function.blocks if request.is_small else ():
        for stores in [*find_interleaved(block, partial(_stride_of_store, analysis), request)]:
            _store_together(analysis, stores, last=max(stores, key=block.body.index))
    return analysis


def _stride_of_store(analysis: Analysis, each: Instruction) -> int:
    is_plain = each in analysis.steps and analysis.steps[each].method is Method.STORE
    return stride(analysis.shape(each.operands[0])) if is_plain else 0


def _store_together(analysis: Analysis, stores: list[Instruction], last: Instruction) -> None:
    analysis.steps |= dict.fromkeys(stores, Step(Method.DEFERRED, Uniform()))
    operands = stores[0].operands[0], *(each.operands[1] for each in stores)
    analysis.steps[last] = Step(Method.INTERLEAVE, Uniform(), operands=operands)


def _load_together(analysis: Analysis, twins: Twins) -> None:
    """Changes the methods of the two loads. Their shapes stay, so no other step is affected."""
    operands = twins.first.operands[0], twins.x, twins.distance
    for load, method in (twins.first, Method.FIRST_TWIN), (twins.second, Method.SECOND_TWIN):
        analysis.steps[load] = Step(method, analysis.shape(load), operands=operands)
    if twins.width not in analysis.widths_of_twins:
        analysis.widths_of_twins.append(twins.width)


def _under_its_mask(analysis: Analysis, old: Instruction, step: Step) -> Step:
    mask = analysis.masks.get(old)
    if mask is None or isinstance(analysis.shape(mask), Uniform) or step.method is Method.ONCE:
        return step
    shape = from_memory(old.type)
    inner = step._replace(shape=shape) if step.method is Method.LOAD else step
    return Step(Method.UNDER_MASK, shape, (inner,))
