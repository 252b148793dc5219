"""Finds the line of OpenCL C behind a fault or a finding.

Lines would slow down every build, so the source is compiled again to have them.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from spirkit.base.text import shortened
from spirkit.codec.binary import decode, encode
from spirkit.codec.declarations import Declarations
from spirkit.engine.source import Recipe
from spirkit.errors import Error, ModuleError
from spirkit.frontends.clang import TEXT_FILE
from spirkit.frontends.llvm.locations import with_strings
from spirkit.module import Module

_LINE_DIRECTIVE = re.compile(r'\s*#\s*(?:line\s+)?(\d{1,10})\b(?:\s*"(.*?)")?')
_LINES = "-gline-tables-only"
AS_WRITTEN = (_LINES, "-O0")
"""The options for code that is to be checked. An optimiser would merge lines and remove mistakes."""


def with_text_of_lines(binary: bytes, source: str | bytes | Path) -> bytes:
    """Each line then names a string of its own: the file, a line break, and the line's text."""
    listing = decode(binary)
    names = {each.id: each.operands[0] for each in listing.records if each.entry.name == "String"}
    texts, ids = cache(partial(_lines_of, source)), dict[str, int]()
    for record in (each for each in listing.records if each.entry.name == "Line"):
        file, line = _as_called(names.get(record.operands[0], "")), record.operands[1]
        text = texts(file).get(line, "")
        record.operands[0] = ids.setdefault(f"{file}\n{text}", listing.bound + len(ids))
    return encode(with_strings(listing, ids))


def _as_called(file: str) -> str:
    return "<source>" + file.split(TEXT_FILE)[-1] if TEXT_FILE in file else file


def _lines_of(source: str | bytes | Path, file: str) -> dict[int, str]:
    """A `#line` gives lines of the source another number, and perhaps another file."""
    own = str(source.absolute()) if isinstance(source, Path) else "<source>"
    return _numbered(source, own).get(file) or _numbered(Path(file), file).get(file, {})


def _numbered(source: str | bytes | Path, file: str) -> dict[str, dict[int, str]]:
    found, number, data = defaultdict[str, dict[int, str]](dict), 1, b""
    with suppress(OSError, ValueError):
        if not isinstance(source, Path) or source.is_file():
            data = source.read_bytes() if isinstance(source, Path) else os.fsencode(source)
    for line in (each.decode("utf-8-sig", "replace") for each in data.splitlines()):
        if directive := _LINE_DIRECTIVE.match(line):
            number, file = int(directive[1]), directive[2] or file
        else:
            found[file][number], number = shortened(line), number + 1
    return found


def place_in_source(
    recipe: Recipe | None, find: Callable[[Declarations], int | None]
) -> str | None:
    """`FILE:LINE:COLUMN` of the instruction at the position that `find` gives."""
    with suppress(Error):
        module = recipe and Module(recipe.compile(_LINES).binary)
        if module and (origin := find(module.declarations)) is not None:
            place = module.disassembler.source_line(origin)
            return place and _as_called(place)
    return None


def fault_in_source(recipe: Recipe | None, step: Callable[[Declarations], object]) -> str | None:
    """The place at which `step` fails, above the text of that line."""

    def origin(source: Declarations) -> int | None:
        try:
            step(source)
        except ModuleError as error:
            return error.origin
        return None

    if recipe is None or not (place := place_in_source(recipe, origin)):
        return None
    file, line, _ = place.rsplit(":", 2)
    text = _lines_of(recipe.source, file).get(int(line))
    return f"{place}\n    {text}" if text else place
