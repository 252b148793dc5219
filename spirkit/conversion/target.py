"""What a consumer of SPIR-V accepts."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from spirkit.codec.listing import LATEST_VERSION
from spirkit.conversion.workarounds import Workaround, workarounds_for
from spirkit.errors import Error
from spirkit.grammar import ENUMS, Version, implied_capabilities

_KNOWN = ENUMS["Capability"].by_name
_OF_GROUPS = {name for name in _KNOWN if name.startswith(("Group", "Subgroup"))}
_SHADER_ONLY = {"Shader", "Matrix"}
KERNEL_CAPABILITIES = frozenset(
    entry.name for entry in _KNOWN.values() if not _SHADER_ONLY & implied_capabilities([entry.name])
)


@dataclass(frozen=True)
class Target:
    """By default, an OpenCL device that has everything."""

    version: Version = LATEST_VERSION
    capabilities: Collection[str] = KERNEL_CAPABILITIES
    extensions: Collection[str] | None = None
    """SPIR-V extensions; None allows them all."""
    address_bits: int | None = None
    """None takes the module's."""
    name: str = "the target"
    vendor: str = ""
    is_cpu: bool = False
    narrow_doubles: bool = False
    """Without Float64, compute doubles in float instead of refusing them."""
    features: Collection[str] | None = None
    """OpenCL's extensions and OpenCL C's `__opencl_c_*` features; None allows them all."""
    driver_version: str = ""
    sub_group_sizes: Collection[int] | None = None
    """The sizes that a kernel can require; None allows them all."""
    register_lanes: int = 8
    """How many floats a vector register holds."""
    cache_bytes: int = 0
    """The size of the cache that the driver reports, of whichever level. 0 if it is unknown."""
    cores: int = 0
    """The number of compute units. 0 if it is unknown."""

    def __post_init__(self) -> None:
        if not isinstance(self.version, tuple) or not (1, 0) <= self.version <= LATEST_VERSION:
            raise Error(f"a target's version is a pair from (1, 0) to (1, 6), not {self.version!r}")
        if unknown := sorted(set(self.capabilities) - _KNOWN.keys()):
            raise Error(f"SPIR-V has no capability {', '.join(map(repr, unknown))}")
        if self.address_bits not in (None, 32, 64):
            raise Error(f"a target's address_bits is 32 or 64, not {self.address_bits!r}")
        object.__setattr__(self, "capabilities", implied_capabilities(self.capabilities))
        for name in ("extensions", "features", "sub_group_sizes"):
            if (listed := getattr(self, name)) is not None:
                object.__setattr__(self, name, frozenset(listed))

    @property
    def has_images(self) -> bool:
        return "ImageBasic" in self.capabilities

    @cached_property
    def workarounds(self) -> frozenset[Workaround]:
        return workarounds_for(self.vendor, self.driver_version) if self.is_cpu else frozenset()

    @property
    def gains_from_lowering(self) -> bool:
        """Whether spirkit's images and lanes are faster than the driver's own."""
        return self.is_cpu and Workaround.KEEP_ITS_IMAGES_AND_LANES not in self.workarounds

    def has_feature(self, name: str) -> bool:
        return self.features is None or name in self.features

    def without(self, names: Collection[str]) -> Target:
        """The target less these capabilities and all that imply them. Sub-groups go with `Groups`."""
        if not names:
            return self
        Target(capabilities=names)  # Raises for a name that SPIR-V does not have.
        gone = {*names, *(_OF_GROUPS if "Groups" in names else ())}
        kept = [name for name in self.capabilities if not implied_capabilities([name]) & gone]
        return replace(self, capabilities=kept)

    @property
    def has_sub_groups(self) -> bool:
        return not _OF_GROUPS.isdisjoint(self.capabilities) and self.has_feature(
            "__opencl_c_subgroups"
        )
