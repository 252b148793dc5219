"""The plugin interface."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opaque_types import OpaqueType
from spirkit.conversion.convert import Pattern
from spirkit.conversion.target import Target
from spirkit.ir.types import Type
from spirkit.strategies.faults import HasHooks, check_keys, fault, naming_plugins_lines
from spirkit.strategies.hooks.images import BufferImages, Images
from spirkit.strategies.hooks.samplers import PackedSampler
from spirkit.strategies.hooks.view import POINTS, Code


class Strategy(HasHooks):
    """Says what the opaque types become. This base class leaves them all to the driver."""

    name = "unnamed"
    version = "1"
    """A plugin raises its version when its generated code changes."""
    images: Images | None = None
    """Where texels live. Setting this moves addressing and filtering into the kernel."""
    samplers = PackedSampler()
    """The bits of a sampler, once `images` is set."""

    def suits(self, target: Target) -> bool:
        """Whether `auto` should prefer this strategy on this device."""
        return False

    def runs_models(self, target: Target) -> bool:
        """Whether models replace the hardware calls, as on a device that `suits` turns down."""
        return bool(target.vendor) and not self.suits(target)

    def passes(self, target: Target) -> Mapping[str, Sequence[Callable[[Code], object]]]:
        """The strategy's own passes, by the point in the pipeline at which they run."""
        return {}

    def build_options(self, target: Target) -> Sequence[str]:
        """The options that the strategy's code needs in the driver's build."""
        return ()

    def lanes(self, target: Target) -> int:
        """How many pixels in x one work-item should compute where it can: 1, 8 or 16."""
        has_wide_types = {"Int8", "Int64", "Vector16"} <= set(target.capabilities)
        # Bytes need 16 to fill even a register of 128 bits, and floats lose nothing by that.
        return 16 if target.gains_from_lowering and has_wide_types else 1

    def convert_type(self, type: OpaqueType) -> Sequence[Type] | None:
        """What an opaque type other than an image or a sampler becomes. None leaves it."""
        return None

    def patterns(self) -> Mapping[str, Pattern]:
        """How to compute instructions, by their names. These patterns come before spirkit's own."""
        return {}

    def bind(self, type: OpaqueType, argument: Any) -> Sequence[Any]:
        """For a kernel argument that `convert_type` lowered, a PyOpenCL argument for each part."""
        return [argument]


def parts_of(strategy: Strategy, type: OpaqueType, argument: Any, count: int) -> Sequence[Any]:
    with naming_plugins_lines():
        parts = strategy.bind(type, argument)
    if not isinstance(parts, Sequence) or len(parts) != count:
        raise fault(strategy.bind, f"it has to return a list of {count} arguments, not {parts!r}")
    return parts


def takes_pitches(strategy: Strategy) -> bool:
    """Whether a key may have `padded` images. A pattern for images may compute its own addresses."""
    images, has_patterns = strategy.images, any("Image" in op for op in strategy.patterns())
    return isinstance(images, BufferImages) and images.takes_pitches and not has_patterns


def passes_of(
    strategy: Strategy, target: Target
) -> Mapping[str, Sequence[Callable[[Code], object]]]:
    found = strategy.passes(target)
    if not isinstance(found, Mapping) or not all(
        isinstance(each, Sequence) and all(map(callable, each)) for each in found.values()
    ):
        raise fault(strategy.passes, f"it has to return lists of functions by name, not {found!r}")
    check_keys(strategy.passes, found, POINTS, "a point of the pipeline")
    return found


@naming_plugins_lines()
def build_options_of(strategy: Strategy, target: Target) -> list[str]:
    found = strategy.build_options(target)
    if not isinstance(found, list | tuple) or not all(isinstance(each, str) for each in found):
        raise fault(strategy.build_options, f"it has to return a list of strings, not {found!r}")
    return [*found]
