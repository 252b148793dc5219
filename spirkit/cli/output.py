"""What commands print and write."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import click
from rich.console import Console
from rich.progress import track

from spirkit.base.text import table
from spirkit.errors import Error

_Step = TypeVar("_Step")


def progress(steps: Sequence[_Step]) -> Iterable[_Step]:
    console = Console(stderr=True)
    return track(steps, "", console=console, transient=True, disable=not console.is_terminal)


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    click.echo(table(headings, rows, None if sys.stdout.isatty() else 200), nl=False)


def write_files(contents: Mapping[Path, bytes]) -> None:
    """All or nothing, as far as a file system allows. `-` is standard output."""
    staged: dict[Path, Path] = {}
    folders = []
    try:
        for path, data in contents.items():
            if str(path) == "-":
                click.echo(data, nl=False)
            elif path.exists() and not path.is_file():
                path.write_bytes(data)  # A device or a pipe cannot be replaced.
            else:
                folders.append(
                    tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".spirkit-")
                )
                staged[path] = Path(folders[-1].name, "output")
                staged[path].write_bytes(data)
        for path, temporary in staged.items():
            temporary.replace(path.resolve())
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None
    finally:
        for folder in folders:
            folder.cleanup()
