"""A module as users hold it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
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
from spirkit.ir.types import Pointer, image_type, sampler
from spirkit.ir.unit import Unit


class Module:
    """A SPIR-V module. It never changes, so threads can share it."""

    source_file: Path | None = None
    """The OpenCL C that `load` made it from, which a check compiles again for its lines."""

    def __init__(self, code: bytes | Unit | Listing) -> None:
        """From a binary, or from what `ModuleBuilder.finish` returns."""
        if isinstance(code, Unit):
            code = flatten(code)
        self.listing = code if isinstance(code, Listing) else binary.decode(code)
        check_complete(self.listing)
        if isinstance(code, bytes):
            self.digest = hashlib.sha256(code).digest()

    def to_bytes(self, byte_order: ByteOrder | None = None) -> bytes:
        """The binary, by default in the byte order that it was read in."""
        return binary.encode(self.listing, byte_order)

    @property
    def version(self) -> Version:
        return self.listing.version

    @cached_property
    def kernels(self) -> Mapping[str, Signature]:
        """Each kernel's signature, by name."""
        names = (name for name, model in self.sections.models.items() if model in RUNNABLE)
        signatures = {name: self.signature_of(name, self.declarations) for name in names}
        return {name: each for name, each in signatures.items() if not _is_block(each)}

    @cached_property
    def takes_images(self) -> bool:
        """Or samplers. Some libraries pass a constant sampler around, and never read through it."""
        kernels = self.kernels.values() if self.sections.has_images else ()
        types = (argument.ir_type for kernel in kernels for argument in kernel)
        return any(image_type(each) or each is sampler for each in types)

    def __str__(self) -> str:
        return self.disassembler.text()

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.to_bytes(),)

    def __repr__(self) -> str:
        return "<spirkit.Module: SPIR-V {}.{}, {} instructions>".format(
            *self.version, len(self.listing.records)
        )

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

    @cached_property
    def disassembler(self) -> Disassembler:
        return Disassembler(self.listing)

    @cached_property
    def sections(self) -> Sections:
        with self.explaining():
            return Sections(self.listing)

    @cached_property
    def declarations(self) -> Declarations:
        sections = self.sections
        with self.explaining():
            return Declarations(sections, {})

    def specialized(self, constants: Specialization | None) -> Declarations:
        defaults = self.declarations
        with self.explaining():
            return Declarations(defaults.sections, constants) if constants else defaults

    def signature_of(self, kernel: str, declarations: Declarations) -> Signature:
        self.require_kernel(kernel)
        with self.explaining(kernel):
            if self.sections.models[kernel] == "Kernel":
                entry = lift_signature(declarations, kernel)
            else:
                entry = lowering.as_kernels(declarations, [kernel], Target()).kernel
            return as_declared(signature(entry), self.sections)

    def require_kernel(self, kernel: str) -> None:
        if kernel not in self.sections.entry_points:
            known = ", ".join(self.sections.entry_points) or "none"
            raise ArgumentError(f"there is no kernel {kernel!r}; the module has {known}")

    @contextmanager
    def explaining(
        self, kernel: str | None = None, in_source: Callable[[], str | None] = lambda: None
    ) -> Iterator[None]:
        """Say where in this module an error lies, unless `in_source` finds it in a source."""
        try:
            yield
        except Error as error:
            origin = error.origin if isinstance(error, ModuleError) else None
            place = None if origin is None else in_source()
            raise type(error)(self.locate(str(error), origin, kernel, place)) from error.__cause__

    def locate(
        self, message: str, origin: int | None, kernel: str | None = None, place: str | None = None
    ) -> str:
        if origin is not None and "sections" in vars(self):
            kernel = kernel or self.sections.kernel_reaching(origin)
        message = message if kernel is None else f"kernel {kernel!r}: {message}"
        if origin is None:
            return message
        if place := place or self.listing.source_lines.get(origin, "").partition("\n")[0]:
            return f"{message}\nat {place}"
        return f"{message}\n{self.disassembler.excerpt(origin)}"


def _is_block(kernel: Signature) -> bool:
    """clang makes an entry point of each block that is enqueued. No host can launch it."""
    if not re.search(r"_block_invoke(_\d+)?_kernel$", kernel.name) or not len(kernel):
        return False
    captures = kernel[0].ir_type
    return isinstance(captures, Pointer) and captures.storage == "Generic"


def check_is(kind: type, given: object) -> None:
    if not isinstance(given, kind):
        raise ArgumentError(f"expected a spirkit.{kind.__name__}, got {describe(given)}")


def link(*modules: Module) -> Module:
    """Join modules by their linkage names. An import that none exports stays one."""
    for module in modules or [None]:
        check_is(Module, module)
    return Module(link_listings([module.declarations for module in modules]))
