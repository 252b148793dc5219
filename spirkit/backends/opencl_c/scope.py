"""What the rules for instructions write with: a function's names, and its operands as text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from spirkit.backends.opencl_c.file import File, is_bare_array
from spirkit.backends.opencl_c.names import Names
from spirkit.ir.types import Int, Type, boolean, is_int
from spirkit.ir.values import Constant, Function, Instruction, Node, Undef, Value


class Scope:
    def __init__(self, file: File) -> None:
        self.file = file
        self.names = Names(file.names)
        self.texts: dict[Value, str] = {}
        self.lines: list[str] = []

    def line(self, text: str) -> None:
        self.lines.append(f"    {text}")

    def name(self, node: Node) -> str:
        return self.texts.setdefault(node, self.names.fresh(node.name))

    def name_storage(self, node: Node) -> str:
        """For a variable, whose value in SPIR-V is its address."""
        name = self.names.fresh(node.name)
        self.texts[node] = name if is_bare_array(node.type.children[0]) else f"(&{name})"
        return name

    def define(self, node: Node, expression: str) -> str:
        self.line(f"{self.file.type(node.type)} {self.name(node)} = {expression};")
        return self.texts[node]

    def text(self, value: Value) -> str:
        if value in self.texts:
            return self.texts[value]
        if isinstance(value, Constant | Undef):
            return self.file.literal(value)
        if isinstance(value, Function):
            return self.file.globals[value]
        return self.file.initializer(value)

    def operand(self, operand: Any) -> Any:
        return Operand(self, operand) if isinstance(operand, Value) else operand

    def from_signed(self, expression: str, type: Type) -> str:
        """A scalar converts by assignment, but a vector does not."""
        return (
            f"as_{self.file.type(type)}({expression})"
            if type.lanes > 1 and is_int(type)
            else expression
        )

    def from_test(self, expression: str, tested: Type) -> str:
        """A test of vectors gives masks as wide as what was tested."""
        fits = tested.lanes == 1 or tested.bits == 32 or tested.scalar is boolean
        return expression if fits else f"convert_int{tested.lanes}({expression})"


class Operand:
    """Formats as an expression that needs no parentheses, and has exactly the value's type."""

    def __init__(self, scope: Scope, value: Value) -> None:
        self.scope, self.value, self.type = scope, value, value.type

    def __str__(self) -> str:
        return self.scope.text(self.value)

    @property
    def signed(self) -> str:
        if not is_int(self.type):
            return str(self)
        if (
            isinstance(self.value, Constant)
            and self.type is Int(32)
            and self.value.signed > -(2**31)
        ):
            return str(self.value.signed) if self.value.signed >= 0 else f"({self.value.signed})"
        return f"as_{self.scope.file.signed(self.type)}({self})"

    @property
    def wide(self) -> str:
        """C would promote a narrow scalar to `int`, which can overflow."""
        return f"(uint){self}" if isinstance(self.type, Int) and self.type.width < 32 else str(self)

    def pointing_to(self, pointee: str) -> str:
        """This pointer, cast to one to a C type."""
        return f"({pointee} {self.scope.file.space(getattr(self.type, 'storage', ''))}*){self}"


Rule = Callable[..., str | None]
"""Takes the scope, the instruction and its operands. Returns the expression for the result,
or None if it has written its own lines."""


def template(text: str) -> Rule:
    """`{0}` is the first operand, `{0.signed}` the same as signed, and `{type}` the result's type."""

    def rule(scope: Scope, instruction: Instruction, *operands: Any) -> str:
        expression = text.format(*operands, type=scope.file.type(instruction.type))
        return scope.from_signed(expression, instruction.type) if ".signed" in text else expression

    return rule
