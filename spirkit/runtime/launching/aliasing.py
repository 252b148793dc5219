"""Proves which of a launch's arguments lie apart in memory.

Widened code may read memory twice or ahead of a store, and may write it twice or late. That is right
only if no other argument reaches the same bytes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type
from spirkit.passes.widen.request import SMALL_BUFFER
from spirkit.plan.rivals import rivals
from spirkit.runtime.device.adapter import SVMPointer

_HOST = 0
"""The owner of all that has an address in the host: SVM, and what is made with USE_HOST_PTR."""


class Span(NamedTuple):
    owner: object
    """The host, or what identifies an object that is no part of another."""
    start: int
    end: float

    def meets(self, other: Span) -> bool:
        return self.owner == other.owner and self.start < other.end and other.start < self.end


_ALL_OF_THE_HOST = Span(_HOST, 0, math.inf)


def span_of(memory: Any) -> Span | None:
    """The addresses of a pointer argument, or None for one that reaches nobody's memory."""
    if isinstance(memory, cl.MemoryObjectHolder):
        return _span_of_buffer(memory)
    if isinstance(memory, SVMPointer):
        return Span(_HOST, memory.svm_ptr, memory.svm_ptr + memory.size)
    return None


def _reach_of(memory: Any) -> Span | None:
    """What a kernel can reach through a pointer argument: of SVM, the whole allocation."""
    if hasattr(memory, "surface"):  # Slices that are alike share their copy.
        return Span(memory.surface, 0, memory.array.nbytes)
    if hasattr(memory, "mem"):
        owner = memory.mem
        while owner is not None and not isinstance(owner, SVMPointer):
            owner = getattr(owner, "base", None)
        return span_of(owner) or _ALL_OF_THE_HOST
    return span_of(memory)


def _span_of_buffer(buffer: Any) -> Span:
    parent = buffer.associated_memobject
    whole, start = (buffer, 0) if parent is None else (parent, buffer.offset)
    owner = whole.int_ptr
    if whole.flags & cl.mem_flags.USE_HOST_PTR:
        owner, start = _HOST, start + whole.get_host_array(1, np.uint8).ctypes.data
    return Span(owner, start, start + buffer.size)


class Placement(NamedTuple):
    """What a `VariantKey` says of a launch's memory."""

    apart: tuple[int, ...] = ()
    has_small_buffers: bool = False


class Aliasing:
    """Holds a kernel's images and pointers against its other arguments."""

    def __init__(self, signature: Signature) -> None:
        self._rivals = rivals(signature)
        self._images = [i for i in self._rivals if image_type(signature[i].ir_type)]
        self.pointers = [i for i in self._rivals if i not in self._images]
        """Only with these can the same images have another placement."""

    def placement(self, values: Sequence[Any]) -> Placement:
        """No pointer reaches an image's texels."""
        spans = {i: span for i in self.pointers if (span := _reach_of(values[i]))}
        are_small = all(each.end - each.start <= SMALL_BUFFER for each in spans.values())
        spans |= {index: _span_of_image(values[index]) for index in self._images}

        def meet(one: int, other: int) -> bool:
            return one in spans and other in spans and spans[one].meets(spans[other])

        rivals = self._rivals.items()
        apart = (one for one, others in rivals if not any(meet(one, each) for each in others))
        return Placement(tuple(apart), are_small)


def _span_of_image(image: Any) -> Span:
    return Span(image.int_ptr if isinstance(image, cl.Image) else id(image), 0, 1)
