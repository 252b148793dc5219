"""What the vectoriser is asked for, and what it may count on."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.pointers import root
from spirkit.grammar import traits
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction, Parameter, Value

MOST_IDS = 1 << 30
"""No global id reaches it in a launch that has a `group`."""


class Request(NamedTuple):
    lanes: int
    rows: int = 1
    """The most. It takes fewer where they would share too little."""
    inputs: Collection[Value] = ()
    """The pointers of the images that are read. A work-item may load whichever way it branches."""
    unwritten: Collection[Parameter] = ()
    """Those of them that no store can reach."""
    unread: Collection[Parameter] = ()
    """The pointers of the images that are written, and that no load can reach."""
    has_fixed_constants: bool = False
    """Whether no store can reach constant memory. A buffer may be given as global memory too."""
    widths: Mapping[Value, Value] = MappingProxyType({})
    """Those of the images in which a texel's pointer is that of its row, plus its x."""
    streams: bool = False
    """Whether what it writes would leave the cache before anything reads it."""
    group: tuple[int, ...] | None = None
    """The user's local size on three axes, if the kernel uses its work-groups."""
    has_short_rows: bool = False
    """Whether a good part of the launch's work-items touch its left or right border."""
    has_guards: bool = True
    """If not, the wide code deals with the borders itself."""
    margin: int = 0
    """How many pixels the wide code keeps away from either end of a row."""
    register_lanes: int = 8
    """How many floats the device can permute at once."""
    address_bits: int = 64
    has_volatile_blends: bool = False
    """Whether a blend loads its old value as volatile, so that the driver leaves it a blend."""

    @property
    def window(self) -> int:
        """The lanes that share a register."""
        return min(self.register_lanes, self.lanes)

    def is_fixed(self, instruction: Instruction) -> bool:
        """Whether its result depends on its operands alone."""
        if instruction.op != "Load" or is_volatile(instruction):
            return instruction.op in traits.PURE
        return self.is_unwritten(instruction.operands[0])

    def is_unwritten(self, pointer: Value) -> bool:
        """Whether no store can reach what it points to."""
        storage = storage_of(pointer.type)
        if storage == "UniformConstant":
            return self.has_fixed_constants
        return storage == "Input" or root(pointer) in self.unwritten
