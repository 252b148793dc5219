"""OpenCL's functions on images."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from opaque_types import ImageType, Sampler
from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import FLOAT, INT, Kind
from spirkit.frontends.python.numbers import cast, convert, unify
from spirkit.frontends.python.values import describe
from spirkit.ir import Builder, Expr, i32, types
from spirkit.ir.types import image_type, is_float

_CHANNELS = {"f": FLOAT, "i": INT, "ui": Kind(i32, True)}
_EXTENTS = {"width": "width", "height": "height", "depth": "depth", "array_size": "layers"}


def _type(image: Any) -> ImageType:
    found = image_type(image.type) if isinstance(image, Expr) else None
    if found is None:
        raise BuildError(f"expected an image, not {describe(image)}")
    return found


def _coordinate(b: Builder, image: Any, given: Any, may_be_float: bool) -> Expr:
    type, (at,) = _type(image), unify(b, given, at_least=INT)
    if at.type.lanes != type.axes and (type.axes, at.type.lanes) != (3, 4):
        raise BuildError(f"an {type.name} has {type.axes} coordinates, not {at.type.lanes}")
    if is_float(at.type) and not may_be_float:
        raise BuildError(f"without a sampler, coordinates are integers, not {describe(at)}")
    return cast(b, at, (FLOAT if is_float(at.type) else INT).with_lanes(at.type.lanes))


def _read(channel: Kind, b: Builder, image: Any, rest: tuple[Any, ...]) -> Expr:
    type = _type(image)
    if len(rest) not in (1, 2):
        raise BuildError("a read takes (image, sampler, coordinate) or (image, coordinate)")
    if type.access == "write_only":
        raise BuildError(f"{describe(image)} cannot be read: use another image, or ReadWrite")
    *through, given = rest
    at = _coordinate(b, image, given, bool(through))
    if not through:
        return channel.tag(b.read_image(image, at, None, channel.type))
    if type.access == "read_write" or type.dim == "Buffer":
        raise BuildError(f"{describe(image)} is read without a sampler")
    if isinstance(state := through[0], Sampler):
        _check_sampler(state, at, channel)
    sampler = convert(b, state, Kind(types.sampler))
    return channel.tag(b.read_image(image, at, sampler, channel.type))


def _check_sampler(state: Sampler, at: Expr, channel: Kind) -> None:
    """The specification leaves these undefined."""
    if state.filter == "linear" and channel != FLOAT:
        raise BuildError("integers cannot be read with linear filtering")
    if not is_float(at.type) and (state.normalized or state.filter == "linear"):
        raise BuildError(
            f"the sampler {state} needs float coordinates; a texel's centre is x + 0.5"
        )


def _write(channel: Kind, b: Builder, image: Any, coordinate: Any, colour: Any) -> None:
    type = _type(image)
    if type.access == "read_only":
        raise BuildError(f"this image is read-only: annotate it as WriteOnly[{type.name}]")
    texel = convert(b, colour, channel.with_lanes(1 if type.depth else 4))
    b.write_image(image, _coordinate(b, image, coordinate, False), texel)


def _extent(name: str, b: Builder, image: Any) -> Expr:
    type = _type(image)
    if name not in type.extents:
        raise BuildError(f"an {type.name} has no {name}")
    return list(b.image_size(image))[type.extents.index(name)]


def _dimensions(b: Builder, image: Any) -> Expr:
    count = _type(image).dimensions
    return b.vector(*list(b.image_size(image))[:count], *[0] * (count == 3))


def _query(op: str, first_code: int, b: Builder, image: Any) -> Expr:
    _type(image)
    return b.op(op, i32, image) + first_code


RULES: dict[str, Callable[..., Any]] = {
    **{f"read_image{suffix}": partial(_read, kind) for suffix, kind in _CHANNELS.items()},
    **{f"write_image{suffix}": partial(_write, kind) for suffix, kind in _CHANNELS.items()},
    **{f"get_image_{name}": partial(_extent, extent) for name, extent in _EXTENTS.items()},
    "get_image_dim": _dimensions,
    "get_image_channel_order": partial(_query, "ImageQueryOrder", FIRST_ORDER_CODE),
    "get_image_channel_data_type": partial(_query, "ImageQueryFormat", FIRST_TYPE_CODE),
}
