"""What is known of a kernel's arguments before lowering, and how to pass them after it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from opaque_types import Format, Sampler
from spirkit.errors import ArgumentError
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import image_type, sampler
from spirkit.passes.globals import SharedVariable
from spirkit.passes.widen import Refusal
from spirkit.strategies.schedule import Scale, Schedule


@dataclass(frozen=True)
class Bindings:
    """The formats and samplers to specialise on, by argument name or position."""

    known: Mapping[int | str, Format | Sampler] = field(default_factory=dict)
    signs: Mapping[int, bool] = field(default_factory=dict)
    """By position, whether an integer image whose format is not bound is signed."""
    small_images: bool = False
    """Whether every image is stored in fewer than 2**31 elements, so that 32 bits index it."""
    for_runtime: bool = False
    """Whether the launcher can pass a `Variable`."""
    may_widen: bool = False
    """Whether the launcher can follow `Launch.lanes`."""
    apart: tuple[int, ...] = ()
    """The images and constant pointers that share no memory with an argument, if either is written."""
    group: tuple[int, ...] | None = None
    """The local size on three axes, if it divides the global size and is a multiple of 8 wide."""
    scale: Scale = Scale.MANY_ROWS
    none_is_clamp: bool = False
    """Whether the addressing mode `none` gives the border outside the image, as drivers do."""
    optimises: bool = True
    """Whether the driver will. Unoptimised, Intel's runtime gets wide code wrong."""
    mipmaps: Collection[int | str] | None = None
    """The images with more than one level. None takes those that the kernel accesses at a level."""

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
    is_atomic: bool = False


# What a device argument holds. `source` is the position of the user's argument that it comes from.


@dataclass(frozen=True)
class Given:
    """The argument as the original kernel takes it."""

    source: int
    holds = "value"


@dataclass(frozen=True)
class Texels:
    source: int
    buffer: int = 0
    holds = "texels"


@dataclass(frozen=True)
class Field:
    """An image's `format`, one of its extents or its number of `levels`, in 32 bits."""

    source: int
    holds: str


@dataclass(frozen=True)
class Descriptor:
    """A struct of such fields."""

    source: int
    fields: tuple[str, ...]
    holds = "descriptor"


@dataclass(frozen=True)
class SamplerBits:
    source: int
    holds = "sampler_bits"


@dataclass(frozen=True)
class LevelFilter:
    """How a sampler chooses among a mipmap's levels."""

    source: int
    holds = "level_filter"


@dataclass(frozen=True)
class Part:
    """One of those that a plugin made of a type."""

    source: int
    number: int

    @property
    def holds(self) -> str:
        return f"part{self.number}"


@dataclass(frozen=True)
class BufferSize:
    """In bytes, as a `size_t`."""

    source: int
    holds = "size"


@dataclass(frozen=True)
class Variable:
    """The buffer of a program-scope variable."""

    variable: SharedVariable
    source = None
    holds = "variable"


@dataclass(frozen=True)
class GlobalSize:
    """That of the user's launch, as four `size_t`s."""

    source = None
    holds = "global_size"


@dataclass(frozen=True)
class GlobalOffset:
    source = None
    holds = "global_offset"


DeviceArgument = (
    Given | Texels | Field | Descriptor | SamplerBits | LevelFilter | Part | BufferSize
) | (Variable | GlobalSize | GlobalOffset)


class Launch(NamedTuple):
    """The rule that turns the user's launch into the device's."""

    local_size: tuple[int, ...] | None = None
    """The one that the kernel requires."""
    uses_groups: bool = True
    """If not, any local size gives the same result."""
    schedule: Schedule = Schedule()
    why_narrow: Refusal | None = None
    whole_group: tuple[int, ...] | None = None
    """The user's work-group, if the kernel is widened for it and one work-item computes all of it."""
    sub_group: int | None = None
    """The size of its sub-groups, if they are spirkit's and not the device's."""

    @property
    def lanes(self) -> int:
        """With more than one, the device's launch has no offset."""
        return self.schedule.lanes


class ArgumentPlan(NamedTuple):
    argument: Argument
    bound: Format | Sampler | None
    """What the code was specialised on, which a launch has to match."""


@dataclass(frozen=True)
class Plan:
    """The binding plan of one kernel. The runtime, the JSON file and `explain` only read it."""

    kernel: str
    arguments: tuple[ArgumentPlan, ...]
    """The user's."""
    device_arguments: tuple[DeviceArgument, ...]
    """One for each parameter of the lowered kernel, in their order."""
    launch: Launch
    accesses: tuple[Access, ...] = ()
    padded: bool = False
    """Whether each value is passed with zeros after it, up to a multiple of four bytes."""
    has_levels: bool = False
    """Whether it finds the levels of a mipmap itself."""
    avoids_faults: bool = False
    """Whether the kernel as it was written would meet a fault of the driver."""
    is_optimised: bool = True
    """If not, it is too long for the driver's optimiser, which is then switched off."""

    def adding(self, *last: DeviceArgument) -> Plan:
        return replace(self, device_arguments=(*self.device_arguments, *last))

    def made_from(self, source: int | None) -> list[tuple[int, DeviceArgument]]:
        """The device arguments for one of the user's, or for none, each with its index."""
        return [pair for pair in enumerate(self.device_arguments) if pair[1].source == source]
