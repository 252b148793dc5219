"""The commands on images, as commands on their buffers."""

from __future__ import annotations

import ctypes
import math
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyopencl as cl

from opaque_types import Format, reference
from spirkit.layer.calls import Refused, handles, if_ours, made, read, require, word, write
from spirkit.layer.events import CommandType, Steps
from spirkit.layer.image_creation import as_buffer
from spirkit.layer.images import Flags, Image, Mapping, pitched
from spirkit.layer.shim import below
from spirkit.runtime.device.failures import Status
from spirkit.runtime.images.copies import copy, fill
from spirkit.runtime.images.surfaces import START, Surface, Triple, rectangles

_Map: Any = cl.map_flags
_NO_READING = Flags.HOST_WRITE_ONLY | Flags.HOST_NO_ACCESS
_NO_WRITING = Flags.HOST_READ_ONLY | Flags.HOST_NO_ACCESS
_COLOUR_TYPES = {"signed": np.int32, "unsigned": np.uint32}


def _part(image: Image, origin_address: int, region_address: int) -> tuple[Surface, Triple, Triple]:
    """In a mipmap, the level follows the origin's last axis."""
    require(origin_address and region_address, Status.INVALID_VALUE)
    origin: Any = read(origin_address, 3)
    region: Any = read(region_address, 3)
    surface = image.home
    if image.levels > 1:
        count = image.description.type.axes
        *origin, level = read(origin_address, count + 1)
        surface, origin = image.level(level), (*origin, 0, 0)[:3]
    axes = zip(origin, region, surface.sizes, strict=True)
    require(all(0 < size <= whole - start for start, size, whole in axes), Status.INVALID_VALUE)
    return surface, origin, region


def _block(image: Image, region: Triple, flags: int = 0) -> Surface:
    return Surface.allocate(image.context, image.home.texel, region, flags)


def _transfer(
    writes: bool,
    queue: int,
    handle: int,
    blocking: int,
    origin_address: int,
    region_address: int,
    row_pitch: int,
    slice_pitch: int,
    address: int,
    *events: int,
) -> int:
    image, steps = Image.of(handle), Steps(queue, *events)
    home, origin, region = _part(image, origin_address, region_address)
    type = image.description.type
    require(address and (type.arrayed or type.axes == 3 or not slice_pitch), Status.INVALID_VALUE)
    forbidding = _NO_WRITING if writes else _NO_READING
    require(not image.origin.flags & forbidding, Status.INVALID_OPERATION)
    pitches = row_pitch, slice_pitch
    host = pitched(image.description, address, region, pitches, Status.INVALID_VALUE)
    if not home.layout:
        _with_host(steps, writes, home, origin, host)
    elif writes:
        _with_host(steps, writes, block := _block(image, region), START, host)
        steps.add(copy, block, START, home, origin, region)
    else:
        steps.add(copy, home, origin, block := _block(image, region), START, region)
        _with_host(steps, writes, block, START, host)
    return steps.finish(CommandType.WRITE_IMAGE if writes else CommandType.READ_IMAGE, blocking)


handles("clEnqueueReadImage", gate=if_ours(1))(partial(_transfer, False))
handles("clEnqueueWriteImage", gate=if_ours(1))(partial(_transfer, True))


def _with_host(steps: Steps, writes: bool, device: Surface, origin: Triple, host: Surface) -> None:
    name, region = "clEnqueueWriteBuffer" if writes else "clEnqueueReadBuffer", host.sizes
    memory = device.memory.int_ptr
    if device.is_contiguous(region) and host.is_contiguous(region):
        place = device.at(origin), host.span(region)
        steps.call(getattr(below, name), memory, False, *place, host.memory)
        return
    for corners, extent, pitches in rectangles(device, origin, host, START, region):
        shape = word(*corners[0]), word(*corners[1]), word(*extent), *pitches[0], *pitches[1]
        steps.call(getattr(below, f"{name}Rect"), memory, False, *shape, host.memory)


@handles("clEnqueueCopyImage", gate=if_ours(1, 2))
def copy_image(
    queue: int, source: int, target: int, start: int, end: int, region_address: int, *events: int
) -> int:
    one, other, steps = Image.of(source), Image.of(target), Steps(queue, *events)
    require(one.format == other.format, Status.IMAGE_FORMAT_MISMATCH)
    first, here, region = _part(one, start, region_address)
    second, there, _ = _part(other, end, region_address)
    is_apart = any(abs(a - b) >= size for a, b, size in zip(here, there, region, strict=True))
    require(one is not other or first is not second or is_apart, Status.MEM_COPY_OVERLAP)
    steps.add(copy, first, here, second, there, region)
    return steps.finish(CommandType.COPY_IMAGE)


