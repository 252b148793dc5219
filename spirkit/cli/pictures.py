"""Picture files."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from spirkit.errors import Error
from spirkit.runtime.images.image import as_array


def read_picture(path: Path) -> NDArray[Any]:
    try:
        with Image.open(path) as picture:
            return as_array(picture)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise Error(
            f"cannot read the picture {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def encode_picture(pixels: NDArray[Any], path: Path) -> bytes:
    """In the format that the extension names. Floats from 0 to 1 become 8 bits, except in TIFF."""
    format = Image.registered_extensions().get(path.suffix.lower())
    if format not in Image.SAVE:
        raise Error(
            f"cannot write {path}: {path.suffix!r} is not the extension of a picture format"
        )
    pixels = pixels[..., 0] if pixels.ndim == 3 and pixels.shape[-1] == 1 else pixels
    if pixels.dtype.kind == "f" and not (format == "TIFF" and pixels.ndim == 2):
        pixels = np.rint(np.clip(np.nan_to_num(pixels.astype(np.float32)), 0, 1) * 255).astype(
            np.uint8
        )
    encoded = io.BytesIO()
    try:
        Image.fromarray(pixels).save(encoded, format)
    except (OSError, TypeError, ValueError) as error:
        raise Error(f"{path} cannot hold {pixels.dtype} shaped {pixels.shape}: {error}") from None
    return encoded.getvalue()
