"""The ways from OpenCL C to SPIR-V: clang with either of LLVM's writers, or Intel's library."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from spirkit.codec.compiler_faults import CompilerFault, faults_of
from spirkit.codec.listing import LLVM_BACK_END, TRANSLATOR
from spirkit.errors import BuildError
from spirkit.frontends.clang import opencl_clang
from spirkit.frontends.clang.dialect import IMAGE_BLOCK_FUNCTIONS, Dialect, leniency
from spirkit.frontends.clang.running import ToolchainFault, major_version, run_tool
from spirkit.frontends.clang.typedefs import names_typedefs, record_base_types
from spirkit.frontends.declared import record_declared_types
from spirkit.frontends.llvm import fixes
from spirkit.frontends.llvm.locations import mark_lines, restore_lines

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
"""The SPIR-V extensions that OpenCL's need, each with a pattern for the IR that is to get it.

An old writer refuses to hear of the last two, so only IR that uses them asks for them.
"""
_WHOLE_HEADER = ("-cl-no-stdinc", "-Xclang", "-finclude-default-header")
"""clang's whole header is slow to read, but only it declares the functions of vendors' extensions."""
_LACKS_DECLARATION = re.compile(r"undeclared identifier 'intel_|intel_sub_group_block_")
_FEATURE_MACRO = re.compile(r"^#define (cl_[a-z0-9]+_\w+|__opencl_c_(?!named_address)\w+) 1$", re.M)


class Compiled(NamedTuple):
    binary: bytes
    log: str
    """The compiler's warnings, and what was tried before."""
    included: tuple[str, ...] = ()
    """The files that the source brought in."""


@dataclass(frozen=True)
class Toolchain:
    clang: str
    translator: str | None = None
    """The path of llvm-spirv, or None for LLVM's own SPIR-V back end."""

    @property
    def faults(self) -> frozenset[CompilerFault]:
        """The faults that its SPIR-V writer may have."""
        if self.translator is None:
            return faults_of(LLVM_BACK_END, major_version(self.clang))
        return faults_of(TRANSLATOR, major_version(self.translator))

    def target(self, address_bits: int) -> str:
        if self.translator is None:
            return f"--target=spirv{address_bits}v1.2"
        return "--target=spir64" if address_bits == 64 else "--target=spir"

    def compile(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        """Goes by way of LLVM IR, in which the faults of the SPIR-V writer can be avoided."""
        text, log, included = self._front_end(source, [*options, "-emit-llvm", "-S"], dialect)
        ir = text.decode(errors="replace")
        binary = self._to_spirv(ir, "-O0" if "-O0" in options else "-O2", dialect.address_bits)
        return Compiled(record_declared_types(binary, ir), log, included)

    def preprocess(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        return self._front_end(source, [*options, "-E", "-P"], dialect)

    def _to_spirv(self, ir: str, level: str, address_bits: int) -> bytes:
        if CompilerFault.ODD_WIDTHS in self.faults and (width := fixes.odd_width(ir)):
            raise ToolchainFault(f"its back end is wrong on integers of {width} bits")
        from_ir = [self.clang, self.target(address_bits), "-x", "ir", "-", "-c", "-o", "-"]
        from_ir += [level, "-Xclang", "-disable-llvm-passes"]
        extensions = _extensions_for(ir)
        if self.translator is not None:
            translate = [self.translator, f"--spirv-ext={extensions}", "-", "-o", "-"]
            return self._write(ir, [*from_ir, "-emit-llvm"], translate)
        # Strength reduction makes pointers of indices, which no later vectoriser sees through.
        from_ir += ["-mllvm", f"-spirv-ext={extensions}", "-mllvm", "-disable-lsr"]
        marked, locations = mark_lines(ir)
        return restore_lines(self._write(marked, from_ir), locations)

    def _write(self, ir: str, *commands: Sequence[str]) -> bytes:
        """Pipes the IR through commands, the last of which writes SPIR-V."""

        def write(text: str) -> bytes:
            data = text.encode()
            for command in commands:
                data, _ = run_tool(command, data)
            return data

        return fixes.write_around(self.faults, ir, write)

    def call(self, source: Path, options: Sequence[str], address_bits: int) -> tuple[bytes, str]:
        """Runs the compiler once. Returns what it writes, and what it remarks."""
        clang = [self.clang, self.target(address_bits), *_COMMON]
        if not any(option.lower().startswith("-cl-std=clc++") for option in options):
            clang.append("-fgnu89-inline")
        return run_tool([*clang, *options, "-o", "-", str(source)], reads_source=True)

    def _front_end(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        """Tries the dialect's features and languages until the source compiles."""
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
                    if _LACKS_DECLARATION.search(str(error)) and _WHOLE_HEADER[0] not in options:
                        whole = dialect._replace(prelude=IMAGE_BLOCK_FUNCTIONS + dialect.prelude)
                        return self._front_end(source, [*options, *_WHOLE_HEADER], whole)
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
            return run_tool(command, text, reads_source=True, name="Intel's opencl-clang")

    def _front_end(self, source: Path, options: Sequence[str], dialect: Dialect) -> Compiled:
        compiled = super()._front_end(source, options, dialect)
        return compiled._replace(included=tuple(filter(os.path.isfile, compiled.included)))


def _extensions_for(ir: str | None) -> str:
    """The list for a writer's option. Without IR to look at, it has every extension."""
    uses = _WRITTEN_EXTENSIONS.items()
    return ",".join(f"+{name}" for name, use in uses if ir is None or re.search(use, ir))


@cache
def _known_features(toolchain: Toolchain, address_bits: int) -> frozenset[str]:
    macros, _ = toolchain.call(Path(os.devnull), ["-cl-std=CL3.0", "-E", "-dM"], address_bits)
    return frozenset(_FEATURE_MACRO.findall(macros.decode()))
