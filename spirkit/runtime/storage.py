"""The device memory behind an image: a buffer in some layout, or one of the driver's images."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from opaque_types import Format, ImageType
from spirkit.errors import Error, UnsupportedError
from spirkit.runtime import adapter, pages
from spirkit.runtime.surfaces import START, Surface, Triple, copy
from spirkit.runtime.targets import query
from spirkit.strategies.images import BufferImages

Texels = NDArray[Any]
"""Contiguous, with one axis for each of the image's and a last one for a texel's elements."""

COPIED: Any = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
_TEXELS_PER_STEP = 1 << 22
_ACCESS_FLAGS = {"read_only": 1 << 2, "write_only": 1 << 1, "read_write": 1 << 12}
"""A driver lists its formats for each. The last is CL_MEM_KERNEL_READ_AND_WRITE."""
_DRIVER_TYPES = {
    ("1D", False): ("IMAGE1D", "image2d_max_width"),
    ("1D", True): ("IMAGE1D_ARRAY", "image2d_max_width", "image_max_array_size"),
    ("Buffer", False): ("IMAGE1D_BUFFER", "image_max_buffer_size"),
    ("2D", False): ("IMAGE2D", "image2d_max_width", "image2d_max_height"),
    ("2D", True): (
        "IMAGE2D_ARRAY",
        "image2d_max_width",
        "image2d_max_height",
        "image_max_array_size",
    ),
    ("3D", False): ("IMAGE3D", "image3d_max_width", "image3d_max_height", "image3d_max_depth"),
}


def buffer_of(context: cl.Context, contents: Any) -> cl.Buffer:
    return cl.Buffer(context, COPIED, hostbuf=contents)


class Description(NamedTuple):
    type: ImageType
    format: Format
    sizes: tuple[int, ...]
    """Width first."""

    @property
    def region(self) -> Triple:
        """All of it."""
        width, height, depth = (*self.sizes, 1, 1)[:3]
        return width, height, depth

    def zeros(self) -> Texels:
        return np.zeros((*self.sizes[::-1], self.format.elements), self.format.type.dtype)


class StoredImage(ABC):
    """An image whose storage spirkit decides: a `spirkit.Image`, or one of the layer's."""

    def __init__(self, description: Description) -> None:
        self._description, self.format = description, description.format
        self._kind = f"{description.type.name} {self.format} {description.sizes}"
        """The description in a form that is quick to hash."""

    @abstractmethod
    def _memory(self, layout: BufferImages | None) -> cl.MemoryObject:
        """The device memory, in this layout or else as the driver's image."""


def new_surface(
    context: cl.Context,
    description: Description,
    layout: BufferImages | None = None,
    texels: Texels | None = None,
) -> Surface:
    """In rows without padding, unless a layout says otherwise. Without texels it is undefined."""
    sizes, texel = description.sizes, description.format.texel_size
    if layout := _unless_rows(layout, sizes):
        _check_layout(layout, sizes)
    size = texel * (layout.capacity(sizes) if layout else math.prod(sizes))
    contents = None if texels is None else arranged(texels, description, layout)
    if pages.gains_from_huge_pages(context, size):
        memory = pages.on_huge_pages(context, size, contents)
    elif contents is None:
        memory = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
    else:
        memory = buffer_of(context, contents)
    return Surface.tight(memory, texel, description.region)._replace(layout=layout)


def arranged(texels: Texels, description: Description, layout: BufferImages | None) -> Texels:
    """As the buffer holds them."""
    if not (layout := _unless_rows(layout, description.sizes)):
        return texels
    rows, stored = texels.reshape(-1, texels.shape[-1]), _blank(description, layout)
    for run, places in _places(layout, description.sizes):
        stored[places] = rows[run]
    return stored


def _unless_rows(layout: BufferImages | None, sizes: tuple[int, ...]) -> BufferImages | None:
    return None if layout is None or layout.is_linear or len(sizes) == 1 else layout


def _blank(description: Description, layout: BufferImages) -> Texels:
    _, format, sizes = description
    return np.zeros((layout.capacity(sizes), format.elements), format.type.dtype)


def _places(layout: BufferImages, sizes: tuple[int, ...]) -> Iterator[tuple[slice, Any]]:
    """Bounded runs of texels in row order, each with the places that the layout gives them."""
    total = math.prod(sizes)
    for start in range(0, total, _TEXELS_PER_STEP):
        run = slice(start, min(start + _TEXELS_PER_STEP, total))
        position = np.unravel_index(np.arange(run.start, run.stop), sizes[::-1])[::-1]
        yield run, layout.locate(sizes, position)


