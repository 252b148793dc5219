"""The plugin interface."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opaque_types import OpaqueType
from spirkit.conversion.convert import Pattern
from spirkit.conversion.target import Target
from spirkit.ir.types import Type
from spirkit.strategies.images import Images
from spirkit.strategies.samplers import PackedSampler


class Strategy:
    """By itself, it leaves every opaque type to the driver."""

    name = "unnamed"
    version = "1"
    """Raise it when the generated code changes."""
    images: Images | None = None
    """Where texels live. Setting it moves addressing and filtering into the kernel."""
    samplers = PackedSampler()
    """The bits of a sampler, once `images` is set."""

    def suits(self, target: Target) -> bool:
        """Whether `auto` should prefer this strategy on this device."""
        return False

    def lanes(self, target: Target) -> int:
        """How many pixels in x one work-item should compute where it can: 1, 8 or 16."""
        return (
            16 if target.is_cpu and {"Int8", "Int64", "Vector16"} <= set(target.capabilities) else 1
        )

    def convert_type(self, type: OpaqueType) -> Sequence[Type] | None:
        """What an opaque type other than an image or a sampler becomes. None leaves it."""
        return None

    def patterns(self) -> Mapping[str, Pattern]:
        """By instruction name, how to compute it. These are tried before spirkit's own."""
        return {}

    def bind(self, type: OpaqueType, argument: Any) -> Sequence[Any]:
        """For a kernel argument that `convert_type` lowered, a PyOpenCL argument for each part."""
        return [argument]
