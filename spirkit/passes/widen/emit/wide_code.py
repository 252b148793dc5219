"""Writes the kernel's code once for all lanes, or in a loop over them."""

from __future__ import annotations

from collections.abc import Container
from contextlib import nullcontext
from typing import NamedTuple

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.pointers import index_of, root
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Type
from spirkit.ir.values import Block, Function, Instruction, Undef, Value
from spirkit.passes.inline import inline_call
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.rows import depending_on_axis
from spirkit.passes.widen.analyse.rules import Method
from spirkit.passes.widen.analyse.shapes import Ramp, Shape, Split, Undefined, Uniform, uniform
from spirkit.passes.widen.emit.forms import Form
from spirkit.passes.widen.emit.guards import Guards
from spirkit.passes.widen.emit.operations import Operation, Operations
from spirkit.passes.widen.opcodes import LANE
from spirkit.passes.widen.request import Request


class Lanes(NamedTuple):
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


def emit_narrow_code(b: Builder, narrow: Function, lanes: Lanes, left: Expr) -> None:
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


class WideCode:
    """The wide code has the control flow of the narrow code, with guards in between."""

    def __init__(
        self,
        b: Builder,
        analysis: Analysis,
        request: Request,
        lanes: Lanes,
        guards: Guards,
    ) -> None:
        self.b, self.analysis, self.forms, self.guards = b, analysis, guards.forms, guards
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

    def emit(self, only: Container[Instruction] | None = None) -> None:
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
            self._block(
                block, [e for e in (*block.phis, *block.body[:-1]) if not only or e in only]
            )
        for (source, target), edge in self.edges.items():
            b.block = edge
            for phi in (each for each in target.phis if each in self.emitted):
                self._pass_on(phi, source)
            b.jump(copies[target])
        b.block = self.end or b.new_block()

    def _form(self, value: Value, row: int) -> Form:
        forms = self.emitted.get(value) or [Form.of(uniform(value), value)]
        return forms[row % len(forms)]

    def _rows(self, old: Instruction) -> range:
        return self.rows if old in self.by_row else range(1)

    def _block(self, block: Block, instructions: list[Instruction]) -> None:
        for old in instructions:
            self.emitted[old] = self._instruction(old)
            self._note_what_is_settled(old)
        self._leave(block, block.body[-1])

    def _note_what_is_settled(self, old: Instruction) -> None:
        """After the guard of a select, its condition is known to whatever else uses it."""
        step = self.analysis.steps.get(old)
        if (
            step
            and step.method is Method.ASSUME_RAMP_IS_CHOSEN
            and old.operands[0].block is old.block
        ):
            condition, chosen, _ = old.operands
            holds = self.b.constant(condition.type, isinstance(self.analysis.shape(chosen), Ramp))
            self.emitted[condition] = [Form.of(Uniform(), holds)]

    def _instruction(self, old: Instruction) -> list[Form]:
        if old.op == "Phi":
            return [self._new_phi(self.analysis.shape(old), old.type) for _ in self._rows(old)]
        step = self.analysis.steps[old]
        if old.op == LANE:
            return [Form.of(step.shape, self.b.constant(old.type, 0))]
        if step.method is Method.LAUNCH:
            return self.launch[builtin_read(old)]
        rows = [self._operation(old, row) for row in self._rows(old)]
        if old in self.analysis.crossings and len(rows) > 1 and self.forms.lanes % len(rows) == 0:
            return self.operations.cross(rows)
        return self.operations.emit_all(rows)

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
