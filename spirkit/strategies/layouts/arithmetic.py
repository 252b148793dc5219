"""NumPy arrays that compute as a kernel's values do, to run a layout's kernel side on the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opaque_types.reference import Array
from spirkit.strategies.layouts.layout import Layout, Sizes

SMALL_IMAGE = 2**31
"""A kernel indexes an image of fewer elements with 32 bits."""


class Values(np.ndarray[Any, Any]):
    """An array that never changes, like a value in a kernel: `+=` makes a new one."""

    @classmethod
    def of(cls, numbers: Any) -> Array:
        return cls._operand(numbers).view(cls)

    @staticmethod
    def _operand(numbers: Any) -> Array:
        return np.asarray(numbers)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)
        result = getattr(ufunc, method)(*map(self._operand, inputs), **options)
        return np.asarray(result).view(type(self))


class _Words(Values):
    """Unsigned values that wrap at 32 bits. A Python number among them takes that type."""

    @staticmethod
    def _operand(numbers: Any) -> Array:
        array = np.asarray(numbers % 2**32 if type(numbers) is int else numbers)
        return array if array.dtype == bool else array.astype(np.uint32, copy=False)


def kernels_places(layout: Layout, sizes: Sizes, position: Sequence[Array]) -> Array:
    """The texels' places as a kernel computes them for a small image, in 32 bits."""
    own = sizes.resized([_Words.of(each) for each in sizes])
    with np.errstate(all="ignore"):
        return np.asarray(layout.locate(own, [_Words.of(each) for each in position]))
