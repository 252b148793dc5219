"""A module as users hold it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from spirkit import lowering
from spirkit.codec import binary
from spirkit.codec.declarations import Declarations, Specialization
from spirkit.codec.disassemble import Disassembler
from spirkit.codec.flatten import flatten
from spirkit.codec.lift import lift_signature
from spirkit.codec.link import link as link_listings
from spirkit.codec.listing import ByteOrder, Listing
from spirkit.codec.sections import Sections, check_complete
from spirkit.conversion.target import Target
from spirkit.conversion.vulkan import RUNNABLE
from spirkit.errors import ArgumentError, Error, ModuleError
from spirkit.frontends.declared import as_declared
from spirkit.grammar import Version
from spirkit.ir.numbers import describe
from spirkit.ir.signature import Signature, signature
from spirkit.ir.types import image_type, sampler
from spirkit.ir.unit import Unit


class Module:
    """A SPIR-V module. It never changes, so threads can share it."""

    def __init__(self, code: bytes | Unit | Listing) -> None:
        """From a binary, or from what `ModuleBuilder.finish` returns."""
        if isinstance(code, Unit):
            code = flatten(code)
        self._listing = code if isinstance(code, Listing) else binary.decode(code)
        check_complete(self._listing)
        if isinstance(code, bytes):
            self._digest = hashlib.sha256(code).digest()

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

    @cached_property
    def _takes_images(self) -> bool:
        """Or samplers. Some libraries pass a constant sampler around, and never read through it."""
        kernels = self.kernels.values() if self._sections.has_images else ()
        types = (argument.ir_type for kernel in kernels for argument in kernel)
        return any(image_type(each) or each is sampler for each in types)

    def __str__(self) -> str:
        return self._disassembler.text()

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.to_bytes(),)

    def __repr__(self) -> str:
        return "<spirkit.Module: SPIR-V {}.{}, {} instructions>".format(
            *self.version, len(self._listing.records)
        )

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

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
                entry = lift_signature(declarations, kernel)
            else:
                entry = lowering.as_kernels(declarations, [kernel], Target()).kernel
            return as_declared(signature(entry), self._sections)

    def _require(self, kernel: str) -> None:
        if kernel not in self._sections.entry_points:
            known = ", ".join(self._sections.entry_points) or "none"
            raise ArgumentError(f"there is no kernel {kernel!r}; the module has {known}")

    @contextmanager
    def _explaining(
        self, kernel: str | None = None, in_source: Callable[[], str | None] = lambda: None
    ) -> Iterator[None]:
        """Say where in this module an error lies, unless `in_source` finds it in a source."""
        try:
            yield
        except Error as error:
            origin = error.origin if isinstance(error, ModuleError) else None
            place = None if origin is None else in_source()
            raise type(error)(self._locate(str(error), origin, kernel, place)) from error.__cause__

    def _locate(
        self, message: str, origin: int | None, kernel: str | None = None, place: str | None = None
    ) -> str:
        if origin is not None and "_sections" in vars(self):
            kernel = kernel or self._sections.kernel_reaching(origin)
        message = message if kernel is None else f"kernel {kernel!r}: {message}"
        if origin is None:
            return message
        if place := place or self._listing.source_lines.get(origin):
            return f"{message}\nat {place}"
        return f"{message}\n{self._disassembler.excerpt(origin)}"


def check_is(kind: type, given: object) -> None:
    if not isinstance(given, kind):
        raise ArgumentError(f"expected a spirkit.{kind.__name__}, got {describe(given)}")


def link(*modules: Module) -> Module:
    """Join modules by their linkage names. An import that none exports stays one."""
    for module in modules or [None]:
        check_is(Module, module)
    return Module(link_listings([module._declarations for module in modules]))