@lru_cache(maxsize=256)
def _check_layout(layout: BufferImages, sizes: tuple[int, ...]) -> None:
    taken = np.zeros(layout.capacity(sizes), bool)
    fault = f"{type(layout).__name__}.offset, for an image of size {sizes},"
    for _, places in _places(layout, sizes):
        if places.min() < 0 or places.max() >= len(taken):
            raise Error(f"{fault} puts a texel outside slice_size")
        taken[places] = True
    if np.count_nonzero(taken) < math.prod(sizes):
        raise Error(f"{fault} gives two texels the same place")


class BufferStorage:
    def __init__(self, context: cl.Context, description: Description, layout: BufferImages) -> None:
        self.description, self.layout = description, layout
        self.surface = new_surface(context, description, layout)
        self.memory = self.surface.memory

    def suits(self, layout: BufferImages | None) -> bool:
        if layout is None or layout is self.layout:
            return layout is self.layout
        same_kind = type(layout) is type(self.layout) and vars(layout) == vars(self.layout)
        return same_kind or (layout.is_linear and self.layout.is_linear)

    def write(self, queue: cl.CommandQueue, texels: Texels) -> None:
        cl.enqueue_copy(queue, self.memory, arranged(texels, self.description, self.layout))

    def read(self, queue: cl.CommandQueue) -> Texels:
        texels = self.description.zeros()
        stored = _blank(self.description, self.layout) if self.surface.layout else texels
        cl.enqueue_copy(queue, stored, self.memory)
        if stored is not texels:
            rows = texels.reshape(-1, texels.shape[-1])
            for run, places in _places(self.layout, self.description.sizes):
                rows[run] = stored[places]
        return texels

    def copy_to(self, queue: cl.CommandQueue, origin: Triple, block: Surface) -> cl.Event:
        """`block` has no padding, and is as large as the region."""
        return copy(queue, self.surface, origin, block, START, block.sizes)[-1]

    def copy_from(self, queue: cl.CommandQueue, origin: Triple, block: Surface) -> cl.Event:
        return copy(queue, block, START, self.surface, origin, block.sizes)[-1]


class DriverStorage:
    layout = None

    def __init__(self, context: cl.Context, description: Description) -> None:
        self.description = description
        type, format, sizes = description
        descriptor = cl.ImageDescriptor()
        descriptor.image_type = object_type(type)
        width, height, depth, *_ = (*sizes[: type.dimensions], 1, 1)
        descriptor.shape = (width, height, depth)
        descriptor.array_size = sizes[-1] if type.arrayed else 0
        descriptor.pitches = (0, 0)
        descriptor.num_mip_levels = descriptor.num_samples = 0
        self.buffer = new_surface(context, description).memory if type.dim == "Buffer" else None
        descriptor.buffer = self.buffer
        flags = _widest_flag(context, description)
        self.memory = cl.Image(context, flags, to_cl_format(format), desc=descriptor)

    def suits(self, layout: BufferImages | None) -> bool:
        return layout is None

    def write(self, queue: cl.CommandQueue, texels: Texels) -> None:
        adapter.write_image(queue, self.memory, self.description.region, texels)

    def read(self, queue: cl.CommandQueue) -> Texels:
        texels = self.description.zeros()
        adapter.read_image(queue, self.memory, self.description.region, texels)
        return texels

    def copy_to(self, queue: cl.CommandQueue, origin: Triple, block: Surface) -> cl.Event:
        return adapter.copy_image_to_buffer(
            queue, self.memory, block.memory, origin, block.sizes, 0
        )

    def copy_from(self, queue: cl.CommandQueue, origin: Triple, block: Surface) -> cl.Event:
        return adapter.copy_buffer_to_image(
            queue, block.memory, self.memory, 0, origin, block.sizes
        )


def to_cl_format(format: Format) -> cl.ImageFormat:
    return cl.ImageFormat(format.order.code, format.type.code)


def object_type(type: ImageType) -> Any:
    return getattr(cl.mem_object_type, _DRIVER_TYPES[type.dim, type.arrayed][0])


def limit_names(type: ImageType) -> list[str]:
    """For each axis, the property of a device that limits it."""
    _, *names = _DRIVER_TYPES[type.dim, type.arrayed]
    return names


def check_driver_has(
    context: cl.Context, device: cl.Device, description: Description, access: str
) -> None:
    """Refuse what the driver's own images cannot hold, or not for this kind of access."""
    type, format, sizes = description
    if not device.image_support:
        raise UnsupportedError(f"{device.name} has no images")
    if format.packed not in _driver_formats(context, object_type(type), _ACCESS_FLAGS[access]):
        raise UnsupportedError(
            f"{device.name} has no {type.name} of format {format} that is {access}"
        )
    limits = [query(device, name) for name in limit_names(type)]
    for extent, size, limit in zip(type.extents, sizes, limits, strict=True):
        if size > limit:
            raise UnsupportedError(
                f"{device.name} limits the {extent} of an {type.name} to {limit}, not {size}"
            )


def _widest_flag(context: cl.Context, description: Description) -> Any:
    """A driver may have a format only for reading, or only for writing."""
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
