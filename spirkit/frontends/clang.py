"""OpenCL C, through a clang on the PATH."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from spirkit.errors import BuildError

Options = str | Sequence[str] | None

_FIRST_WITH_BACK_END = 20
_VERSIONS = range(30, 13, -1)
_COMMON = ("-x", "cl", "-cl-std=CL1.2", "-fgnu89-inline", "-fno-discard-value-names", "-c")
_HOW_TO_INSTALL = (
    "compiling OpenCL C needs clang 20 or newer, or an older clang with the llvm-spirv of the "
    "same version, and the PATH has neither. Install one with `apt install clang-22` or "
    "`conda install -c conda-forge clang=19 llvm-spirv-19`, or load a compiled .spv file"
)


@dataclass(frozen=True)
class Toolchain:
    clang: str
    translator: str | None = None
    """llvm-spirv; None for LLVM's own SPIR-V back end."""

    def compile(self, source: Path, options: Sequence[str] = ()) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            bitcode, output = Path(folder, "kernel.bc"), Path(folder, "kernel.spv")
            clang = [self.clang, *_COMMON, *options, str(source.absolute())]
            if self.translator is None:
                _run([*clang, "--target=spirv64v1.2", "-o", output])
            else:
                _run([*clang, "--target=spir64", "-emit-llvm", "-o", bitcode])
                _run([self.translator, bitcode, "-o", output])
            return output.read_bytes()


class _ToolchainFault(BuildError):
    """The source may be fine: the tool crashed, or met something that it cannot translate."""


def _run(command: Sequence[str | Path]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        in_source = re.search(
            r":\d+:\d+: (fatal )?error: |^clang\S*: error: (?!unable|clang)", done.stderr, re.M
        )
        kind = BuildError if in_source else _ToolchainFault
        raise kind(f"{Path(command[0]).name} failed:\n{done.stderr.strip()}")


def toolchains() -> Iterator[Toolchain]:
    """The usable ones, newest first. SPIRKIT_CLANG names the only clang to consider."""
    chosen = os.environ.get("SPIRKIT_CLANG")
    for name in [chosen] if chosen else [*(f"clang-{v}" for v in _VERSIONS), "clang"]:
        if (clang := shutil.which(name)) and (version := _major_version(clang)):
            for candidate in (f"llvm-spirv-{version}", "llvm-spirv"):
                if (translator := shutil.which(candidate)) and _major_version(
                    translator
                ) == version:
                    yield Toolchain(clang, translator)
                    break
            if version >= _FIRST_WITH_BACK_END:
                yield Toolchain(clang)


def _major_version(program: str) -> int | None:
    report = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    match = re.search(r"version (\d+)\.", report.stdout)
    return int(match[1]) if match else None


def split_options(options: Options) -> list[str]:
    try:
        return shlex.split(options if isinstance(options, str) else " ".join(options or ()))
    except ValueError as error:
        raise BuildError(f"cannot read the build options {options!r}: {error}") from None


def compile_file(source: Path, options: Options = None, missing: Sequence[str] = ()) -> bytes:
    """`missing` lists the OpenCL extensions that the source must not count on."""
    flags = split_options(options)
    for extension in missing:
        flags += ["-Xclang", f"-cl-ext=-{extension},-{extension.replace('cl_khr', '__opencl_c')}"]
    faults = []
    for toolchain in toolchains():
        # The optimiser can make what a SPIR-V writer fails on. The driver optimises anyway.
        for level in ("-O2", "-O0"):
            try:
                return toolchain.compile(source, [level, *flags])
            except _ToolchainFault as fault:
                faults.append(str(fault))
    raise BuildError(faults[0] if faults else _HOW_TO_INSTALL)


def compile_text(text: str, options: Options = None, missing: Sequence[str] = ()) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.cl")
        source.write_text(text, "utf-8")
        try:
            return compile_file(source, shlex.join(["-I.", *split_options(options)]), missing)
        except BuildError as error:
            raise BuildError(str(error).replace(str(source), "<source>")) from None
