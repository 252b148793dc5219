"""Build options, split into words as they are on their way through PyOpenCL to a driver."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from spirkit.errors import BuildError

Options = str | Sequence[str | bytes | Path] | None

_PATH = re.compile(r"""(?<!\S)(?:-I\s*|-isystem\s*|-include\s+)(?:"[^"]*"|(?:\\ |[^\s"'])+)""")
_CHARACTER = re.compile(r"""(?<!\S)([^\s"'=]+=[^\s"']*)('(?:[^\\']|\\[^']+)')""")


def split_options(options: Options) -> list[str]:
    """Splits as a shell would, but a path keeps its backslashes, and in a list `'a'` its quotes."""
    try:
        text = options if isinstance(options, str) else " ".join(map(_as_text, options or ()))
        return shlex.split(_PATH.sub(_with_backslashes, text))
    except (TypeError, ValueError) as error:
        raise BuildError(f"cannot read the build options {options!r}: {error}") from None


def _as_text(item: str | bytes | Path) -> str:
    """PyOpenCL passes the items of a list on as they are. One may hold several options."""
    if isinstance(item, os.PathLike):
        return shlex.quote(os.fspath(item))
    return _CHARACTER.sub(lambda found: found[1] + shlex.quote(found[2]), os.fsdecode(item))


def _with_backslashes(path: re.Match[str]) -> str:
    return re.sub(r"\\(?! )", r"\\\\", path[0])
