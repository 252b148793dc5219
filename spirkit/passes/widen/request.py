"""What the vectoriser is asked for, and what it may count on."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple

from spirkit.ir.values import Value

MOST_IDS = 1 << 30
"""No global id reaches it in a launch that has a `group`."""


class Request(NamedTuple):
    lanes: int
    rows: int = 1
    """The most. It takes fewer where they would share too little."""
    inputs: Collection[Value] = ()
    """The pointers of the images that are read. A work-item may load whichever way it branches."""
    unwritten: Collection[Value] = ()
    """Those of them that no store can reach."""
    unread: Collection[Value] = ()
    """The pointers of the images that are written, and that no load can reach."""
    extents: Mapping[Value, tuple[Value, ...]] = MappingProxyType({})
    """For inputs that lie row after row, the sizes whose product is their number of texels."""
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
    scalar_only: Collection[str] = ()
    """The opcodes that the driver gets wrong on vectors."""
    guards_large_angles: bool = False
    """Whether one large angle in a vector spoils the sines of the others."""
