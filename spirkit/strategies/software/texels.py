"""Format conversion: between texels in memory and the colours that a kernel sees.

A format is an integer on the device, as `Format.packed` has it. Each function here is a switch
over it, of which the builder emits one case when the format is known.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from opaque_types import Format
from opaque_types.formats import CHANNEL_ORDERS, CHANNEL_TYPES, FORMATS, ChannelOrder, ChannelType
from spirkit.conversion.half import float_to_half, half_to_float
from spirkit.ir import Expr, Type, f32, i32, vector
from spirkit.ir.builder import Case
from spirkit.ir.quantising import quantised
from spirkit.ir.types import Int, f16, i16, is_int
from spirkit.strategies.layouts.layout import Plane

_AS_INTEGERS = {
    normalized.packed: (normalized, each)
    for each in FORMATS
    if each.channel_type in ("UNSIGNED_INT8", "UNSIGNED_INT16")
    for normalized in [Format(each.channel_order, each.channel_type.replace("UNSIGNED", "UNORM"))]
}
"""For each normalized format, itself and the format that reads the same texels as integers.

Luminance, intensity, depth and sRGB have no format of integers.
"""


class Place(NamedTuple):
    """Where a plane has its part of a texel."""

    plane: Plane
    memory: Expr
    indices: Sequence[Expr]
    """The sum of these is the texel's index in the plane."""

    def address(self, type: Type, count: int = 1) -> Expr:
        """A pointer to the texel, if each texel of the plane is `count` of `type`."""
        place = self.memory.pointing_to(type)
        for index in self.indices:
            place = place.at(index.unsigned * count)
        return place


def size_and_count(format: Expr, type: Type) -> tuple[Any, Any]:
    """The bytes of an element and the elements of a texel: integers if the format is known."""
    if (known := format.known) is not None:
        found = Format.from_codes(known >> 16, known & 0xFFFF)
        return found.type.dtype.itemsize, found.elements

    def looked_up(code: Expr, table: dict[int, int], otherwise: Any) -> Expr:
        for each, number in table.items():
            otherwise = code.builder.select(code == each, number, otherwise)
        return code.builder.coerce(otherwise, i32)

    types, orders = CHANNEL_TYPES.values(), CHANNEL_ORDERS.values()
    size = looked_up(format & 0xFFFF, {each.code: each.dtype.itemsize for each in types}, 1)
    count = looked_up(format >> 16, {each.code: _count(each) for each in orders}, 1)
    count = looked_up(format & 0xFFFF, {each.code: 1 for each in types if each.fields}, count)
    return size.unsigned.to(type), count.unsigned.to(type)


def load(places: Sequence[Place], format: Expr, scalar: Type, keeps_bits: bool = False) -> Expr:
    """The texel as four floats or four integers.

    With `keeps_bits`, the least signed normalized value gives less than -1, and so can be stored.
    """

    def of_type(type: ChannelType) -> Sequence[Expr]:
        if type.fields:
            return [_unpack(_load_elements(places, type, 1)[0][0], type)]
        (raw,) = _by_order(format, _count, partial(_load_elements, places, type))
        return [_decode(raw, type, keeps_bits)]

    (stored,) = _by_type(format, scalar, of_type, [format.builder.constant(vector(scalar, 4), 0)])
    return _by_order(format, _layout, lambda layout: [_to_colour(stored, *layout)])[0]


def store(places: Sequence[Place], format: Expr, colour: Expr, keeps_bits: bool = False) -> None:
    """With `keeps_bits`, a NaN that becomes a half keeps its payload."""

    (stored,) = _by_order(format, _layout, lambda layout: [_from_colour(colour, *layout)])

    def of_type(type: ChannelType) -> Sequence[Expr]:
        if type.fields:
            return _store_elements(places, _pack(stored, type), 1)
        encoded = _encode(stored, type, keeps_bits)
        return _by_order(format, _count, partial(_store_elements, places, encoded))

    _by_type(format, colour.type.scalar, of_type, [])


def border(format: Expr, scalar: Type) -> Expr:
    colour = partial(format.builder.constant, vector(scalar, 4))
    return _by_order(format, lambda o: o.border_alpha, lambda alpha: [colour([0, 0, 0, alpha])])[0]


