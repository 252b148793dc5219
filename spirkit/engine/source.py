"""A user's OpenCL C and build options, taken as PyOpenCL and the devices' drivers would."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

import pyopencl as cl

from spirkit.base.installed import pip_library
from spirkit.conversion.workarounds import Workaround
from spirkit.engine import cache
from spirkit.engine.inputs import Inputs
from spirkit.frontends import clang
from spirkit.frontends.clang import opencl_clang
from spirkit.frontends.clang.dialect import Dialect
from spirkit.frontends.clang.options import Options, split_options
from spirkit.module import Module
from spirkit.runtime.device.adapter import INCLUDE_FOLDER
from spirkit.runtime.device.targets import device_target, opencl_version

_FOR_EVERY_DRIVER = {
    *("-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt", "-cl-opt-disable"),
    *("-cl-mad-enable", "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations"),
    *("-cl-finite-math-only", "-cl-fast-relaxed-math", "-cl-uniform-work-group-size"),
}
"""The options that still mean something once the source is compiled."""
_FOR_A_VENDORS_GPU = {
    "-cl-nv-": "NVIDIA",
    "-cl-intel-": "Intel",
    "-cl-arm-": "ARM",
    "-qcom-": "QUALCOMM",
}
module_of = lru_cache(maxsize=16)(Module)
"""Some hosts build a program again for each call."""


def build_options(options: Options) -> list[str]:
    """One word each, with those that the environment forces on every build."""
    return split_options(options) + split_options(
        os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split()
    )


def driver_options(options: Sequence[str], device: cl.Device) -> list[str]:
    target = device_target(device)
    own = tuple(
        prefix
        for prefix, vendor in _FOR_A_VENDORS_GPU.items()
        if target.vendor.startswith(vendor) and not target.is_cpu
    )
    return [option for option in options if option in _FOR_EVERY_DRIVER or option.startswith(own)]


class Recipe(NamedTuple):
    """How a module is made from OpenCL C."""

    source: str | bytes | Path
    options: tuple[str, ...]
    dialect: Dialect

    def compile(self, *more_options: str) -> clang.Compiled:
        return self._remembered(clang.compile_file, more_options)

    def preprocessed(self) -> bytes:
        return self._remembered(clang.preprocess_file, ()).binary

    def is_plain(self) -> bool:
        """Whether every driver takes the options as clang does. They differ on quotes and spaces."""
        return not any(re.search(r"""[\s"'\\]""", word) for word in self.options)

    def for_a_driver(self) -> tuple[str | bytes, list[str]]:
        """The text, and the options as a driver splits them."""
        source, words = self.source, [*self.options, "-I", str(INCLUDE_FOLDER)]
        if isinstance(source, Path):
            words, source = ["-I", str(source.parent), *words], source.read_bytes()
        return source, [f'"{word}"' if " " in word else word for word in words]

    def _remembered(self, step: clang.Step, more_options: Sequence[str]) -> clang.Compiled:
        source, options = self.source, [*self.options, *more_options, "-I", str(INCLUDE_FOLDER)]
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
    """With a recipe, a program compiles it again for devices whose macros are others."""

    recipe: Recipe | None = None
    for_32_bits: Module | None = None
    """Of a Python kernel. It is made at once, since the names that it reads may change."""


def common_dialect(devices: Sequence[cl.Device]) -> Dialect:
    """One module serves them all, so it is compiled for what they all have."""
    if not devices:
        return Dialect()
    major, minor = min(map(opencl_version, devices))
    features = (frozenset(device_target(device).features or ()) for device in devices)
    faults = (device_target(device).workarounds for device in devices)
    is_later = all(Workaround.OPENCL_C_3_BY_DEFAULT in each for each in faults)
    dialect = Dialect(
        100 * major + 10 * minor,
        frozenset.intersection(*features),
        devices[0].address_bits,
        any(device.profile == "EMBEDDED_PROFILE" for device in devices),
    )
    return dialect._replace(language="CL3.0") if is_later else dialect
