"""Images as pictures."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image as Pillow

from opaque_types import Format, reference
from opaque_types.reference import Array
from spirkit.runtime.images.image import Image, as_plane

_SMALLEST, _LARGEST = 128, 512
"""Of a picture's longer side, in pixels."""
_THINNEST = 16


def image_png(image: Image) -> bytes:
    """Floats are shown from 0 to 1, and integers over a range that holds them all and zero."""
    format = image.format
    texels = as_plane(image.get(), image)
    step = -(-max(texels.shape[:2]) // (4 * _LARGEST))  # Decoding takes 32 bytes a texel.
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


def png(channels: Array) -> bytes:
    """Of one, three or four channels from 0 to 1. A small picture is enlarged in whole steps."""
    levels = np.rint(np.clip(np.nan_to_num(channels), 0, 1) * 255).astype(np.uint8)
    picture = Pillow.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels)
    picture.thumbnail((_LARGEST, _LARGEST))
    zoom = max(1, _SMALLEST // max(picture.size))
    size = (max(picture.width * zoom, _THINNEST), max(picture.height * zoom, _THINNEST))
    encoded = io.BytesIO()
    picture.resize(size, Pillow.Resampling.NEAREST).save(encoded, "PNG")
    return encoded.getvalue()
