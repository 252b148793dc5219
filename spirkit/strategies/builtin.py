"""The strategies that come with spirkit. They use only what a plugin can."""

from typing import Any

from spirkit.strategies import BufferImages, DriverImages, Extent, Strategy


class Native(Strategy):
    """The driver's own images and samplers."""

    name = "native"


class Buffer(Strategy):
    """Images are buffers of rows, and samplers are integers."""

    name = "buffer"
    images = BufferImages()


class I32Sampler(Strategy):
    """The driver's images, addressed and filtered in the kernel."""

    name = "i32-sampler"
    images = DriverImages()


class Tiles(BufferImages):
    def offset(self, image: Extent, x: Any, y: Any) -> Any:
        return (y // 8 * image.tiles_per_row + x // 8) * 64 + y % 8 * 8 + x % 8


class Tiled(Strategy):
    """As `buffer`, with texels in tiles of 8×8, so that a column's neighbours are near too."""

    name = "tiled"
    images = Tiles()
