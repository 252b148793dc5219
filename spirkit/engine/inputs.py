"""The files that a compilation read. What it made is good for as long as they stay the same."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_CHANGES_BY_ITSELF = re.compile(rb"__(DATE|TIME|TIMESTAMP)__|__has_(include|embed)|#\s*embed")
_SEARCH_OPTION = re.compile(r"(?:^|\0)(?:-I|-isystem|-iquote|-idirafter)\0?([^\0]+)")


class Inputs(NamedTuple):
    digests: dict[Path, bytes | None]
    """None is for a file that did not exist, and that would be included in place of another."""

    @classmethod
    def of(
        cls, source: str | bytes | Path, options: Sequence[str], included: Sequence[str], since: int
    ) -> Inputs | None:
        """The inputs of a compilation, or None if it may vary or they changed `since` it began."""
        files = [*map(Path, included), *([source] if isinstance(source, Path) else [])]
        texts = [*map(contents_of, files), ascii([source, options]).encode()]
        if any(text is None or _CHANGES_BY_ITSELF.search(text) for text in texts):
            return None
        if any(each.stat().st_mtime_ns >= since for each in files):
            return None
        searched = {Path(), *map(Path, _SEARCH_OPTION.findall("\0".join(options)))}
        folders = searched | {each.parent for each in files}
        names = {file.relative_to(f) for file in files for f in folders if file.is_relative_to(f)}
        return cls({path: _digest(path) for path in {f / name for f in folders for name in names}})

    def are_unchanged(self) -> bool:
        return all(_digest(path) == digest for path, digest in self.digests.items())


def contents_of(path: Path) -> bytes | None:
    """None unless it is a regular file. Opening a FIFO would block."""
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else None
    return None


def _digest(path: Path) -> bytes | None:
    contents = contents_of(path)
    return None if contents is None else hashlib.sha256(contents).digest()
