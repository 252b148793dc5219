"""Finds the compilers that are installed."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Iterator, Sequence

from spirkit.base.installed import pip_library
from spirkit.errors import BuildError
from spirkit.frontends.clang import opencl_clang
from spirkit.frontends.clang.running import major_version
from spirkit.frontends.clang.toolchain import IntelToolchain, Toolchain

_FIRST_WITH_BACK_END = 20
_NAMES = (*(f"clang-{version}" for version in range(30, 13, -1)), "clang")
_WITH_INTELS_WHEELS = {("linux", "x86_64"), ("win32", "AMD64")}
_INSTALL_THOSE = "pip install intel-opencl-rt intel-cmplr-lib-rt"
_INSTALL_ELSEWHERE = "conda install -c conda-forge clang=19 llvm-spirv-19"


def toolchains() -> Iterator[Toolchain]:
    """The usable toolchains, best first. SPIRKIT_CLANG names the only clang to try, or `intel`."""
    chosen, found = os.environ.get("SPIRKIT_CLANG"), False
    for toolchain in _on_the_path([chosen] if chosen else _NAMES):
        found = True
        yield toolchain
    may_be_intels = not found and chosen in (None, "", "intel")
    if may_be_intels and (library := pip_library(opencl_clang.LIBRARY)):
        yield IntelToolchain(str(library))


def _on_the_path(names: Sequence[str]) -> Iterator[Toolchain]:
    for name in names:
        if (clang := shutil.which(name)) and (version := major_version(clang)):
            candidates = map(shutil.which, (f"llvm-spirv-{version}", "llvm-spirv"))
            translators = (each for each in candidates if each and major_version(each) == version)
            if translator := next(translators, None):
                yield Toolchain(clang, translator)
            if version >= _FIRST_WITH_BACK_END:
                yield Toolchain(clang)


def no_compiler() -> BuildError:
    """The error for when there is no toolchain, which says how to get one."""
    if chosen := os.environ.get("SPIRKIT_CLANG"):
        return BuildError(
            f"SPIRKIT_CLANG names {chosen!r}, which is no compiler that spirkit can use: it needs "
            "clang 20 or newer, an older one with its llvm-spirv, or `intel` with the cpu extra"
        )
    has_wheels = (sys.platform, platform.machine()) in _WITH_INTELS_WHEELS
    command = _INSTALL_THOSE if has_wheels else _INSTALL_ELSEWHERE
    return BuildError(f"compiling OpenCL C needs a compiler. Install one with `{command}`")
