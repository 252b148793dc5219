"""Expressions, in the order in which Python evaluates them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from spirkit.errors import BuildError, SourceError
from spirkit.frontends.python import library
from spirkit.frontends.python.flow import Label
from spirkit.frontends.python.library.printing import Text, formatted
from spirkit.frontends.python.memory import Element, Place, Temporary, attribute, parts, subscript
from spirkit.frontends.python.numbers import capture
from spirkit.frontends.python.operators import operate, truth
from spirkit.frontends.python.scope import Named, Scope
from spirkit.frontends.python.values import is_pointer, is_static
from spirkit.ir import Expr

_CONSTRUCTS = {
    **dict.fromkeys(("ListComp", "SetComp", "DictComp", "GeneratorExp"), "comprehensions"),
    **dict.fromkeys(("FunctionDef", "Lambda"), "nested functions: define a helper above it"),
    "ImportFrom": "`import`",
    "ClassDef": "`class`",
    "Delete": "`del`",
    "Dict": "dictionaries",
    "Set": "sets",
    "Starred": "`*` here",
}
"""What a refusal calls the syntax whose class is not named after its keyword."""
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}

Inline = Callable[[Callable[..., Any], dict[str, Any]], Any]


class Expressions:
    def __init__(self, scope: Scope, inline: Inline) -> None:
        self.scope, self.flow, self.b = scope, scope.flow, scope.flow.b
        self.definition, self.inline = scope.definition, inline

    def visit(self, node: ast.expr | ast.stmt) -> Any:
        name = type(node).__name__
        with self.definition.at(node), self.flow.on_line(self.definition.line_of(node)):
            if not hasattr(self, f"visit_{name}"):
                raise BuildError(
                    f"a kernel cannot have {_CONSTRUCTS.get(name, f'`{name.lower()}`')}"
                )
            return getattr(self, f"visit_{name}")(node)

    def place(self, node: ast.expr) -> Place:
        with self.definition.at(node):
            match node:
                case ast.Name(name):
                    return Named(self.scope, name)
                case ast.Attribute(whole, name):
                    return attribute(self.b, self.place(whole), name)
                case ast.Subscript(whole, index):
                    place = self.place(whole)
                    return subscript(self.b, place, self.visit(index))
        return Temporary(self.visit(node))

    def _element(self, node: ast.expr) -> Place:
        """A pointer stands for the element that it points to."""
        place = self.place(node)
        if not isinstance(place, Element) and is_pointer(address := place.load()):
            return subscript(self.b, Temporary(address), 0)
        return place

    def visit_Name(self, node: ast.expr) -> Any:
        return self.place(node).load()

    visit_Attribute = visit_Subscript = visit_Name

    def visit_Constant(self, node: ast.Constant) -> Any:
        return capture(self.b, node.value)

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> Any:
        return tuple(self._spread(node.elts))

    visit_List = visit_Tuple

    def _spread(self, nodes: Iterable[ast.expr]) -> list[Any]:
        values = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += parts(self.b, self.visit(node.value))
            else:
                values.append(self.visit(node))
        return values

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return Text(tuple(map(self.visit, node.values)))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.visit(node.value)
        if node.conversion in _CONVERSIONS and is_static(value) and not isinstance(value, Text):
            value = _CONVERSIONS[node.conversion](value)
        return formatted(self.b, value, self.visit(node.format_spec) if node.format_spec else None)

    def visit_Slice(self, node: ast.Slice) -> Any:
        return slice(*(each and self.visit(each) for each in (node.lower, node.upper, node.step)))

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.scope.store(node.target.id, self.visit(node.value))
        return self.scope.load(node.target.id)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return operate(self.b, type(node.op), self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            holds = self.condition(node.operand)
            return ~holds if holds.known is None else not holds.known
        return operate(self.b, type(node.op), self.visit(node.operand))

    # Choices

    def condition(self, node: ast.expr) -> Expr:
        """Unlike `visit`, it lets the operands of `and` and `or` have any types."""
        with self.definition.at(node):
            if not isinstance(node, ast.BoolOp):
                return truth(self.b, self.visit(node))
            operands = [partial(self.condition, each) for each in node.values]
            return truth(self.b, self._short_circuit(node.op, operands))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._short_circuit(node.op, [partial(self.visit, each) for each in node.values])

    def visit_Compare(self, node: ast.Compare) -> Any:
        operands = [self.visit(node.left)]

        def link(symbol: ast.cmpop, right: ast.expr) -> Any:
            operands.append(self.visit(right))
            return operate(self.b, type(symbol), *operands[-2:])

        links = zip(node.ops, node.comparators, strict=True)
        return self._short_circuit(ast.And(), [partial(link, *each) for each in links])

    def _short_circuit(self, symbol: ast.boolop, operands: Sequence[Callable[[], Any]]) -> Any:
        if len(operands) == 1:
            return operands[0]()
        flow, after = self.flow, Label()
        for operand in operands[:-1]:
            value, decided, undecided = operand(), Label(), Label()
            targets = (decided, undecided) if isinstance(symbol, ast.Or) else (undecided, decided)
            flow.branch(truth(self.b, value), *targets)
            if flow.enter(decided):
                flow.deliver(value, after)
            if not flow.enter(undecided):
                return flow.receive(after)
        flow.deliver(operands[-1](), after)
        return flow.receive(after)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        taken, other, after = Label(), Label(), Label()
        self.flow.branch(self.condition(node.test), taken, other)
        for label, side in ((taken, node.body), (other, node.orelse)):
            if self.flow.enter(label):
                self.flow.deliver(self.visit(side), after)
        return self.flow.receive(after)

    # Calls

    def visit_Call(self, node: ast.Call) -> Any:
        callee = self.visit(node.func)
        by_place = library.takes_element(callee)
        if by_place and not node.args:
            raise BuildError("an atomic takes its element first, by position, like counts[i]")
        arguments = [*map(self._element, node.args[:by_place]), *self._spread(node.args[by_place:])]
        if any(each.arg is None for each in node.keywords):
            raise BuildError("a kernel cannot have `**` in a call")
        keywords = {str(each.arg): self.visit(each.value) for each in node.keywords}
        if not library.is_helper(callee):
            return library.call(self.b, callee, arguments, keywords)
        bound = library.bind(self.b, callee, arguments, keywords)
        try:
            return self.inline(callee, bound)
        except SourceError as error:
            raise SourceError(f"{error}\n{self.definition.excerpt(node)}") from None
