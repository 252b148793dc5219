"""The device memory behind an image: a buffer in some layout, or one of the driver's images."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from opaque_types import Format, ImageType
from spirkit.errors import Error, UnsupportedError
from spirkit.runtime import adapter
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

    def zeros(self) -> Texels:
        return np.zeros((*self.sizes[::-1], self.format.elements), self.format.type.dtype)


class BufferStorage:
    def __init__(
        self, context: cl.Context, description: Description, layout: BufferImages, texels: Texels
    ) -> None:
        self.description, self.layout = description, layout
        self.capacity = layout.capacity(description.sizes)
        self.memory = buffer_of(context, self._arrange(texels))

    def suits(self, layout: BufferImages | None) -> bool:
        if layout is None or layout is self.layout:
            return layout is self.layout
        same_kind = type(layout) is type(self.layout) and vars(layout) == vars(self.layout)
        return same_kind or (layout.is_linear and self.layout.is_linear)

    def _steps(self) -> Any:
        """Bounded runs of texels in row order, each with the places that the layout gives them."""
        sizes, total = self.description.sizes, int(np.prod(self.description.sizes, dtype=np.int64))
        for start in range(0, total, _TEXELS_PER_STEP):
            run = slice(start, min(start + _TEXELS_PER_STEP, total))
            position = np.unravel_index(np.arange(run.start, run.stop), sizes[::-1])[::-1]
            yield run, self.layout.locate(sizes, position)

    def _arrange(self, texels: Texels) -> Texels:
        if self.layout.is_linear:
            return texels
        rows = texels.reshape(-1, texels.shape[-1])
        stored = np.zeros((self.capacity, rows.shape[1]), rows.dtype)
        taken = np.zeros(self.capacity, bool)
        fault = (
            f"{type(self.layout).__name__}.offset, for an image of size {self.description.sizes},"
        )
        for run, places in self._steps():
            if places.min() < 0 or places.max() >= self.capacity:
                raise Error(f"{fault} puts a texel outside slice_size")
            stored[places], taken[places] = rows[run], True
        if np.count_nonzero(taken) < len(rows):
            raise Error(f"{fault} gives two texels the same place")
        return stored

    def write(self, queue: cl.CommandQueue, texels: Texels) -> None:
        cl.enqueue_copy(queue, self.memory, self._arrange(texels))

    def read(self, queue: cl.CommandQueue) -> Texels:
        texels = self.description.zeros()
        rows = texels.reshape(-1, texels.shape[-1])
        stored = (
            rows if self.layout.is_linear else np.empty((self.capacity, rows.shape[1]), rows.dtype)
        )
        cl.enqueue_copy(queue, stored, self.memory)
        if stored is not rows:
            for run, places in self._steps():
                rows[run] = stored[places]
        return texels


class DriverStorage:
    def __init__(self, context: cl.Context, description: Description, texels: Texels) -> None:
        self.description = description
        type, format, sizes = description
        descriptor = cl.ImageDescriptor()
        descriptor.image_type = object_type(type)
        width, height, depth, *_ = (*sizes[: type.dimensions], 1, 1)
        descriptor.shape = (width, height, depth)
        descriptor.array_size = sizes[-1] if type.arrayed else 0
        descriptor.pitches = (0, 0)
        descriptor.num_mip_levels = descriptor.num_samples = 0
        self.buffer = buffer_of(context, texels) if type.dim == "Buffer" else None
        descriptor.buffer = self.buffer
        flags, contents = _widest_flag(context, description), None
        if not self.buffer:
            flags, contents = flags | cl.mem_flags.COPY_HOST_PTR, texels
        self.memory = cl.Image(
            context, flags, to_cl_format(format), desc=descriptor, hostbuf=contents
        )

    def suits(self, layout: BufferImages | None) -> bool:
        return layout is None

    def write(self, queue: cl.CommandQueue, texels: Texels) -> None:
        adapter.write_image(queue, self.memory, self._region, texels)

    def read(self, queue: cl.CommandQueue) -> Texels:
        texels = self.description.zeros()
        adapter.read_image(queue, self.memory, self._region, texels)
        return texels

    @property
    def _region(self) -> tuple[int, ...]:
        return (*self.description.sizes, 1, 1)[:3]


def to_cl_format(format: Format) -> cl.ImageFormat:
    return cl.ImageFormat(format.order.code, format.type.code)


def object_type(type: ImageType) -> Any:
    return getattr(cl.mem_object_type, _DRIVER_TYPES[type.dim, type.arrayed][0])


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
    limits = [query(device, name) for name in _DRIVER_TYPES[type.dim, type.arrayed][1:]]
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
