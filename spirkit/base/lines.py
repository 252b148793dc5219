"""Lines of Python as their author knows them: in a file, or in a notebook's cell."""

from __future__ import annotations

import inspect
import io
import linecache
from contextlib import suppress
from tokenize import TokenError
from typing import NamedTuple

from spirkit.base.cells import cell_defining


class Line(NamedTuple):
    file: str
    """Or the cell's name."""
    number: int
    text: str = ""
    is_in_cell: bool = False

    def __str__(self) -> str:
        return (
            f"{self.file}, line {self.number}" if self.is_in_cell else f"{self.file}:{self.number}"
        )


class Source:
    """The text that has a function or a class, by the file name of its code."""

    def __init__(self, file: str, qualified_name: str) -> None:
        self._file, self._cell = file, cell_defining(file, qualified_name)
        self._lines = [*io.StringIO(self._cell.code)] if self._cell else linecache.getlines(file)

    def line(self, number: int) -> Line:
        text = "".join(self._lines[number - 1 : number]).strip()
        if self._cell:
            return Line(self._cell.name, number + self._cell.skipped, text, is_in_cell=True)
        return Line(self._file, number, text)

    def find(self, text: str, first: int) -> Line:
        """The first line with the text in the definition that starts there, or else its start."""
        block: list[str] = []
        with suppress(TokenError, SyntaxError):  # The file may have changed since.
            block += inspect.getblock(self._lines[first - 1 :])
        found = (number for number, line in enumerate(block, first) if text in line)
        return self.line(next(found, first))
