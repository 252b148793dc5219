"""A Python function's syntax tree, the names around it, and errors that show its lines."""

from __future__ import annotations

import ast
import builtins
import difflib
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from spirkit.base.text import shortened
from spirkit.errors import BuildError, Error, SourceError
from spirkit.frontends.python.finding import find_source

Node = ast.expr | ast.stmt | ast.arg


class Definition:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, function.__name__
        self.lines, self.tree, self._enclosing, self._cell = find_source(function.__code__)
        self._file = self._cell.name if self._cell else function.__code__.co_filename
        self._skipped = self._cell.skipped if self._cell else 0
        self.body: list[ast.stmt] = (
            self.tree.body
            if isinstance(self.tree, ast.FunctionDef)
            else [ast.copy_location(ast.Return(self.tree.body), self.tree.body)]
        )
        self.parameters = [*self.tree.args.posonlyargs, *self.tree.args.args]
        self.stores, _ = stored_names(self.body)
        named = [each for each in ast.walk(self.tree.args) if type(each) is ast.arg]
        self.stores.update(each.arg for each in named)
        self._annotations = {each.arg: each.annotation for each in named}
        self._annotations["return"] = getattr(self.tree, "returns", None)
        self.captured = ChainMap(_closure(function), function.__globals__, vars(builtins))

    def annotation(self, name: str) -> Any:
        # A wrapper carries the annotations of what it wraps, so its own text decides.
        written = self._annotations.get(name) and self.function.__annotations__.get(name)
        if not isinstance(written, str):
            return written
        for lost in self._enclosing.intersection(re.findall(r"(?<![.\w])\w+", written)):
            if lost not in self.function.__code__.co_freevars:
                raise BuildError(
                    f"`{lost}` belongs to the enclosing function, which an annotation that is text "
                    "cannot see: drop the quotes or `from __future__ import annotations`"
                )
        return on_host(eval, written, self.function.__globals__, self.captured)

    def line_of(self, node: Node) -> str:
        """Its place, above its text."""
        return (
            f"{self._file}:{node.lineno + self._skipped}\n{shortened(self.lines[node.lineno - 1])}"
        )

    def excerpt(self, node: Node) -> str:
        """As in a traceback."""
        line = self.lines[node.lineno - 1].rstrip().encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, marked = line[: node.col_offset].decode(), line[node.col_offset : end].decode()
        file = self._file if self._cell else f'File "{self._file}"'
        return (
            f"  {file}, line {node.lineno + self._skipped}, in {self.name}\n"
            f"    {line.decode().lstrip()}\n"
            f"    {' ' * len(before.lstrip())}{'^' * len(marked)}"
        )

    def error(self, node: Node, message: str) -> SourceError:
        return SourceError(f"{message}\n{self.excerpt(node)}")

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """Blame this node for an error, unless one inside it has been blamed."""
        try:
            yield
        except SourceError:
            raise
        except Error as error:
            raise self.error(node, str(error)) from None
        except RecursionError:
            raise self.error(node, "this is nested too deeply: split it up") from None


def stored_names(statements: Iterable[ast.stmt]) -> tuple[set[str], set[str]]:
    """The names that are bound, and those that have a lane or an element assigned."""
    bound, altered = set[str](), set[str]()
    for target in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(getattr(target, "ctx", None), ast.Store):
            bound.update([target.id] if isinstance(target, ast.Name) else [])
            while isinstance(target, ast.Attribute | ast.Subscript):
                target = target.value
                altered.add(getattr(target, "id", ""))
    return bound, altered


def on_host(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Compute with constants while compiling."""
    try:
        return function(*arguments, **keywords)
    except Error:
        raise
    except Exception as error:
        raise BuildError(f"{type(error).__name__}: {error}") from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that may be a typo."""
    public = [each for each in known if not each.startswith("_")]
    return "".join(
        f"did you mean `{each}`?" for each in difflib.get_close_matches(name, public, 1, 0.75)
    )


def _closure(function: Callable[..., Any]) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    return found
