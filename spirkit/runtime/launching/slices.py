"""Slices of a `pyopencl.array.Array`. One that no buffer can stand for travels as a copy."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from spirkit.errors import ArgumentError
from spirkit.runtime.device.adapter import SVMPointer
from spirkit.runtime.images.copies import copy
from spirkit.runtime.images.surfaces import START, Events, Surface
from spirkit.runtime.launching.aliasing import Span, span_of

_ANCHOR = np.zeros(1, np.uint8)


def is_array(given: Any) -> bool:
    """Whether it is a `pyopencl.array.Array`, a module that takes long to import."""
    return hasattr(given, "base_data")


class Slice:
    """A slice as a copy, which is in C's order unless `keeps_order` and it has no gaps."""

    def __init__(self, array: Any, keeps_order: bool = False) -> None:
        self.array, memory = array, array.base_data
        axes = [(n, step) for n, step in zip(array.shape, array.strides, strict=True) if n > 1]
        if keeps_order and array.flags.forc:
            axes = [(array.size, array.dtype.itemsize)]
        run = array.dtype.itemsize
        while axes and axes[-1][1] == run:
            run *= axes.pop()[0]
        rows, row_pitch = axes.pop() if axes else (1, run)
        slices, slice_pitch = axes.pop() if axes else (1, rows * row_pitch)
        if axes or row_pitch < run or slice_pitch < (rows - 1) * row_pitch + run:
            raise ArgumentError(
                f"got an Array with the strides {array.strides}, which run backwards, are "
                "transposed or skip along more than two axes: pass a contiguous copy"
            )
        if isinstance(memory, SVMPointer):
            memory = memory.as_buffer(array.context)
        self.surface = Surface(memory, 1, (run, rows, slices), row_pitch, slice_pitch, array.offset)

    def overlaps(self, other: Any) -> bool:
        """Whether a different argument has some of its elements."""
        memory = other.base_data if is_array(other) else other
        if memory is not self.array.base_data or not is_array(other):
            ours, theirs = _span(self.array), _span(other) if is_array(other) else span_of(other)
            return bool(ours and theirs and ours.meets(theirs))
        one, another = _outline(self.array), _outline(other)
        is_same = one.__array_interface__ == another.__array_interface__
        return not is_same and np.shares_memory(one, another)

    def gather(self, queue: cl.CommandQueue, block: cl.Buffer, wait_for: Events) -> cl.Event:
        sizes = self.surface.sizes
        tight = Surface.tight(block, 1, sizes)
        return copy(queue, self.surface, START, tight, START, sizes, wait_for)

    def scatter(self, queue: cl.CommandQueue, block: cl.Buffer, wait_for: Events) -> cl.Event:
        sizes = self.surface.sizes
        tight = Surface.tight(block, 1, sizes)
        return copy(queue, tight, START, self.surface, START, sizes, wait_for)


def _span(array: Any) -> Span | None:
    """The addresses from the array's first element to its last."""
    if not array.size or not (whole := span_of(array.base_data)):
        return None
    last = sum((n - 1) * step for n, step in zip(array.shape, array.strides, strict=True))
    start = whole.start + array.offset
    return Span(whole.owner, start, start + last + array.dtype.itemsize)


def _outline(array: Any) -> NDArray[Any]:
    """A NumPy array with the same shape, strides and offset. It must never be read."""
    start = as_strided(_ANCHOR, (array.offset + 1,), (1,))[array.offset :]
    return as_strided(start, (*array.shape, array.dtype.itemsize), (*array.strides, 1))
