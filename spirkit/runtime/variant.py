"""A kernel built for one device, one strategy and one combination of formats and samplers."""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import pyopencl as cl

from opaque_types import Sampler
from spirkit.ir.types import Opaque, image_type, sampler
from spirkit.runtime.arguments import driver_object, driver_sampler
from spirkit.runtime.geometry import widened
from spirkit.runtime.image import Image
from spirkit.strategies.images import BufferImages
from spirkit.strategies.plan import ArgumentPlan, Part, Plan
from spirkit.strategies.strategy import Strategy

Binder = Callable[[Any], Sequence[Any]]
"""From a checked argument to its device arguments."""


class Variant:
    def __init__(
        self,
        context: cl.Context,
        kernel: cl.Kernel,
        plan: Plan,
        strategy: Strategy,
        shared: list[cl.Buffer],
    ) -> None:
        self.context, self.kernel, self.plan, self.strategy = context, kernel, plan, strategy
        self.layout = strategy.images if isinstance(strategy.images, BufferImages) else None
        self.shared = shared
        self.binders = [self._binder(argument) for argument in plan.arguments]
        self.lock = threading.Lock()
        """A kernel object holds its arguments from their setting to the enqueue."""

    def _binder(self, plan: ArgumentPlan) -> Binder:
        type = plan.argument.ir_type
        if image_type(type):
            return lambda image: [self._image_part(image, part) for part in plan.parts]
        if type is sampler:
            return cache(lambda state: [self._sampler_part(state, part) for part in plan.parts])
        if isinstance(type, Opaque) and plan.parts == ("value",):
            return lambda given: [driver_object(type, given)]
        if isinstance(type, Opaque) and (meaning := type.meaning):
            return lambda given: self.strategy.bind(meaning, given)
        return lambda value: (value,)

    def _sampler_part(self, state: Sampler, part: Part) -> Any:
        if part == "value":
            return driver_sampler(self.context, state)
        return struct.pack("=I", self.strategy.samplers.pack(state))

    def _image_part(self, image: Image | cl.Image, part: Part) -> Any:
        if not isinstance(image, Image):
            return image
        if part in ("value", "texels"):
            return image._memory(self.layout)
        type, format, sizes = image._description
        fields = dict(zip(type.extents, sizes, strict=True), format=format.packed)
        names = (part,) if isinstance(part, str) else part
        return struct.pack(f"={len(names)}I", *(fields.get(name, 1) for name in names))

    def enqueue(
        self,
        queue: cl.CommandQueue,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...] | None,
        global_offset: tuple[int, ...] | None,
        arguments: Sequence[Any],
        wait_for: Sequence[cl.Event],
    ) -> cl.Event:
        if self.plan.lanes > 1:
            asked = (global_size, global_offset or ())
            arguments = [
                *arguments,
                *(
                    struct.pack("4N", *(*each, fill, fill, fill, fill)[:4])
                    for each, fill in zip(asked, (1, 0), strict=True)
                ),
            ]
            global_size, local_size, global_offset = widened(global_size, self.plan.lanes)
        with self.lock:
            for index, argument in enumerate(arguments):
                self.kernel.set_arg(index, argument)
            return cl.enqueue_nd_range_kernel(
                queue, self.kernel, global_size, local_size, global_offset, wait_for
            )
