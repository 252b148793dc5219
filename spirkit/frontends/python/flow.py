"""Control flow, and what each name stands for along it. The result is in SSA form at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any, NamedTuple

from spirkit.base import limits
from spirkit.errors import BuildError
from spirkit.frontends.python.joins import (
    Conflict,
    add_incoming,
    common_shape,
    leads_into,
    new_phis,
)
from spirkit.ir import Builder, Expr, void
from spirkit.ir.values import Block, Instruction

Names = Mapping[str, Any]
_RESULT = "the result"
_UNASSIGNED = Conflict("is not assigned on every path to here: set it earlier")
_RENEWED = Conflict("holds an array that each round makes anew: make it before the loop")


class _Edge(NamedTuple):
    source: Block
    names: Names


class Label:
    """A place to go to."""

    def __init__(self) -> None:
        self.block = Block()
        self.edges: list[_Edge] = []


class Flow:
    """Code that nothing reaches is never compiled, so a constant condition leaves out a branch."""

    def __init__(self, b: Builder) -> None:
        self.b = b
        self.alive = True
        self.names: Names = {}
        self._targets: list[Label] = []
        """Of every edge so far, so that an attempt can be taken back."""
        self._steps = 0

    @contextmanager
    def on_line(self, line: str) -> Iterator[None]:
        """What is emitted meanwhile comes from this line of the source."""
        b, outer = self.b, self.b.origin
        b.origin = len(b.unit.source_lines)
        b.unit.source_lines.append(line)
        try:
            yield
        finally:
            b.origin = outer

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > limits.PYTHON_STATEMENTS:
            raise BuildError(
                "with helpers inlined and loops over tuples unrolled, the kernel passes the "
                f"limit of {limits.PYTHON_STATEMENTS:,} statements"
            )

    def bind(self, name: str, value: Any) -> None:
        self.names = {**self.names, name: value}

    def _leave(self, op: str, *operands: Any) -> None:
        self.b.do(op, *(each.block if isinstance(each, Label) else each for each in operands))
        for target in (each for each in operands if isinstance(each, Label)):
            target.edges.append(_Edge(self.b.block, self.names))
            self._targets.append(target)
        self.alive = False

    def jump(self, target: Label) -> None:
        if self.alive:
            self._leave("Branch", target)

    def fork(self, condition: Expr, taken: Label, other: Label) -> None:
        self._leave("BranchConditional", condition, taken, other)

    def branch(self, condition: Expr, taken: Label, other: Label) -> None:
        if condition.known is None:
            self.fork(condition, taken, other)
        else:
            self.jump(taken if condition.known else other)

    def _start(self, block: Block) -> None:
        self.b.function.blocks.append(block)
        self.b.block, self.alive = block, True

    def enter(self, label: Label) -> bool:
        """Fall into a label and go on there. Returns whether anything reaches it."""
        self.jump(label)
        if label.edges:
            self._start(label.block)
            names = dict.fromkeys(name for edge in label.edges for name in edge.names)
            self.names = {name: self._join(name, label.edges) for name in names}
        return self.alive

    def _join(self, name: str, edges: list[_Edge]) -> Any:
        values = [edge.names.get(name, _UNASSIGNED) for edge in edges]
        if all(value is values[0] for value in values):
            return values[0]
        phis = new_phis(self.b, common_shape(self.b, values), name * name.isidentifier())
        for value, edge in zip(values, edges, strict=True):
            add_incoming(self.b, phis, value, edge.source)
        return phis

    def deliver(self, value: Any, target: Label) -> None:
        self.bind(_RESULT, value)
        self.jump(target)

    def receive(self, label: Label) -> Any:
        """Enter a label to which each path has delivered a value."""
        self.enter(label)
        names = dict(self.names)
        result, self.names = names.pop(_RESULT), names
        if isinstance(result, Conflict):
            raise BuildError(f"{_RESULT} {result.reason}")
        return result

    def _attempt(self, compile: Callable[[], bool]) -> bool:
        """If `compile` returns False, all that it emitted is taken back."""
        b, start, names = self.b, self.b.block, self.names
        blocks, edges = len(b.function.blocks), len(self._targets)
        self._start(first := Block())
        if is_kept := compile():
            start.append(Instruction("Branch", void, [first]))
        else:
            b.block, self.names, self.alive = start, names, True
            while len(self._targets) > edges:
                self._targets.pop().edges.pop()
            for block in b.function.blocks[blocks:]:
                for instruction in (*block.phis, *block.body):
                    instruction.detach()
            del b.function.blocks[blocks:]
        return is_kept

    def repeat(self, assigned: Iterable[str], body: Callable[[Label], None]) -> None:
        """A loop, whose body gets the label of its head.

        A name is first taken to keep the type that it enters with. If it does not, try again.
        """
        b, entering = self.b, self.names
        shapes = {n: common_shape(b, [entering[n]]) for n in assigned if n in entering}

        def compile() -> bool:
            self.jump(head := Label())
            self._start(head.block)
            phis = {n: new_phis(b, shape, n * n.isidentifier()) for n, shape in shapes.items()}
            self.names, older = {**entering, **phis}, len(b.function.variables)
            body(head)
            assumed, renewed = dict(shapes), set(b.function.variables[older:])
            for name in shapes:
                values = (phis[name], *(edge.names[name] for edge in head.edges))
                shapes[name] = _RENEWED if leads_into(values, renewed) else common_shape(b, values)
            for name, edge in product(shapes, head.edges) if shapes == assumed else ():
                add_incoming(b, phis[name], edge.names[name], edge.source)
            return shapes == assumed

        while not self._attempt(compile):
            pass
