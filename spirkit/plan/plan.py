"""How to pass a kernel's arguments once it is lowered, and how to launch it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from opaque_types import Format, Sampler
from spirkit.conversion.workarounds import Workaround
from spirkit.ir.signature import Argument
from spirkit.passes.checks import Checks
from spirkit.passes.globals import SharedVariable
from spirkit.passes.widen import Refusal
from spirkit.plan.key import FACTS
from spirkit.plan.schedule import Schedule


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
    """An image's `format`, one of its extents or `PITCHES`, or its `levels`, in 32 bits."""

    source: int
    holds: str


PITCHES = ("row_length", "slice_rows")
"""The texels from one row of a padded image to the next, and the rows from one slice to the next."""


@dataclass(frozen=True)
class Descriptor:
    """A struct of an image's fields, each as a `Field` holds it."""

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
    """One of the arguments into which a plugin turned an opaque type."""

    source: int
    number: int

    @property
    def holds(self) -> str:
        return f"part{self.number}"


@dataclass(frozen=True)
class BufferSize:
    """A buffer's size in bytes, as a `size_t`."""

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
    """The global size of the user's launch, as four `size_t`s."""

    source = None
    holds = "global_size"


@dataclass(frozen=True)
class GlobalOffset:
    source = None
    holds = "global_offset"


@dataclass(frozen=True)
class Report:
    """A new buffer of zeros, in which a checked kernel notes what it finds."""

    source = None
    holds = "report"


@dataclass(frozen=True)
class Bound:
    """The bytes behind a pointer as a `size_t`, which is all ones if they are not known."""

    source: int
    holds = "bound"


@dataclass(frozen=True)
class Shadow:
    """All the local memory that the launch leaves, but for `SPARE_LOCAL_BYTES`."""

    source = None
    holds = "shadow"


@dataclass(frozen=True)
class ShadowSize:
    source = None
    holds = "shadow_size"


SPARE_LOCAL_BYTES = 4096
"""A driver aligns each argument, and may need some for itself."""

DeviceArgument = (
    Given | Texels | Field | Descriptor | SamplerBits | LevelFilter | Part | BufferSize
) | (Variable | GlobalSize | GlobalOffset | Report | Bound | Shadow | ShadowSize)


class Launch(NamedTuple):
    """The rule that turns the user's launch into the device's."""

    local_size: tuple[int, ...] | None = None
    """The local size that the kernel requires."""
    uses_groups: bool = True
    """Whether the result depends on the local size."""
    schedule: Schedule = Schedule()
    why_narrow: Refusal | None = None
    is_whole_group: bool = False
    """Whether the kernel is widened for the user's work-group, and one work-item computes all of it."""
    is_scattered: bool = False
    """Whether its lanes reach for places that lie far apart."""
    sub_group: int | None = None
    """The size of the kernel's sub-groups, if they are spirkit's and not the device's."""
    widest_on_a_small_stack: int = 1
    """The widest work-group to choose where the driver's own choice may overflow its stack."""

    @property
    def lanes(self) -> int:
        """With more than one lane, the device's launch follows the schedule and has no offset."""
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
    """The arguments that the user passes."""
    device_arguments: tuple[DeviceArgument, ...]
    """One for each parameter of the lowered kernel, in their order."""
    launch: Launch
    selected_by: tuple[str, ...] = FACTS
    """The facts of a `VariantKey` that the code depends on. Launches that agree in them share it."""
    accesses: tuple[Access, ...] = ()
    padded: bool = False
    """Whether each value is passed with zeros after it, up to a multiple of four bytes."""
    workarounds: frozenset[Workaround] = frozenset()
    """The faults of the driver that the code steers around."""
    optimiser: bool | None = None
    """Whether the driver has to optimise it, or must not. With None, the user's options decide."""
    checks: Checks | None = None
    """What its report can say, if it looks for its own mistakes."""

    def adding(self, *last: DeviceArgument) -> Plan:
        return replace(self, device_arguments=(*self.device_arguments, *last))

    def avoiding(self, *workarounds: Workaround) -> Plan:
        return replace(self, workarounds=self.workarounds.union(workarounds))

    def made_from(self, source: int | None) -> list[tuple[int, DeviceArgument]]:
        """The device arguments for one of the user's, or for none, each with its index."""
        return [pair for pair in enumerate(self.device_arguments) if pair[1].source == source]
