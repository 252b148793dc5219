"""Statements, and whole functions. A helper is compiled anew at each call, for its arguments."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache
from typing import Any

from spirkit.errors import BuildError
from spirkit.frontends.python.expressions import Expressions
from spirkit.frontends.python.flow import Flow, Label
from spirkit.frontends.python.kinds import declared
from spirkit.frontends.python.memory import items, parts
from spirkit.frontends.python.numbers import accumulator, convert
from spirkit.frontends.python.operators import operate
from spirkit.frontends.python.ranges import Range
from spirkit.frontends.python.scope import Scope
from spirkit.frontends.python.source import Definition, stored_names
from spirkit.frontends.python.values import describe, is_static


class Inliner:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.callers: list[Definition] = []
        self.definition = cache(Definition)

    def __call__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """Emit a function's body where the flow stands. Returns its result."""
        definition, flow = self.definition(function), self.flow
        if definition in self.callers:
            raise BuildError(f"{definition.name} calls itself, and OpenCL has no recursion")
        scope, outer, flow.names = Scope(flow, definition), flow.names, {}
        for name, value in arguments.items():
            if kind := declared(definition.annotation(name)):
                scope.declared[name] = kind
            scope.store(name, value)
        self.callers.append(definition)
        result = _Statements(scope, self, is_kernel=len(self.callers) == 1).function()
        self.callers.pop()
        flow.names = outer
        return result


class _Statements(Expressions):
    def __init__(self, scope: Scope, inline: Inliner, is_kernel: bool) -> None:
        super().__init__(scope, inline)
        self.is_kernel = is_kernel
        self.end = Label()
        self.loops: list[tuple[Label, Label]] = []
        """Where `continue` and `break` go."""

    def function(self) -> Any:
        self.run(self.definition.body)
        with self.definition.at(self.definition.tree):
            if self.flow.alive:
                self.leave(None)
            if not self.end.edges:
                raise BuildError(f"{self.definition.name} never returns")
            return self.flow.receive(self.end)

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.flow.alive:
                with self.definition.at(statement):
                    self.flow.count_step()
                self.visit(statement)

    def leave(self, value: Any) -> None:
        if self.is_kernel and value is not None:
            raise BuildError("a kernel returns nothing: write its result to a pointer or an image")
        if kind := declared(self.definition.annotation("return")):
            if value is None:
                raise BuildError(f"{self.definition.name} ends without returning its {kind}")
            value = convert(self.b, value, kind)
        self.flow.names = {}
        self.flow.deliver(value, self.end)

    def visit_Return(self, node: ast.Return) -> None:
        self.leave(node.value and self.visit(node.value))

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    # Assignments

    def assign(self, target: ast.expr, value: Any) -> None:
        with self.definition.at(target):
            if not isinstance(target, ast.Tuple | ast.List):
                self.place(target).store(value)
                return
            values = parts(self.b, value)
            if any(isinstance(each, ast.Starred) for each in target.elts):
                raise BuildError("a kernel cannot have `*` in an assignment")
            if len(values) != len(target.elts):
                raise BuildError(f"cannot unpack {describe(value)} into {len(target.elts)}")
            for each, part in zip(target.elts, values, strict=True):
                self.assign(each, part)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        place = self.place(node.target)
        current, operand = place.load(), self.visit(node.value)
        current = current if is_static(operand) else accumulator(self.b, current)
        place.store(operate(self.b, type(node.op), current, operand))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        kind = declared(self.visit(node.annotation))
        if kind is None or not isinstance(node.target, ast.Name):
            raise BuildError("an annotation gives a name a type, such as `total: float4 = 0`")
        self.scope.declared[node.target.id] = kind
        if node.value:
            self.assign(node.target, self.visit(node.value))

    # Control flow

    def visit_If(self, node: ast.If) -> None:
        taken, other, after = Label(), Label(), Label()
        self.flow.branch(self.condition(node.test), taken, other)
        for label, statements in ((taken, node.body), (other, node.orelse)):
            self.flow.enter(label)
            self.run(statements)
            self.flow.jump(after)
        self.flow.enter(after)

    def visit_Continue(self, node: ast.Continue) -> None:
        self.flow.jump(self.loops[-1][0])

    def visit_Break(self, node: ast.Break) -> None:
        self.flow.jump(self.loops[-1][1])

    def visit_While(self, node: ast.While) -> None:
        def body(head: Label) -> None:
            self.flow.branch(self.condition(node.test), taken := Label(), ended)
            if self.flow.enter(taken) and self.round(node, broken):
                self.flow.jump(head)

        ended, broken = Label(), Label()
        self.flow.repeat(_assigned(node), body)
        self.close(node, ended, broken)

    def visit_For(self, node: ast.For) -> None:
        values, ended, broken = self.visit(node.iter), Label(), Label()
        if isinstance(values, range):
            values = Range(self.b, values.start, values.stop, values.step)
        if isinstance(values, Range):
            self.count(node, values, ended, broken)
        else:
            self.unroll(node, values, broken)
        self.close(node, ended, broken)

    def unroll(self, node: ast.For, values: Any, broken: Label) -> None:
        for name in _assigned(*node.body):  # They get the types that any other loop gives them.
            if name in self.flow.names:
                self.flow.bind(name, accumulator(self.b, self.flow.names[name]))
        for item in items(self.b, values):
            self.assign(node.target, item)
            if not self.round(node, broken):
                break

    def count(self, node: ast.For, numbers: Range, ended: Label, broken: Label) -> None:
        """The test stands at the end, so a range that is known not to be empty assigns the name."""

        def body(head: Label) -> None:
            current = self.flow.names[counter]
            self.assign(node.target, current)
            if self.round(node, broken):
                following, is_inside = numbers.after(current)
                self.flow.bind(counter, following)
                self.flow.branch(is_inside, head, ended)

        counter = f"the counter of loop {len(self.loops)}"
        self.flow.branch(numbers.has_any(), first := Label(), ended)
        if self.flow.enter(first):
            self.flow.bind(counter, numbers.start)
            self.flow.repeat([counter, *_assigned(node)], body)

    def round(self, node: ast.For | ast.While, broken: Label) -> bool:
        """Returns whether another round can follow."""
        self.loops.append((Label(), broken))
        self.run(node.body)
        return self.flow.enter(self.loops.pop()[0])

    def close(self, node: ast.For | ast.While, ended: Label, broken: Label) -> None:
        self.flow.enter(ended)
        self.run(node.orelse)
        self.flow.enter(broken)


def _assigned(*statements: ast.stmt) -> list[str]:
    bound, altered = stored_names(statements)
    return sorted(bound | altered)
