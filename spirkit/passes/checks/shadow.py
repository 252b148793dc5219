"""Finds races in local memory, and reads of what was never written there.

Each granule of local memory has a cell in a shadow, which notes who has used it since the last
barrier. A *stamp* is the number of barriers that a work-item has passed, above its id. Two stamps
conflict if they differ in the id alone. Cells change by atomics, so lanes in lockstep see each other.
"""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from spirkit.analysis.loops import leaving_branches, loops
from spirkit.analysis.uniformity import with_dependents
from spirkit.grammar import spelling, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import i32, pointer, void
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Function, Instruction, Value
from spirkit.ir.work_items import LOCAL_MEMORY, RELAXED, WORK_GROUP
from spirkit.passes.checks.accesses import RULES, Access, Way, followed_pointers
from spirkit.passes.checks.barriers import barrier, meets_otherwise
from spirkit.passes.checks.contents import DIGEST_BITS, digest, lanes_meant, written_by
from spirkit.passes.checks.findings import Findings, note_in
from spirkit.passes.checks.phases import phases
from spirkit.passes.checks.provenance import Provenance
from spirkit.passes.rewrite import inserting, rewrite_block

_ID_BITS = 14
_MANY = (1 << _ID_BITS) - 1
"""The id that stands for several work-items."""
_VALUE = 0
_USER = {Way.WRITE: 1, Way.READ: 3, Way.ATOMIC: 5}
"""A cell's words: a digest of the value last written, and for each way a stamp and then a place."""
_WHERE = "at offset {0} of {1:name}"
_RACE = "{way} {where} races with another work-item's access at {{2:place}}"
_UNWRITTEN = "{way} {where} meets local memory that was never written"
_UNSHADOWED = "races and unwritten reads in local memory are not looked for, since {}"
_SETS = {"AtomicStore", "AtomicExchange", "AtomicFlagClear"}
_AT_PEACE = traits.VECTOR_LOADS | {"Load"}, traits.ATOMICS


class _Kind(NamedTuple):
    """What the code for an access is specialised on."""

    way: Way
    granules: int | None
    needs_a_value: bool
    may_race: bool


