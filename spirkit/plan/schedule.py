"""How the user's work-items are dealt out to those of a device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Flag, auto
from itertools import chain
from typing import NamedTuple

Size = tuple[int, ...]
FEWEST_LANES = 8
UNBOUNDED = 2**63 - 1
"""Where a range of a `ScaleRule` ends if it has no upper bound."""
_ANY = range(UNBOUNDED)


class Scale(Flag):
    """What a launch's size calls for. `Tuning.scale_rules` has the thresholds."""

    PLAIN = 0
    """The code that is quickest to build."""
    SHORT_ROWS = auto()
    """So many work-items touch a border that those have to be wide too."""
    MANY_ROWS = auto()
    """The launch pays for code that computes several rows at once."""
    ROWS_LEFT_OVER = auto()
    """The rows that do not fill a block are too large a part of the launch to run narrow."""
    BEYOND_THE_CACHE = auto()
    """An output of the largest texels would leave the cache before anything reads it."""


class ScaleRule(NamedTuple):
    """A launch has this scale if each of its measures lies in the range of that name."""

    scale: Scale
    width: range = _ANY
    height: range = _ANY
    pixels: range = _ANY
    """The product of the global size over all axes."""
    missing: range = _ANY
    """The rows that the last block of `Tuning.rows` lacks, in per cent of the height, rounded up."""

    def holds(self, measures: Sequence[int]) -> bool:
        pairs = zip(measures, self[1:], strict=True)
        return all(min(measure, UNBOUNDED - 1) in bounds for measure, bounds in pairs)


class Widening(NamedTuple):
    """One of the ways to widen a kernel that trials choose among."""

    lanes: int
    rows: int = 1
    lane_axis: int = 0
    rows_follow_lanes: bool = False
    """Whether the rows lie one behind the other along that axis, and not side by side."""
    unrolls: bool = False
    """Whether windows of several channels are unrolled too, which takes long to build."""
    has_guards: bool = True
    sweeps: bool = False
    """Whether a work-item goes along a long stretch of its rows, and tests its guards once."""
    has_own_maths: bool = True
    assumed: tuple[tuple[int, int], ...] = ()
    """Arguments by position, each with the bits of a value for which the kernel gets code of its own."""

    def to_numbers(self) -> tuple[int, ...]:
        return *self[:-1], *chain.from_iterable(self.assumed)

    @classmethod
    def from_numbers(cls, numbers: Sequence[int]) -> Widening:
        """With the types that it had before, so that its lowering is found in the cache."""
        count = len(cls._fields) - 1
        flags, pairs = map(bool, numbers[3:count]), numbers[count:]
        return cls._make([*numbers[:3], *flags, tuple(zip(pairs[::2], pairs[1::2], strict=True))])

    def described(self, noun: str = "lane") -> str:
        lanes = f"{self.lanes} {noun}{'s' * (self.lanes > 1)}{' along y' * self.lane_axis}"
        if self.rows == 1:
            return lanes
        if self.rows_follow_lanes:
            return f"{lanes} times {self.rows}"
        return f"{lanes} in {self.rows} {'columns' if self.lane_axis else 'rows'}"


class GroupShape(NamedTuple):
    """A local size for the device, with the least launch that gets it, counted in blocks."""

    local_size: tuple[int, int, int]
    least_width: int = 0
    least_height: int = 0
    least_blocks: int = 0

    def suits(self, blocks: Sequence[int]) -> bool:
        width, height, *_ = *blocks, 1
        is_large_enough = math.prod(blocks) >= self.least_blocks
        return is_large_enough and width >= self.least_width and height >= self.least_height


class Schedule(NamedTuple):
    """One work-item of the device computes a block of the user's work-items."""

    lanes: int = 1
    rows: int = 1
    """The code computes so many work-items as one vector, and so many vectors at once."""
    block: tuple[int, ...] = (1, 1, 1)
    """The user's work-items, on three axes, that one work-item of the device computes."""
    shapes: tuple[GroupShape, ...] = ()
    """A launch gets the first shape that suits it. The last suits any."""
    lane_axis: int = 0
    row_axis: int = 1
    """The user's axes along which the lanes, and the vectors, follow each other."""

    @property
    def widening(self) -> Widening:
        return Widening(self.lanes, self.rows, self.lane_axis, self.row_axis == self.lane_axis)

    def local_size_for(self, blocks: Sequence[int]) -> tuple[int, int, int]:
        return next(shape.local_size for shape in self.shapes if shape.suits(blocks))
