"""Writes the widened kernel: the wide code, and the narrow code that it falls back on."""

from __future__ import annotations

import math
from contextlib import nullcontext
from operator import add
from typing import NamedTuple

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.pointers import index_of, root
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type, vector
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Parameter, Undef, Value
from spirkit.passes.cleanup import remove_dead_functions
from spirkit.passes.inline import inline_call
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.restart import has_barrier
from spirkit.passes.widen.analyse.rows import depending_on_axis, may_overlap
from spirkit.passes.widen.analyse.rules import Method
from spirkit.passes.widen.analyse.shapes import Ramp, Shape, Split, Undefined, Uniform, uniform
from spirkit.passes.widen.emit.forms import Form, Forms
from spirkit.passes.widen.emit.guards import Guards
from spirkit.passes.widen.emit.operations import Operation, Operations
from spirkit.passes.widen.emit.turns import Turns
from spirkit.passes.widen.opcodes import LANE
from spirkit.passes.widen.prepare.work_items import local_extents
from spirkit.passes.widen.request import Request

_HINT_OF_FLOATS = 5


class _Lanes(NamedTuple):
    """The work-items of the user's launch that one of the widened launch stands for."""

    number: Expr
    rows: Expr
    """The lanes and the rows that have work, which at the ends of the launch are not all."""
    first_ids: dict[str, list[Expr]]
    """The ids of the first lane, by their built-in variables."""
    launch: dict[str, Expr]
    """The user's global size and offset, by their built-in variables."""
    shift: Expr
    """How far the wide code lies to the right of these lanes, so as to keep its margin."""
    is_whole: Expr
    """Whether the wide code has work for every lane."""


def emit(unit: Unit, narrow: Function, analysis: Analysis, request: Request) -> None:
    entry, width = unit.kernel, request.lanes
    added = [Parameter(vector(unit.size_type, 4), name) for name in ("size", "offset")]
    kernel = Function(narrow.type, [*narrow.parameters, *added], narrow.name)
    b = Builder(unit, kernel)
    lanes, turns = _find_lanes(b, added, request, may_overlap(analysis.function, request))
    fallback = None if has_barrier(narrow) else b.new_block("one_by_one")
    wide = _WideCode(b, analysis, request, lanes, fallback)
    if fallback:
        wide.guards.require(lanes.is_whole)
    wide.emit()
    if fallback and request.is_for_a_trial and request.rows > 1 and not request.margin:
        b.return_()
        b.block = fallback
        _emit_row_by_row(b, narrow, analysis, request, lanes)
    elif fallback:
        _emit_fallback(b, narrow, lanes, _lanes_left(b, lanes, request, fallback))
    b.return_()
    if turns:
        turns.close(wide.variables)

    entry.function = kernel
    remove_dead_functions(unit)
    # A vector hint tells a driver not to vectorise across work-items on top of this.
    entry.modes["VecTypeHint"] = (width << 16 | _HINT_OF_FLOATS,)
    entry.modes.pop("LocalSizeHint", None)
    entry.modes.pop("LocalSize", None)


