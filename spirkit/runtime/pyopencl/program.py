"""The counterpart of `pyopencl.Program`."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pyopencl as cl

from spirkit.base.variables import TUNE
from spirkit.codec.declarations import Specialization
from spirkit.engine.binaries import Binary
from spirkit.engine.embedding import extract
from spirkit.engine.routes import check_route
from spirkit.engine.settings import Settings
from spirkit.engine.source import Recipe, SourcedModule, build_options, module_of
from spirkit.errors import ArgumentError, Error, ReadError
from spirkit.frontends.clang.options import Options
from spirkit.ir.numbers import describe
from spirkit.module import Module, load
from spirkit.module.loading import check_source_file
from spirkit.runtime.device import adapter
from spirkit.runtime.device.description import dialect_of, recipe_for
from spirkit.runtime.device.failures import Status, coded, with_code
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.pyopencl.checking import Checking
from spirkit.runtime.pyopencl.help import offer_help_to_the_shell
from spirkit.runtime.pyopencl.kernel import Kernel
from spirkit.runtime.pyopencl.launcher import Launcher
from spirkit.runtime.pyopencl.program_info import BuildState, ProgramInfo
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy

_INFO = {name for name in vars(ProgramInfo) if not name.startswith("_")}


class NoSuchKernel(ArgumentError, AttributeError, KeyError):
    """A missing kernel, as the errors that `hasattr` and a mapping's users expect."""

    __str__ = Exception.__str__


