"""OpenCL C, through a clang on the PATH, or else the one that comes with Intel's runtime."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from spirkit.base import limits
from spirkit.errors import BuildError
from spirkit.frontends.clang import untranslatable
from spirkit.frontends.clang.dialect import Dialect
from spirkit.frontends.clang.finding import no_compiler, toolchains
from spirkit.frontends.clang.running import ToolchainFault
from spirkit.frontends.clang.toolchain import Compiled, IntelToolchain, Toolchain

__all__ = [
    "TEXT_FILE",
    "Compiled",
    "IntelToolchain",
    "Step",
    "Toolchain",
    "ToolchainFault",
    "compile_file",
    "compile_text",
    "preprocess_file",
    "toolchains",
]

TEXT_FILE = "spirkit-source.cl"
"""What source that is given as text is compiled as. Messages call it `<source>`."""
_FOR_THE_DRIVER = re.compile(r"-cl-no-subgroup-ifp|-cl-(nv|intel|amd|arm|ext)-.*|-qcom-.*")
"""Options that clang does not know."""
_LEVELS = ("-O2", "-O0")
"""The optimiser can make what a SPIR-V writer fails on. The driver optimises anyway."""


def compile_file(
    source: Path, options: Sequence[str] = (), dialect: Dialect | None = None
) -> Compiled:
    """Compiles with the first toolchain that has no fault on the source. An option is one word."""
    flags, dialect = _for_clang(options), dialect or Dialect()
    try:
        return _compile(source, flags, dialect)
    except BuildError as error:
        if isinstance(error, ToolchainFault) or untranslatable.UNKNOWN_TO_CLANG.search(str(error)):
            with suppress(BuildError):
                if compiled := _without_untranslatable(source, flags, dialect):
                    return compiled
        raise


def _without_untranslatable(
    source: Path, flags: Sequence[str], dialect: Dialect
) -> Compiled | None:
    text = preprocess_file(source, flags, dialect).binary.decode(errors="replace")
    prelude = untranslatable.prelude_for(text)
    if not prelude.text:
        return None
    dialect = dialect._replace(prelude=prelude.text)
    if prelude.hides_code and re.search(r"\bstatic\b", text):
        # The optimiser would make a constant of a static variable that only hidden code writes.
        plain = _compile(source, flags, dialect, ["-O0"])
        if untranslatable.has_global_variables(plain.binary):
            return plain
    return _compile(source, flags, dialect)


def _compile(
    source: Path, flags: Sequence[str], dialect: Dialect, levels: Sequence[str] = _LEVELS
) -> Compiled:
    faults: list[str] = []
    for toolchain in toolchains():
        for level in levels:
            try:
                compiled = toolchain.compile(source, [level, *flags], dialect)
            except ToolchainFault as fault:
                faults.append(str(fault))
                continue
            if faults:
                retry = f"Compiled by {Path(toolchain.clang).name} at {level}, since {faults[0]}"
                compiled = compiled._replace(log=f"{compiled.log}\n{retry}".lstrip())
            return compiled
    raise ToolchainFault(faults[0]) if faults else no_compiler()


def preprocess_file(source: Path, options: Sequence[str], dialect: Dialect | None) -> Compiled:
    """Only preprocesses, so the result's `binary` is text."""
    for toolchain in toolchains():
        return toolchain.preprocess(source, _for_clang(options), dialect or Dialect())
    raise no_compiler()


def _for_clang(options: Sequence[str]) -> list[str]:
    return [option for option in options if not _FOR_THE_DRIVER.fullmatch(option)]


Step = Callable[[Path, Sequence[str], Dialect | None], Compiled]


def compile_text(
    text: str | bytes,
    options: Sequence[str] = (),
    dialect: Dialect | None = None,
    step: Step = compile_file,
) -> Compiled:
    """Takes `step` on a file that holds the text."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    limits.check_size(len(data), "the source")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, TEXT_FILE)
        source.write_bytes(data)
        try:
            compiled = step(source, ["-I.", *options], dialect)
        except BuildError as error:
            raise BuildError(_without_path(str(error), source)) from None
    return compiled._replace(log=_without_path(compiled.log, source))


def _without_path(message: str, source: Path) -> str:
    return message.replace(str(source), "<source>").replace(source.as_posix(), "<source>")
