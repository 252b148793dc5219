"""What the vectoriser is asked for, and what it may count on."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from spirkit.ir.values import Value


class Request(NamedTuple):
    lanes: int
    inputs: Collection[Value]
    """The pointers of the images that are read. A work-item may load whichever way it branches."""
    outputs: Collection[Value]
    """The pointers of the images that are written, which no other argument can reach."""
    scalar_only: Collection[str] = ()
    """The opcodes that the driver gets wrong on vectors."""
    guards_large_angles: bool = False
    """Whether one large angle in a vector spoils the sines of the others."""
