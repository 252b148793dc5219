"""Images as pictures."""

from __future__ import annotations

import numpy as np

from opaque_types import Format, reference
from spirkit.display.pictures import LARGEST, png
from spirkit.runtime.images.image import Image, as_plane


def image_png(image: Image) -> bytes:
    """Floats are shown from 0 to 1, and integers over a range that holds them all and zero."""
    format = image.format
    texels = as_plane(image.get(), image)
    step = -(-max(texels.shape[:2]) // (4 * LARGEST))  # Decoding takes 32 bytes a texel.
    colours = reference.decode(texels[::step, ::step], format)
    channels = colours[..., :1] if format.elements == 1 and not format.type.fields else colours
    if format.order.stored == "a":
        channels = colours[..., 3:]
    if format.type.integer:
        channels = channels[..., : min(3, len(format.order.stored))]
        channels = channels - min(channels.min(), 0)
        channels = np.pad(channels, [(0, 0), (0, 0), (0, channels.shape[-1] == 2)])
        return png(channels / max(channels.max(), 1))
    if format.order.srgb:
        channels = reference.encode(colours, Format("sRGBA", "UNORM_INT8")) / 255
    # A kernel that never sets alpha would otherwise show nothing.
    return png(channels if channels[..., 3:].any() else channels[..., :3])
