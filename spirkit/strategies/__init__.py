"""What opaque types become on a device. With `spirkit.ir`, these names are all that a plugin needs."""

from spirkit.conversion.target import Target
from spirkit.strategies.hardware import HardwareCall
from spirkit.strategies.images import BufferImages, DriverImages
from spirkit.strategies.layout import Extent, Plane, Sizes
from spirkit.strategies.samplers import Bit, Bits, PackedSampler
from spirkit.strategies.strategy import Strategy
from spirkit.strategies.values import ImageValue, SamplerValue
from spirkit.strategies.view import Code, Operation

__all__ = [
    "Bit",
    "Bits",
    "BufferImages",
    "Code",
    "DriverImages",
    "Extent",
    "HardwareCall",
    "ImageValue",
    "Operation",
    "PackedSampler",
    "Plane",
    "SamplerValue",
    "Sizes",
    "Strategy",
    "Target",
]