def unscaled(format: Expr) -> tuple[Expr, Expr] | None:
    """A format that reads the same texels as integers, and the factors that make colours of those."""
    if format.known not in _AS_INTEGERS:
        return None
    b, (given, integers) = format.builder, _AS_INTEGERS[format.known]
    factors = _decode(b.constant(vector(i32, 4), 1), given.type)
    return b.constant(format.type, integers.packed), _to_colour(factors, *_layout(given.order))


def fill_missing(format: Expr, colour: Expr) -> Expr:
    """Set the channels that a format lacks, which some drivers get wrong."""

    def fill(sources: str) -> Sequence[Expr]:
        lanes = (int(s) if s.isdigit() else lane for s, lane in zip(sources, colour, strict=True))
        return [colour.builder.vector(*lanes) if not sources.isalpha() else colour]

    return _by_order(format, lambda order: order.read_as, fill)[0]


# Switches


def _by_order(
    format: Expr, trait: Callable[[ChannelOrder], Any], emit: Callable[[Any], Sequence[Expr]]
) -> list[Expr]:
    """A switch over the channel order, in which orders that agree in `trait` share a case."""
    case = cache(lambda value: partial(emit, value))
    cases = {order.code: case(trait(order)) for order in CHANNEL_ORDERS.values()}
    return format.builder.match(format >> 16, cases)


def _by_type(
    format: Expr,
    scalar: Type,
    emit: Callable[[ChannelType], Sequence[Expr]],
    otherwise: Sequence[Expr],
) -> list[Expr]:
    """A switch over the channel types that `scalar` can access.

    An access that mixes integers and floats touches no memory, as it could overrun the image.
    """
    types = (type for type in CHANNEL_TYPES.values() if type.integer == is_int(scalar))
    cases: dict[int, Case] = {type.code: partial(emit, type) for type in types}
    return format.builder.match(format & 0xFFFF, cases | {0: lambda: otherwise})


def _count(order: ChannelOrder) -> int:
    return len(order.stored)


def _layout(order: ChannelOrder) -> tuple[str, str, bool]:
    return order.stored, order.read_as, order.srgb


# Memory


def _element(type: ChannelType) -> Type:
    return f32 if type.name == "FLOAT" else Int(8 * type.dtype.itemsize)


def _load_elements(places: Sequence[Place], type: ChannelType, count: int) -> Sequence[Expr]:
    """Four lanes of 32 bits, of which the first `count` come from memory."""
    b, element = places[0].memory.builder, _element(type)
    runs = {held: _load_run(place, element, len(held)) for place, held in _holding(places, count)}
    raw = runs.get(tuple(range(count)))
    if raw is None:
        lanes = {n: lane for held, run in runs.items() for n, lane in zip(held, run, strict=True)}
        raw = b.vector(*(lanes[number] for number in range(count)))
    if element is not f32:
        raw = (raw.signed if type.dtype.kind == "i" else raw.unsigned).to(i32).signed
    return [raw if count == 4 else b.vector(*raw, *[0] * (4 - count))]


def _load_run(place: Place, element: Type, count: int) -> Expr:
    if count == 3:  # A vector of three would take the room of four.
        start = place.address(element, 3)
        return start.builder.vector(*(start[n] for n in range(3)))
    return place.address(vector(element, count)).load()


def _store_elements(places: Sequence[Place], elements: Expr, count: int) -> Sequence[Expr]:
    for place, held in _holding(places, count):
        if len(held) == 3:
            start = place.address(elements.type.scalar, 3)
            for number, lane in enumerate(held):
                start[number] = elements[lane]
        else:
            run = _arrange(elements, held)
            place.address(run.type).store(run)
    return []


def _holding(places: Sequence[Place], count: int) -> list[tuple[Place, tuple[int, ...]]]:
    """The places that have some of a texel's elements, each with the numbers of those elements."""
    return [(place, tuple(held)) for place in places if (held := place.plane.held(count))]


