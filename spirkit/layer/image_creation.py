"""Checks what the host asks of a new image, and finds a place for its texels."""

from __future__ import annotations

import ctypes
import math
import struct
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from opaque_types import IMAGE_TYPES, Error, Format
from spirkit.layer import devices, policy
from spirkit.layer.calls import (
    EVERY_CALL,
    SUCCESS,
    Refused,
    asked_number,
    handles,
    read,
    read_properties,
    require,
    uint,
    write,
)
from spirkit.layer.images import Flags, Image, Origin, has_rows_for_layers, pitched
from spirkit.layer.policy import Policy
from spirkit.layer.shim import below
from spirkit.runtime.device.failures import Status
from spirkit.runtime.images.storage import (
    Description,
    limit_names,
    new_levels,
    new_surface,
    object_type,
)
from spirkit.runtime.images.surfaces import Surface
from spirkit.strategies.software.levels import MOST_LEVELS

_TYPES = {object_type(t): t for t in IMAGE_TYPES.values() if not (t.depth or t.multisampled)}
_Kind: Any = cl.mem_object_type
_ACCESS = Flags.READ_WRITE | Flags.WRITE_ONLY | Flags.READ_ONLY
_HOST_ACCESS = Flags.HOST_WRITE_ONLY | Flags.HOST_READ_ONLY | Flags.HOST_NO_ACCESS
_WITH_POINTER = Flags.USE_HOST_PTR | Flags.COPY_HOST_PTR
_PLACEMENT = _WITH_POINTER | Flags.ALLOC_HOST_PTR
_KERNEL_READ_AND_WRITE, _INVALID_PROPERTY = 1 << 12, -64
_EXCLUSIVE = (_ACCESS, _HOST_ACCESS, _WITH_POINTER, Flags.USE_HOST_PTR | Flags.ALLOC_HOST_PTR)
_RULED_OUT_BY_PARENT = {
    Flags.WRITE_ONLY: Flags.READ_WRITE | Flags.READ_ONLY,
    Flags.READ_ONLY: Flags.READ_WRITE | Flags.WRITE_ONLY,
    Flags.HOST_WRITE_ONLY: Flags.HOST_READ_ONLY,
    Flags.HOST_READ_ONLY: Flags.HOST_WRITE_ONLY,
    Flags.HOST_NO_ACCESS: Flags.HOST_READ_ONLY | Flags.HOST_WRITE_ONLY,
}
_READ_ALIKE = {"sBGRA": "BGRA", "sRGBA": "RGBA", "sRGB": "RGB", "sRGBx": "RGBx", "DEPTH": "R"}
"""The orders that an image of an image may change between."""


class _Descriptor(NamedTuple):
    """A `cl_image_desc`."""

    type: int
    width: int
    height: int
    depth: int
    layers: int
    row_pitch: int
    slice_pitch: int
    levels: int = 0
    samples: int = 0
    parent: int = 0


_DESCRIPTOR = struct.Struct("=I4x6Q2IQ")


@handles("clGetSupportedImageFormats", gate=EVERY_CALL)
def get_formats(
    context: int, flags: int, type: int, room: int, address: int, count_address: int
) -> int | None:
    if not policy.for_context(context).layout:
        return None
    _check_flags(flags)
    require(type in _TYPES and (room or not address), Status.INVALID_VALUE)
    formats = devices.formats(_TYPES[type])
    write(address, b"".join(uint(each.order.code, each.type.code) for each in formats[:room]))
    write(count_address, uint(len(formats)))
    return SUCCESS


@handles("clCreateImageWithProperties", gate=EVERY_CALL)
def create_with_properties(
    context: int, properties: int, flags: int, format: int, descriptor: int, address: int, _: int
) -> int | None:
    on = policy.for_context(context)
    if not on.layout:
        return None
    listed = read_properties(properties)
    require(not any(listed), _INVALID_PROPERTY)
    given = descriptor and _DESCRIPTOR.unpack(ctypes.string_at(descriptor, _DESCRIPTOR.size))
    return _create(on, context, flags, format, _Descriptor(*given or [0] * 7), address, listed)


