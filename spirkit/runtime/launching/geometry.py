"""Checks the sizes of a launch, and turns them into those that the device is given."""

from __future__ import annotations

import math
import operator
from functools import lru_cache
from typing import Any, NamedTuple

from spirkit.errors import ArgumentError, Error
from spirkit.ir.layout import round_up
from spirkit.passes.widen.request import MOST_IDS
from spirkit.plan.plan import Launch
from spirkit.plan.schedule import Scale, Schedule, widenable_group
from spirkit.runtime.device.failures import Status, coded

Size = tuple[int, ...]
_TALL = 8
"""The rows of a work-group above `_LARGE` on both axes, where a rotation's rows no longer share their input."""
_LARGE = 2048
_SMALL_GROUP, _FEW_ITEMS = (8, 1, 1), 1024
"""For short rows, and for launches that would otherwise have too few groups for all cores."""
_CHOSEN_WIDTH = 256
_FEW_PIXELS, _MANY_PIXELS, _UNCACHED_PIXELS = 1 << 14, 1 << 19, 1 << 21
_LONG_ROW = 400
"""From about here on, guards gain more in the middle of a row than they lose at its ends."""
_GROUP_ON_A_SMALL_STACK = 64
_WrongGroup = coded(ArgumentError, Status.INVALID_WORK_GROUP_SIZE)
_ImpossibleGroup = coded(Error, Status.INVALID_WORK_GROUP_SIZE)
_STATUS_OF = {
    "global_size": Status.INVALID_GLOBAL_WORK_SIZE,
    "local_size": Status.INVALID_WORK_GROUP_SIZE,
    "global_offset": Status.INVALID_GLOBAL_OFFSET,
}


class Geometry(NamedTuple):
    global_size: Size
    local_size: Size | None
    global_offset: Size | None


class Groups(NamedTuple):
    """Which work-groups a built kernel can have."""

    largest: int
    longest: Size
    """Along each axis."""
    obstacle_to_uneven: str | None
    """Why the last group of an axis cannot be smaller than the others."""
    stack_limit: int | None
    """The largest whose private memory fits the driver's stack, where that is in doubt."""
    local_room: int
    """The bytes of local memory that are left for arguments."""


def geometry(global_size: Any, local_size: Any, offset: Any, required: Size | None) -> Geometry:
    """`required` is the work-group size that the kernel insists on, if any."""
    size = checked_size("global_size", global_size)
    local = None if local_size is None else checked_size("local_size", local_size, len(size))
    if required:
        if local and (*local, 1, 1)[:3] != required:
            raise _WrongGroup(f"it requires the local size {required}, not {local}")
        if any(extent != 1 for extent in required[len(size) :]):
            raise _WrongGroup(
                f"it requires the local size {required}, which has more axes than {size}"
            )
        local = required[: len(size)]
    if local and 0 in local:
        raise _WrongGroup(f"local_size {local} has a zero in it")
    return Geometry(
        size, local, None if offset is None else checked_size("global_offset", offset, len(size))
    )


def checked_size(name: str, given: Any, length: int | None = None) -> Size:
    try:
        size = tuple(map(operator.index, given if hasattr(given, "__len__") else [given]))
    except TypeError:
        size = ()
    if not 1 <= len(size) <= 3 or min(size) < 0 or max(size) >> 63:
        raise coded(ArgumentError, _STATUS_OF[name])(
            f"{name} takes one to three integers from zero up, not {given!r}"
        )
    if length not in (None, len(size)):
        raise coded(ArgumentError, _STATUS_OF[name])(
            f"{name} {size} needs as many axes as global_size, which has {length}"
        )
    return size


def check_group_size(kernel: str, local_size: Size, largest: int) -> None:
    if math.prod(local_size) > largest:
        raise _ImpossibleGroup(
            f"kernel {kernel!r}: local_size {local_size} is above "
            f"the device's limit of {largest} work-items"
        )


def scale_of(asked: Geometry) -> Scale:
    items = math.prod(asked.global_size)
    if asked.global_size[0] < _LONG_ROW:
        return Scale.PLAIN if items < _FEW_PIXELS else Scale.SHORT_ROWS
    if items >= _UNCACHED_PIXELS:
        return Scale.BEYOND_THE_CACHE
    return Scale.PLAIN if items < _MANY_PIXELS else Scale.MANY_ROWS


@lru_cache(maxsize=1024)
def whole_group(asked: Geometry) -> Size | None:
    """On three axes, the work-group with which a kernel that uses its groups can be widened."""
    size, local, offset = asked
    if max(size) + max(offset or [0]) > MOST_IDS:
        return None
    group = widenable_group(local or [math.gcd(size[0], _CHOSEN_WIDTH)])
    return group if group and not any(map(operator.mod, size, group)) else None


def for_device(asked: Geometry, launch: Launch, groups: Groups) -> Geometry:
    size, local, offset = asked
    is_ours = launch.lanes > 1 and not launch.uses_groups
    if is_ours:
        size, local, offset = _widened(size, launch.schedule, groups)
    elif group := launch.whole_group:
        size, local, offset = tuple(map(operator.floordiv, size, group)), (1,) * len(size), None
    if local and any(whole % part for whole, part in zip(size, local, strict=True)):
        if not launch.uses_groups:
            local = None
        elif groups.obstacle_to_uneven:
            raise _ImpossibleGroup(
                f"global_size {size} is not a multiple of local_size {local}, "
                f"and {groups.obstacle_to_uneven}"
            )
    if groups.stack_limit is not None:
        local = _within_stack(groups.stack_limit, size, None if is_ours else local)
    return Geometry(size, local, offset)


def _widened(size: Size, schedule: Schedule, groups: Groups) -> Geometry:
    """There are only three group shapes for a kernel, since PoCL builds for each."""
    lanes, rows, (width, height) = schedule
    items = tuple(-(-extent // part) for extent, part in zip(size, (lanes, rows, 1), strict=False))
    wanted = (width, max(height, _TALL // rows) if min((*size, 1)[:2]) > _LARGE else height, 1)
    if items[0] <= width // 2 or math.prod(items) < _FEW_ITEMS:
        wanted = _SMALL_GROUP
    group: Size = ()
    for extent, longest in zip(wanted[: len(size)], groups.longest, strict=False):
        group += (min(extent, longest, groups.largest // math.prod(group)),)
    return Geometry(tuple(map(round_up, items, group)), group, None)


def _within_stack(limit: int, size: Size, asked: Size | None) -> Size:
    """The driver cannot be left to choose a local size."""
    widths = range(min(limit, _GROUP_ON_A_SMALL_STACK), 1, -1)
    group = asked or (next((n for n in widths if size[0] % n == 0), 1), 1, 1)[: len(size)]
    if math.prod(group) > limit:
        raise _ImpossibleGroup(
            f"the kernel's private arrays fit PoCL's stack {limit} times, too few for a work-group "
            f"of {group}: use a smaller local_size or smaller arrays, or raise `ulimit -s`"
        )
    return group
