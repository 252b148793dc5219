"""What is known of a kernel's arguments before lowering, and how to pass them after it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from opaque_types import Format, Sampler
from spirkit.errors import ArgumentError
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import image_type, sampler
from spirkit.passes.globals import SharedVariable

Part = str | tuple[str, ...]
"""One device argument: `value`, `texels`, `format`, `sampler_bits`, the name of an extent or
`part0`, `part1` and so on of a plugin's type. A tuple is a struct of such 32-bit fields."""


@dataclass(frozen=True)
class Bindings:
    """The formats and samplers to specialise on, by argument name or position."""

    known: Mapping[int | str, Format | Sampler] = field(default_factory=dict)
    signs: Mapping[int, bool] = field(default_factory=dict)
    """By position, whether an integer image whose format is not bound is signed."""
    small_images: bool = False
    """Whether every image is stored in fewer than 2**31 elements, so that 32 bits index it."""
    for_runtime: bool = False
    """Whether the launcher can follow `Plan.shared`."""
    may_widen: bool = False
    """Whether no image is both read and written, and the launcher can follow `Plan.lanes`."""

    def of(self, signature: Signature, index: int) -> Format | Sampler | None:
        argument = signature[index]
        bound = self.known.get(index, self.known.get(argument.name))
        if isinstance(bound, Format) and image_type(argument.ir_type):
            return bound
        if bound is None or (isinstance(bound, Sampler) and argument.ir_type is sampler):
            return bound
        kind = type(bound).__name__.lower()
        raise ArgumentError(f"argument {argument.name!r} is {argument.type}, which has no {kind}")


class Access(NamedTuple):
    """A kind of read or write that a kernel makes. Arguments go by their positions."""

    image: int
    writes: bool
    integer: bool
    sampler: int | Sampler | None


@dataclass(frozen=True)
class ArgumentPlan:
    argument: Argument
    bound: Format | Sampler | None
    """What the code was specialised on, which a launch has to match."""
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Plan:
    """The binding plan of one kernel. Its device arguments are the parts, in order."""

    kernel: str
    arguments: tuple[ArgumentPlan, ...]
    local_size: tuple[int, ...] | None
    accesses: tuple[Access, ...] = ()
    sized: tuple[int, ...] = ()
    """The positions of the buffers whose sizes in bytes follow the parts, each as a `size_t`."""
    padded: bool = False
    """Whether each value is passed with zeros after it, up to a multiple of four bytes."""
    shared: tuple[SharedVariable, ...] = ()
    """The program-scope variables whose buffers come next."""
    lanes: int = 1
    """Above one, the kernel is widened, and launched as `spirkit.passes.widen` describes."""
