"""Puts a call of clang in the form that Intel's opencl-clang takes. The `cpu` extra brings it."""

from __future__ import annotations

import codecs
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from spirkit.errors import BuildError

LIBRARY = "common_clang64.dll" if sys.platform == "win32" else "libcommon_clang.so"
_CALLER = Path(__file__).with_name("opencl_clang_call.py")
_READ_BY_THE_LIBRARY = re.compile(
    r"-g(line-tables-only)?|-cl-(std=.*|denorms-are-zero|fast-relaxed-math|opt-disable)"
)
"""The options that the library reads itself. The others go on to its `clang -cc1`."""
_NEEDLESS = re.compile(r"-Xclang|-O.?|-cl-no-stdinc|-finclude-default-header")
"""Options that the library has no use for: it never optimises, and reads its whole header."""


def call(
    library: str, source: Path, options: Sequence[str], address_bits: int, folder: Path
) -> tuple[list[str], bytes]:
    """The command that calls the library, and its input. The command needs `folder` to run."""
    macros, header = ["#undef __OPENCL_VERSION__"], folder / "macros.h"  # The dialect sets that.
    own = ["-triple", f"{'spir64' if address_bits == 64 else 'spir'}-unknown-unknown"]
    others = ["-include", str(header)]
    for option in _with_joined_macros(options):
        if option.startswith(("-D", "-U")):
            macros.append(_directive(option))
        elif _READ_BY_THE_LIBRARY.fullmatch(option):
            own.append(option)
        elif not _NEEDLESS.fullmatch(option):
            others.append(option)
    header.write_bytes(os.fsencode("\n\n".join(macros) + "\n\n"))
    others += ["-iquote", str(source.parent)]
    try:
        text = source.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise BuildError(f"cannot read {source}: {error.strerror}") from None
    name = _quoted(source.as_posix()).replace("\\", "\\\\")
    strings = ["300", " ".join(own), " ".join(map(_quoted, others))]
    command = [sys.executable, "-I", "-S", str(_CALLER), library, *strings]
    # The library would stop at a null.
    return command, os.fsencode(f"#line 1 {name}\n") + text.replace(b"\0", b" ")


def _with_joined_macros(options: Sequence[str]) -> Iterator[str]:
    words = iter(options)
    for word in words:
        yield word + next(words, "") if word in ("-D", "-U") else word


def _directive(option: str) -> str:
    """An option cannot hold a quote, which a macro may. As in clang, a newline ends the value."""
    name, equals, value = option[2:].partition("\n")[0].partition("=")
    return f"#undef {name}" if option[1] == "U" else f"#define {name} {value if equals else 1}"


def _quoted(word: str) -> str:
    if re.search(r'["\n]', word):
        raise BuildError(
            f"Intel's compiler takes no quote or newline in a path or an option: {word!r}"
        )
    return f'"{word}"'
