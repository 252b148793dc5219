"""PoCL keeps a whole work-group's private arrays on one stack, and crashes where that overflows."""

from __future__ import annotations

import pyopencl as cl

from spirkit.analysis.pointers import final_uses
from spirkit.conversion.workarounds import Workaround
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Opaque, Pointer, reachable_types
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction
from spirkit.runtime.device.targets import device_target

_SPARE = 64 << 10
"""For all else on that stack."""
_UNLIMITED = 2 << 20
"""What glibc gives a thread under `ulimit -s unlimited`."""


def array_bytes(unit: Unit) -> int:
    """What a work-item's private arrays take."""
    return sum(_array_bytes(each) for function in unit.functions for each in function.variables)


def stack_limit(needed: int, device: cl.Device) -> int | None:
    """The largest work-group that fits, if that is near or below the device's own limit."""
    if not needed or Workaround.GROUPS_THAT_FIT_THE_STACK not in device_target(device).workarounds:
        return None
    import resource  # Unix alone has it.

    stack, _ = resource.getrlimit(resource.RLIMIT_STACK)
    limit = ((_UNLIMITED if stack == resource.RLIM_INFINITY else stack) - _SPARE) // needed
    return limit if limit < 4 * device.max_work_group_size else None


def _array_bytes(variable: Instruction) -> int:
    """A table that is only filled and read takes none: the driver makes a constant of it."""
    assert isinstance(variable.type, Pointer)
    kinds = set(map(type, reachable_types(variable.type.pointee, through_pointers=False)))
    uses = (use for use in final_uses(variable) if use.op not in ("Load", "CopyMemorySized"))
    is_altered = not all(use.op == "Store" and use in variable.uses for use in uses)
    is_counted = is_altered and Array in kinds and Opaque not in kinds
    return layout(variable.type.pointee).size if is_counted else 0
