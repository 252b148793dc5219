"""What the engine knows of a device and its driver."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.frontends.clang.dialect import Dialect
from spirkit.grammar import Version


@dataclass(frozen=True, kw_only=True)
class Device:
    target: Target
    opencl_version: Version = (3, 0)
    il_version: Version | None = None
    """The newest SPIR-V that the driver takes, if it takes any."""
    has_core_il: bool = False
    """Whether the driver has `clCreateProgramWithIL` itself, and not only as an extension."""
    has_uneven_groups: bool = False
    is_embedded: bool = False
    largest_group: int = 1
    preferred_multiple: int = 1
    stack_bytes: int | None = None
    """The room for a whole work-group's private arrays, if the driver crashes where it overflows."""

    def stack_limit(self, private_bytes: int) -> int | None:
        """The largest work-group that fits the stack, if that is near or below the device's limit."""
        if not private_bytes or self.stack_bytes is None:
            return None
        limit = self.stack_bytes // private_bytes
        return limit if limit < 4 * self.largest_group else None


def common_dialect(devices: Sequence[Device]) -> Dialect:
    """One module serves all the devices, so its source is compiled for what they all have."""
    if not devices:
        return Dialect()
    major, minor = min(each.opencl_version for each in devices)
    targets = [each.target for each in devices]
    dialect = Dialect(
        100 * major + 10 * minor,
        frozenset.intersection(*(frozenset(each.features or ()) for each in targets)),
        targets[0].address_bits or 64,
        any(each.is_embedded for each in devices),
    )
    is_later = all(Workaround.OPENCL_C_3_BY_DEFAULT in each.workarounds for each in targets)
    return dialect._replace(language="CL3.0") if is_later else dialect
