"""Proves which of a launch's arguments lie apart in memory.

Widened code may read an image or constant memory twice, or ahead of a store, and may write an image
twice. That is right only if no other argument reaches the same bytes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type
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
        return Span(memory.surface, 0, 1)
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


class Aliasing:
    """Holds a kernel's images and constant pointers against its other arguments."""

    def __init__(self, signature: Signature) -> None:
        self._rivals = rivals(signature)
        self._images = [i for i in self._rivals if image_type(signature[i].ir_type)]
        self.depends_on_pointers = len(self._images) < len(self._rivals)
        """Whether other buffers could change `apart`. No pointer reaches an image's texels."""
        compared = set(self._rivals).union(*self._rivals.values())
        self._pointers = compared.difference(self._images) if self.depends_on_pointers else set()

    def apart(self, values: Sequence[Any]) -> tuple[int, ...]:
        """The images and constant pointers that meet no argument, where either is written."""
        spans = {index: _span_of_image(values[index]) for index in self._images}
        spans |= {i: span for i in self._pointers if (span := _reach_of(values[i]))}

        def meet(one: int, other: int) -> bool:
            return one in spans and other in spans and spans[one].meets(spans[other])

        return tuple(
            one
            for one, others in self._rivals.items()
            if not any(meet(one, other) for other in others)
        )


def _span_of_image(image: Any) -> Span:
    return Span(image.int_ptr if isinstance(image, cl.Image) else id(image), 0, 1)
