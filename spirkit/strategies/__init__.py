"""What opaque types become on a device. These names are all that a plugin needs."""

from spirkit.conversion.target import Target
from spirkit.strategies.images import BufferImages, DriverImages, Extent
from spirkit.strategies.samplers import Bit, Bits, PackedSampler
from spirkit.strategies.strategy import Strategy

__all__ = [
    "Bit",
    "Bits",
    "BufferImages",
    "DriverImages",
    "Extent",
    "PackedSampler",
    "Strategy",
    "Target",
]
