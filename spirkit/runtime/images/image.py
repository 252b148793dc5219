"""An image that takes whichever storage a launch needs."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from opaque_types import IMAGE_TYPES, Format, reference
from spirkit.errors import ArgumentError, Error, UnsupportedError
from spirkit.ir.numbers import describe
from spirkit.runtime.images import copies
from spirkit.runtime.images.pending import PendingUses
from spirkit.runtime.images.storage import (
    BufferStorage,
    Description,
    DriverStorage,
    Texels,
    buffer_of,
    new_block,
)
from spirkit.runtime.images.surfaces import START, Surface, Triple
from spirkit.runtime.launching.slices import Slice, is_array
from spirkit.strategies.hooks.images import BufferImages

FormatLike = cl.ImageFormat | Format | None
Region = slice | tuple[slice, ...] | None

_ROWS = BufferImages()
_LARGEST_EXTENT = 2**31 - 1
_MOST_SLICES = 4
# Pillow modes whose arrays hold something other than the picture's colours.
_PILLOW_CONVERSIONS = {"1": "L", "LA": "RGBA", "PA": "RGBA", "La": "LA", "RGBa": "RGBA"}
_PILLOW_CONVERSIONS |= dict.fromkeys(("P", "CMYK", "YCbCr", "HSV", "LAB", "RGBX"), "RGB")


class Image:
    """Axes are (layer or depth, height, width, channel). Make one with `from_array` or `empty`."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        shape: Sequence[int] | int,
        dtype: DTypeLike,
        type: str = "image2d_t",
        format: FormatLike = None,
        levels: int = 1,
    ) -> None:
        self.context = context_of(queue)
        self.queue = queue
        try:
            self.shape = tuple(map(operator.index, np.atleast_1d(np.array(shape, object))))
            self.dtype = np.dtype(dtype)
        except TypeError as error:
            raise ArgumentError(
                f"an image needs a shape of integers and a dtype: {error}"
            ) from None
        description = _describe(self.shape, self.dtype.newbyteorder("="), type, format)
        self.description, self.type, self.format = description, type, description.format
        self.levels = _checked_levels(levels, description)
        self.description_key = f"{type} {self.format} {description.sizes} {self.levels}"
        """The description in a form that is quick to hash."""
        size = self.format.texel_size * int(np.prod(self.description.sizes, dtype=object))
        if size > (limit := queue.device.max_mem_alloc_size):
            raise UnsupportedError(
                f"the image takes {size:,} bytes, and the device's limit is {limit:,}"
            )
        self.uses = PendingUses()
        self.lock = threading.RLock()
        self._storage: BufferStorage | DriverStorage | None = None
        self._host: dict[int, Texels] = {}
        """Each level's contents until a launch decides the storage. A missing level is zeros."""

    @classmethod
    def empty(
        cls,
        queue: cl.CommandQueue,
        shape: Sequence[int] | int,
        dtype: DTypeLike,
        type: str = "image2d_t",
        format: FormatLike = None,
        levels: int = 1,
    ) -> Image:
        return cls(queue, shape, dtype, type, format, levels)

    @classmethod
    def from_levels(
        cls,
        queue: cl.CommandQueue,
        arrays: Sequence[ArrayLike],
        type: str = "image2d_t",
        format: FormatLike = None,
    ) -> Image:
        """A mipmap. Each level is half as large as the one before, rounded down but at least 1."""
        if not isinstance(arrays, Sequence) or not arrays:
            raise ArgumentError(f"a mipmap is a list of one or more arrays, not {describe(arrays)}")
        levels = [*map(_as_source, arrays)]
        image = cls(queue, levels[0].shape, levels[0].dtype, type, format, len(levels))
        for level, pixels in enumerate(levels):
            image.set(pixels, level=level)
        return image

    @classmethod
    def from_array(
        cls,
        queue: cl.CommandQueue,
        array: ArrayLike,
        type: str = "image2d_t",
        format: FormatLike = None,
    ) -> Image:
        """A copy of an array with any strides, of a Pillow image, or of an array on the device."""
        pixels = _as_source(array)
        image = cls(queue, pixels.shape, pixels.dtype, type, format)
        image.set(pixels)
        return image

    def get(self, region: Region = None, level: int = 0) -> NDArray[Any]:
        """The contents, once every launch that uses the image has finished.

        A region is a slice for each axis but the channels, as from `np.s_[2:5, 3:9]`.
        """
        if region is not None:
            return self.copy(region, level).get()
        shape = self._shape_of(self._part(None, level)[1])
        with self.lock, _driver_errors():
            return self._read(level).reshape(shape).astype(self.dtype, copy=False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an Image lives on its device, so an array of it is always a copy")
        return np.asarray(self.get(), dtype)

    def set(self, array: ArrayLike, region: Region = None, level: int = 0) -> None:
        """Replace the contents. Another image or a `pyopencl.array.Array` is copied on the device."""
        pixels, dtype = _as_source(array), self.format.type.dtype
        origin, part = self._part(region, level)
        shape = self._shape_of(part)
        if pixels.shape != shape or pixels.dtype.newbyteorder("=") != dtype:
            what = "region" if region else f"level {level}" if level else "image"
            raise ArgumentError(f"the {what} is {dtype} shaped {shape}, but got {_shown(pixels)}")
        with _driver_errors():
            if isinstance(pixels, np.ndarray) and part == self.description.at(level):
                self._write(pixels, level)
            else:
                self._copy_from(self._on_device(pixels, part), origin, level)

    def fill(self, colour: ArrayLike, region: Region = None, level: int = 0) -> None:
        """Fill with a colour of one number or four, stored as a kernel's write would store it."""
        numbers = as_array(colour)
        kinds = "iub" if self.format.type.integer else "iubf"
        if numbers.shape not in ((), (4,)) or numbers.dtype.kind not in kinds:
            takes = "integer" if self.format.type.integer else "number"
            raise ArgumentError(f"a colour of {self.format} is one {takes} or four, not {colour!r}")
        origin, part = self._part(region, level)
        texel = reference.encode(np.broadcast_to(numbers, 4), self.format).tobytes()
        with _driver_errors():
            block = new_block(self.context, part)
            copies.fill(self.queue, block, texel)
            self._copy_from(block, origin, level)

    def copy(self, region: Region = None, level: int | None = None) -> Image:
        """A new image, made on the device. Without a region or a level, it has all the levels."""
        levels = range(self.levels) if region is None and level is None else [level or 0]
        origin, part = self._part(region, levels[0])
        made = Image(
            self.queue, self._shape_of(part), self.dtype, self.type, self.format, len(levels)
        )
        with _driver_errors():
            made._storage = BufferStorage(self.context, part, _ROWS, len(levels))
            for number, surface in zip(levels, made._storage.surfaces, strict=True):
                self._copy_to(surface, origin, number)
        return made

    def _part(self, region: Region, level: int) -> tuple[Triple, Description]:
        """The region's origin, and the description of an image that holds just the region."""
        if not isinstance(level, Integral) or not 0 <= level < self.levels:
            raise ArgumentError(f"the image has the levels 0 to {self.levels - 1}, not {level!r}")
        sizes = self.description.at(level).sizes[::-1]
        given = () if region is None else region if isinstance(region, tuple) else (region,)
        slices = (*given, *[slice(None)] * (len(sizes) - len(given)))
        try:
            spans = [range(*each.indices(n)) for each, n in zip(slices, sizes, strict=True)][::-1]
        except (AttributeError, TypeError, ValueError):
            spans = []
        if not spans or not all(span and span.step == 1 for span in spans):
            raise ArgumentError(
                f"a region is up to {len(sizes)} slices, with no step and not empty, of the shape "
                f"{sizes}, not {region!r}"
            )
        x, y, z = (*(span.start for span in spans), 0, 0)[:3]
        return (x, y, z), self.description._replace(sizes=tuple(map(len, spans)))

    def _shape_of(self, part: Description) -> tuple[int, ...]:
        return (*part.sizes[::-1], *self.shape[len(part.sizes) :])

    def _on_device(self, pixels: Any, part: Description) -> Surface:
        texel, dtype = self.format.texel_size, self.format.type.dtype
        if not isinstance(pixels, np.ndarray) and pixels.context != self.context:
            pixels = pixels.get()
        if isinstance(pixels, np.ndarray):
            memory = buffer_of(self.context, np.ascontiguousarray(pixels, dtype))
            return Surface.tight(memory, texel, part.region)
        block = new_block(self.context, part)
        if isinstance(pixels, Image):
            pixels._copy_to(
                Surface.tight(block.memory, pixels.format.texel_size, pixels.description.region),
                START,
                0,
            )
        else:
            if pixels.queue:
                pixels.queue.finish()
            Slice(pixels).gather(self.queue, block.memory, pixels.events).wait()
        return block

    def _copy_to(self, block: Surface, origin: Triple, level: int) -> None:
        with self.lock:
            self.uses.wait()
            self.uses.check()
            self._stored().copy_to(self.queue, origin, block, level)

    def _copy_from(self, block: Surface, origin: Triple, level: int) -> None:
        with self.lock:
            self.uses.wait()
            if block.sizes == self.description.region:
                self.uses.forget_failure()
            self._stored().copy_from(self.queue, origin, block, level)

    def _write(self, pixels: NDArray[Any], level: int) -> None:
        shape, dtype = (*self.description.at(level).sizes[::-1], -1), self.format.type.dtype
        with self.lock:
            self.uses.wait()
            if level == 0:
                self.uses.forget_failure()
            if self._storage:
                texels = np.ascontiguousarray(pixels, dtype).reshape(shape)
                self._storage.write(self.queue, texels, level)
            else:
                self._host[level] = np.array(pixels, dtype, order="C").reshape(shape)

    def _read(self, level: int) -> Texels:
        self.uses.wait()
        self.uses.check()
        if self._storage:
            return self._storage.read(self.queue, level)
        if level in self._host:
            return self._host[level].copy()
        return self.description.at(level).zeros()

    def memory_in(self, layout: BufferImages | None, buffer: int = 0) -> cl.MemoryObject:
        """The device memory, in this layout or else as the driver's image."""
        storage = self._storage
        if storage is None or (storage.layout is not layout and not storage.suits(layout)):
            with self.lock, _driver_errors():
                storage = self._store_as(layout)
        return storage.memories[buffer]

    def _stored(self) -> BufferStorage | DriverStorage:
        return self._storage or self._store_as(_ROWS)

    def _store_as(self, layout: BufferImages | None) -> BufferStorage | DriverStorage:
        context, description = self.context, self.description
        storage = (
            BufferStorage(context, description, layout, self.levels)
            if layout
            else DriverStorage(context, description)
        )
        for level in range(self.levels):
            if self._storage:
                block = new_block(context, description.at(level))
                self._copy_to(block, START, level)
                storage.copy_from(self.queue, START, block, level)
            else:
                texels = self._host[level] if level in self._host else description.at(level).zeros()
                storage.write(self.queue, texels, level)
        self._storage, self._host = storage, {}
        return storage

    def __repr__(self) -> str:
        levels = f", {self.levels} levels" if self.levels > 1 else ""
        return f"<spirkit.Image: {self.type} {self.shape} {self.format}{levels}>"


def context_of(queue: cl.CommandQueue) -> cl.Context:
    if not isinstance(queue, cl.CommandQueue):
        raise ArgumentError(f"expected a cl.CommandQueue, got {describe(queue)}")
    try:
        return queue.context
    except cl.Error:
        raise ArgumentError(
            "the queue's context is gone: keep a reference to the cl.Context"
        ) from None


def as_array(pixels: Any) -> NDArray[Any]:
    """A Pillow image is turned upright, as a viewer would show it."""
    if hasattr(pixels, "getexif"):
        from PIL import ImageOps

        pixels = ImageOps.exif_transpose(pixels)
    while (mode := getattr(pixels, "mode", None)) in _PILLOW_CONVERSIONS:
        transparent = mode == "P" and pixels.has_transparency_data
        pixels = pixels.convert("RGBA" if transparent else _PILLOW_CONVERSIONS[mode])
    try:
        return np.asarray(pixels)
    except ValueError as error:
        raise ArgumentError(f"the pixels are not an array: {error}") from None


def _as_source(pixels: Any) -> Any:
    """The pixels as a NumPy array, unless they are on a device, where they stay."""
    if isinstance(pixels, str | os.PathLike):
        raise ArgumentError(
            "an image is made of pixels, not of a file's name: pass "
            f"PIL.Image.open({os.fspath(pixels)!r}).convert('RGBA')"
        )
    return pixels if isinstance(pixels, Image) or is_array(pixels) else as_array(pixels)


def _shown(pixels: Any) -> str:
    if isinstance(pixels, np.ndarray):
        return describe(pixels)
    return f"{describe(pixels)} of {pixels.dtype} shaped {pixels.shape}"


def as_plane(pixels: NDArray[Any], image: Image) -> NDArray[Any]:
    """The pixels by row, column and element. Some of a volume's slices stand side by side."""
    width, height, depth = image.description.region
    texels = pixels.reshape(depth, height, width, -1)
    chosen = np.unique(np.linspace(0, len(texels) - 1, _MOST_SLICES).round().astype(int))
    return np.hstack(list(texels[chosen]))


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except (cl.Error, MemoryError) as error:
        raise Error(f"the image could not be stored or read: {error}") from None


def _checked_levels(levels: Any, description: Description) -> int:
    type, _, sizes = description
    most = 1 if type.dim == "Buffer" else max(sizes[: type.dimensions]).bit_length()
    if not isinstance(levels, Integral) or not 1 <= int(levels) <= most:
        raise ArgumentError(
            f"an {type.name} of size {sizes} has 1 to {most} levels, not {levels!r}"
        )
    return int(levels)


def _describe(
    shape: tuple[int, ...], dtype: np.dtype[Any], name: str, format: FormatLike
) -> Description:
    types = {name: type for name, type in IMAGE_TYPES.items() if not type.multisampled}
    if name not in types:
        raise ArgumentError(f"an Image's type is one of {', '.join(types)}, not {name!r}")
    type = types[name]
    if len(shape) - type.axes not in (0, 1) or not all(0 < n <= _LARGEST_EXTENT for n in shape):
        axes = ", ".join(type.extents[::-1])
        raise ArgumentError(
            f"an {name} has the shape ({axes}) or ({axes}, channels), each from 1 to 2**31 - 1, "
            f"not {shape}; `type=` chooses another kind of image"
        )
    channels = shape[-1] if len(shape) > type.axes else 1
    if format is None:
        format = Format.default(dtype, channels, type.depth)
    elif isinstance(format, cl.ImageFormat):
        format = Format.from_codes(format.channel_order, format.channel_data_type)
    elif not isinstance(format, Format):
        raise ArgumentError(f"format takes a cl.ImageFormat, but got {describe(format)}")
    if (dtype, channels) != (format.type.dtype, format.elements):
        raise ArgumentError(
            f"format {format} stores {format.elements} of {format.type.dtype} for each texel, "
            f"but the array has {channels} of {dtype}"
        )
    if type.depth != (format.channel_order == "DEPTH"):
        raise ArgumentError(
            f"the depth types, and only they, have order DEPTH: not {name} with {format}"
        )
    return Description(type, format, shape[: type.axes][::-1])
