"""Checks the sizes of a launch."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from spirkit.errors import ArgumentError
from spirkit.ir.layout import round_up

Size = tuple[int, ...]
_WIDE_GROUP = (64, 1, 1)
"""Long rows measured faster than tiles, while what a row reads stays in the cache."""
_TALL_GROUP = (64, 8, 1)
"""For launches above `_LARGE` on both axes, where a rotation's rows no longer share their input."""
_LARGE = 2048


class Geometry(NamedTuple):
    global_size: Size
    local_size: Size | None
    global_offset: Size | None


def geometry(global_size: Any, local_size: Any, offset: Any, required: Size | None) -> Geometry:
    """`required` is the work-group size that the kernel insists on, if any."""
    size = checked_size("global_size", global_size)
    local = None if local_size is None else checked_size("local_size", local_size, len(size))
    if required:
        if local and (*local, 1, 1)[:3] != required:
            raise ArgumentError(f"it requires the local size {required}, not {local}")
        if any(extent != 1 for extent in required[len(size) :]):
            raise ArgumentError(
                f"it requires the local size {required}, which has more axes than {size}"
            )
        local = required[: len(size)]
    if local and 0 in local:
        raise ArgumentError(f"local_size {local} has a zero in it")
    return Geometry(
        size, local, None if offset is None else checked_size("global_offset", offset, len(size))
    )


def checked_size(name: str, given: Any, length: int | None = None) -> Size:
    try:
        size = tuple(map(operator.index, given if hasattr(given, "__len__") else [given]))
    except TypeError:
        size = ()
    if not 1 <= len(size) <= 3 or min(size) < 0 or max(size) >> 63:
        raise ArgumentError(f"{name} takes one to three integers from zero up, not {given!r}")
    if length not in (None, len(size)):
        raise ArgumentError(f"{name} {size} needs as many axes as global_size, which has {length}")
    return size


def widened(size: Size, lanes: int, largest_group: int) -> Geometry:
    """The launch of a widened kernel. There are only two group shapes, since PoCL builds for each."""
    is_tall = min((*size, 1)[:2]) > _LARGE and math.prod(_TALL_GROUP) <= largest_group
    group = (_TALL_GROUP if is_tall else _WIDE_GROUP)[: len(size)]
    items = (-(-size[0] // lanes), *size[1:])
    return Geometry(tuple(map(round_up, items, group)), group, None)
