"""A user's OpenCL C and build options, taken as PyOpenCL and the devices' drivers would."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

from spirkit.base.installed import pip_library
from spirkit.engine import cache
from spirkit.engine.inputs import Inputs
from spirkit.frontends import clang
from spirkit.frontends.clang import opencl_clang
from spirkit.frontends.clang.dialect import Dialect
from spirkit.frontends.clang.options import Options, split_options
from spirkit.module import Module

module_of = lru_cache(maxsize=16)(Module)
"""Some hosts build a program again for each call."""


def build_options(options: Options) -> list[str]:
    """The options as one word each, with those that the environment forces on every build."""
    return split_options(options) + split_options(
        os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split()
    )


class Recipe(NamedTuple):
    """How a module is made from OpenCL C."""

    source: str | bytes | Path
    options: tuple[str, ...]
    dialect: Dialect
    include_folders: tuple[Path, ...] = ()
    """Folders that are searched after those that the options name."""

    def compile(self, *more_options: str) -> clang.Compiled:
        return self._remembered(clang.compile_file, more_options)

    def preprocess(self) -> clang.Compiled:
        return self._remembered(clang.preprocess_file, ())

    def is_plain(self) -> bool:
        """Whether every driver takes the options as clang does. They differ on quotes and spaces."""
        return not any(re.search(r"""[\s"'\\]""", word) for word in self.options)

    def for_a_driver(self) -> tuple[str | bytes, list[str]]:
        """The text, and the options as a driver splits them."""
        source, words = self.source, [*self.options, *self._includes]
        if isinstance(source, Path):
            words, source = ["-I", str(source.parent), *words], source.read_bytes()
        return source, [f'"{word}"' if " " in word else word for word in words]

    @property
    def _includes(self) -> list[str]:
        return [word for folder in self.include_folders for word in ("-I", str(folder))]

    def _remembered(self, step: clang.Step, more_options: Sequence[str]) -> clang.Compiled:
        source, options = self.source, [*self.options, *more_options, *self._includes]
        dialect = self.dialect._replace(features=None), sorted(self.dialect.features or ())
        key = step.__name__, source, options, dialect, _toolchain_state(), cache.own_code()
        compiled, inputs = cache.recall(entry := cache.entry_for(*key)) or (None, None)
        if inputs and inputs.are_unchanged():
            return cast(clang.Compiled, compiled)
        started = time.time_ns()
        if isinstance(source, Path):
            compiled = step(source, options, self.dialect)
        else:
            compiled = clang.compile_text(source, options, self.dialect, step)
        if inputs := Inputs.of(source, options, compiled.included, started):
            cache.keep(entry, (compiled, inputs))
        return compiled


def _toolchain_state() -> list[object]:
    """Asking clang for its version takes longer than a warm build may."""
    folders = filter(os.path.isdir, os.get_exec_path())
    state: list[object] = [(each, Path(each).stat().st_mtime_ns) for each in folders]
    state.append(pip_library(opencl_clang.LIBRARY))
    return [*state, *map(os.environ.get, ("SPIRKIT_CLANG", "CPATH", "C_INCLUDE_PATH"))]


class SourcedModule(Module):
    """A module with a recipe is compiled again for devices whose macros are others."""

    recipe: Recipe | None = None
    for_32_bits: Module | None = None
    """A Python kernel for 32-bit devices. It is made at once, since the names that it reads may change."""
