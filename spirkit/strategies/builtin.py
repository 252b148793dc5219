"""The strategies that come with spirkit. They use only what a plugin can."""

from spirkit.strategies import BufferImages, Strategy


class Native(Strategy):
    """The driver's own images and samplers."""

    name = "native"


class Buffer(Strategy):
    """Images are buffers of rows, and samplers are integers."""

    name = "buffer"
    images = BufferImages()
