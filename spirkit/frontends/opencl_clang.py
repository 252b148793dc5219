"""Puts a call of clang in the form that Intel's opencl-clang takes. The `cpu` extra brings it."""

from __future__ import annotations

import codecs
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from spirkit.errors import BuildError

LIBRARY = "libcommon_clang.so"
_CALLER = Path(__file__).with_name("opencl_clang_call.py")
_READ_BY_THE_LIBRARY = re.compile(
    r"-g(line-tables-only)?|-cl-(std=.*|denorms-are-zero|fast-relaxed-math|opt-disable)"
)
"""The others go on to its `clang -cc1`."""
_NEEDLESS = re.compile(r"-Xclang|-O.?|-cl-no-stdinc|-finclude-default-header")
"""It never optimises, and always reads its whole header."""
_UNQUOTABLE = re.compile(r'["\n]')
_FENCES = (
    *("barrier", "work_group_barrier", "sub_group_barrier", "atomic_work_item_fence"),
    *("mem_fence", "read_mem_fence", "write_mem_fence"),
)
_RUN_TIME_FLAGS = "\n".join(
    [
        "#define __spirkit_flags(f) "
        "__builtin_choose_expr(__builtin_constant_p(f), f, ((void)(f), 7))",
        *(f"#define {n}(f, ...) {n}(__spirkit_flags(f), ##__VA_ARGS__)" for n in _FENCES),
    ]
)
"""Its translator gives no fence for flags that are not constant, so those get every fence."""


def call(
    library: str, source: Path, options: Sequence[str], address_bits: int
) -> tuple[list[str], bytes]:
    """The command, and its input."""
    macros: list[str] = []
    own = ["-triple", f"{'spir64' if address_bits == 64 else 'spir'}-unknown-unknown"]
    others = ["-U__OPENCL_VERSION__"]  # The dialect has the device's.
    for option in _with_joined_macros(options):
        if option.startswith(("-D", "-U")) and (macros or _UNQUOTABLE.search(option)):
            macros.append(_directive(option))
        elif _READ_BY_THE_LIBRARY.fullmatch(option):
            own.append(option)
        elif not _NEEDLESS.fullmatch(option):
            others.append(_quoted(option))
    strings = ["300", " ".join(own), " ".join([*others, "-iquote", _quoted(str(source.parent))])]
    name = str(source).replace("\\", "\\\\")
    prelude = os.fsencode("\n\n".join([_RUN_TIME_FLAGS, *macros, f"#line 1 {_quoted(name)}\n"]))
    try:
        text = source.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise BuildError(f"cannot read {source}: {error.strerror}") from None
    command = [sys.executable, "-I", "-S", str(_CALLER), library, *strings]
    return command, prelude + text.replace(b"\0", b" ")  # The library would stop at the first.


def _with_joined_macros(options: Sequence[str]) -> Iterator[str]:
    words = iter(options)
    for word in words:
        yield word + next(words, "") if word in ("-D", "-U") else word


def _directive(option: str) -> str:
    """An option cannot hold a quote, which a macro may. As in clang, a newline ends the value."""
    name, equals, value = option[2:].partition("\n")[0].partition("=")
    return f"#undef {name}" if option[1] == "U" else f"#define {name} {value if equals else 1}"


def _quoted(word: str) -> str:
    if _UNQUOTABLE.search(word):
        raise BuildError(
            f"Intel's compiler takes no quote or newline in a path or an option: {word!r}"
        )
    return f'"{word}"'
