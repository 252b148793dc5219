"""Arrays as PNG pictures of a size that suits a page."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image as Pillow

from opaque_types.reference import Array

_SMALLEST, LARGEST = 128, 512
"""The limits of a picture's longer side, in pixels."""
_THINNEST = 16


def png(channels: Array) -> bytes:
    """A picture of 1, 3 or 4 channels from 0 to 1. A small one is enlarged in whole steps."""
    levels = np.rint(np.clip(np.nan_to_num(channels), 0, 1) * 255).astype(np.uint8)
    picture = Pillow.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels)
    picture.thumbnail((LARGEST, LARGEST))
    zoom = max(1, _SMALLEST // max(picture.size))
    size = (max(picture.width * zoom, _THINNEST), max(picture.height * zoom, _THINNEST))
    encoded = io.BytesIO()
    picture.resize(size, Pillow.Resampling.NEAREST).save(encoded, "PNG")
    return encoded.getvalue()
