"""The public face of a module."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from opaque_types import Format, Sampler
from spirkit import limits, lowering, verifier
from spirkit.backends.llvm import write_llvm
from spirkit.backends.opencl_c import Source, write_opencl_c
from spirkit.codec import binary
from spirkit.codec.assemble import assemble
from spirkit.codec.declarations import Declarations, Specialization
from spirkit.codec.disassemble import Disassembler
from spirkit.codec.flatten import flatten
from spirkit.codec.lift import lift, lift_signature
from spirkit.codec.link import link as link_listings
from spirkit.codec.listing import ByteOrder, Listing
from spirkit.codec.sections import Sections, check_complete
from spirkit.collector import collector_paused
from spirkit.conversion.legality import check_features
from spirkit.conversion.target import Target
from spirkit.conversion.vulkan import RUNNABLE
from spirkit.errors import (
    ArgumentError,
    Error,
    ModuleError,
    ReadError,
    UnsupportedError,
    VerifyError,
)
from spirkit.frontends import clang
from spirkit.frontends.llvm import compile_llvm
from spirkit.grammar import Version
from spirkit.ir.numbers import describe
from spirkit.ir.signature import Signature, signature
from spirkit.ir.unit import Unit
from spirkit.passes.repair import repair
from spirkit.strategies import registry
from spirkit.strategies.plan import Bindings, Plan
from spirkit.strategies.plan_file import plans_to_json
from spirkit.strategies.strategy import Strategy
from spirkit.verifier.declared import check_declared, note_declaration_defects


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
            name: self._signature(name, self._declarations)
            for name, model in self._sections.models.items()
            if model in RUNNABLE
        }

    def __str__(self) -> str:
        return self._disassembler.text()

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.to_bytes(),)

    def __repr__(self) -> str:
        return "<spirkit.Module: SPIR-V {}.{}, {} instructions>".format(
            *self.version, len(self._listing.records)
        )

    @cached_property
    def _disassembler(self) -> Disassembler:
        return Disassembler(self._listing)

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
            if self._sections.models[kernel] == "Kernel":
                return signature(lift_signature(declarations, kernel))
            return signature(lowering.as_kernels(declarations, [kernel], Target()).kernel)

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
            origin = error.origin if isinstance(error, ModuleError) else None
            raise type(error)(self._locate(str(error), origin, kernel)) from error.__cause__

    def _locate(self, message: str, origin: int | None, kernel: str | None = None) -> str:
        if origin is not None and "_sections" in vars(self):
            kernel = kernel or self._sections.kernel_reaching(origin)
        message = message if kernel is None else f"kernel {kernel!r}: {message}"
        return message if origin is None else f"{message}\n{self._disassembler.excerpt(origin)}"


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.MODULE_BYTES + 1)


def read_assembly(path: Path, version: Version | None = None) -> Listing:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return assemble(file.read(limits.MODULE_BYTES + 1), str(path), version)
    except UnicodeDecodeError as error:
        raise ReadError(f"it is not UTF-8 text ({error.reason}): save it as UTF-8") from None


_READERS: dict[str, Callable[[Path], Listing]] = {
    ".spv": lambda path: binary.decode(_read(path)),
    ".spvasm": read_assembly,
    ".cl": lambda path: binary.decode(clang.compile_file(path)),
    **dict.fromkeys((".ll", ".bc"), lambda path: binary.decode(compile_llvm(path))),
}


def load_with(read: Callable[[Path], Listing], path: Path) -> Module:
    try:
        path.open("rb").close()
        return Module(read(path))
    except OSError as error:
        raise ReadError(f"cannot read {path}: {error.strerror}") from None
    except ReadError as error:
        raise ReadError(
            f"{path}: " * (not str(error).startswith(f"{path}:")) + str(error)
        ) from None


def load(source: str | os.PathLike[str] | bytes) -> Module:
    """Read a file by its extension, or take bytes as a SPIR-V binary. Nothing is repaired."""
    if isinstance(source, bytes | bytearray | memoryview):
        return Module(bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise ReadError(f"load takes a path or bytes, not {type(source).__name__}")
    return load_with(_READERS.get(Path(source).suffix.lower(), _READERS[".spv"]), Path(source))


def _check_is(kind: type, given: object) -> None:
    if not isinstance(given, kind):
        raise ArgumentError(f"expected a spirkit.{kind.__name__}, got {describe(given)}")


def link(*modules: Module) -> Module:
    """Join modules by their linkage names. An import that none exports stays one."""
    for module in modules or [None]:
        _check_is(Module, module)
    return Module(link_listings([module._declarations for module in modules]))


@collector_paused()
def find_defects(module: Module, target: Target | None = None, wanted: bool = True) -> list[str]:
    """Verify a module, and return what lowering would repair if that is `wanted`."""
    _check_is(Module, module)
    _check_is(Target, target or Target())
    try:
        declarations = module._declarations
        with module._explaining():
            unit = lift(declarations)
            repair(unit)
            verifier.verify(unit)
            check_declared(unit, declarations.sections)
            if wanted:
                note_declaration_defects(unit, declarations.sections)
            if target:
                check_features(unit, target)
    except UnsupportedError as error:
        raise VerifyError(str(error)) from None
    if not wanted:
        return []
    first: dict[str, list[int | None]] = {}
    for origin, defect in (*declarations.defects, *unit.defects):
        first.setdefault(defect, []).append(origin)
    return [
        module._locate(defect + f" ({len(origins)} times)" * (len(origins) > 1), origins[0])
        for defect, origins in first.items()
    ]


def verify(module: Module, target: Target | None = None, strict: bool = False) -> None:
    """Raise VerifyError for a faulty module. Defects that lowering repairs count only if `strict`."""
    defects = find_defects(module, target, wanted=strict)
    if defects:
        raise VerifyError("\n".join(defects))


class Lowered:
    """What lowering gives: a module, and for each kernel how to pass its arguments."""

    def __init__(self, unit: Unit, strategy: Strategy, plans: Mapping[str, Plan]) -> None:
        self.module = Module(unit)
        self.strategy = strategy
        self.plans = plans

    def opencl_c(self) -> str:
        return self._source.text

    def llvm(self, optimize: bool = False, spir_1_2: bool = False) -> str:
        """LLVM IR for `spir64`. With `spir_1_2`, images are pointers and samplers are `i32`."""
        with self.module._explaining():
            return write_llvm(self._lift(), optimize, spir_1_2).text

    def plan_json(self, language: str = "spirv") -> str:
        """The binding plans in their stored form, for the code in this language."""
        symbols = self._source.symbols if language == "opencl-c" else {}
        if language == "llvm":
            symbols = write_llvm(self._lift()).symbols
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
    _check_is(Module, module)
    source, chosen = module._specialized(constants), registry.find(strategy)
    if kernel is not None:
        module._require(kernel)
    models = source.sections.models
    runnable = [name for name, model in models.items() if model in RUNNABLE]
    names = (runnable or list(models)) if kernel is None else [kernel]
    with module._explaining(kernel):
        unit, plans = lowering.lower(
            source, names, target or Target(), chosen, Bindings(bindings or {})
        )
    return Lowered(unit, chosen, plans)
