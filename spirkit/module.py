"""The public face of a module."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from opaque_types import Format, Sampler
from spirkit import limits, lowering
from spirkit.backends.opencl_c import Source, write_opencl_c
from spirkit.codec import binary
from spirkit.codec.declarations import Declarations, Specialization
from spirkit.codec.flatten import flatten
from spirkit.codec.lift import lift, lift_signature
from spirkit.codec.listing import ByteOrder, Listing
from spirkit.codec.sections import Sections, check_complete
from spirkit.conversion.target import Target
from spirkit.errors import ArgumentError, Error, ModuleError, ReadError
from spirkit.frontends import clang
from spirkit.grammar import Version
from spirkit.ir.signature import Signature, signature
from spirkit.ir.unit import Unit
from spirkit.strategies import registry
from spirkit.strategies.plan import Bindings, Plan
from spirkit.strategies.plan_file import plans_to_json
from spirkit.strategies.strategy import Strategy


class Module:
    """A SPIR-V module. It never changes, so threads can share it."""

    def __init__(self, code: bytes | Unit | Listing) -> None:
        """From a binary, or from what `ModuleBuilder.finish` returns."""
        if isinstance(code, Unit):
            code = flatten(code)
        self._listing = code if isinstance(code, Listing) else binary.decode(code)
        check_complete(self._listing)

    def to_bytes(self, byte_order: ByteOrder | None = None) -> bytes:
        """The binary, by default in the byte order that it was read in."""
        return binary.encode(self._listing, byte_order)

    @property
    def version(self) -> Version:
        return self._listing.version

    @cached_property
    def kernels(self) -> Mapping[str, Signature]:
        """Each kernel's signature, by name."""
        return {
            name: self._signature(name, self._declarations) for name in self._sections.entry_points
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.to_bytes(),)

    def __repr__(self) -> str:
        return "<spirkit.Module: SPIR-V {}.{}, {} instructions>".format(
            *self.version, len(self._listing.records)
        )

    @cached_property
    def _sections(self) -> Sections:
        with self._explaining():
            return Sections(self._listing)

    @cached_property
    def _declarations(self) -> Declarations:
        sections = self._sections
        with self._explaining():
            return Declarations(sections, {})

    def _specialized(self, constants: Specialization | None) -> Declarations:
        defaults = self._declarations
        with self._explaining():
            return Declarations(defaults.sections, constants) if constants else defaults

    def _signature(self, kernel: str, declarations: Declarations) -> Signature:
        self._require(kernel)
        with self._explaining(kernel):
            return signature(lift_signature(declarations, kernel))

    def _require(self, kernel: str) -> None:
        if kernel not in self._sections.entry_points:
            known = ", ".join(self._sections.entry_points) or "none"
            raise ArgumentError(f"there is no kernel {kernel!r}; the module has {known}")

    @contextmanager
    def _explaining(self, kernel: str | None = None) -> Iterator[None]:
        """Say where in this module an error lies."""
        try:
            yield
        except Error as error:
            message = f"kernel {kernel!r}: {error}" if kernel else str(error)
            if isinstance(error, ModuleError) and error.origin is not None:
                message += f" (instruction {error.origin})"
            raise type(error)(message) from error.__cause__


def _reading(read: Callable[[Path], Listing]) -> Callable[[Path], Module]:
    def named(path: Path) -> Module:
        try:
            return Module(read(path))
        except ReadError as error:
            raise ReadError(f"{path}: {error}") from None

    return named


def _read_binary(path: Path) -> Listing:
    with path.open("rb") as file:
        return binary.decode(file.read(limits.MODULE_BYTES + 1))


_LOADERS: dict[str, Callable[[Path], Module]] = {
    ".spv": _reading(_read_binary),
    ".cl": lambda path: Module(clang.compile_file(path)),
}


def load(source: str | os.PathLike[str] | bytes) -> Module:
    """Read a file by its extension, or take bytes as a SPIR-V binary. Nothing is repaired."""
    if isinstance(source, bytes | bytearray | memoryview):
        return Module(bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise ReadError(f"load takes a path or bytes, not {type(source).__name__}")
    path = Path(source)
    try:
        path.open("rb").close()
        return _LOADERS.get(path.suffix.lower(), _LOADERS[".spv"])(path)
    except OSError as error:
        raise ReadError(f"cannot read {path}: {error.strerror}") from None


class Lowered:
    """What lowering gives: a module, and for each kernel how to pass its arguments."""

    def __init__(self, unit: Unit, strategy: Strategy, plans: Mapping[str, Plan]) -> None:
        self.module = Module(unit)
        self.strategy = strategy
        self.plans = plans

    def opencl_c(self) -> str:
        return self._source.text

    def plan_json(self, language: str = "spirv") -> str:
        """The binding plans in their stored form, for the code in this language."""
        symbols = self._source.symbols if language == "opencl-c" else {}
        return plans_to_json(self.plans, self.strategy, self._lift().size_type.width, symbols)

    def _lift(self) -> Unit:
        """A back end changes its unit, so each gets its own."""
        return lift(self.module._declarations)

    @cached_property
    def _source(self) -> Source:
        with self.module._explaining():
            return write_opencl_c(self._lift())


def lower(
    module: Module,
    kernel: str | None = None,
    *,
    target: Target | None = None,
    strategy: str | Strategy = "native",
    bindings: Mapping[int | str, Format | Sampler] | None = None,
    constants: Specialization | None = None,
) -> Lowered:
    """Lower one kernel, or all of them, without a driver.

    `bindings` gives the formats and samplers to specialise on, by argument name or position.
    """
    source, chosen = module._specialized(constants), registry.find(strategy)
    if kernel is not None:
        module._require(kernel)
    names = list(source.sections.entry_points) if kernel is None else [kernel]
    with module._explaining(kernel):
        unit, plans = lowering.lower(
            source, names, target or Target(), chosen, Bindings(bindings or {})
        )
    return Lowered(unit, chosen, plans)
