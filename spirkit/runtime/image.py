"""An image that takes whichever storage a launch needs."""

from __future__ import annotations

import operator
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from opaque_types import IMAGE_TYPES, Format
from spirkit.errors import ArgumentError, Error, UnsupportedError
from spirkit.ir.numbers import describe
from spirkit.runtime.pending import PendingUses
from spirkit.runtime.storage import BufferStorage, Description, DriverStorage, Texels
from spirkit.strategies.images import BufferImages

FormatLike = cl.ImageFormat | Format | None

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
        self._description = _describe(self.shape, self.dtype.newbyteorder("="), type, format)
        self.type, self.format = type, self._description.format
        size = self.format.texel_size * int(np.prod(self._description.sizes, dtype=object))
        if size > (limit := queue.device.max_mem_alloc_size):
            raise UnsupportedError(
                f"the image takes {size:,} bytes, and the device's limit is {limit:,}"
            )
        self._kind = f"{type} {self.format} {self._description.sizes}"
        """The description in a form that is quick to hash."""
        self._uses = PendingUses()
        self._lock = threading.RLock()
        self._storage: BufferStorage | DriverStorage | None = None
        self._host: Texels | None = None
        """The contents until the first launch, which decides the storage. None stands for zeros."""

    @classmethod
    def empty(
        cls,
        queue: cl.CommandQueue,
        shape: Sequence[int] | int,
        dtype: DTypeLike,
        type: str = "image2d_t",
        format: FormatLike = None,
    ) -> Image:
        return cls(queue, shape, dtype, type, format)

    @classmethod
    def from_array(
        cls,
        queue: cl.CommandQueue,
        array: ArrayLike,
        type: str = "image2d_t",
        format: FormatLike = None,
    ) -> Image:
        """A copy of an array with any strides, or of a Pillow image."""
        pixels = as_array(array)
        image = cls(queue, pixels.shape, pixels.dtype, type, format)
        image.set(pixels)
        return image

    def get(self) -> NDArray[Any]:
        """The contents, once every launch that uses the image has finished."""
        with self._lock, _driver_errors():
            return self._read().reshape(self.shape).astype(self.dtype, copy=False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an Image lives on its device, so an array of it is always a copy")
        return np.asarray(self.get(), dtype)

    def set(self, array: ArrayLike) -> None:
        """Replace the contents, once every launch that uses the image has finished."""
        pixels, dtype = as_array(array), self.format.type.dtype
        if pixels.shape != self.shape or pixels.dtype.newbyteorder("=") != dtype:
            raise ArgumentError(
                f"the image is {dtype} shaped {self.shape}, but got {describe(pixels)}"
            )
        with self._lock, _driver_errors():
            self._uses.wait()
            self._uses.forget_failure()
            shape = (*self._description.sizes[::-1], self.format.elements)
            if self._storage:
                self._storage.write(self.queue, np.ascontiguousarray(pixels, dtype).reshape(shape))
            else:
                self._host = np.array(pixels, dtype, order="C").reshape(shape)

    def _read(self) -> Texels:
        self._uses.wait()
        self._uses.check()
        if self._storage:
            return self._storage.read(self.queue)
        return self._description.zeros() if self._host is None else self._host.copy()

    def _memory(self, layout: BufferImages | None) -> cl.MemoryObject:
        """The device memory, in this layout or else as the driver's image."""
        storage = self._storage
        if storage is None or not storage.suits(layout):
            with self._lock, _driver_errors():
                texels = self._read() if self._host is None else self._host
                if layout is None:
                    storage = DriverStorage(self.context, self._description, texels)
                else:
                    storage = BufferStorage(self.context, self._description, layout, texels)
                self._storage, self._host = storage, None
        return storage.memory

    def __repr__(self) -> str:
        return f"<spirkit.Image: {self.type} {self.shape} {self.format}>"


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
    while (mode := getattr(pixels, "mode", None)) in _PILLOW_CONVERSIONS:
        transparent = mode == "P" and pixels.has_transparency_data
        pixels = pixels.convert("RGBA" if transparent else _PILLOW_CONVERSIONS[mode])
    try:
        return np.asarray(pixels)
    except ValueError as error:
        raise ArgumentError(f"the pixels are not an array: {error}") from None


def as_plane(pixels: NDArray[Any], image: Image) -> NDArray[Any]:
    """With two axes and the elements. Some slices of a volume stand side by side."""
    sizes = image._description.sizes
    texels = pixels.reshape(*(*sizes, 1, 1)[2::-1], -1)
    chosen = np.unique(np.linspace(0, len(texels) - 1, _MOST_SLICES).round().astype(int))
    return np.hstack(list(texels[chosen]))


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except (cl.Error, MemoryError) as error:
        raise Error(f"the image could not be stored or read: {error}") from None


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
