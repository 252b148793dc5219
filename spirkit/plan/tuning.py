"""Every number that decides how fast a widened kernel runs. None of them changes a result."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from operator import or_
from typing import NamedTuple

from spirkit.conversion.target import Target
from spirkit.plan.schedule import UNBOUNDED, GroupShape, Scale, ScaleRule

_MB = 1 << 20
HUGE_PAGES_FROM = 4 * _MB
"""A buffer of this size holds a whole huge page, however it is aligned."""
_OWN_CACHE = 1 * _MB, 2 * _MB
_SHARED_CACHE = 16 * _MB, 32 * _MB
_CORES = 2, 64
"""The least and the most that are believed. A driver may report nothing, or a whole socket."""
_SMALLEST_SHARED_CACHE = 4 * _MB
"""A driver reports one cache: Intel's that of a core, PoCL the last level. The size tells which."""
_LARGEST_TEXEL = 16
_ROTATED_BYTES = 512
"""The cache that each pixel of a rotated row takes up until the next row reads its lines again."""
_GROUPS_PER_CORE = 8


class TrialRules(NamedTuple):
    """When a class of launch gets a trial that nobody has asked for. Times are seconds, as floats."""

    share: float = 0.05
    """The part of the processor's time in kernels that trials and their builds may add."""
    first_wait: float = 1.0
    """Where spirkit's build is the first choice, and so may be losing. Waits count time in kernels."""
    usual_cost: float = 2.0
    """The processor's time for a first trial, with the start of its processes."""
    least_launches: int = 20
    """A trial takes a handful of launches, so a class has to have had many more."""
    after_a_failure: float = 20.0
    """That covers a trial which the end of its process has cut short."""
    largest_sample: int = 1 << 30
    """In bytes."""
    patience: float = 2.0
    patience_if_asked: float = 120.0
    """How long a launch waits for the commands before it, so that its arguments can be copied."""
    look: float = 0.25
    least_work: float = 0.025
    """If the process works less than this during one look, those commands are waiting for the host."""
    first_timed: int = 4
    """The first launch whose time counts. A driver may still build at the very first."""
    most_untimed: int = 1024
    """Timing a launch slows it, so ever fewer are timed, down to one in so many."""
    worth_keeping: float = 0.05
    """So much time is noted in the cache at once."""

    def wait_after(self, spent: float, target: Target) -> float:
        """The time in kernels that makes up for so much of the processor's time in trials."""
        return spent / (self.share * max(target.cores, 1))

    def first_wait_with_the_driver(self, target: Target) -> float:
        """Nothing is lost while the driver's own build runs, so even the first trial is earned."""
        return max(self.first_wait, self.wait_after(self.usual_cost, target))


TRIALS = TrialRules()


