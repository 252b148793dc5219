"""Image reads and writes in NumPy, from "Image Addressing and Filtering" in the OpenCL C spec.

Coordinates are computed in float32, as the specification writes them, and colours in float64.
Arrays have the axes (layer or depth, height, width, element); coordinates are (x, y, z or layer).
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opaque_types.formats import ChannelType, Format
from opaque_types.sampler import Sampler
from opaque_types.types import IMAGE_TYPES, ImageType

Array = NDArray[Any]
_HALF = np.float32(0.5)


def decode(texels: Array, format: Format) -> Array:
    """Stored texels, shaped (..., elements), as the (..., 4) colours that a kernel reads."""
    type, order = format.type, format.order
    if type.fields:
        channels = [(texels[..., 0] >> low) % 2**bits / (2**bits - 1) for low, bits in type.fields]
    else:
        channels = list(np.moveaxis(_decode_channels(texels, type), -1, 0))
    sources = dict(zip(order.stored, channels, strict=False))
    if order.srgb:
        for name in "rgb":
            c = sources[name]
            sources[name] = np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4)
    sources |= {"0": np.zeros_like(channels[0]), "1": np.ones_like(channels[0])}
    return np.stack([sources[name] for name in order.read_as], axis=-1)


def _decode_channels(stored: Array, type: ChannelType) -> Array:
    if type.integer:
        return stored.astype(np.int64)
    if type.kind == "float":
        return stored.astype(np.float64)
    return np.maximum(stored / np.iinfo(type.dtype).max, -1.0)


def encode(colours: Array, format: Format) -> Array:
    """The (..., 4) colours that a kernel writes, as stored texels. Padding becomes zero."""
    type, order = format.type, format.order
    sources = dict(zip("rgba", np.moveaxis(colours, -1, 0), strict=True))
    if order.srgb:
        for name in "rgb":
            c = np.clip(np.nan_to_num(sources[name].astype(np.float64)), 0, 1)
            sources[name] = np.where(c < 0.0031308, 12.92 * c, 1.055 * c ** (1 / 2.4) - 0.055)
    sources["x"] = np.zeros_like(sources["r"])
    channels = [sources[name] for name in order.stored]
    if type.fields:
        packed = sum(
            _quantise(channel, 2**bits - 1, 0).astype(np.int64) << low
            for channel, (low, bits) in zip(channels, type.fields, strict=False)
        )
        return np.asarray(packed)[..., None].astype(type.dtype)
    stacked = np.stack(channels, axis=-1)
    if type.kind == "float":
        with np.errstate(over="ignore"):
            return stacked.astype(type.dtype)
    limits = np.iinfo(type.dtype)
    if type.integer:
        return np.clip(stacked.astype(np.int64), limits.min, limits.max).astype(type.dtype)
    return _quantise(stacked, limits.max, limits.min).astype(type.dtype)


def _quantise(values: Array, highest: int, lowest: int) -> Array:
    with np.errstate(over="ignore"):
        scaled = np.nan_to_num(values.astype(np.float32) * np.float32(highest))
    return np.asarray(np.rint(np.clip(scaled, lowest, highest)))


def sample(
    texels: Array,
    format: Format,
    sampler: Sampler | None,
    coordinates: ArrayLike,
    type: ImageType = IMAGE_TYPES["image2d_t"],
) -> Array:
    """What `read_image*` gives at coordinates shaped (..., axes), as (..., 4) colours.

    Where the specification leaves a read outside the image undefined, this gives the nearest edge.
    """
    sampler = sampler or Sampler()
    points = np.asarray(coordinates)
    texels = texels.reshape(*texels.shape[: type.axes], -1)
    sizes = texels.shape[-2::-1]
    taps = [_taps(points[..., axis], sizes[axis], sampler) for axis in range(type.dimensions)]
    if type.arrayed:
        layer = np.clip(np.rint(points[..., type.dimensions]), 0, sizes[-1] - 1)
        taps.append([(layer.astype(np.int64), np.ones_like(layer, np.int64))])

    border = np.array([0, 0, 0, format.order.border_alpha])
    terms = []
    for corner in itertools.product(*taps):
        indices = [index for index, _ in corner]
        clamped = [np.clip(i, 0, size - 1) for i, size in zip(indices, sizes, strict=True)]
        colour = decode(texels[tuple(reversed(clamped))], format)
        if sampler.addressing == "clamp":
            inside = np.all(np.equal(indices, clamped), axis=0)
            colour = np.where(inside[..., None], colour, border)
        terms.append(colour * np.prod([weight for _, weight in corner], axis=0)[..., None])
    return np.asarray(np.sum(terms, axis=0))


def sample_levels(
    levels: Sequence[Array],
    format: Format,
    sampler: Sampler,
    coordinates: ArrayLike,
    lod: ArrayLike,
    type: ImageType = IMAGE_TYPES["image2d_t"],
) -> Array:
    """As `sample`, of a mipmap at these levels of detail. OpenCL takes the rules from OpenGL."""
    asked = np.clip(np.asarray(lod, np.float32), sampler.lod_min, sampler.lod_max)
    level = np.clip(asked, 0, len(levels) - 1).astype(np.float64)[..., None]
    if sampler.mip_filter == "nearest" or format.type.integer:
        level = np.ceil(level + 0.5) - 1
    terms = (
        sample(texels, format, sampler, coordinates, type) * np.maximum(1 - abs(level - number), 0)
        for number, texels in enumerate(levels)
    )
    return np.asarray(sum(terms))


def level_of_detail(sizes: Sequence[int], along_x: ArrayLike, along_y: ArrayLike) -> Array:
    """From gradients of normalized coordinates, shaped (..., dimensions). Width comes first."""
    steps = [np.linalg.norm(np.multiply(each, sizes), axis=-1) for each in (along_x, along_y)]
    with np.errstate(divide="ignore"):
        return np.asarray(np.log2(np.maximum(*steps)))


def _taps(s: Array, size: int, sampler: Sampler) -> list[tuple[Array, Array]]:
    """Along one axis, the index and weight of each texel that contributes."""
    whole = np.ones_like(s, np.int64)
    if s.dtype.kind in "iu":
        return [(s.astype(np.int64), whole)]

    s = s.astype(np.float32)
    if sampler.addressing == "repeat":
        s = s - np.floor(s)
    elif sampler.addressing == "mirrored_repeat":
        s = np.abs(s - 2 * np.rint(_HALF * s))
    u = s * np.float32(size) if sampler.normalized else s

    def index(position: Array) -> Array:
        i = np.clip(position, -1, size).astype(np.int64)
        return np.asarray(i % size if sampler.addressing == "repeat" else i)

    if sampler.filter == "nearest":
        return [(index(np.floor(u)), whole)]
    first = np.floor(u - _HALF)
    a = (u - _HALF - first).astype(np.float64)
    return [(index(first), 1 - a), (index(first + 1), a)]
