"""How the user's work-items are dealt out to those of a device."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple


class Scale(Enum):
    """What a launch is large enough for. Anything but `PLAIN` takes longer to build."""

    PLAIN = auto()
    SHORT_ROWS = auto()
    """So many of its work-items touch a border that those have to be wide too."""
    MANY_ROWS = auto()
    BEYOND_THE_CACHE = auto()
    """It has many rows too, and its largest texels would take 32 MB or more."""


class Schedule(NamedTuple):
    lanes: int = 1
    rows: int = 1
    """How many of the user's work-items in x and in y are one of the device's."""
    group: tuple[int, int] = (1, 1)
    """The device's work-group for a launch of middling size."""


ON_A_CPU = Schedule(rows=4, group=(64, 1))
"""Long rows measured faster than tiles, while what a row reads stays in the cache."""
ELSEWHERE = Schedule(group=(16, 4))
"""For a plugin that asks for lanes on a GPU. No GPU has been measured."""
_FEWEST_LANES = 8


def widenable_group(local_size: Sequence[int] | None) -> tuple[int, ...] | None:
    """On three axes, if its rows can be cut into lanes."""
    return (*local_size, 1, 1)[:3] if local_size and local_size[0] % _FEWEST_LANES == 0 else None
