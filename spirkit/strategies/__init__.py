"""What opaque types become on a device. With `spirkit.ir`, these names are all that a plugin needs."""

from spirkit.conversion.target import Target
from spirkit.strategies.hooks.hardware import HardwareCall
from spirkit.strategies.hooks.images import BufferImages, DriverImages
from spirkit.strategies.hooks.samplers import Bit, Bits, PackedSampler
from spirkit.strategies.hooks.values import ImageValue, SamplerValue
from spirkit.strategies.hooks.view import Code, Operation
from spirkit.strategies.layouts.layout import Extent, Plane, Sizes
from spirkit.strategies.strategy import Strategy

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
