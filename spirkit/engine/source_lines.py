"""Finds the line of OpenCL C behind a fault.

Lines would slow down every build, so the source is compiled again to have them.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spirkit.codec.declarations import Declarations
from spirkit.engine.source import Recipe
from spirkit.errors import Error, ModuleError
from spirkit.frontends.clang import TEXT_FILE
from spirkit.module import Module


def place_in_source(
    recipe: Recipe | None, find: Callable[[Declarations], int | None]
) -> str | None:
    """`FILE:LINE:COLUMN` of the instruction at the position that `find` gives."""
    with suppress(Error):
        module = recipe and Module(recipe.compile("-gline-tables-only").binary)
        if module and (origin := find(module.declarations)) is not None:
            place = module.disassembler.source_line(origin)
            return place and (
                "<source>" + place.split(TEXT_FILE)[-1] if TEXT_FILE in place else place
            )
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
    text = recipe.source if file == "<source>" else Path(file)
    with suppress(OSError, IndexError):  # A `#line` can name anything.
        data = text.read_bytes() if isinstance(text, Path) else os.fsencode(text)
        return (
            f"{place}\n    {[b'', *data.splitlines()][int(line)].decode(errors='replace').strip()}"
        )
    return place
