"""Takes vectors apart, so that each channel is reasoned about alone, and puts them together again.

Channels that are treated alike need no unpacking: wide code takes them as they lie in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial, reduce
from operator import add, and_, or_

from spirkit.analysis.data import on_data
from spirkit.analysis.lanes import keeps_lanes
from spirkit.analysis.ranges import may_trap
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.types import Vector, boolean, is_int, vector
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Value, defined_by
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.rewrite import fill_phi, inserting, phi_beside, rewrite_function

_MOST_CHANNELS = 4
_MOST_WASTE = 1.5
"""The channels that the vectors may compute, for each that is needed."""

Pack = tuple[Value | None, ...]
"""A value for each channel. None stands for one that does not matter."""


def take_apart(unit: Unit, function: Function, is_wanted: Callable[[Instruction], bool]) -> None:
    """Memory is still accessed as whole vectors."""

    def is_taken(each: Instruction) -> bool:
        held = each.operands[0].type if each.op in traits.REDUCTIONS else each.type
        return 1 < held.lanes <= _MOST_CHANNELS and is_wanted(each)

    phis = [each for block in function.blocks for each in block.phis if is_taken(each)]
    parts = {old: [phi_beside(old, old.type.scalar) for _ in range(old.type.lanes)] for old in phis}
    for old, new in parts.items():
        assert old.block
        with inserting(unit, function, old.block, 0) as b:
            old.replace_uses(b.vector(*map(b, new)).value)
    rewrite_function(unit, function, lambda b, old: _by_lane(b, old) if is_taken(old) else None)
    for old, new in parts.items():
        for lane, phi in enumerate(new):
            fill_phi(unit, function, phi, old, partial(_lane_of, lane=lane))
    cleanup_function(unit, function)


def _lane_of(b: Builder, value: Value, lane: int) -> Expr:
    return b(value)[lane] if value.type.lanes > 1 else b(value)


def _by_lane(b: Builder, old: Instruction) -> Expr | None:
    match old.op, old.operands:
        case "VectorShuffle", (left, right, *picks):
            lanes = dict(enumerate([*b(left), *b(right)])) | {
                UNDEFINED_LANE: b.undef(old.type.scalar)
            }
            return b.vector(*(lanes[pick] for pick in picks))
        case "CompositeInsert", (part, whole, index):
            return b.vector(*(b(part) if n == index else each for n, each in enumerate(b(whole))))
        case "Dot", (left, right):
            return reduce(add, (x * y for x, y in zip(b(left), b(right), strict=True)))
        case "Any" | "All", (tests,):
            return reduce(or_ if old.op == "Any" else and_, b(tests))
    if not keeps_lanes(old) or not all(isinstance(each, Value) for each in old.operands):
        return None
    columns = ([_lane_of(b, each, n).value for each in old.operands] for n in range(old.type.lanes))
    return b.vector(*(b(b.place(old.copy(each, old.type.scalar))) for each in columns))


def put_together(unit: Unit, function: Function) -> bool:
    """For each small vector that is stored, if that works all the way back to whole loads."""
    data, packs = on_data(function), _Packs()
    stored = (each.operands[1] for each in function.instructions() if each.op == "Store")
    seeds = {
        seed: halves
        for each in stored
        if (seed := defined_by(each, "CompositeConstruct")) and _is_small_vector(seed)
        if (halves := packs.add(seed, data))
    }
    if not seeds:
        return False
    packs.begin_phis()

    def rule(b: Builder, old: Instruction) -> Expr | None:
        packs.emit_those_ending_at(b, old)
        if old not in seeds:
            return None
        colours, *alpha = (packs.vector_of(b, each) for each in seeds[old])
        is_colour = b.constant(old.type.with_scalar(boolean), [*map(bool, seeds[old][0])])
        return b.select(is_colour, colours, *alpha) if alpha else colours

    rewrite_function(unit, function, rule)
    packs.end_phis(unit, function)
    cleanup_function(unit, function)
    return True


def _is_small_vector(built: Instruction) -> bool:
    type = built.type
    is_small = isinstance(type, Vector) and is_int(type) and type.bits <= 16
    return is_small and len(built.operands) == type.lanes in (2, 4)


def _members(pack: Pack) -> list[Value]:
    return [each for each in pack if each is not None]


def _whole(pack: Pack) -> Value | None:
    """The loaded vector that has these channels in their places."""
    parts = [(defined_by(each, "CompositeExtract"), n) for n, each in enumerate(pack) if each]
    sources = {each.operands[0] if each and each.operands[1] == n else None for each, n in parts}
    load = defined_by(sources.pop(), "Load") if len(sources) == 1 else None
    return load if load and load.type.lanes == len(pack) else None


def _operands(pack: Pack, model: Instruction) -> list[Pack]:
    """Phis have theirs in the order of the model's edges."""

    def operands(each: Value | None) -> list[Value | None]:
        if not isinstance(each, Instruction):
            return [None] * len(model.operands[:: 2 if model.op == "Phi" else 1])
        if each.op != "Phi":
            return [*each.operands]
        values = {source: value for value, source in each.incoming}
        return [values[source] for _, source in model.incoming]

    return [*zip(*map(operands, pack), strict=True)]