def size_class(global_size: Sequence[int]) -> tuple[int, ...]:
    """Launches share their trials if they lie between the same powers of four on each axis."""
    return tuple((each.bit_length() + 1) // 2 for each in (*global_size, 1, 1)[:3])


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The fields without a default follow from the target. The others were measured on CPUs."""

    # The classes of launch, in the user's work-items.
    long_row: int = 400
    """From this width on, guards gain more in the middle of a row than they lose at its ends."""
    pixels_for_wide_borders: int = 1 << 14
    pixels_for_rows: int = 200_000
    """From each of these sizes on, a launch makes up for the longer build of such code."""
    most_missing: int = 25
    """The rows that the last block may lack, in per cent of the height. It takes a full one's time."""
    long_column: int = 1024
    """From this height on, a few rows that run narrow are a small part of the time."""
    uncached_pixels: int
    """From this size on, an output of the largest texels does not stay in the shared cache."""

    # The code.
    rows: int
    """The most rows that one work-item computes."""
    sweep: int = 4096
    shortest_sweep: int = 64
    """The most pixels of a row that one work-item sweeps along, and the fewest for which a trial asks."""
    largest_assumed: int = 16
    """Up to this value, an argument that counts a loop's rounds is tried as a constant."""
    register_lanes: int
    register_budget: int
    """The floats that loops may keep in registers, for all lanes and rows together."""
    most_repeated: int = 2400
    """The instructions of all rows together. The driver's time to build grows with them."""
    largest_unrolled: int = 1000
    """The instructions up to which a kernel grows by unrolling."""
    largest_rewritten: int = 2500
    """The same where narrower types or shared windows then shrink it again."""
    usual_reach: int = 3
    """How far a kernel is taken to read to either side, where its code does not show that."""
    least_work_for_a_gather: int = 16
    """The instructions that a loop on data needs for each gather, if lanes are to be the first choice."""

    # The device's work-groups. There are only a few shapes, since PoCL builds for each.
    group: tuple[int, int]
    small_group: tuple[int, int] = (8, 1)
    """For short rows, and for launches of fewer than `blocks_for_all_cores`."""
    blocks_for_all_cores: int
    sweeps_for_all_cores: int
    """The rows of a launch that keep all cores busy, if one work-item computes several whole ones."""
    tall_group_rows: int = 8
    """The rows of pixels in a work-group, if both axes are above `cached_extent`."""
    cached_extent: int
    """Up to this width and height, what a row of a rotation reads stays in a core's cache."""
    widest_whole_group: int = 256
    """For a kernel that uses its work-groups, if the launch leaves their size open."""
    widest_on_a_small_stack: int = 64
    """For a kernel whose private arrays may not fit the work-group that the driver would choose."""

    @staticmethod
    def of(target: Target) -> Tuning:
        return _derived(target.is_cpu, target.register_lanes, target.cache_bytes, target.cores)

    @cached_property
    def scale_rules(self) -> tuple[ScaleRule, ...]:
        """The classes of launch, as a table that the native layer follows too."""
        short, long = range(self.long_row), _from(self.long_row)
        rows = ScaleRule(
            Scale.MANY_ROWS,
            long,
            pixels=_from(self.pixels_for_rows),
            missing=range(self.most_missing + 1),
        )
        return (
            ScaleRule(Scale.SHORT_ROWS, short, pixels=_from(self.pixels_for_wide_borders)),
            ScaleRule(Scale.BEYOND_THE_CACHE, long, pixels=_from(self.uncached_pixels)),
            rows,
            rows._replace(
                scale=Scale.ROWS_LEFT_OVER, height=range(self.long_column), missing=rows.missing[1:]
            ),
        )

    def scale_of(self, global_size: Sequence[int]) -> Scale:
        """The union of the scales of the rules that hold."""
        return self._remembered_scale(*global_size)

    @cached_property
    def _remembered_scale(self) -> Callable[..., Scale]:
        @lru_cache
        def scale(width: int, height: int = 1, depth: int = 1) -> Scale:
            missing = -(-100 * (-height % self.rows) // max(height, 1))
            measures = width, height, width * height * depth, missing
            holding = (rule.scale for rule in self.scale_rules if rule.holds(measures))
            return reduce(or_, holding, Scale.PLAIN)

        return scale

    def shapes(self, block: Sequence[int]) -> tuple[GroupShape, ...]:
        """The device's work-groups, for code that computes a block of this size at once."""
        width, height = self.group
        usual = GroupShape(
            (width, height, 1), least_width=width // 2 + 1, least_blocks=self.blocks_for_all_cores
        )
        tall = usual._replace(
            local_size=(width, max(height, self.tall_group_rows // block[1]), 1),
            least_width=self.cached_extent // block[0] + 1,
            least_height=self.cached_extent // block[1] + 1,
        )
        return tall, usual, GroupShape((*self.small_group, 1))

    def shapes_for_sweeps(self, block: Sequence[int]) -> tuple[GroupShape, ...]:
        """One block has the work of a whole group of others, and only its rows are short of that."""
        rows, least = max(self.tall_group_rows // block[1], 1), self.sweeps_for_all_cores * 4
        return GroupShape((1, rows, 1), least_height=rows, least_blocks=least), GroupShape(
            (1, 1, 1)
        )

    def shapes_for_any_kernel(self, block: Sequence[int]) -> tuple[GroupShape, ...]:
        """A few blocks may each take long, so even those are spread over all cores."""
        *large, small = self.shapes(block)
        least = self.blocks_for_all_cores // math.prod(self.group) * math.prod(self.small_group)
        narrow = small._replace(least_width=self.small_group[0] // 2 + 1, least_blocks=least)
        return *large, narrow, GroupShape((1, 1, 1))


@cache
def _derived(is_cpu: bool, register_lanes: int, cache_bytes: int, cores: int) -> Tuning:
    if cache_bytes < _SMALLEST_SHARED_CACHE:
        own_cache, shared_cache = _within(_OWN_CACHE, cache_bytes), max(_SHARED_CACHE)
    else:
        own_cache, shared_cache = min(_OWN_CACHE), _within(_SHARED_CACHE, cache_bytes)
    registers = 32 if register_lanes in (4, 16) else 16  # NEON and AVX-512. No query tells.
    # On a CPU, long rows measured faster than tiles. No GPU has been measured.
    rows, group = (4, (64, 1)) if is_cpu else (1, (16, 4))
    return Tuning(
        uncached_pixels=shared_cache * 3 // 4 // _LARGEST_TEXEL,  # The inputs need the rest.
        rows=rows,
        register_lanes=register_lanes,
        register_budget=registers // 2 * register_lanes,  # The loop's body needs the other half.
        group=group,
        blocks_for_all_cores=_within(_CORES, cores) * _GROUPS_PER_CORE * math.prod(group),
        sweeps_for_all_cores=_within(_CORES, cores) * _GROUPS_PER_CORE * rows,
        cached_extent=own_cache // _ROTATED_BYTES,
    )


def _from(least: int) -> range:
    return range(least, UNBOUNDED)


def _within(bounds: tuple[int, int], reported: int) -> int:
    least, most = bounds
    return min(max(reported, least), most)
