"""The device memory behind an image: a buffer in some layout, or one of the driver's images."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from opaque_types import Format, ImageType
from spirkit.engine.opaque_arguments import limit_names, object_type
from spirkit.errors import UnsupportedError
from spirkit.runtime.device import adapter
from spirkit.runtime.device.description import answers_of
from spirkit.runtime.images import pages
from spirkit.runtime.images.copies import copy
from spirkit.runtime.images.rearranging import move
from spirkit.runtime.images.surfaces import START, Laid, Surface, Triple
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.layouts import transfers

Texels = NDArray[Any]
"""A contiguous array with the image's axes, and a last one for a texel's elements."""

COPIED: Any = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
_ACCESS_FLAGS = {"read_only": 1 << 2, "write_only": 1 << 1, "read_write": 1 << 12}
"""The flags for which a driver lists its formats. The last is CL_MEM_KERNEL_READ_AND_WRITE."""


def buffer_of(context: cl.Context, contents: Any) -> cl.Buffer:
    return cl.Buffer(context, COPIED, hostbuf=contents)


class Description(NamedTuple):
    type: ImageType
    format: Format
    sizes: tuple[int, ...]
    """The extent along each axis, width first."""

    @property
    def region(self) -> Triple:
        """The region that covers the whole image."""
        width, height, depth = (*self.sizes, 1, 1)[:3]
        return width, height, depth

    def at(self, level: int) -> Description:
        return self._replace(sizes=self.type.sizes_at(level, self.sizes))

    def zeros(self) -> Texels:
        return np.zeros((*self.sizes[::-1], self.format.elements), self.format.type.dtype)


def new_block(context: cl.Context, description: Description) -> Surface:
    """A surface in rows without padding, whose contents are undefined."""
    _, format, sizes = description
    memory = _new_buffer(context, format.texel_size * math.prod(sizes))
    return Surface.tight(memory, format.texel_size, description.region)


def _new_levels(
    context: cl.Context, description: Description, layout: BufferImages, count: int
) -> list[Surface]:
    """The surfaces of an image's levels, one after the other in the same buffers, and undefined."""
    if count == 1 and layout.lies_in_rows(len(description.sizes)):
        return [new_block(context, description)]
    levels = [description.at(number) for number in range(count)]
    rooms = [transfers.rooms(layout, each.sizes, each.format) for each in levels]
    *starts, sizes = np.cumsum([[0] * layout.buffer_count, *rooms], axis=0).tolist()
    buffers = [_new_buffer(context, size) for size in sizes]
    return [
        _surface(each, layout, buffers, start) for each, start in zip(levels, starts, strict=True)
    ]


def _new_buffer(context: cl.Context, size: int) -> cl.Buffer:
    if pages.gains_from_huge_pages(context, size):
        return pages.on_huge_pages(context, size)
    # A format may have nothing for a plane's buffer.
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size or 1)


def _surface(
    description: Description, layout: BufferImages, buffers: list[cl.Buffer], starts: list[int]
) -> Surface:
    _, format, sizes = description
    rows = Surface.tight(buffers[0], format.texel_size, description.region, starts[0])
    if layout.lies_in_rows(len(sizes)):
        return rows
    more = tuple(zip(buffers[1:], starts[1:], strict=True))
    return rows._replace(layout=Laid(layout, format, len(sizes), more))


class BufferStorage:
    def __init__(
        self, context: cl.Context, description: Description, layout: BufferImages, levels: int = 1
    ) -> None:
        self.description, self.layout = description, layout
        self.surfaces = _new_levels(context, description, layout, levels)
        self.memories = [buffer for buffer, _ in self.surfaces[0].buffers]

    def suits(self, layout: BufferImages | None) -> bool:
        if layout is None or layout is self.layout:
            return layout is self.layout
        same_kind = type(layout) is type(self.layout) and vars(layout) == vars(self.layout)
        return same_kind or (layout.is_linear and self.layout.is_linear)

    def write(self, queue: cl.CommandQueue, texels: Texels, level: int) -> None:
        surface = self.surfaces[level]
        contents = (
            transfers.uploaded(self.layout, texels, self.description.format)
            if surface.layout
            else [texels]
        )
        for (buffer, offset), data in zip(surface.buffers, contents, strict=True):
            if data.size:
                cl.enqueue_copy(queue, buffer, data, dst_offset=offset)

    def read(self, queue: cl.CommandQueue, level: int) -> Texels:
        surface = self.surfaces[level]
        _, format, sizes = self.description.at(level)
        rooms = (
            transfers.rooms(self.layout, sizes, format)
            if surface.layout
            else [surface.span(surface.sizes)]
        )
        contents = [np.empty(size, np.uint8) for size in rooms]
        for (buffer, offset), data in zip(surface.buffers, contents, strict=True):
            if data.size:
                cl.enqueue_copy(queue, data, buffer, src_offset=offset)
        if surface.layout:
            return transfers.downloaded(self.layout, contents, sizes, format)
        return contents[0].view(format.type.dtype).reshape(*sizes[::-1], -1)

    def copy_to(self, queue: cl.CommandQueue, origin: Triple, block: Surface, level: int) -> None:
        """Copies a region into `block`, which has no padding and is as large as the region."""
        surface = self.surfaces[level]
        if not surface.layout:
            copy(queue, surface, origin, block, START, block.sizes).wait()
        elif not self.layout.overrides("upload", "download"):
            move(queue, surface, origin, block, to_layout=False).wait()
        else:
            part = self.read(queue, level)[self._slices(origin, block.sizes)]
            cl.enqueue_copy(
                queue, block.memory, np.ascontiguousarray(part), dst_offset=block.offset
            )

    def copy_from(self, queue: cl.CommandQueue, origin: Triple, block: Surface, level: int) -> None:
        surface = self.surfaces[level]
        if not surface.layout:
            copy(queue, block, START, surface, origin, block.sizes).wait()
        elif not self.layout.overrides("upload", "download"):
            move(queue, surface, origin, block, to_layout=True).wait()
        else:
            sizes = block.sizes[: surface.layout.axes]
            texels = part = self.description._replace(sizes=sizes).zeros()
            cl.enqueue_copy(queue, part, block.memory, src_offset=block.offset)
            if block.sizes != surface.sizes:
                texels = self.read(queue, level)
                texels[self._slices(origin, block.sizes)] = part
            self.write(queue, texels, level)

    def _slices(self, origin: Triple, region: Triple) -> tuple[slice, ...]:
        slices = [slice(start, start + size) for start, size in zip(origin, region, strict=True)]
        return tuple(reversed(slices[: len(self.description.sizes)]))