@handles("clCreateImage", gate=EVERY_CALL)
def create(context: int, *rest: int) -> int | None:
    return create_with_properties(context, 0, *rest)


@handles("clCreateImage2D", gate=EVERY_CALL)
def create_2d(
    context: int, flags: int, format: int, width: int, height: int, pitch: int, address: int, _: int
) -> int | None:
    descriptor = _Descriptor(_Kind.IMAGE2D, width, height, 0, 0, pitch, 0)
    return _create_as_of_old(context, flags, format, descriptor, address)


@handles("clCreateImage3D", gate=EVERY_CALL)
def create_3d(context: int, flags: int, format: int, *rest: int) -> int | None:
    width, height, depth, row_pitch, slice_pitch, address, _ = rest
    descriptor = _Descriptor(_Kind.IMAGE3D, width, height, depth, 0, row_pitch, slice_pitch)
    return _create_as_of_old(context, flags, format, descriptor, address)


def _create_as_of_old(
    context: int, flags: int, format: int, descriptor: _Descriptor, address: int
) -> int | None:
    """OpenCL 1.1 has no descriptor to blame."""
    on = policy.for_context(context)
    try:
        return _create(on, context, flags, format, descriptor, address, []) if on.layout else None
    except Refused as refusal:
        require(refusal.status != Status.INVALID_IMAGE_DESCRIPTOR, Status.INVALID_IMAGE_SIZE)
        raise


def _create(
    on: Policy,
    context_handle: int,
    flags: int,
    format: int,
    given: _Descriptor,
    address: int,
    properties: list[int],
) -> int:
    assert on.layout
    _check_flags(flags)
    description = _describe(on, _format(format), given)
    require(bool(address) == bool(flags & _WITH_POINTER), Status.INVALID_HOST_PTR)
    context, tight = cl.Context.from_int_ptr(context_handle), description.sizes[0]
    tight *= description.format.texel_size
    origin = Origin(flags, properties, given.row_pitch or tight, levels=given.levels)
    later: list[Surface] = []
    if given.levels > 1:
        is_bare = not (address or given.parent or given.row_pitch or given.slice_pitch)
        require(is_bare, Status.INVALID_IMAGE_DESCRIPTOR)
        home, *later = new_levels(context, description, on.layout, given.levels)
    elif given.parent:
        home, origin = _view(context, description, given, origin)
    elif flags & Flags.USE_HOST_PTR:
        home = _host_surface(description, given, address)
        home = home._replace(memory=cl.Buffer(context, Flags.USE_HOST_PTR, hostbuf=_bytes(home)))
        origin = replace(origin, address=address)
    else:
        texels = _texels(description, _host_surface(description, given, address))
        home = new_surface(context, description, on.layout, texels)
        origin = replace(origin, row_pitch=tight)
    if not origin.flags & _ACCESS:
        origin = replace(origin, flags=origin.flags | Flags.READ_WRITE)
    return Image(context, description, [home, *later], origin, on.layout).handle


def _check_flags(flags: int) -> None:
    known = _ACCESS | _HOST_ACCESS | _PLACEMENT | _KERNEL_READ_AND_WRITE
    is_clear = all((flags & group).bit_count() <= 1 for group in _EXCLUSIVE)
    require(is_clear and not flags & ~known, Status.INVALID_VALUE)


def _format(address: int) -> Format:
    require(address, Status.INVALID_IMAGE_FORMAT_DESCRIPTOR)
    order, type = read(address, 2, "I")
    with suppress(Error):
        return Format.from_codes(order, type)
    raise Refused(Status.INVALID_IMAGE_FORMAT_DESCRIPTOR)


