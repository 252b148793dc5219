"""Checks the sizes of a launch, and turns them into those that the device is given."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from spirkit.errors import ArgumentError, Error
from spirkit.ir.layout import round_up
from spirkit.passes.widen.request import MOST_IDS
from spirkit.plan.plan import Launch
from spirkit.plan.schedule import Scale, Size
from spirkit.plan.tuning import Tuning
from spirkit.runtime.device.failures import Status, coded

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
    """The most work-items in a group, and the most along each axis."""
    obstacle_to_uneven: str | None
    """Why the last group of an axis cannot be smaller than the others."""
    stack_limit: int | None
    """The largest group whose private memory fits the driver's stack, where that is in doubt."""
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


def scale_of(asked: Geometry, tuning: Tuning) -> Scale:
    return tuning.scale_of(asked.global_size)


def has_small_ids(asked: Geometry) -> bool:
    return max(asked.global_size) + max(asked.global_offset or [0]) <= MOST_IDS


def whole_group(asked: Geometry, tuning: Tuning) -> Size | None:
    """On three axes, the work-group with which a kernel that uses its groups can be widened."""
    size, local, _ = asked
    if not has_small_ids(asked):
        return None
    group = (*(local or [math.gcd(size[0], tuning.widest_whole_group)]), 1, 1)[:3]
    return None if any(map(operator.mod, size, group)) else group


def for_device(asked: Geometry, launch: Launch, groups: Groups) -> Geometry:
    """Follows the plan's rule, within what the built kernel allows."""
    size, local, offset = _widened(asked.global_size, launch, groups) if launch.lanes > 1 else asked
    if local and any(whole % part for whole, part in zip(size, local, strict=True)):
        if not launch.uses_groups:
            local = None
        elif groups.obstacle_to_uneven:
            raise _ImpossibleGroup(
                f"global_size {size} is not a multiple of local_size {local}, "
                f"and {groups.obstacle_to_uneven}"
            )
    if groups.stack_limit is not None:
        is_ours = launch.lanes > 1 and not launch.is_whole_group
        if is_ours or not local:
            local = _dividing_group(size, min(groups.stack_limit, launch.widest_on_a_small_stack))
        _check_stack(local, groups.stack_limit)
    return Geometry(size, local, offset)


def _widened(size: Size, launch: Launch, groups: Groups) -> Geometry:
    blocks = [-(-extent // part) for extent, part in zip(size, launch.schedule.block, strict=False)]
    wanted = launch.schedule.local_size_for(blocks)
    group: Size = ()
    for extent, longest in zip(wanted[: len(size)], groups.longest, strict=False):
        group += (min(extent, longest, groups.largest // math.prod(group)),)
    return Geometry(tuple(map(round_up, blocks, group)), group, None)


def _dividing_group(size: Size, widest: int) -> Size:
    """The widest work-group of one row that divides the launch."""
    width = next((n for n in range(widest, 1, -1) if size[0] % n == 0), 1)
    return (width, 1, 1)[: len(size)]


def _check_stack(group: Size, limit: int) -> None:
    if math.prod(group) > limit:
        raise _ImpossibleGroup(
            f"the kernel's private arrays fit PoCL's stack {limit} times, too few for a work-group "
            f"of {group}: use a smaller local_size or smaller arrays, or raise `ulimit -s`"
        )
