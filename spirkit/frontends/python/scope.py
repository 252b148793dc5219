"""The names of one call of a function."""

from __future__ import annotations

from typing import Any

from spirkit import lang
from spirkit.errors import BuildError
from spirkit.frontends.python.flow import Flow
from spirkit.frontends.python.joins import Conflict
from spirkit.frontends.python.kinds import Kind
from spirkit.frontends.python.memory import Place
from spirkit.frontends.python.numbers import capture, convert
from spirkit.frontends.python.source import Definition, suggestion
from spirkit.ir import Expr
from spirkit.ir.values import Instruction


class Scope:
    def __init__(self, flow: Flow, definition: Definition) -> None:
        self.flow, self.definition = flow, definition
        self.declared: dict[str, Kind] = {}

    def load(self, name: str) -> Any:
        if name not in self.definition.stores:
            return capture(self.flow.b, self._captured(name))
        value = self.flow.names.get(name, Conflict("is used before it is assigned"))
        if isinstance(value, Conflict):
            raise BuildError(f"`{name}` {value.reason}")
        return value

    def _captured(self, name: str) -> Any:
        if name in self.definition.captured:
            return self.definition.captured[name]
        similar = suggestion(name, [*self.definition.stores, *self.definition.captured])
        advice = "import it from spirkit.lang" if name in vars(lang) else similar
        advice = advice or "define it further up"
        raise BuildError(f"`{name}` is not defined: {advice}")

    def store(self, name: str, value: Any) -> None:
        if name not in self.definition.stores:
            raise BuildError(f"`{name}` is captured, so it is a constant")
        if name in self.declared:
            value = convert(self.flow.b, value, self.declared[name])
        if isinstance(value, Expr) and isinstance(value.value, Instruction):
            value.value.name = value.value.name or name
        self.flow.bind(name, value)


class Named(Place):
    def __init__(self, scope: Scope, name: str) -> None:
        self.scope, self.name = scope, name

    def load(self) -> Any:
        return self.scope.load(self.name)

    def store(self, value: Any) -> None:
        self.scope.store(self.name, value)
