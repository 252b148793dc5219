"""Addressing and filtering, as "Image Addressing and Filtering" in the OpenCL C spec has them.

Every position is clamped into the image before it is fetched, whatever the coordinates and the
addressing mode. The tests of the sampler fold away when it is known.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spirkit.ir import Expr, Type, boolean, f32, i32
from spirkit.ir.types import is_int
from spirkit.strategies.hooks.values import ImageValue, SamplerValue
from spirkit.strategies.software import texels

Fetch = Callable[[Sequence[Expr]], Expr]


class _Tap(NamedTuple):
    """One place along one axis."""

    place: Expr
    is_border: Expr


def read(image: ImageValue, coordinate: Expr, fetch: Fetch) -> Expr:
    """A read without a sampler."""
    return fetch([_inside(i, size) for i, size in zip(coordinate, image.sizes, strict=False)])


def is_inside(image: ImageValue, position: Sequence[Expr]) -> Expr:
    inside = image.handle.builder.constant(boolean, True)
    for index, size in zip(position, image.sizes, strict=True):
        inside &= index.unsigned < size
    return inside


def sample(
    image: ImageValue, sampler: SamplerValue, coordinate: Expr, scalar: Type, fetch: Fetch
) -> Expr:
    b, dimensions = coordinate.builder, image.type.dimensions
    lanes, sizes = list(coordinate), image.sizes[:dimensions]
    texel = _texels(image, lanes, scalar, fetch)
    if is_int(coordinate.type):
        return texel([_tap(i, size, sampler) for i, size in zip(lanes, sizes, strict=False)])
    points = [_unnormalize(s.to(f32), size, sampler) for s, size in zip(lanes, sizes, strict=False)]

    def nearest() -> Expr:
        return texel(
            [_tap(_floor(u), size, sampler) for u, size in zip(points, sizes, strict=True)]
        )

    def linear() -> Expr:
        axes = [_neighbours(u, size, sampler) for u, size in zip(points, sizes, strict=True)]

        def blend(axis: int, chosen: list[_Tap]) -> Expr:
            if axis < 0:
                return texel(chosen)
            before, after, weight = axes[axis]
            first, second = blend(axis - 1, [before, *chosen]), blend(axis - 1, [after, *chosen])
            return first * (1 - weight) + second * weight

        return blend(dimensions - 1, [])

    return nearest() if is_int(scalar) else b.either(sampler.has(filter="linear"), linear, nearest)


def gather(
    image: ImageValue, sampler: SamplerValue, coordinate: Expr, scalar: Type, fetch: Fetch
) -> list[Expr]:
    """The four texels that a linear filter would blend, in Vulkan's order."""
    texel = _texels(image, list(coordinate), scalar, fetch)
    (left, right), (top, bottom) = (
        _footprint(s.to(f32), size, sampler)
        for s, size in zip(coordinate, image.sizes[:2], strict=False)
    )
    return [*map(texel, ((left, bottom), (right, bottom), (right, top), (left, top)))]


def _footprint(s: Expr, size: Expr, sampler: SamplerValue) -> list[_Tap]:
    """The two taps of a gather along one axis.

    Vulkan mirrors each index, where OpenCL mirrors the coordinate and so would swap the two.
    """
    b, is_mirrored = s.builder, sampler.has(addressing="mirrored_repeat")
    in_two_periods = b.clamp(s - b.math("floor", s * 0.5) * 2, 0, 2) * size.to(f32)
    first = _floor(b.select(is_mirrored, in_two_periods, _unnormalize(s, size, sampler)) - 0.5)
    indices = (b.select(is_mirrored & (i >= size), 2 * size - 1 - i, i) for i in (first, first + 1))
    return [_tap(each, size, sampler) for each in indices]


def _texels(
    image: ImageValue, lanes: Sequence[Expr], scalar: Type, fetch: Fetch
) -> Callable[[Sequence[_Tap]], Expr]:
    """Gives the colour at some taps, in the layer that the coordinate's `lanes` name."""
    b, dimensions = image.builder, image.type.dimensions
    layer = [_layer(lanes[dimensions], image.sizes[-1])] if image.type.arrayed else []

    def texel(taps: Sequence[_Tap]) -> Expr:
        colour = fetch([tap.place for tap in taps] + layer)
        is_border = b.constant(boolean, False)
        for tap in taps:
            is_border |= tap.is_border
        return b.select(is_border, texels.border(image.format, scalar), colour)

    return texel


def _unnormalize(s: Expr, size: Expr, sampler: SamplerValue) -> Expr:
    """The coordinate in texels, no further than one texel outside the image, and never NaN."""
    b, extent = s.builder, size.to(f32)
    repeated = s - b.math("floor", s)
    mirrored = b.math("fabs", s - b.math("rint", s * 0.5) * 2)
    s = b.select(sampler.has(addressing="mirrored_repeat"), mirrored, s)
    s = b.select(sampler.has(addressing="repeat"), repeated, s)
    return b.clamp(b.select(sampler.has(normalized=True), s * extent, s), -1, extent + 1)


def _floor(u: Expr) -> Expr:
    return u.builder.math("floor", u).to(i32)


def _neighbours(u: Expr, size: Expr, sampler: SamplerValue) -> tuple[_Tap, _Tap, Expr]:
    """The two texels around `u`, and the weight of the second."""
    b, centred = u.builder, u - 0.5
    below = b.math("floor", centred)
    index = below.to(i32)
    first, second = _tap(index, size, sampler), _tap(index + 1, size, sampler)
    # In this form the vectoriser can tell that they are neighbours.
    following = first.place + (index.unsigned < size - 1).to(i32)
    place = b.select(sampler.has(addressing="repeat"), second.place, following)
    return first, second._replace(place=place), centred - below


def _tap(index: Expr, size: Expr, sampler: SamplerValue) -> _Tap:
    b = index.builder
    wrapped = b.select(index < 0, index + size, b.select(index >= size, index - size, index))
    index = b.select(sampler.has(addressing="repeat"), wrapped, index)
    place, is_outside = _clamped(index, size)
    return _Tap(place, sampler.has(addressing="clamp") & is_outside)


def _inside(index: Expr, size: Expr) -> Expr:
    return _clamped(index, size)[0]


def _clamped(index: Expr, size: Expr) -> tuple[Expr, Expr]:
    """The place, and whether it has moved. Both use the same tests, so one guard settles both."""
    b, is_before = index.builder, index < 0
    raised = b.select(is_before, 0, index)
    is_after = raised >= size
    return b.select(is_after, size - 1, raised), is_before | is_after


def _layer(w: Expr, layers: Expr) -> Expr:
    b = w.builder
    index = w if is_int(w.type) else b.math("rint", b.clamp(w.to(f32), 0, layers.to(f32))).to(i32)
    return _inside(index, layers)
