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

from spirkit.codec.binary import decode
from spirkit.errors import BuildError
from spirkit.frontends.prelude import prelude

Options = str | Sequence[str | Path] | None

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

    def compile_with_care(self, source: Path, options: Sequence[str]) -> bytes:
        """Steers around the cases that this toolchain is known to compile wrongly."""
        with tempfile.TemporaryDirectory() as folder:
            if self.translator is None:
                command = [
                    self.clang,
                    *_COMMON,
                    *options,
                    "--target=spirv64v1.2",
                    "-E",
                    str(source.absolute()),
                ]
                Path(folder, "prelude.h").write_text(prelude(_run(command)), "utf-8")
                options = [*options, "-include", str(Path(folder, "prelude.h"))]
            binary = self.compile(source, options)
        if "-O0" not in options and _converts_a_boolean_as_signed(binary):
            raise _ToolchainFault("the optimiser made a signed conversion of a boolean")
        return binary


def _converts_a_boolean_as_signed(binary: bytes) -> bool:
    """Both SPIR-V writers give 1.0 for LLVM's `sitofp i1 true`, which is -1.0."""
    definitions = {record.id: record for record in decode(binary).records}

    def is_zero_or_one(id: int) -> bool:
        entry, _, _, operands, _ = definitions[id]
        if entry.name in ("ConstantComposite", "Select"):
            return all(map(is_zero_or_one, operands[entry.name == "Select" :]))
        return entry.name == "ConstantNull" or (entry.name == "Constant" and operands[0].bits <= 1)

    sources = (
        definitions.get(r.operands[0])
        for r in definitions.values()
        if r.entry.name == "ConvertSToF"
    )
    return any(each and each.entry.name == "Select" and is_zero_or_one(each.id) for each in sources)


class _ToolchainFault(BuildError):
    """The source may be fine: the tool crashed, or met something that it cannot translate."""


def _run(command: Sequence[str | Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        in_source = re.search(
            r":\d+:\d+: (fatal )?error: |^clang\S*: error: (?!unable|clang)", done.stderr, re.M
        )
        kind = BuildError if in_source else _ToolchainFault
        raise kind(f"{Path(command[0]).name} failed:\n{done.stderr.strip()}")
    return done.stdout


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


def _quoted(option: str | Path) -> str:
    """As in PyOpenCL, a string may hold several options. A path is always one."""
    return shlex.quote(str(option)) if isinstance(option, os.PathLike) else option


def split_options(options: Options) -> list[str]:
    try:
        return shlex.split(
            options if isinstance(options, str) else " ".join(map(_quoted, options or ()))
        )
    except (ValueError, TypeError) as error:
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
                return toolchain.compile_with_care(source, [level, *flags])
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
