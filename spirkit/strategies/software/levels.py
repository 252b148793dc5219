"""Chooses among a mipmap's levels, as "Scale Factor and Level-of-Detail" in OpenGL 4.6 has it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opaque_types import Sampler
from spirkit.ir import Expr, f32, i32, vector
from spirkit.strategies.hooks.values import ImageValue, SamplerValue

MOST_LEVELS = 32
FILTER_TYPE = vector(f32, 4)


def filter_of(state: Sampler) -> tuple[float, ...]:
    """A sampler's level filter: 1 if it is linear, the least and greatest level, and a zero."""
    low, high = (min(max(each, 0), MOST_LEVELS) for each in (state.lod_min, state.lod_max))
    return float(state.mip_filter == "linear"), low, high, 0


def from_gradients(image: ImageValue, sampler: SamplerValue, gradients: Sequence[Expr]) -> Expr:
    b, is_normalized = image.builder, sampler.has(normalized=True)
    sizes = image.sizes[: image.type.dimensions]
    scales = [b.select(is_normalized, size.to(f32), 1) for size in sizes]

    def squared_step(gradient: Expr) -> Expr:
        first, *rest = (part.to(f32) * scale for part, scale in zip(gradient, scales, strict=False))
        return sum((each * each for each in rest), first * first)

    along_x, along_y = map(squared_step, gradients)
    return b.math("log2", b.max(b.max(along_x, along_y), 1)) * 0.5


def existing(image: ImageValue, number: Expr) -> Expr:
    assert image.levels is not None
    return image.builder.clamp(number.to(i32), 0, image.levels - 1)


def sample(
    image: ImageValue, lod: Expr, filter: Expr, of_level: Callable[[Expr], Expr], is_integer: bool
) -> Expr:
    assert image.levels is not None
    """The colour at this level of detail, from the nearest level or a blend of two."""
    b = image.builder
    is_linear, low, high, _ = filter
    lod = b.min(b.clamp(lod.to(f32), low, high), (image.levels - 1).to(f32))
    below = lod.to(i32)
    weight = lod - below.to(f32)
    blends = (is_linear != 0) & (not is_integer)
    first = of_level(below + (~blends & (weight > 0.5)).to(i32))

    def blended() -> Expr:
        return first * (1 - weight) + of_level(below + 1) * weight

    return b.either(blends & (weight > 0), blended, lambda: first)
