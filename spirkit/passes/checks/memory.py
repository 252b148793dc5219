"""Keeps each access inside the argument or the variable that its pointer stems from."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from operator import and_
from typing import NamedTuple

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.pointers import steps_back
from spirkit.grammar import spelling, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Struct, Type, boolean
from spirkit.ir.unit import imported_symbol, storage_of
from spirkit.ir.values import Instruction, Value, defined_by
from spirkit.passes.checks.accesses import RULES, Access, accesses, followed_pointers
from spirkit.passes.checks.findings import Findings
from spirkit.passes.checks.provenance import UNBOUNDED, Provenance
from spirkit.passes.checks.shadow import Shadow

_OUTSIDE = (
    "the index {{0}} is outside a length of {{1}}, "
    "in {way} of {{2}} bytes at offset {{3}} of {{4:name}}, which has {{5}} bytes"
)
_NO_SUCH_LANE = "the index {0} is outside a length of {1}, in a vector"
_LOST = "a pointer that is loaded from memory, or made of a number, is not checked"
_LANE_INDICES = {"VectorExtractDynamic": 1, "VectorInsertDynamic": 2}


class _Index(NamedTuple):
    number: Expr
    length: Expr

    @property
    def is_inside(self) -> Expr:
        return self.number.unsigned < self.length


class MemoryChecks:
    def __init__(
        self, provenance: Provenance, findings: Findings, shadow: Shadow | None, checks_rows: bool
    ) -> None:
        """With `checks_rows`, an index has to keep to its own array too, inside a larger object."""
        self.provenance, self.findings = provenance, findings
        self.shadow, self.checks_rows = shadow, checks_rows

    def checked(self, b: Builder, old: Instruction) -> Expr | None:
        if self.shadow and old.op == "ControlBarrier":
            self.shadow.pass_barrier(b, old.operands[2])
        if old.op in _LANE_INDICES and self.checks_rows:
            return self._lane(b, old)
        pointers = followed_pointers(old)
        if pointers and old.op not in RULES:
            what = (
                imported_symbol(old.operands[0]) if old.op == "FunctionCall" else spelling(old.op)
            )
            self.findings.remark(old.origin, f"the accesses of {what} are not checked")
        if not pointers or old.op not in RULES:
            return None
        if any(map(self.provenance.is_lost, pointers)):
            self.findings.remark(old.origin, _LOST)
        made = accesses(b, old)
        tests = [self._is_inside(b, each) for each in made]
        is_fine = reduce(and_, tests)

        def note() -> None:
            for each, is_inside in zip(made, tests, strict=True):
                with b.if_(~is_inside if made[1:] else b.constant(boolean, True)):
                    self._note(b, old, each)

        if old.op == "GroupAsyncCopy":  # All work-items have to reach it, so it copies nothing.
            with b.if_(~is_fine):
                note()
            scope, target, source, count, *rest = old.operands
            old.set_operands([scope, target, source, b.select(is_fine, b(count), 0).value, *rest])
            return None
        if self.shadow and any(map(self.shadow.covers, pointers)):
            with b.if_(is_fine):
                for each in made:
                    self.shadow.touch(b, old, each)
        if is_fine.known == 1:
            return None
        result = self.findings.guarded(b, old, is_fine, note)
        if storage_of(old.type):
            self.provenance.inherit(old, result.value, is_fine)
        return result

    def _lane(self, b: Builder, old: Instruction) -> Expr | None:
        index, count = b(old.operands[_LANE_INDICES[old.op]]), old.operands[0].type.lanes
        is_inside = index.unsigned < count
        whole = defined_by(old.operands[0], "Load")
        if is_inside.known == 1 or (whole and builtin_read(whole)):  # Any axis may be asked for.
            return None
        place = self.findings.place(old.origin, _NO_SUCH_LANE)
        with b.if_(~is_inside):
            self.findings.note(b, place, index, count)
        operands = [*old.operands[:-1], b.select(is_inside, index, 0).value]
        changed = b(b.place(old.copy(operands)))
        return (
            changed
            if old.op == "VectorExtractDynamic"
            else b.select(is_inside, changed, b(old.operands[0]))
        )

    def _offset(self, b: Builder, access: Access) -> Expr:
        return b(self.provenance.position(access.pointer).offset) + access.shift

    def _is_inside(self, b: Builder, access: Access) -> Expr:
        size, width = self.provenance.size(b, access.pointer).unsigned, access.width
        is_inside = (self._offset(b, access) <= size - width) & (size >= width) | (width == 0)
        if self.provenance.may_be_unbounded(access.pointer):
            is_inside |= size == UNBOUNDED
        tests = (each.is_inside for each in self._indices(b, access))
        return reduce(and_, tests, b.coerce(is_inside, boolean))

    def _note(self, b: Builder, old: Instruction, access: Access) -> None:
        offset, size = self._offset(b, access), self.provenance.size(b, access.pointer)
        element = layout(_element(access.pointer), b.unit.size_type.width).size or 1
        index, length = offset // element, size // element
        # A vector may begin inside, and then the first element that it lacks is to blame.
        index = b.select(index.unsigned < length, length, index)
        for each in self._indices(b, access):
            index = b.select(each.is_inside, index, each.number)
            length = b.select(each.is_inside, length, each.length)
        place = self.findings.place(old.origin, _OUTSIDE.format(way=access.way.value))
        name = self.provenance.name(b, access.pointer)
        self.findings.note(b, place, index, length, access.width, offset, name, size)

    def _indices(self, b: Builder, access: Access) -> Iterator[_Index]:
        """Those that pick the accessed part. Past a cast or a step, C lets an address be anywhere."""
        if not self.checks_rows or access.width.known is None or access.shift.known != 0:
            return
        is_last, size = True, b.unit.size_type
        for chain in reversed(_last_chains(b, access.pointer)):
            part, is_stepping = chain.operands[0].type.pointee, chain.op in traits.STEPPING_CHAINS
            for index in map(b, chain.operands[1 + is_stepping :]):
                if isinstance(part, Struct):
                    is_last = index.known == len(part.members) - 1
                    part = part.members[index.known or 0]
                    continue
                # A struct may end in an array of one, which stands for as many as there are.
                if part.count and not (part.count == 1 and is_last):
                    yield _Index(index.to(size), b.constant(size, part.count))
                part = part.element


def _last_chains(b: Builder, pointer: Value) -> list[Instruction]:
    """Back to a cast, or to one that steps to another element."""
    found = []
    for chain in takewhile(lambda each: each.op in traits.ACCESS_CHAINS, steps_back(pointer)):
        found.append(chain)
        if chain.op in traits.STEPPING_CHAINS and b(chain.operands[1]).known != 0:
            break
    return found


def _element(pointer: Value) -> Type:
    """What the source counts in: the outermost type of its chain that is no array."""
    for chain in steps_back(pointer):
        if chain.op not in traits.ACCESS_CHAINS:
            break
        pointer = chain.operands[0]
    (type,) = pointer.type.children
    while isinstance(type, Array):
        type = type.element
    return type
