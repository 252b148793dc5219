"""OpenCL C, through a clang on the PATH, or else the one that comes with Intel's runtime."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from spirkit.base import limits
from spirkit.base.installed import pip_library
from spirkit.errors import BuildError
from spirkit.frontends.clang import opencl_clang
from spirkit.frontends.clang.dialect import Dialect, leniency
from spirkit.frontends.clang.typedefs import names_typedefs, record_base_types
from spirkit.frontends.declared import record_declared_types
from spirkit.frontends.llvm import fixes
from spirkit.frontends.llvm.locations import mark_lines, restore_lines

TEXT_FILE = "spirkit-source.cl"
"""What source that is given as text is compiled as. Messages call it `<source>`."""
_FIRST_WITH_BACK_END = 20
_VERSIONS = range(30, 13, -1)
_COMMON = (
    *("-x", "cl", "-fno-discard-value-names", "-Wno-unused-command-line-argument"),
    "-fdebug-compilation-dir=/",  # Or lines would name files from a folder that SPIR-V drops.
)
_WRITTEN_EXTENSIONS = {
    "SPV_EXT_shader_atomic_float_add": "",
    "SPV_EXT_shader_atomic_float_min_max": "",
    "SPV_KHR_bit_instructions": "",
    "SPV_INTEL_subgroups": "",
    "SPV_KHR_subgroup_rotate": r"sub_group_\w*rotate",
    "SPV_KHR_uniform_group_instructions": r"work_group_\w+_(mul|and|x?or)",
}
"""What OpenCL's extensions need. An old writer lacks some, so those have a pattern for the source."""
_WHOLE_HEADER = ("-cl-no-stdinc", "-Xclang", "-finclude-default-header")
"""It is slow to read, but only it declares the functions of vendors' extensions."""
_FOR_THE_DRIVER = re.compile(r"-cl-no-subgroup-ifp|-cl-(nv|intel|amd|arm|ext)-.*|-qcom-.*")
"""Options that clang does not know."""
_FEATURE_MACRO = re.compile(r"^#define (cl_[a-z0-9]+_\w+|__opencl_c_(?!named_address)\w+) 1$", re.M)
_ERROR_IN_SOURCE = re.compile(
    r":\d+:\d+: (fatal )?error: |^clang\S*: error: (?!unable|clang)|^error: (unknown|invalid)", re.M
)
_INSTALLS = {("linux", "x86_64"): "pip install intel-opencl-rt intel-cmplr-lib-rt"}
_INSTALL_ELSEWHERE = "conda install -c conda-forge clang=19 llvm-spirv-19"


class Compiled(NamedTuple):
    binary: bytes
    log: str
    """The compiler's warnings, and what was tried before."""
    included: tuple[str, ...] = ()
    """The files that the source brought in."""


class _ToolchainFault(BuildError):
    """The source may be fine: the tool crashed, or met something that it cannot translate."""