class Shadow:
    @classmethod
    def of(cls, unit: Unit, provenance: Provenance, findings: Findings) -> Shadow | None:
        kernel = unit.kernel.function
        uses = [
            (each, pointer)
            for each in kernel.instructions()
            for pointer in followed_pointers(each)
            if any(_may_be_local(root, provenance) for root in provenance.roots(pointer))
        ]
        roots = [r for _, p in uses for r in provenance.roots(p) if _is_known_local(r, provenance)]
        if not roots:
            return None
        for each, reached in uses:
            is_followed = each.op in RULES and each.op not in traits.CONVERGENT
            if provenance.is_lost(reached) or not is_followed:
                why = "a pointer to it is lost" if is_followed else f"it uses {spelling(each.op)}"
                findings.remark(each.origin, _UNSHADOWED.format(why))
                return None
        return cls(unit, provenance, findings, uses)

    def __init__(
        self,
        unit: Unit,
        provenance: Provenance,
        findings: Findings,
        uses: list[tuple[Instruction, Value]],
    ) -> None:
        self.unit, self.kernel = unit, unit.kernel.function
        self.provenance, self.findings = provenance, findings
        self.lanes = {each: lanes_meant(each) for each, _ in uses}
        self.granule = math.gcd(16, *(_granule(e, p, self.lanes[e] is not None) for e, p in uses))
        atomics = [each for each, _ in uses if each.op in traits.ATOMICS]
        self.ways = [way for way in _USER if atomics or way is not Way.ATOMIC]
        self.words = 1 + 2 * len(self.ways)
        order = meets_otherwise(self.kernel) or _waits_for(atomics, self.kernel)
        if order:
            findings.remark(
                uses[0][0].origin, f"races in local memory are not looked for, since {order}"
            )
        self.finds_races = not order
        self.may_race = _with_rivals(self.kernel, uses, provenance)
        self.cells = findings.parameter(pointer(i32, "local"), "shadow")
        room = findings.parameter(unit.size_type, "shadow_bytes")
        self.starts: dict[Value, Value] = {}
        with inserting(unit, self.kernel, self.kernel.blocks[0], 0) as b:
            count = b.constant(unit.size_type, 0).unsigned
            for root in dict.fromkeys(r for _, p in uses for r in provenance.roots(p)):
                if storage_of(root.type) == "Workgroup" and (size := provenance.size_of(root)):
                    self.starts[root] = count.to(i32).value
                    count += (b(size).unsigned + (self.granule - 1)) // self.granule
            self.count, self.fits = count.to(i32).value, (count * (4 * self.words) <= b(room)).value
            (x, y, z), (width, height, depth) = (
                b.builtin(name).to(i32) for name in ("LocalInvocationId", "WorkgroupSize")
            )
            id = (z * height + y) * width + x
            self.id, self.group = id.value, (width * height * depth).value
            self.stamp = b.variable(i32, b.select(b(self.fits), id + (1 << _ID_BITS), -1)).value
            """It is negative where nothing is looked for."""
        self._last_of_the_start = next(iter(self.stamp.uses))  # type: ignore[attr-defined]

    def begin(self) -> None:
        """Has the group clear its shadow, before all that uses it."""
        entry = self.kernel.blocks[0]
        first = entry.body[entry.body.index(self._last_of_the_start) + 1]
        rewrite_block(
            self.unit, self.kernel, entry, lambda b, e: self._clear(b) if e is first else None
        )

    def _clear(self, b: Builder) -> None:
        end, position = (
            b.select(b(self.fits), b(self.count) * self.words, 0),
            b.variable(i32, b(self.id)),
        )
        with b.loop(lambda: position.store(position.load() + b(self.group))) as loop:
            loop.break_unless(position.load() < end)
            b(self.cells)[position.load()] = 0
        with b.if_(~b(self.fits) & (b(self.id) == 0)):
            why = _UNSHADOWED.format("too little of it is left")
            self.findings.note(b, self.findings.place(None, why, is_mistake=False))
        barrier(b, LOCAL_MEMORY)

    def covers(self, pointer: Value) -> bool:
        return not self.starts.keys().isdisjoint(self.provenance.roots(pointer))

    def pass_barrier(self, b: Builder, semantics: Value | int = LOCAL_MEMORY) -> None:
        """One without a fence for local memory orders nothing there."""
        stamp = b(self.stamp).load()
        orders = (b.coerce(semantics, i32) & LOCAL_MEMORY != 0) & (stamp >= 0)
        b(self.stamp).store(b.select(orders, stamp + (1 << _ID_BITS), stamp))
        with b.if_(orders & (stamp >= (1 << 31) - (1 << _ID_BITS))):
            why = _UNSHADOWED.format("a work-item has passed more than 131,071 barriers")
            self.findings.note(b, self.findings.place(None, why, is_mistake=False))

    def touch(self, b: Builder, old: Instruction, access: Access) -> None:
        if not self.covers(access.pointer):
            return
        value, lanes = written_by(b, old) if access.way is Way.WRITE else None, self.lanes[old]
        if lanes is None:
            self._touch_bytes(b, old, access, digest(b, value))
        for lane in lanes or ():
            size = layout(access.pointer.type.children[0].scalar).size
            part = access._replace(
                width=b.constant(access.width.type, size), shift=access.shift + lane * size
            )
            self._touch_bytes(b, old, part, digest(b, None if value is None else value[lane]))

    def _touch_bytes(self, b: Builder, old: Instruction, access: Access, written: Expr) -> None:
        provenance, way, stamp = self.provenance, access.way, b(self.stamp).load()
        start = provenance.choose(
            b, access.pointer, lambda r: b.coerce(self.starts.get(r, -1), i32)
        )
        offset = (b(provenance.position(access.pointer).offset) + access.shift).to(i32).unsigned
        granules = (access.width.to(i32).unsigned + (self.granule - 1)) // self.granule
        needs_a_value = way is not Way.WRITE and old.op not in _SETS
        race, unwritten = (
            b.constant(i32, self.findings.place(old.origin, e.format(way=way.value, where=_WHERE)))
            for e in (_RACE, _UNWRITTEN if needs_a_value else _RACE)
        )
        kind = _Kind(way, granules.known, needs_a_value, old in self.may_race)
        with b.if_((stamp >= 0) & (start >= 0)):
            cell = b(self.cells).at((start + offset // self.granule) * self.words)
            facts = offset, provenance.name(b, access.pointer), race, unwritten
            given = b(self.findings.report), cell, granules, stamp, written, *facts
            b.outline(kind, "touch", partial(self._touch, kind), *given, specialises=False)

    def _touch(self, kind: _Kind, b: Builder, report: Expr, cell: Expr, *given: Expr) -> Expr:
        granules, stamp, value, offset, name, race, unwritten = given
        rival, written = b.variable(i32, -1), b.variable(i32, 0)

        def one(own: Expr) -> None:
            written.store(written.load() | own[_USER[Way.WRITE]])
            for way, is_at_odds in self._enter(kind, own, stamp, value, race):
                with b.if_(is_at_odds & self.finds_races):
                    rival.store(own[_USER[way] + 1])

        if kind.granules == 1:
            one(cell)
        else:
            with b.for_range(0, granules) as number:
                one(cell.at(number * self.words))
        with b.if_(rival.load() >= 0):
            note_in(report, race, offset, name, rival.load())
        if kind.needs_a_value:
            with b.if_((written.load() == 0) & (granules != 0)):
                note_in(report, unwritten, offset, name)
        return b.undef(void)

    def _enter(
        self, kind: _Kind, cell: Expr, stamp: Expr, value: Expr, place: Expr
    ) -> list[tuple[Way, Expr]]:
        """Notes the access in one cell. Returns for each way whether another work-item's is at odds."""
        b, word, found = cell.builder, cell.at(_USER[kind.way]), []
        if kind.way is Way.ATOMIC and not kind.needs_a_value:
            _atomic("AtomicUMax", cell.at(_USER[Way.WRITE]), b.constant(i32, 1))  # As if long ago.
        if not kind.may_race:
            return []
        if kind.way is Way.WRITE:
            # Work-items may all write the same value, as they do to set a flag.
            dated = stamp >> _ID_BITS << DIGEST_BITS | value
            differs = _differ_below(DIGEST_BITS, _swap(cell.at(_VALUE), dated), dated)
            is_at_odds = _differ_below(_ID_BITS, _swap(word, stamp), stamp) & differs
            found.append((Way.WRITE, is_at_odds))
            with b.if_(~is_at_odds):
                word[1] = place
        else:
            held = word.load()
            with b.if_((held != stamp) & (held != stamp | _MANY)):
                with b.if_(_differ_below(_ID_BITS, _swap(word, stamp), stamp)):
                    _swap(word, stamp | _MANY)
                word[1] = place
        others = (way for way in self.ways if way is not kind.way)
        return found + [(w, _differ_below(_ID_BITS, cell[_USER[w]], stamp)) for w in others]


def _with_rivals(
    kernel: Function, uses: list[tuple[Instruction, Value]], provenance: Provenance
) -> set[Instruction]:
    """The others need no stamp: their phases only read that memory, or only have atomics on it."""
    roots = defaultdict[Instruction, list[Value]](list)
    for each, reached in uses:
        roots[each] += provenance.roots(reached)
    found = set[Instruction]()
    for phase in phases(kernel):
        users = defaultdict[Value, list[Instruction]](list)
        for each in phase:
            for root in roots.get(each, ()):
                users[root].append(each)
        for together in users.values():
            if not any(all(each.op in ops for each in together) for ops in _AT_PEACE):
                found.update(together)
    return found


def _differ_below(bits: int, one: Expr, other: Expr) -> Expr:
    """Whether they differ, and only in their low bits."""
    return ((one ^ other) - 1).unsigned < (1 << bits) - 1


def _atomic(op: str, word: Expr, value: Expr) -> Expr:
    b = word.builder
    return b.op(op, i32, word, b.constant(i32, WORK_GROUP), b.constant(i32, RELAXED), value)


_swap = partial(_atomic, "AtomicExchange")


def _is_known_local(root: Value, provenance: Provenance) -> bool:
    return _may_be_local(root, provenance) and provenance.size_of(root) is not None


def _may_be_local(root: Value, provenance: Provenance) -> bool:
    spaces = ("Workgroup",) if provenance.size_of(root) else ("Workgroup", "Generic")
    return storage_of(root.type) in spaces and not isinstance(root, Constant)


def _granule(access: Instruction, pointer: Value, is_by_lane: bool) -> int:
    """What its offset and its width are multiples of."""
    if access.op != "CopyMemorySized":
        (type,) = pointer.type.children
        return layout(type.scalar if is_by_lane or type.lanes == 3 else type).alignment
    size, *options = access.operands[2:]
    alignment = next((each for each in options if isinstance(each, int)), 1)
    return math.gcd(alignment, size.data if isinstance(size, Constant) else 1)


def _waits_for(atomics: list[Instruction], kernel: Function) -> str:
    """A lock orders accesses without a barrier."""
    waiting = with_dependents(atomics, set())
    ends = (each for loop in loops(kernel) for each in leaving_branches(loop))
    return "a loop waits for an atomic there" if not waiting.isdisjoint(ends) else ""
