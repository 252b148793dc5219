"""A Python function's syntax tree, the names around it, and errors that show its lines."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from spirkit.errors import BuildError, Error, SourceError

Node = ast.expr | ast.stmt | ast.arg
_Tree = ast.FunctionDef | ast.Lambda


class Definition:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, function.__name__
        self.lines, self.tree = _find(function)
        self.body: list[ast.stmt] = (
            self.tree.body
            if isinstance(self.tree, ast.FunctionDef)
            else [ast.copy_location(ast.Return(self.tree.body), self.tree.body)]
        )
        self.parameters = [*self.tree.args.posonlyargs, *self.tree.args.args]
        self.stores, _ = stored_names(self.body)
        self.stores.update(each.arg for each in ast.walk(self.tree.args) if type(each) is ast.arg)
        self.captured = ChainMap(_closure(function), function.__globals__, vars(builtins))

    def annotation(self, name: str) -> Any:
        written = self.function.__annotations__.get(name)
        if not isinstance(written, str):
            return written
        return on_host(eval, written, self.function.__globals__, self.captured)

    def excerpt(self, node: Node) -> str:
        """As in a traceback."""
        line = self.lines[node.lineno - 1].rstrip().encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, marked = line[: node.col_offset].decode(), line[node.col_offset : end].decode()
        file = self.function.__code__.co_filename
        return (
            f'  File "{file}", line {node.lineno}, in {self.name}\n'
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


def stored_names(statements: list[ast.stmt]) -> tuple[Counter[str], set[str]]:
    """How many places bind each name, and the names that have a lane or an element assigned."""
    bound, altered = Counter[str](), set[str]()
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


def _closure(function: Callable[..., Any]) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    return found


def _find(function: Callable[..., Any]) -> tuple[list[str], _Tree]:
    code = function.__code__
    try:
        lines, _ = inspect.findsource(code)
        found = _definitions("".join(lines)).get((code.co_name, code.co_firstlineno), [])
    except (OSError, SyntaxError):
        found = []
    if len(found) != 1:
        raise BuildError(
            f"cannot find the source of {function.__name__}: define it with a plain `def`, in a "
            "file or a notebook cell that has not changed since it ran"
        )
    return lines, found[0]


@lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], list[_Tree]]:
    """By name and first line. The whole file is parsed, as a part of it may not parse alone."""
    found: dict[tuple[str, int], list[_Tree]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, _Tree):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), first), []).append(node)
    return found