def _find_lanes(
    b: Builder, added: list[Parameter], request: Request, overlaps: bool
) -> tuple[_Lanes, Turns | None]:
    size, offset = (b.vector(*request.turned(list(b(each))[:3])).unsigned for each in added)
    launch, block = {"GlobalSize": size, "GlobalOffset": offset}, request.block
    numbers = request.turned(b.builtin("GlobalInvocationId").unsigned)
    corner = [number * extent for number, extent in zip(numbers, block, strict=True)]
    # No work-group is beyond the size, but behind this test PoCL puts no barriers into loops.
    with b.if_((corner[0] >= size[0]) | (corner[1] >= size[1])):
        b.return_()
    width, height, _ = local_extents(request)
    if overlaps and height > 1:
        # The last block moves up until it is full, so that no rows are left over to run narrow.
        corner[1] = b.min(corner[1], b.max(size[1], height) - height)
    start = [each + shift for each, shift in zip(corner, offset, strict=True)]
    one = b.constant(b.unit.size_type, 1)
    if not request.takes_whole_groups:
        number = b.min(size[0] - corner[0], width)
        rows = b.min(size[1] - corner[1], height) if height > 1 else one
        is_whole, shift = number == width, one * 0
        if margin := request.margin:
            is_whole = size[0] >= width + 2 * margin
            inside = b.clamp(corner[0], margin, size[0] - (width + margin))
            shift = b.select(is_whole, inside - corner[0], 0)
        ids = {"GlobalInvocationId": start}
        return _Lanes(number, rows, ids, launch, shift, is_whole & (rows == height)), None
    turns = Turns(b, math.prod(local_extents(request)) // request.lanes)
    n = turns.number.to(b.unit.size_type) * request.lanes
    local = [n % width, n // width % height, n // (width * height)]
    ids = {"GlobalInvocationId": [*map(add, start, local)], "LocalInvocationId": local}
    return _Lanes(one * request.lanes, one, ids, launch, one * 0, one == 1), turns


def _lanes_left(b: Builder, lanes: _Lanes, request: Request, fallback: Block) -> Expr:
    """Ends the wide code. Returns the first and the end of the lanes that have to run narrow."""
    if not request.margin:
        b.return_()
        b.block = fallback
        return b.vector(0, lanes.number)
    with b.if_(lanes.shift == 0):
        b.return_()
    shift, width, merge = lanes.shift.signed, request.block[0], b.new_block()
    at_the_right = b.vector(b.max(shift + width, 0), lanes.number)
    margin = b.select(shift > 0, b.vector(0, shift), at_the_right).value, b.block
    b.jump(merge)
    b.block = fallback
    # The wide code may have written a first value to its neighbour's pixels. Finish those too.
    end = b.select(shift > 0, shift + width, lanes.number)
    every = b.vector(b.min(shift, 0), end).value, fallback
    b.jump(merge)
    b.block = merge
    return b.phi([margin, every])


def _emit_row_by_row(
    b: Builder, narrow: Function, analysis: Analysis, request: Request, lanes: _Lanes
) -> None:
    """A bound mostly cuts through one row of a block, and only that one has to run narrow."""
    width, ((x, y, z),) = request.lanes, lanes.first_ids.values()
    count = lanes.rows if request.row_axis else (lanes.number + (width - 1)) // width
    with b.for_range(0, count) as row:
        moved = row * (0 if request.row_axis else width)
        number = b.min(lanes.number - moved, width)
        ids = {"GlobalInvocationId": [x + moved, y + row * request.row_axis, z]}
        one = _Lanes(
            number, b.constant(row.type, 1), ids, lanes.launch, lanes.shift, number == width
        )
        fallback, done = b.new_block(), b.new_block()
        wide = _WideCode(b, analysis, request._replace(rows=1), one, fallback)
        wide.guards.require(one.is_whole)
        wide.emit()
        b.jump(done)
        b.block = fallback
        _emit_fallback(b, narrow, one, b.vector(0, number))
        b.jump(done)
        b.block = done


def _emit_fallback(b: Builder, narrow: Function, lanes: _Lanes, left: Expr) -> None:
    start = len(b.function.blocks)
    each_row = nullcontext(0) if lanes.rows.known else b.for_range(0, lanes.rows)
    with each_row as row, b.for_range(left[0], left[1]) as lane:
        ids = {name: b.vector(x + lane, y + row, z) for name, (x, y, z) in lanes.first_ids.items()}
        inline_call(b, narrow, narrow.parameters, copy_arguments=False)
    builtins = lanes.launch | ids
    for block in b.function.blocks[start:]:
        for instruction in block.body:
            if (name := builtin_read(instruction)) in builtins:
                instruction.replace_uses(builtins[name].value)


class _WideCode:
    """The wide code has the control flow of the narrow code, with guards in between."""

    def __init__(
        self,
        b: Builder,
        analysis: Analysis,
        request: Request,
        lanes: _Lanes,
        fallback: Block | None,
    ) -> None:
        self.b, self.analysis = b, analysis
        self.forms = Forms(b, request.lanes)
        self.guards = Guards(self.forms, fallback)
        self.operations = Operations(self.forms, self.guards, request)
        self.rows = range(request.rows)
        self.by_row = depending_on_axis(analysis.function, request.row_axis)
        self.launch = {name: [Form.of(Uniform(), value)] for name, value in lanes.launch.items()}
        for name, (x, y, z) in lanes.first_ids.items():
            shapes, first = (Ramp(1), Uniform(), Uniform()), x + lanes.shift
            moved = (
                (first, y + n) if request.row_axis else (first + n * request.lanes, y)
                for n in self.rows
            )
            self.launch[name] = [Form.split(map(Form.of, shapes, (*each, z))) for each in moved]
        self.variables = [each.copy(each.operands) for each in analysis.function.variables]
        self.emitted: dict[Value, list[Form]] = {}
        """Each value's form in each row, or one form for all rows."""
        self.edges: dict[tuple[Block, Block], Block] = {}
        """Each edge has a block of its own, in which values take the shapes of the target's phis."""
        self.end: Block | None = None

    def emit(self) -> None:
        """The builder is left where the kernel would return."""
        b, function = self.b, self.analysis.function
        b.function.variables += self.variables
        for variable, shared in zip(function.variables, self.variables, strict=True):
            self.emitted[variable] = [Form.of(Uniform(), shared)]
        for width in self.analysis.widths_of_twins:
            self.guards.require(b(width) > 1)
        copies = {block: b.new_block() for block in function.blocks}
        b.jump(copies[function.blocks[0]])
        for block, copy in copies.items():
            b.block = copy
            self._block(block)
        for (source, target), edge in self.edges.items():
            b.block = edge
            for phi in target.phis:
                self._pass_on(phi, source)
            b.jump(copies[target])
        b.block = self.end or b.new_block()

    def _form(self, value: Value, row: int) -> Form:
        forms = self.emitted.get(value) or [Form.of(uniform(value), value)]
        return forms[row % len(forms)]

    def _rows(self, old: Instruction) -> range:
        return self.rows if old in self.by_row else range(1)

    def _block(self, block: Block) -> None:
        for phi in block.phis:
            shape = self.analysis.shape(phi)
            self.emitted[phi] = [self._new_phi(shape, phi.type) for _ in self._rows(phi)]
        *body, terminator = block.body
        for old in body:
            self.emitted[old] = self._instruction(old)
        self._leave(block, terminator)

    def _instruction(self, old: Instruction) -> list[Form]:
        step = self.analysis.steps[old]
        if old.op == LANE:
            return [Form.of(step.shape, self.b.constant(old.type, 0))]
        if step.method is Method.LAUNCH:
            return self.launch[builtin_read(old)]
        return self.operations.emit_all([self._operation(old, row) for row in self._rows(old)])

    def _operation(self, old: Instruction, row: int) -> Operation:
        step = self.analysis.steps[old]
        values = step.operands or [each for each in old.operands if isinstance(each, Value)]
        operands = [self._form(each, row) for each in values]
        if step.method is Method.INDEX:
            (n,) = (
                n for n, each in enumerate(operands) if n and not isinstance(each.shape, Uniform)
            )
            operands[n] = Form.of(Uniform(), self.b.constant(old.operands[n].type, 0))
            operands.append(self._form(index_of(old, n)[0], row))
        operation = Operation(old, old.type, step, tuple(operands))
        if step.method is not Method.UNDER_MASK:
            return operation
        is_own = root(old.operands[0]) in self.analysis.own
        return operation._replace(mask=self._form(self.analysis.masks[old], row), is_own=is_own)

    def _leave(self, block: Block, terminator: Instruction) -> None:
        if terminator.op == "Return":
            self.end = self.b.block
            return
        for target in block.successors:
            self.edges[block, target] = self.b.new_block()

        def wide(operand: object) -> object:
            if isinstance(operand, Block):
                return self.edges[block, operand]
            if not isinstance(operand, Value):
                return operand
            first, *others = dict.fromkeys(self._form(operand, row) for row in self.rows)
            for other in others:
                self.guards.require(self.forms.first(other) == self.forms.first(first))
            return self.forms.first(first)

        self.b.do(terminator.op, *map(wide, terminator.operands))

    def _new_phi(self, shape: Shape, type: Type) -> Form:
        if isinstance(shape, Undefined):
            return Form.of(shape, Undef(type))
        if isinstance(shape, Split):
            return Form.split(self._new_phi(each, type.scalar) for each in shape.components)
        phis = (Instruction("Phi", each) for each in self.forms.types(shape, type))
        return Form.of(shape, *map(self.b.block.append, phis))

    def _pass_on(self, phi: Instruction, source: Block) -> None:
        value = next(value for value, parent in phi.incoming if parent is source)
        for row, wide in enumerate(self.emitted[phi]):
            passed = self.forms.converted(self._form(value, row), wide.shape, phi.type)
            for part, each in zip(wide.all_values(), passed.all_values(), strict=True):
                if isinstance(part, Instruction):
                    part.set_incoming([*part.incoming, (each, self.b.block)])
