"""What the vectoriser is asked for, and what it may count on."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import origins
from spirkit.grammar import traits
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction, Parameter, Value

_Each = TypeVar("_Each")
MOST_IDS = 1 << 30
"""No global id reaches it in a launch that has a `group` or `is_small`."""
SMALL_BUFFER = 1 << 30
"""In a buffer of up to so many bytes, two valid indices of 32 bits are as far apart as they seem."""


class Request(NamedTuple):
    lanes: int
    rows: int = 1
    """The most rows for a work-item. It gets fewer where they would share too little."""
    is_for_a_trial: bool = False
    """If so, it gets what it asks for wherever that is right, since a trial will tell the gain."""
    sweep: int = 0
    """The pixels of a row that a work-item sweeps along if it can. With 0, it has only its lanes."""
    rows_in_turn: int = 0
    """The rows that a work-item sweeps along one after the other, where each builds on the last."""
    lane_axis: int = 0
    """The user's axis along which the lanes lie. From `prepare` on it is called x, and the other y."""
    row_axis: int = 1
    """With 0, the rows lie one behind the other in x."""
    apart: Collection[Parameter] = ()
    """The buffers that no other pointer reaches. `prepare` finds which are unwritten or unread."""
    is_small: bool = False
    """Whether the launch keeps within `MOST_IDS`, each buffer within `SMALL_BUFFER`, and each image
    within 2**31 elements."""
    inputs: Collection[Value] = ()
    """The pointers of the images that are read. A work-item may load whichever way it branches."""
    unwritten: Collection[Parameter] = ()
    """The inputs and buffers that no store can reach."""
    unread: Collection[Parameter] = ()
    """The images and buffers that are written, and that no load can reach."""
    has_fixed_constants: bool = False
    """Whether no store can reach constant memory. A buffer may be given as global memory too."""
    assumed: Mapping[Parameter, int] = MappingProxyType({})
    """Arguments that probably have these bits. The kernel gets code for that beside its own."""
    normalized: Collection[Parameter] = ()
    """The images that are written as normalized integers, which need not be rounded exactly."""
    is_relaxed: bool = False
    """Whether the build's options let floats be summed in any order, and halves be more precise."""
    is_narrowed: bool = False
    """Whether `prepare` has found that the kernel computes in 8 and 16 bits."""
    has_packed_channels: bool = False
    """Whether it treats channels alike, so that small vectors stay as they lie in memory."""
    widths: Mapping[Value, Value] = MappingProxyType({})
    """The widths of the images in which a texel's pointer is that of its row, plus its x."""
    streams: bool = False
    """Whether what the kernel writes would leave the cache before anything reads it."""
    group: tuple[int, ...] | None = None
    """The user's local size on three axes, if the kernel uses its work-groups."""
    takes_whole_groups: bool = False
    """Whether a work-item computes one of those. If not, its local ids follow from the global."""
    has_short_rows: bool = False
    """Whether a good part of the launch's work-items touch its left or right border."""
    has_rows_left_over: bool = False
    """Whether a good part of the launch's rows do not fill a block of `rows`."""
    has_guards: bool = True
    """Whether guards keep the borders away. Without them, the wide code deals with those itself."""
    margin: int = 0
    """How many pixels the wide code keeps away from either end of a row."""
    register_lanes: int = 8
    """How many floats the device can permute at once."""
    register_budget: int = 0
    """The floats that loops may keep in registers, for all lanes and rows together."""
    most_repeated: int = 0
    """The most instructions for all rows together."""
    largest_unrolled: int = 0
    """The instructions up to which the kernel may grow by unrolling."""
    largest_rewritten: int = 0
    """The same for a kernel that then gets narrower types, shared windows or arrays in registers."""
    unrolls_all_channels: bool = False
    """Whether an instruction counts once towards that limit, and not once for each channel."""
    usual_reach: int = 0
    """How far the kernel is taken to read to either side, where its code does not show that."""
    least_work_for_a_gather: int = 0
    """The instructions that a loop on data needs for each gather from a buffer, outside a trial."""
    address_bits: int = 64
    has_volatile_blends: bool = False
    """Whether a blend loads its old value as volatile, so that the driver leaves it a blend."""

    @property
    def window(self) -> int:
        """The lanes that share a register."""
        return min(self.register_lanes, self.lanes)

    @property
    def block(self) -> tuple[int, ...]:
        """The user's work-items that one of the device computes, with the lanes in x."""
        if self.group and self.takes_whole_groups:
            return self.turned(self.group)
        width, height = (self.lanes, self.rows) if self.row_axis else (self.lanes * self.rows, 1)
        return self.sweep or width, self.rows_in_turn or height, 1

    @property
    def flattens_groups(self) -> bool:
        """Whether the lanes follow the linear local id, as a group's rows do not divide into them."""
        return self.takes_whole_groups and self.block[0] % self.lanes != 0

    def turned(self, axes: Iterable[_Each]) -> tuple[_Each, _Each, _Each]:
        """From the user's axes to those of the wide code, or back."""
        x, y, z = axes
        return (y, x, z) if self.lane_axis else (x, y, z)

    def is_fixed(self, instruction: Instruction) -> bool:
        """Whether the instruction's result depends on its operands alone."""
        if instruction.op != "Load" or is_volatile(instruction):
            return instruction.op in traits.PURE
        return self.is_unwritten(instruction.operands[0])

    def is_unwritten(self, pointer: Value) -> bool:
        """Whether no store can reach the memory behind the pointer."""
        storage = storage_of(pointer.type)
        if storage == "UniformConstant":
            return self.has_fixed_constants
        return storage == "Input" or origins(pointer).issubset(self.unwritten)