@dataclass(frozen=True)
class Toolchain:
    clang: str
    translator: str | None = None
    """llvm-spirv; None for LLVM's own SPIR-V back end."""

    def target(self, address_bits: int) -> str:
        if self.translator is None:
            return f"--target=spirv{address_bits}v1.2"
        return "--target=spir64" if address_bits == 64 else "--target=spir"

    def compile(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        """By way of LLVM IR, where the cases that the SPIR-V writer gets wrong are rewritten."""
        text, log, included = self._front_end(source, [*options, "-emit-llvm", "-S"], dialect)
        ir = text.decode(errors="replace")
        binary = self._to_spirv(ir, "-O0" if "-O0" in options else "-O2", dialect.address_bits)
        return Compiled(record_declared_types(binary, ir), log, included)

    def preprocess(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        return self._front_end(source, [*options, "-E", "-P"], dialect)

    def _to_spirv(self, ir: str, level: str, address_bits: int) -> bytes:
        from_ir = [self.clang, self.target(address_bits), "-x", "ir", "-", "-c", "-o", "-"]
        from_ir += [level, "-Xclang", "-disable-llvm-passes"]
        extensions = _extensions_for(ir)
        if self.translator is None:
            if width := fixes.odd_width(ir):
                raise _ToolchainFault(f"its back end is wrong on integers of {width} bits")
            ir, locations = mark_lines(ir)
            # Strength reduction makes pointers of indices, which no later vectoriser sees through.
            from_ir += ["-mllvm", f"-spirv-ext={extensions}", "-mllvm", "-disable-lsr"]
            binary, _ = _run(from_ir, fixes.avoid_back_end_faults(ir).encode())
            return restore_lines(fixes.restore(binary, ir), locations)
        bitcode, _ = _run([*from_ir, "-emit-llvm"], fixes.avoid_common_faults(ir).encode())
        translate = [self.translator, f"--spirv-ext={extensions}", "-", "-o", "-"]
        return _run(translate, bitcode)[0]

    def call(self, source: Path, options: Sequence[str], address_bits: int) -> tuple[bytes, str]:
        """What the compiler writes, and what it remarks."""
        clang = [self.clang, self.target(address_bits), *_COMMON]
        if not any(option.lower().startswith("-cl-std=clc++") for option in options):
            clang.append("-fgnu89-inline")
        return _run([*clang, *options, "-o", "-", str(source)], reads_source=True)

    def _front_end(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        known, errors = _known_features(self, dialect.address_bits), []
        with tempfile.TemporaryDirectory() as folder:
            header, listed = Path(folder, "device.h"), Path(folder, "included")
            listing = ["-sys-header-deps", "-header-include-file", str(listed)]
            output = [word for each in listing for word in ("-Xclang", each)]
            for offered, given in product(dialect.choices(known), dialect.languages(options)):
                header.write_text(dialect.header(offered, known, options))
                enabled = "".join(f",+{name}" for name in sorted(offered & known))
                device = ["-Xclang", f"-cl-ext=-all{enabled}", "-include", str(header)]
                words = [*device, *leniency(options), *given, *output]
                try:
                    text, log = self.call(source.absolute(), words, dialect.address_bits)
                except BuildError as error:
                    lacks_declaration = "undeclared identifier 'intel_" in str(error)
                    if lacks_declaration and _WHOLE_HEADER[0] not in options:
                        return self._front_end(source, [*options, *_WHOLE_HEADER], dialect)
                    errors.append(error)
                else:
                    lines = os.fsdecode(listed.read_bytes()).splitlines()
                    names = {re.sub(r"\\(.)", r"\1", line) for line in lines} - {str(header)}
                    return Compiled(text, log, tuple(sorted(names)))
        raise min(errors, key=lambda error: str(error).count("error: "))


@dataclass(frozen=True)
class IntelToolchain(Toolchain):
    """Its `clang` is a library, which goes from source to SPIR-V in one step."""

    def compile(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        writing = ["-emit-spirv", f"-spirv-ext=-all,{_extensions_for(None)}"]
        compiled = self._front_end(source, [*options, *writing], dialect)
        if not names_typedefs(compiled.binary):
            return compiled
        text = self.preprocess(source, options, dialect).binary.decode(errors="replace")
        return compiled._replace(binary=record_base_types(compiled.binary, text))

    def call(self, source: Path, options: Sequence[str], address_bits: int) -> tuple[bytes, str]:
        with tempfile.TemporaryDirectory() as folder:
            command, text = opencl_clang.call(
                self.clang, source, options, address_bits, Path(folder)
            )
            return _run(command, text, reads_source=True, name="Intel's opencl-clang")

    def _front_end(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        compiled = super()._front_end(source, options, dialect)
        return compiled._replace(included=tuple(filter(os.path.isfile, compiled.included)))


def _extensions_for(ir: str | None) -> str:
    uses = _WRITTEN_EXTENSIONS.items()
    return ",".join(f"+{name}" for name, use in uses if ir is None or re.search(use, ir))


@cache
def _known_features(toolchain: Toolchain, address_bits: int) -> frozenset[str]:
    macros, _ = toolchain.call(Path(os.devnull), ["-cl-std=CL3.0", "-E", "-dM"], address_bits)
    return frozenset(_FEATURE_MACRO.findall(macros.decode()))


def _run(
    command: Sequence[str], input: bytes = b"", reads_source: bool = False, name: str = ""
) -> tuple[bytes, str]:
    """What it writes, and what it remarks."""
    with tempfile.TemporaryDirectory() as empty:
        # clang crashes in a folder that it may not enter, and could include nothing from there.
        folder = None if os.path.isdir(os.curdir) else empty
        done = subprocess.run(command, input=input, cwd=folder, capture_output=True, check=False)
    remarks = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        ending = f"it ended with status {done.returncode}"
        kind = BuildError if reads_source and _ERROR_IN_SOURCE.search(remarks) else _ToolchainFault
        raise kind(f"{name or Path(command[0]).name} failed:\n{remarks or ending}")
    return done.stdout, remarks


def toolchains() -> Iterator[Toolchain]:
    """The usable ones, best first. SPIRKIT_CLANG names the only clang to consider, or `intel`."""
    chosen, found = os.environ.get("SPIRKIT_CLANG"), False
    for toolchain in _on_the_path(
        [chosen] if chosen else [*(f"clang-{v}" for v in _VERSIONS), "clang"]
    ):
        found = True
        yield toolchain
    if (
        not found
        and chosen in (None, "", "intel")
        and (library := pip_library(opencl_clang.LIBRARY))
    ):
        yield IntelToolchain(str(library))


def _on_the_path(names: Sequence[str]) -> Iterator[Toolchain]:
    for name in names:
        if (clang := shutil.which(name)) and (version := _major_version(clang)):
            candidates = map(shutil.which, (f"llvm-spirv-{version}", "llvm-spirv"))
            translators = (each for each in candidates if each and _major_version(each) == version)
            if translator := next(translators, None):
                yield Toolchain(clang, translator)
            if version >= _FIRST_WITH_BACK_END:
                yield Toolchain(clang)


@cache
def _major_version(program: str) -> int | None:
    report = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    match = re.search(r"version (\d+)\.", report.stdout)
    return int(match[1]) if match else None


def compile_file(
    source: Path, options: Sequence[str] = (), dialect: Dialect | None = None
) -> Compiled:
    """Each of `options` is one word."""
    flags = _for_clang(options)
    faults: list[str] = []
    for toolchain in toolchains():
        # The optimiser can make what a SPIR-V writer fails on. The driver optimises anyway.
        for level in ("-O2", "-O0"):
            try:
                compiled = toolchain.compile(source, [level, *flags], dialect or Dialect())
            except _ToolchainFault as fault:
                faults.append(str(fault))
                continue
            if faults:
                retry = f"Compiled by {Path(toolchain.clang).name} at {level}, since {faults[0]}"
                compiled = compiled._replace(log=f"{compiled.log}\n{retry}".lstrip())
            return compiled
    raise BuildError(faults[0]) if faults else _no_compiler()


def preprocess_file(source: Path, options: Sequence[str], dialect: Dialect | None) -> Compiled:
    """The result holds text."""
    for toolchain in toolchains():
        return toolchain.preprocess(source, _for_clang(options), dialect or Dialect())
    raise _no_compiler()


def _no_compiler() -> BuildError:
    if chosen := os.environ.get("SPIRKIT_CLANG"):
        return BuildError(
            f"SPIRKIT_CLANG names {chosen!r}, which is no compiler that spirkit can use: it needs "
            "clang 20 or newer, an older one with its llvm-spirv, or `intel` with the cpu extra"
        )
    command = _INSTALLS.get((sys.platform, platform.machine()), _INSTALL_ELSEWHERE)
    return BuildError(f"compiling OpenCL C needs a compiler. Install one with `{command}`")


def _for_clang(options: Sequence[str]) -> list[str]:
    return [option for option in options if not _FOR_THE_DRIVER.fullmatch(option)]


Step = Callable[[Path, Sequence[str], Dialect | None], Compiled]


def compile_text(
    text: str | bytes,
    options: Sequence[str] = (),
    dialect: Dialect | None = None,
    step: Step = compile_file,
) -> Compiled:
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    limits.check_size(len(data), "the source")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, TEXT_FILE)
        source.write_bytes(data)
        try:
            compiled = step(source, ["-I.", *options], dialect)
        except BuildError as error:
            raise BuildError(str(error).replace(str(source), "<source>")) from None
    return compiled._replace(log=compiled.log.replace(str(source), "<source>"))
