"""Build options, split into words as they are on their way through PyOpenCL to a driver."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from spirkit.errors import BuildError

Options = str | Sequence[str | bytes | Path] | None

_PIECE = re.compile(
    r"""(?P<space>\s+)
    | \\(?P<escaped>["'\s])
    | "(?P<double>(?:\\"(?!\s|$)|[^"])*)"
    | '(?P<single>[^']*)'
    | (?P<plain>[^\s"'])""",
    re.X,
)
"""A backslash before anything else is itself, as in a path on Windows."""
_CHARACTER = re.compile(r"'([^\\']|\\[^']+)'")


def split_options(options: Options) -> list[str]:
    """PyOpenCL splits a string as a shell would. In a list, a driver gets `'a'` with its quotes."""
    if isinstance(options, str):
        return _words(options, keeps_characters=False)
    try:
        items = [
            f'"{each}"' if isinstance(each, Path) else os.fsdecode(each) for each in options or ()
        ]
    except TypeError as error:
        raise BuildError(f"cannot read the build options {options!r}: {error}") from None
    return _words(" ".join(items), keeps_characters=True)


def _words(text: str, keeps_characters: bool) -> list[str]:
    words, position = [""], 0
    while position < len(text):
        piece = _PIECE.match(text, position)
        if piece is None:
            raise BuildError(f"cannot read the build options {text!r}: a quote is never closed")
        position = piece.end()
        if piece["space"]:
            words.append("")
        elif keeps_characters and "=" in words[-1] and _CHARACTER.fullmatch(piece[0]):
            words[-1] += piece[0]
        else:
            words[-1] += piece[piece.lastgroup or 0].replace('\\"', '"')
    return [word for word in words if word]
