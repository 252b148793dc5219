"""The strategy of a made-up vendor whose devices have no image hardware."""

from typing import Any, ClassVar

from spirkit.strategies import Bit, Bits, BufferImages, Extent, PackedSampler, Strategy, Target


class AcmeSampler(PackedSampler):
    fields: ClassVar = {"normalized": Bit(0), "addressing": Bits(4, 3), "filter": Bit(8)}


def spread(bits: Any) -> Any:
    """Move each of four bits to twice its position."""
    bits = (bits | bits << 2) & 0b00110011
    return (bits | bits << 1) & 0b01010101


class AcmeImages(BufferImages):
    """Tiles of 16×16 texels, each in Morton order."""

    descriptor = ("format", "width", "height", "depth", "layers")
    tile_width = 16

    def offset(self, image: Extent, x: Any, y: Any) -> Any:
        tile = y // 16 * image.tiles_per_row + x // 16
        return tile * 256 + (spread(x % 16) | spread(y % 16) << 1)


class Acme(Strategy):
    name = "acme"
    samplers = AcmeSampler()
    images = AcmeImages()

    def suits(self, target: Target) -> bool:
        return target.vendor.startswith("Acme")