@handles("clEnqueueCopyImageToBuffer", gate=if_ours(1, 2))
def copy_to_buffer(
    queue: int, handle: int, buffer: int, start: int, region_address: int, offset: int, *events: int
) -> int:
    image, steps = Image.of(handle), Steps(queue, *events)
    home, origin, region = _part(image, start, region_address)
    block = _in_buffer(image, buffer, offset, region)
    steps.add(copy, home, origin, block, START, region)
    return steps.finish(CommandType.COPY_IMAGE_TO_BUFFER)


@handles("clEnqueueCopyBufferToImage", gate=if_ours(1, 2))
def copy_from_buffer(
    queue: int, buffer: int, handle: int, offset: int, end: int, region_address: int, *events: int
) -> int:
    image, steps = Image.of(handle), Steps(queue, *events)
    home, origin, region = _part(image, end, region_address)
    block = _in_buffer(image, buffer, offset, region)
    steps.add(copy, block, START, home, origin, region)
    return steps.finish(CommandType.COPY_BUFFER_TO_IMAGE)


def _in_buffer(image: Image, handle: int, offset: int, region: Triple) -> Surface:
    require(handle != image.origin.parent, Status.INVALID_MEM_OBJECT)
    buffer, texel = as_buffer(handle, Status.INVALID_MEM_OBJECT), image.home.texel
    require(offset + texel * math.prod(region) <= buffer.size, Status.INVALID_VALUE)
    return Surface.tight(buffer, texel, region, offset)


@handles("clEnqueueFillImage", gate=if_ours(1))
def fill_image(
    queue: int, handle: int, colour: int, start: int, region_address: int, *events: int
) -> int:
    image, steps = Image.of(handle), Steps(queue, *events)
    home, origin, region = _part(image, start, region_address)
    require(colour, Status.INVALID_VALUE)
    data = ctypes.string_at(colour, 4 if image.description.type.depth else 16)
    steps.add(fill, home, origin, region, _texel(data, image.format))
    return steps.finish(CommandType.FILL_IMAGE)


@lru_cache(maxsize=256)
def _texel(colour: bytes, format: Format) -> bytes:
    numbers = np.frombuffer(colour, _COLOUR_TYPES.get(format.type.kind, np.float32))
    return reference.encode(np.broadcast_to(numbers, 4), format).tobytes()


@handles("clEnqueueMapImage", gate=if_ours(1))
def map_image(
    queue: int,
    handle: int,
    blocking: int,
    flags: int,
    origin_address: int,
    region_address: int,
    row_pitch: int,
    slice_pitch: int,
    *events_and_status: int,
) -> int:
    image, steps = Image.of(handle), Steps(queue, *events_and_status[:-1])
    home, origin, region = _part(image, origin_address, region_address)
    reads, writes = _check_mapping(image, flags)
    surface, start, write_back = home, origin, None
    require(row_pitch and (slice_pitch or not image.pitches(surface)[1]), Status.INVALID_VALUE)
    if not surface.is_contiguous(region) and image.origin.address:
        flags = _Map.READ * reads | _Map.WRITE * writes  # What lies between the rows stays valid.
    elif not surface.is_contiguous(region):  # Other mappings may have what lies between them.
        surface, start = _block(image, region, Flags.ALLOC_HOST_PTR), START
        write_back = (home, origin) if writes else None
        if not flags & _Map.WRITE_INVALIDATE_REGION:
            steps.add(copy, home, origin, surface, START, region)
    place = surface.memory.int_ptr, False, flags, surface.at(start), surface.span(region)
    address = steps.make(partial(made, below.clEnqueueMapBuffer), *place)
    image.mappings.append(Mapping(address, surface, write_back))
    for pitch, at in zip(image.pitches(surface), (row_pitch, slice_pitch), strict=True):
        write(at, word(pitch))
    steps.finish(CommandType.MAP_IMAGE, blocking)
    return address


def _check_mapping(image: Image, flags: int) -> tuple[bool, bool]:
    """Returns whether it is for reading, and for writing."""
    is_known = flags == _Map.WRITE_INVALIDATE_REGION or not flags & ~(_Map.READ | _Map.WRITE)
    require(is_known, Status.INVALID_VALUE)
    reads, writes = bool(flags & _Map.READ), bool(flags & ~_Map.READ)
    forbidding = _NO_READING * reads | _NO_WRITING * writes
    require(not image.origin.flags & forbidding, Status.INVALID_OPERATION)
    return (reads, writes) if flags else (True, True)


@handles("clEnqueueUnmapMemObject", gate=if_ours(1))
def unmap(queue: int, handle: int, address: int, *events: int) -> int:
    image, steps = Image.of(handle), Steps(queue, *events)
    mapping = next((each for each in image.mappings if each.address == address), None)
    if mapping is None:
        raise Refused(Status.INVALID_VALUE)
    _, block, write_back = mapping
    steps.call(below.clEnqueueUnmapMemObject, block.memory.int_ptr, address)
    image.mappings.remove(mapping)
    if write_back:
        steps.add(copy, block, START, *write_back, block.sizes)
    return steps.finish(CommandType.UNMAP_MEM_OBJECT)
