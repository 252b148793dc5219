"""The counterpart of `pyopencl.Program`."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyopencl as cl

from spirkit.codec.declarations import Specialization
from spirkit.errors import ArgumentError, BuildError
from spirkit.frontends import clang
from spirkit.ir.numbers import describe
from spirkit.module import Module, load
from spirkit.runtime.compiler import Compiler, Settings
from spirkit.runtime.kernel import Kernel
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy

_ROUTES = ("auto", "il", "source")
# The options that still mean something once the source is compiled.
_DRIVER_OPTIONS = {
    *("-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt", "-cl-opt-disable"),
    *("-cl-mad-enable", "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations"),
    *("-cl-finite-math-only", "-cl-fast-relaxed-math", "-cl-uniform-work-group-size"),
}


class NoSuchKernel(ArgumentError, AttributeError, KeyError):
    """Also what `hasattr` and a mapping's users expect."""

    __str__ = Exception.__str__


class Program:
    """`code` is a Module, a SPIR-V binary, a Path to load, or a string of OpenCL C.

    With `specialize=False`, formats and samplers stay run-time values: one slower build serves all.
    With `narrow_doubles=True`, a device without double computes in float instead of refusing.
    """

    def __init__(
        self,
        context: cl.Context,
        code: Module | bytes | os.PathLike[str] | str,
        strategy: str | Strategy = "auto",
        route: str = "auto",
        *,
        specialize: bool = True,
        narrow_doubles: bool = False,
    ) -> None:
        if not isinstance(context, cl.Context):
            raise ArgumentError(f"Program takes a cl.Context, but got {describe(context)}")
        if not isinstance(code, Module | bytes | bytearray | memoryview | os.PathLike | str):
            raise ArgumentError(
                f"Program takes a Module, bytes, a Path or a str, but got {describe(code)}"
            )
        if route not in _ROUTES:
            raise ArgumentError(f"route is one of {', '.join(_ROUTES)}, not {route!r}")
        self.context = context
        self.route = route
        """After `build`, "il" or "source"."""
        self._code, self._settings = code, Settings(route, specialize, narrow_doubles)
        self._strategy = registry.find_or_auto(strategy)
        self._compiler: Compiler | None = None
        self._kernels: dict[str, Kernel] = {}

    def build(
        self, options: clang.Options = None, constants: Specialization | None = None
    ) -> Program:
        """Check the module as a whole. Each kernel is lowered and built at its first launch."""
        passed = [option for option in clang.split_options(options) if option in _DRIVER_OPTIONS]
        settings = self._settings._replace(options=passed, constants=constants)
        self._compiler = Compiler(self.context, self._compile(options), self._strategy, settings)
        self.route, self._kernels = self._compiler.route, {}
        return self

    def _compile(self, options: clang.Options) -> Module:
        code = self._code
        if isinstance(code, Module):
            return code
        if isinstance(code, str):
            if Path(code).suffix and not any(character in code for character in "\n(;#"):
                raise ArgumentError(f"a str is OpenCL C; for the file, pass spirkit.load({code!r})")
            return self._with_clang(partial(clang.compile_text, code, options))
        if isinstance(code, os.PathLike) and Path(code).suffix.lower() == ".cl":
            return self._with_clang(partial(clang.compile_file, Path(code), options))
        return load(code)

    def _with_clang(self, compile: Callable[[list[str]], bytes]) -> Module:
        """`#ifdef cl_khr_fp16` means what it does to the driver, unless the source needs half anyway."""
        devices, optional = self.context.devices, ("cl_khr_fp16", "cl_khr_fp64")
        if missing := [name for name in optional if any(name not in d.extensions for d in devices)]:
            with suppress(BuildError):
                return Module(compile(missing))
        return Module(compile([]))

    @property
    def module(self) -> Module:
        return self._built().module

    def _built(self) -> Compiler:
        if self._compiler is None:
            raise NoSuchKernel("the program is not built yet: call program.build()")
        return self._compiler

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            try:
                signature = self._built().signature(name)
            except ArgumentError as error:
                raise NoSuchKernel(str(error)) from None
            self._kernels.setdefault(name, Kernel(self._built(), signature))
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or "_kernels" not in vars(self):
            raise AttributeError(name)
        return self[name]

    def __dir__(self) -> list[str]:
        kernels = self._compiler.source.sections.entry_points if self._compiler else ()
        return [*super().__dir__(), *kernels]
