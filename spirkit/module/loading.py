"""Reading a module from a file or from bytes."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spirkit.base import limits
from spirkit.codec import binary
from spirkit.codec.assemble import assemble
from spirkit.codec.listing import Listing
from spirkit.codec.other_formats import refuse_wide_text
from spirkit.errors import ReadError
from spirkit.frontends import clang
from spirkit.frontends.llvm.reading import compile_llvm
from spirkit.grammar import Version
from spirkit.module.module import Module


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.MODULE_BYTES + 1)


def check_source_file(path: Path) -> Path:
    """For a compiler to read. It would spend minutes on a file past the limit."""
    with suppress(OSError):  # The compiler says why it cannot.
        data = _read(path)
        limits.check_size(len(data), f"{path}: the source")
        refuse_wide_text(data, f"{path}: the source")
    return path


def read_assembly(path: Path, version: Version | None = None) -> Listing:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return assemble(file.read(limits.MODULE_BYTES + 1), str(path), version)
    except UnicodeDecodeError as error:
        raise ReadError(f"it is not UTF-8 text ({error.reason}): save it as UTF-8") from None


_READERS: dict[str, Callable[[Path], Listing]] = {
    ".spv": lambda path: binary.decode(_read(path)),
    ".spvasm": read_assembly,
    ".cl": lambda path: binary.decode(clang.compile_file(check_source_file(path)).binary),
    **dict.fromkeys(
        (".ll", ".bc"), lambda path: binary.decode(compile_llvm(check_source_file(path)))
    ),
}


def load_with(read: Callable[[Path], Listing], path: Path) -> Module:
    try:
        path.open("rb").close()
        return Module(read(path))
    except OSError as error:
        raise ReadError(f"cannot read {path}: {error.strerror}") from None
    except ReadError as error:
        raise ReadError(
            f"{path}: " * (not str(error).startswith(f"{path}:")) + str(error)
        ) from None


def load(source: str | os.PathLike[str] | bytes) -> Module:
    """Read a file by its extension, or take bytes as a SPIR-V binary. Nothing is repaired."""
    if isinstance(source, bytes | bytearray | memoryview):
        return Module(bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise ReadError(f"load takes a path or bytes, not {type(source).__name__}")
    path = Path(source)
    module = load_with(_READERS.get(path.suffix.lower(), _READERS[".spv"]), path)
    module.source_file = path.absolute() if path.suffix.lower() == ".cl" else None
    return module