class Program(adapter.LikeProgram):
    """`code` is a Module, a SPIR-V binary, a Path to load, or OpenCL C as a string or bytes.

    As in PyOpenCL, devices and their `binaries` can take the places of `code` and `strategy`.
    With `specialize=False`, formats and samplers stay run-time values: one slower build serves all.
    With `narrow_doubles=True`, a device without double computes in float instead of refusing.
    With `tune=True`, the first launch of each class tries the kernel's builds, and gets the fastest.
    With `check=True`, a launch waits and raises the kernel's mistakes. In a notebook, that is the default.
    """

    def __init__(
        self,
        context: cl.Context,
        code: Module | bytes | os.PathLike[str] | str | Sequence[cl.Device],
        strategy: str | Strategy | Sequence[bytes] = "auto",
        route: str = "auto",
        *,
        specialize: bool = True,
        narrow_doubles: bool = False,
        tune: bool = False,
        check: bool | None = None,
    ) -> None:
        if not isinstance(context, cl.Context):
            raise ArgumentError(f"Program takes a cl.Context, but got {describe(context)}")
        if isinstance(code, list | tuple) and isinstance(strategy, list | tuple):
            code, strategy = _only_binary(strategy), "auto"
        if not isinstance(code, Module | bytes | bytearray | memoryview | os.PathLike | str):
            raise ArgumentError(
                f"Program takes a Module, bytes, a Path or a str, but got {describe(code)}"
            )
        check_route(route)
        self.context, code = (
            context,
            bytes(code) if isinstance(code, bytearray | memoryview) else code,
        )
        self.route = route
        """The route that was asked for, and after `build` the one taken: "il" or "source"."""
        self._strategy = registry.find_or_auto(cast(str | Strategy, strategy))
        self._code, self._state = code, BuildState()
        self._settings = Settings(
            route=route,
            must_lower=route != "auto" or self._strategy is not None,
            specialize=specialize,
            narrow_doubles=narrow_doubles,
            tunes=tune or bool(os.environ.get(TUNE)),
        )
        self._executable: Executable | None = None
        self._check = check
        self._checking: Checking | None = None
        self._of_the_driver: adapter.DriverProgram = None
        self._launchers: dict[str, Launcher] = {}

    def build(
        self,
        options: Options = None,
        constants: Specialization | Sequence[cl.Device] | None = None,
        *,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: object = None,
    ) -> Program:
        """Check the module as a whole. Each kernel is lowered and built at its first launch.

        That is for the device of the launch and through spirkit's own cache, so PyOpenCL's `devices`,
        which may also come second, and `cache_dir` change nothing.
        """
        if isinstance(constants, Sequence):
            constants, devices = None, constants
        if not set(devices or ()) <= set(self.context.devices):
            raise coded(ArgumentError, Status.INVALID_DEVICE)("a device is not of the context")
        try:
            self._settings = replace(self._settings, options=tuple(build_options(options)))
            self._executable, log = self._new_executable(
                replace(self._settings, constants=constants)
            )
        except Error as error:
            self._state = BuildState.failed(" ".join(self._settings.options), error)
            raise with_code(error, Status.BUILD_PROGRAM_FAILURE) from error.__cause__
        self._state = BuildState.built(" ".join(self._settings.options), log)
        self.route, self._launchers, self._of_the_driver = self._executable.build.route, {}, None
        self._checking = Checking(self._executable, self._check)
        offer_help_to_the_shell()
        return self

    @property
    def build_log(self) -> str:
        """After `build`, what the compiler remarked on OpenCL C."""
        return self._state.log

    def _new_executable(self, settings: Settings) -> tuple[Executable, str]:
        """Returns the executable and the compiler's remarks."""
        if isinstance(self._code, bytes) and (ours := extract(self._code)) is not None:
            module, _, options, constants, _ = Binary.from_bytes(ours)
            settings, log = replace(settings, options=options, constants=dict(constants)), ""
        else:
            module, recipe, log = self._module(settings.options)
            settings = replace(settings, recipe=recipe)
        return Executable(self.context, module, self._strategy, settings), log

    def _module(self, options: Sequence[str]) -> tuple[Module, Recipe | None, str]:
        code, dialect = self._code, dialect_of(self.context.devices)
        if isinstance(code, SourcedModule) and code.for_32_bits and dialect.address_bits == 32:
            return code.for_32_bits, None, ""
        if isinstance(code, Module):
            recipe = code.recipe if isinstance(code, SourcedModule) else None
            if recipe is None or recipe.dialect == dialect:
                return code, recipe, ""
            recipe = recipe._replace(dialect=dialect)
        elif (source := _as_opencl_c(code)) is not None:
            recipe = recipe_for(source, options, self.context.devices)
        else:
            return load(code), None, ""
        binary, log, _ = recipe.compile()
        return module_of(binary), recipe, log

    @property
    def module(self) -> Module:
        return self._built().build.module

    def _built(self) -> Executable:
        if self._executable is None:
            raise NoSuchKernel("the program is not built yet: call program.build()")
        return self._executable

    def _as_the_drivers(self) -> adapter.DriverProgram:
        """`cl.Kernel(program, name)` asks for this. Such a kernel can only be the driver's own."""
        if not isinstance(self._code, str):
            raise ArgumentError("cl.Kernel needs a program of OpenCL C: use program[name] instead")
        if self._of_the_driver is None:
            text, options = recipe_for(self._code, self._settings.options, ()).for_a_driver()
            program = adapter.program_from_source(self.context, text)
            self._of_the_driver = adapter.build(program, self.context.devices, options)
        return self._of_the_driver

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._launchers:
            try:
                signature = self._built().build.signature(name)
            except ArgumentError as error:
                raise NoSuchKernel(str(error)) from None
            self._launchers.setdefault(name, Launcher(self._built(), signature))
        return Kernel(self._launchers[name], self, self._checking)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_launchers" not in vars(self):
            raise AttributeError(name)
        if name in _INFO and name not in self._kernel_names():
            return getattr(ProgramInfo(self, self._code, self._state, self._built), name)
        return self[name]

    def _kernel_names(self) -> Collection[str]:
        return self._executable.build.source.sections.entry_points if self._executable else ()

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_INFO.union(self._kernel_names())]


def _only_binary(binaries: Sequence[bytes]) -> bytes:
    try:
        ours, *others = {extract(bytes(each)) for each in binaries} or {None}
    except ReadError as error:
        raise with_code(error, Status.INVALID_BINARY) from None
    if ours is None or others:
        raise coded(ArgumentError, Status.INVALID_BINARY)(
            "Program takes the `binaries` of one spirkit.Program, and not those of a driver"
        )
    return ours


def _as_opencl_c(code: bytes | os.PathLike[str] | str) -> str | bytes | Path | None:
    if isinstance(code, str):
        if Path(code).suffix and not any(character in code for character in "\n(;#"):
            raise ArgumentError(f"a str is OpenCL C; for the file, pass spirkit.load({code!r})")
        return code
    if isinstance(code, os.PathLike):
        return check_source_file(Path(code)) if Path(code).suffix.lower() == ".cl" else None
    data = bytes(code)
    is_text = b"(" in data and b"\0" not in data.rstrip(b"\0")  # Every SPIR-V header has zeros.
    return data.rstrip(b"\0") if is_text else None
