"""The counterpart of `pyopencl.Program`."""

from __future__ import annotations

import os
from pathlib import Path

import pyopencl as cl

from spirkit.codec.declarations import Specialization
from spirkit.errors import ArgumentError
from spirkit.frontends.options import Options
from spirkit.ir.numbers import describe
from spirkit.module import Module, load
from spirkit.module.loading import check_source_file
from spirkit.runtime.compiler import Compiler, Settings
from spirkit.runtime.kernel import Kernel
from spirkit.runtime.source import Recipe, SourcedModule, build_options, common_dialect
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy

_ROUTES = ("auto", "il", "source")


class NoSuchKernel(ArgumentError, AttributeError, KeyError):
    """Also what `hasattr` and a mapping's users expect."""

    __str__ = Exception.__str__


class Program:
    """`code` is a Module, a SPIR-V binary, a Path to load, or OpenCL C as a string or bytes.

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
        self.build_log = ""
        """After `build`, what the compiler remarked on OpenCL C."""
        self._code, self._settings = code, Settings(route, specialize, narrow_doubles)
        self._strategy = registry.find_or_auto(strategy)
        self._compiler: Compiler | None = None
        self._kernels: dict[str, Kernel] = {}

    def build(self, options: Options = None, constants: Specialization | None = None) -> Program:
        """Check the module as a whole. Each kernel is lowered and built at its first launch."""
        words = build_options(options)
        module, recipe = self._module(words)
        settings = self._settings._replace(options=words, constants=constants, recipe=recipe)
        self._compiler = Compiler(self.context, module, self._strategy, settings)
        self.route, self._kernels = self._compiler.route, {}
        return self

    def _module(self, options: list[str]) -> tuple[Module, Recipe | None]:
        code, dialect = self._code, common_dialect(self.context.devices)
        if isinstance(code, Module):
            recipe = code._recipe if isinstance(code, SourcedModule) else None
            if recipe is None or recipe.dialect == dialect:
                return code, recipe
            recipe = recipe._replace(dialect=dialect)
        elif (source := _as_opencl_c(code)) is not None:
            recipe = Recipe(source, tuple(options), dialect)
        else:
            return load(code), None
        binary, self.build_log = recipe.compile()
        return Module(binary), recipe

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