def _model(pack: Pack) -> Instruction | None:
    """The last of its members, if they are all the same operation in one block."""
    members = [each for each in _members(pack) if isinstance(each, Instruction) and _is_plain(each)]
    kinds = {(e.op, e.type, e.block, e.decorations, e.operands[-1].type) for e in members}
    if len(kinds) != 1 or len({*members}) != len(_members(pack)) or not (block := members[0].block):
        return None
    return max(members, key=(block.phis if members[0].op == "Phi" else block.body).index)


def _is_plain(each: Instruction) -> bool:
    """Whether it has a form for vectors, which cannot trap in a channel that does not matter."""
    are_scalars = all(isinstance(o, Value) and o.type.lanes == 1 for o in (each, *each.operands))
    is_safe = each.op not in traits.INTEGER_DIVISIONS or not may_trap(each)
    is_number = bool(each.type.bits) or each.type is boolean
    return are_scalars and is_number and keeps_lanes(each) and is_safe


class _Packs:
    def __init__(self) -> None:
        self.models: dict[Pack, Instruction] = {}
        """Those that have to be computed."""
        self.vectors: dict[Pack, Value] = {}
        self.ending_at: dict[Instruction, list[Pack]] = {}

    def add(self, seed: Instruction, data: Container[Value]) -> list[Pack]:
        """Returns the seed as one pack, as its colours and its alpha, or not at all."""
        *colours, alpha = seed.operands
        apart: list[Pack] = [(*colours, None), (*[None] * len(colours), alpha)]
        for halves in [seed.operands], apart:
            if (found := self._explore(halves, data)) is not None:
                self.models |= found
                return halves
        return []

    def _explore(
        self, pending: list[Pack], data: Container[Value]
    ) -> dict[Pack, Instruction] | None:
        found: dict[Pack, Instruction] = {}
        pending, has_a_load = [*pending], False
        while pending:
            pack = pending.pop()
            has_a_load |= _whole(pack) is not None
            if pack in found or _whole(pack) or not any(each in data for each in pack):
                continue
            if not (model := _model(pack)):
                return None
            found[pack] = model
            pending += _operands(pack, model)
        needed = {each for pack in found for each in _members(pack)}
        is_thrifty = sum(map(len, found)) <= _MOST_WASTE * len(needed) + 2 * _MOST_CHANNELS
        return found if has_a_load and is_thrifty else None

    def begin_phis(self) -> None:
        for pack, model in self.models.items():
            if model.op == "Phi":
                self.vectors[pack] = phi_beside(model, vector(model.type, len(pack)))
            else:
                self.ending_at.setdefault(model, []).append(pack)

    def emit_those_ending_at(self, b: Builder, old: Instruction) -> None:
        for pack in self.ending_at.get(old, ()):
            operands = [self.vector_of(b, each).value for each in _operands(pack, old)]
            self.vectors[pack] = b.place(old.copy(operands, vector(old.type, len(pack))))

    def end_phis(self, unit: Unit, function: Function) -> None:
        for pack, model in self.models.items():
            if isinstance(phi := self.vectors[pack], Instruction) and model.op == "Phi":
                for each, (_, source) in zip(_operands(pack, model), model.incoming, strict=True):
                    with inserting(unit, function, source, -1) as b:
                        phi.set_incoming([*phi.incoming, (self.vector_of(b, each).value, source)])

    def vector_of(self, b: Builder, pack: Pack) -> Expr:
        if whole := self.vectors.get(pack) or _whole(pack):
            return b(whole)
        first = _members(pack)[0]
        return b.vector(*(b(first if each is None else each) for each in pack))
