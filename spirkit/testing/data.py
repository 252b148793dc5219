"""Texels, colours and coordinates for which the specification defines the result."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from opaque_types import Format, ImageType, Sampler, reference
from opaque_types.reference import Array

Random = np.random.Generator


def texels(format: Format, sizes: Sequence[int], random: Random) -> Array:
    """Any bits, except that floats lie in [-1, 1]."""
    shape, dtype = (*sizes[::-1], format.elements), format.type.dtype
    if format.type.kind == "float":
        return (random.integers(-1024, 1025, shape) / 1024).astype(dtype)
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    extremes = random.choice(np.array([limits.min, limits.max, 0], dtype), shape)
    return np.where(random.random(shape) < 0.15, extremes, values)


def colours(format: Format, count: int, random: Random) -> Array:
    """Near a value that the format holds, so that any allowed rounding agrees; or far outside."""
    type = format.type
    values = reference.decode(texels(format, [count], random), format)
    outside = random.random(values.shape) < 0.2
    if type.integer:
        dtype = np.int32 if type.kind == "signed" else np.uint32
        any_value = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, values.shape)
        return np.where(outside, any_value, values).astype(dtype)
    if type.kind != "float" and not format.order.srgb:
        values = values + random.uniform(-0.3, 0.3, values.shape) / np.iinfo(type.dtype).max
    return np.where(outside, random.choice([-3.0, 2.0], values.shape), values).astype(np.float32)


def every_position(sizes: Sequence[int]) -> Array:
    return np.indices(sizes[::-1]).reshape(len(sizes), -1)[::-1].T


def points(
    type: ImageType, sizes: Sequence[int], sampler: Sampler, count: int, random: Random
) -> Array:
    """Float coordinates, up to two image sizes outside."""
    columns = []
    for axis, size in enumerate(sizes):
        eighths = random.integers(-16 * size, 24 * size, count)
        u = np.where(random.random(count) < 0.7, eighths % (8 * size + 16) - 8, eighths) / 8
        if axis < type.dimensions and sampler.addressing == "none":
            u = np.clip(u, 0.5625, size - 0.5625) if size > 1 else np.full(count, 0.5)
        if axis < type.dimensions and sampler.normalized:
            # Normalized coordinates may be imprecise, so stay off the edges between texels.
            u = (u + (u % 1 == 0) / 16) / size
        columns.append(u)
    return np.stack(columns, axis=-1).astype(np.float32)


def points_in_levels(
    type: ImageType, levels: Sequence[Sequence[int]], count: int, random: Random
) -> tuple[Array, Array]:
    """Normalized coordinates off every level's edges between texels, and levels of detail likewise."""
    columns = []
    for axis, sizes in enumerate(zip(*levels, strict=True)):
        choices = np.arange(sizes[0])
        if axis < type.dimensions:
            choices = random.uniform(-0.3, 1.3, 4096)
            texels = choices[:, None] * sizes
            choices = choices[(abs(texels - np.rint(texels)) > 0.01).all(axis=-1)]
        columns.append(random.choice(choices, count))
    lods = (random.integers(-8, 8 * len(levels) + 8, count) + 0.5) / 8
    return np.stack(columns, axis=-1).astype(np.float32), lods.astype(np.float32)


def gradients(sizes: Sequence[int], lods: Array, random: Random) -> Array:
    """Along x and along y, in any direction. Either is the longer, and gives that level of detail."""
    directions = random.normal(size=(2, len(lods), len(sizes)))
    lengths = 2.0**lods * random.permuted(np.tile([[1.0], [0.6]], len(lods)), axis=0)
    steps = directions * (lengths / np.linalg.norm(directions, axis=-1))[..., None]
    return np.asarray(steps / sizes, np.float32)


def places(sizes: Sequence[int], sampler: Sampler, count: int, random: Random) -> Array:
    """Integer coordinates, outside the image too if the sampler defines those."""
    margin = 2 * (sampler.addressing in ("clamp", "clamp_to_edge") and takes_integers(sampler))
    return np.stack([random.integers(-margin, size + margin, count) for size in sizes], axis=-1)


def takes_integers(sampler: Sampler) -> bool:
    return sampler.filter == "nearest" and not sampler.normalized
