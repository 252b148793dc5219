"""A launch's arguments, copied so that it can run in any context and leave the originals alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from opaque_types.reference import Array
from spirkit.errors import ArgumentError
from spirkit.ir.numbers import describe
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import (
    Pointer,
    image_type,
    is_float,
    sampler,
)
from spirkit.runtime.device.adapter import SVMPointer
from spirkit.runtime.images.image import Image
from spirkit.runtime.images.storage import buffer_of
from spirkit.runtime.launching.slices import Slice, is_array


class Copies:
    def __init__(
        self,
        queue: cl.CommandQueue,
        signature: Signature,
        given: Sequence[Any],
        checked: Sequence[Any],
    ) -> None:
        self.originals = [
            state if argument.ir_type is sampler else value
            for argument, value, state in zip(signature, given, checked, strict=False)
        ]
        queue.finish()
        self.contents: dict[int, Array] = {}
        """What each original holds, by its id, since one may be passed twice."""
        self.written: dict[str, int] = {}
        """The position of each argument that the kernel may change."""
        for index, (argument, value) in enumerate(zip(signature, self.originals, strict=True)):
            if (contents := _download(queue, argument, value)) is not None:
                self.contents[id(value)] = contents
                if argument.access != "read_only":
                    self.written[argument.name] = index

    def upload(self, queue: cl.CommandQueue) -> list[Any]:
        def copy(original: Any) -> Any:
            contents = self.contents[id(original)]
            if isinstance(original, Image):
                later = (original.get(level=level) for level in range(1, original.levels))
                return Image.from_levels(queue, [contents, *later], original.type, original.format)
            return buffer_of(queue.context, contents)

        made = {id(each): copy(each) for each in self.originals if id(each) in self.contents}
        return [made.get(id(each), each) for each in self.originals]

    def restore(self, queue: cl.CommandQueue, arguments: Sequence[Any]) -> None:
        for index in self.written.values():
            copy, contents = arguments[index], self.contents[id(self.originals[index])]
            if isinstance(copy, Image):
                copy.set(contents)
            else:
                cl.enqueue_copy(queue, copy, contents)

    def results(self, queue: cl.CommandQueue, arguments: Sequence[Any]) -> dict[str, Array]:
        found = {}
        for name, index in self.written.items():
            if isinstance(copy := arguments[index], Image):
                found[name] = copy.get()
            else:
                found[name] = np.empty_like(self.contents[id(self.originals[index])])
                cl.enqueue_copy(queue, found[name], copy)
        return found


def _download(queue: cl.CommandQueue, argument: Argument, value: Any) -> Array | None:
    """The argument's contents on the host, or None if it needs no copy."""
    type = argument.ir_type
    if isinstance(value, Image):
        if value.levels > 1 and argument.access != "read_only":
            raise ArgumentError(
                f"compare cannot show the levels that are written to {argument.name!r}"
            )
        return value.get()
    if is_array(value) and not value.flags.forc:
        data = np.empty(value.size, value.dtype)
        block = buffer_of(queue.context, data)
        cl.enqueue_copy(queue, data, block, wait_for=[Slice(value).gather(queue, block, None)])
        return data
    if is_array(value):
        return np.ravel(value.get(queue), "K") if value.size else None
    if isinstance(type, Pointer) and isinstance(value, cl.Buffer):
        data = np.empty(value.size, np.uint8)
        cl.enqueue_copy(queue, data, value)
        size = type.pointee.bits // 8 or 1
        dtype = f"{'f' if is_float(type.pointee) else 'i'}{size}"
        return data if len(data) % size else data.view(dtype)
    if image_type(type) or isinstance(value, SVMPointer | cl.MemoryObjectHolder | cl.CommandQueue):
        raise ArgumentError(
            f"compare cannot copy argument {argument.name!r}, {describe(value)}: "
            "pass a spirkit.Image, a cl.Buffer or a pyopencl.array.Array"
        )
    return None