@lru_cache(maxsize=1024)
def _describe(on: Policy, format: Format, given: _Descriptor) -> Description:
    type = _TYPES.get(given.type)
    if type is None or given.samples or given.levels > MOST_LEVELS:
        raise Refused(Status.INVALID_IMAGE_DESCRIPTOR)
    sizes = tuple(getattr(given, extent) for extent in type.extents)
    takes_parent = given.type in (_Kind.IMAGE1D_BUFFER, _Kind.IMAGE2D)
    has_right_parent = takes_parent if given.parent else type.dim != "Buffer"
    require(all(sizes) and has_right_parent, Status.INVALID_IMAGE_DESCRIPTOR)
    for size, name in zip(sizes, limit_names(type), strict=True):
        is_taken = any(size <= devices.limit(each, name) for each in on.devices)
        require(is_taken, Status.INVALID_IMAGE_SIZE)
    require(format in devices.formats(type), Status.IMAGE_FORMAT_NOT_SUPPORTED)
    room = max(each.max_mem_alloc_size for each in on.devices) // format.texel_size
    require(math.prod(sizes) <= room, Status.MEM_OBJECT_ALLOCATION_FAILURE)
    return Description(replace(type, depth=format.channel_order == "DEPTH"), format, sizes)


def _host_surface(description: Description, given: _Descriptor, memory: Any) -> Surface:
    type, invalid = description.type, Status.INVALID_IMAGE_DESCRIPTOR
    pitches = given.row_pitch, given.slice_pitch if type.arrayed or type.axes == 3 else 0
    require(memory or not any(pitches), invalid)
    surface = pitched(description, memory, description.region, pitches, invalid)
    row = pitches[0] or description.sizes[0] * surface.texel
    step = surface.row_pitch if has_rows_for_layers(type) else surface.slice_pitch
    require(row % surface.texel == 0 and step % row == 0, invalid)
    return surface


def _bytes(host: Surface) -> Any:
    return (ctypes.c_char * host.span(host.sizes)).from_address(host.memory)


def _texels(description: Description, host: Surface) -> Any:
    if not host.memory:
        return None
    dtype, shape = description.format.type.dtype, (*host.sizes[::-1], description.format.elements)
    strides = host.slice_pitch, host.row_pitch, host.texel, dtype.itemsize
    return np.ascontiguousarray(np.ndarray(shape, dtype, _bytes(host), strides=strides))


def _view(
    context: cl.Context, description: Description, given: _Descriptor, origin: Origin
) -> tuple[Surface, Origin]:
    """Of a buffer, or of an image whose channels are read in another way."""
    invalid = Status.INVALID_IMAGE_DESCRIPTOR
    if parent := Image.find(given.parent):
        home, inherited, address = parent.home, parent.origin.flags, parent.origin.address
        _check_is_alike(description, parent.description)
        require(given.row_pitch in (0, home.row_pitch) and parent.context == context, invalid)
        require(parent.levels == 1, invalid)
        origin = replace(origin, row_pitch=home.row_pitch)
    else:
        buffer = as_buffer(given.parent, invalid)
        require(buffer.context == context, invalid)
        home, inherited = _host_surface(description, given, buffer), buffer.flags
        require(home.slice_pitch <= buffer.size, Status.INVALID_IMAGE_SIZE)
        address = asked_number(below.clGetMemObjectInfo, given.parent, cl.mem_info.HOST_PTR)
        address = address if inherited & Flags.USE_HOST_PTR else 0
    ruled_out = [each for flag, each in _RULED_OUT_BY_PARENT.items() if inherited & flag]
    flags = origin.flags
    require(not any(flags & each for each in (_PLACEMENT, *ruled_out)), Status.INVALID_VALUE)
    for group in (_ACCESS, _HOST_ACCESS, _PLACEMENT):
        flags |= 0 if flags & group else inherited & group
    return home, replace(origin, flags=flags, address=address, parent=given.parent)


def _check_is_alike(view: Description, parent: Description) -> None:
    is_2d = object_type(view.type) == object_type(parent.type) == _Kind.IMAGE2D
    require(is_2d and view.sizes == parent.sizes, Status.INVALID_IMAGE_DESCRIPTOR)
    formats = view.format, parent.format
    kinds = {(_READ_ALIKE.get(f.channel_order, f.channel_order), f.channel_type) for f in formats}
    require(len(kinds) == 1, Status.INVALID_IMAGE_FORMAT_DESCRIPTOR)


def as_buffer(handle: int, invalid: int) -> Any:
    require(handle and not Image.find(handle), invalid)
    with suppress(Refused):
        if asked_number(below.clGetMemObjectInfo, handle, cl.mem_info.TYPE) == _Kind.BUFFER:
            return cl.Buffer.from_int_ptr(handle)
    raise Refused(invalid)