def _arrange(source: Expr, lanes: Iterable[int]) -> Expr:
    """These lanes of `source`. Lanes 4 and 5 are the constants 0 and 1."""
    first, *rest = lanes
    if not rest:
        return source[first] if source.type.lanes > 1 else source
    b, scalar = source.builder, source.type.scalar
    constants = b.constant(source.type, [0, 1, 0, 0])
    return b.op("VectorShuffle", vector(scalar, 1 + len(rest)), source, constants, first, *rest)


# Channel types


def _decode(raw: Expr, type: ChannelType, keeps_bits: bool = False) -> Expr:
    if type.name == "HALF_FLOAT" and raw.builder.unit.converts_halves and not keeps_bits:
        return raw.to(i16).bitcast(raw.type.with_scalar(f16)).to(f32)
    if type.name == "HALF_FLOAT":
        return half_to_float(raw)
    if type.kind not in ("unorm", "snorm"):
        return raw
    scaled = raw.to(f32) * (1 / np.iinfo(type.dtype).max)
    return raw.builder.max(scaled, -1.0) if type.kind == "snorm" and not keeps_bits else scaled


def _encode(channels: Expr, type: ChannelType, keeps_bits: bool) -> Expr:
    b, element = channels.builder, _element(type)
    if type.dtype.itemsize == 4:
        return channels
    if type.kind == "float" and b.unit.converts_halves and not keeps_bits:
        return channels.to(f16).bitcast(channels.type.with_scalar(element))
    if type.kind == "float":
        return (_to_half_with_payload if keeps_bits else float_to_half)(channels).to(element)
    limits = np.iinfo(type.dtype)
    if type.kind == "unsigned":
        return b.min(channels.unsigned, limits.max).to(element)
    if type.kind == "signed":
        return b.clamp(channels.signed, limits.min, limits.max).to(element)
    return quantised(channels, limits.min, limits.max).to(element)


def _to_half_with_payload(channels: Expr) -> Expr:
    half = float_to_half(channels)
    payload = channels.bitcast(half.type) >> 13 & 0x3FF
    has_payload = ((half & 0x7FFF) > 0x7C00) & (payload != 0)
    return half.builder.select(has_payload, half & 0xFC00 | payload, half)


def _field_maxima(type: ChannelType) -> list[int]:
    return [2**bits - 1 for _, bits in type.fields] + [1] * (4 - len(type.fields))


def _unpack(word: Expr, type: ChannelType) -> Expr:
    fields = [(word >> low) & (2**bits - 1) for low, bits in type.fields]
    raw = word.builder.vector(*fields, *[0] * (4 - len(fields)))
    return raw.to(f32) * [1 / highest for highest in _field_maxima(type)]


def _pack(channels: Expr, type: ChannelType) -> Expr:
    rounded = quantised(channels, 0, _field_maxima(type)) & 0xFFFF
    word = reduce(or_, (rounded[lane] << low for lane, (low, _) in enumerate(type.fields)))
    return word.to(_element(type))


# Channel orders


def _to_colour(channels: Expr, stored: str, read_as: str, srgb: bool) -> Expr:
    colour = _arrange(channels, (4 + int(s) if s.isdigit() else stored.index(s) for s in read_as))
    return _except_alpha(colour, _srgb_to_linear) if srgb else colour


def _from_colour(colour: Expr, stored: str, read_as: str, srgb: bool) -> Expr:
    colour = _except_alpha(colour, _linear_to_srgb) if srgb else colour
    return _arrange(colour, map("rgbax".index, stored.ljust(4, "x")))


def _except_alpha(colour: Expr, curve: Callable[[Expr], Expr]) -> Expr:
    if is_int(colour.type):
        return colour
    return colour.builder.op("VectorShuffle", colour.type, curve(colour), colour, 0, 1, 2, 7)


def _srgb_to_linear(c: Expr) -> Expr:
    b = c.builder
    return b.select(c <= 0.04045, c / 12.92, b.math("powr", (c + 0.055) / 1.055, 2.4))


def _linear_to_srgb(c: Expr) -> Expr:
    b = c.builder
    c = b.clamp(c, 0, 1)
    return b.select(c < 0.0031308, c * 12.92, b.math("powr", c, 1 / 2.4) * 1.055 - 0.055)
