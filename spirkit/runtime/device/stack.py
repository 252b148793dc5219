"""PoCL keeps a whole work-group's private arrays on one stack, and crashes where that overflows."""

from __future__ import annotations

import pyopencl as cl

from spirkit.conversion.workarounds import Workaround
from spirkit.runtime.device.targets import device_target

_SPARE = 64 << 10
"""The bytes of a worker's stack that are kept for all but private arrays."""
_UNLIMITED = 2 << 20
"""The stack that glibc gives a thread under `ulimit -s unlimited`."""


def stack_limit(needed: int, device: cl.Device) -> int | None:
    """The largest work-group that fits, if that is near or below the device's own limit."""
    if not needed or Workaround.GROUPS_THAT_FIT_THE_STACK not in device_target(device).workarounds:
        return None
    import resource  # Unix alone has it.

    stack, _ = resource.getrlimit(resource.RLIMIT_STACK)
    limit = ((_UNLIMITED if stack == resource.RLIM_INFINITY else stack) - _SPARE) // needed
    return limit if limit < 4 * device.max_work_group_size else None