class DriverStorage:
    """One of the driver's own images, which has a single level."""

    layout = None

    def __init__(self, context: cl.Context, description: Description) -> None:
        self.description = description
        type, format, sizes = description
        descriptor: Any = cl.ImageDescriptor()
        descriptor.image_type = object_type(type)
        width, height, depth, *_ = (*sizes[: type.dimensions], 1, 1)
        descriptor.shape = (width, height, depth)
        descriptor.array_size = sizes[-1] if type.arrayed else 0
        descriptor.pitches = (0, 0)
        descriptor.num_mip_levels = descriptor.num_samples = 0
        self.buffer = new_block(context, description).memory if type.dim == "Buffer" else None
        descriptor.buffer = self.buffer
        flags = _widest_flag(context, description)
        self.memory = cl.Image(context, flags, to_cl_format(format), desc=descriptor)
        self.memories = [self.memory]

    def suits(self, layout: BufferImages | None) -> bool:
        return layout is None

    def write(self, queue: cl.CommandQueue, texels: Texels, level: int) -> None:
        adapter.write_image(queue, self.memory, self.description.region, texels)

    def read(self, queue: cl.CommandQueue, level: int) -> Texels:
        texels = self.description.zeros()
        adapter.read_image(queue, self.memory, self.description.region, texels)
        return texels

    def copy_to(self, queue: cl.CommandQueue, origin: Triple, block: Surface, level: int) -> None:
        adapter.copy_image_to_buffer(
            queue, self.memory, block.memory, origin, block.sizes, 0
        ).wait()

    def copy_from(self, queue: cl.CommandQueue, origin: Triple, block: Surface, level: int) -> None:
        adapter.copy_buffer_to_image(
            queue, block.memory, self.memory, 0, origin, block.sizes
        ).wait()


def to_cl_format(format: Format) -> cl.ImageFormat:
    return cl.ImageFormat(format.order.code, format.type.code)


def check_driver_has(
    context: cl.Context, device: cl.Device, description: Description, access: str
) -> None:
    """Refuse what the driver's own images cannot hold, or not for this kind of access."""
    type, format, sizes = description
    if not device.image_support:
        raise UnsupportedError(f"{device.name} has no images")
    if format.packed not in _driver_formats(context, object_type(type), _ACCESS_FLAGS[access]):
        message = f"{device.name} has no {type.name} of format {format} that is {access}"
        if format.channel_order == "RGB":
            message += ": add a fourth channel, as a Pillow image's convert('RGBA') does"
        raise UnsupportedError(message)
    limits = [answers_of(device)[name] for name in limit_names(type)]
    for extent, size, limit in zip(type.extents, sizes, limits, strict=True):
        if size > limit:
            raise UnsupportedError(
                f"{device.name} limits the {extent} of an {type.name} to {limit}, not {size}"
            )


def _widest_flag(context: cl.Context, description: Description) -> Any:
    """The most access that the driver has for the format, which may be only reading or writing."""
    kind, flags = object_type(description.type), cl.mem_flags
    for flag in (flags.READ_WRITE, flags.READ_ONLY):
        if description.format.packed in _driver_formats(context, kind, flag):
            return flag
    return flags.WRITE_ONLY


@cache
def _driver_formats(context: cl.Context, kind: Any, flag: Any) -> frozenset[int]:
    try:
        formats = cl.get_supported_image_formats(context, flag, kind)
    except cl.Error:  # OpenCL 1.2 has no list for images that are read and written.
        return frozenset()
    return frozenset(each.channel_order << 16 | each.channel_data_type for each in formats)
