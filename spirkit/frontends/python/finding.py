"""Finds the text that a function was compiled from."""

from __future__ import annotations
import __future__

import ast
import dis
import inspect
import io
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from spirkit.base.cells import TIMED, Cell, cells_behind
from spirkit.errors import BuildError

_Tree = ast.FunctionDef | ast.Lambda
_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag
"""A notebook's cell inherits it from the cells before."""


class Source(NamedTuple):
    lines: list[str]
    """Of the whole file or cell."""
    tree: _Tree
    enclosing: set[str]
    """The variables of the functions around it."""
    cell: Cell | None


def find_source(code: CodeType) -> Source:
    name, place = code.co_name, (code.co_name, code.co_firstlineno)
    if code.co_flags & inspect.CO_COROUTINE:
        raise BuildError(f"{name} is `async`, which a kernel cannot have")
    failure = f"cannot find the source of {name}: define it in a file or a notebook cell"
    for lines, cell in _texts(code):
        try:
            trees, codes = _parse("".join(lines), code.co_flags & _LAZY_ANNOTATIONS)
        except SyntaxError:
            continue
        for twin, enclosing in codes:
            if (twin.co_name, twin.co_firstlineno) == place and _is_same(twin, code):
                found, *others = (tree for tree in trees if _place(tree) == place)
                if others:
                    raise BuildError(f"line {place[1]} has several lambdas: give each its own line")
                return Source(lines, found, enclosing, cell)
        failure = f"{code.co_filename} has changed since {name} was defined: reload it"
    raise BuildError(failure)


def _texts(code: CodeType) -> Iterator[tuple[list[str], Cell | None]]:
    """The lines that it may have been compiled from."""
    try:
        lines = inspect.findsource(code)[0]
    except OSError:
        lines = []
    for cell in cells_behind(code.co_filename):
        if not lines or cell.code.rstrip() == "".join(lines).rstrip():
            yield lines or io.StringIO(cell.code).readlines(), cell
    if lines:
        yield lines, None


@lru_cache(maxsize=16)
def _parse(text: str, futures: int) -> tuple[list[_Tree], list[tuple[CodeType, set[str]]]]:
    """The whole file is parsed, as a part of it may not parse alone."""
    flags = futures | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    module = ast.parse(text)
    whole = compile(module, "<source>", "exec", flags, dont_inherit=True)
    trees = [node for node in ast.walk(module) if isinstance(node, _Tree)]
    return trees, list(_nested(whole, set()))


def _place(tree: _Tree) -> tuple[str, int]:
    first = min(each.lineno for each in (tree, *getattr(tree, "decorator_list", ())))
    return getattr(tree, "name", "<lambda>"), first


def _nested(code: CodeType, enclosing: set[str]) -> Iterator[tuple[CodeType, set[str]]]:
    yield code, enclosing
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _nested(inner, enclosing | {*code.co_varnames, *code.co_cellvars})


def _is_same(twin: CodeType, code: CodeType) -> bool:
    """Under `%%time` the text is a guess, and only columns tell of a local name's annotation."""
    fits = code.co_filename != TIMED or set(twin.co_positions()) == set(code.co_positions())
    return fits and _operands(twin) == _operands(code)


def _operands(code: CodeType) -> list[Any]:
    """Its names, constants and operators. The opcodes for a call depend on the text around it."""
    return [
        each.opname if each.opcode in dis.hasjrel else getattr(each.argval, "co_name", each.argval)
        for each in dis.get_instructions(code)
        if each.opname not in ("PUSH_NULL", "EXTENDED_ARG")
    ]
