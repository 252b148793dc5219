"""A kernel built for one device, one strategy and one combination of formats and samplers."""

from __future__ import annotations

import struct
import threading
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from spirkit.errors import Error
from spirkit.ir.types import Opaque, Pointer, Type, sampler
from spirkit.runtime.adapter import bytes_setter
from spirkit.runtime.arguments import driver_object, driver_sampler
from spirkit.runtime.geometry import Geometry, Groups, for_device
from spirkit.runtime.image import Image
from spirkit.runtime.packing import pack_sizes
from spirkit.strategies.images import BufferImages
from spirkit.strategies.plan import Part, Plan
from spirkit.strategies.strategy import Strategy


class Variant:
    def __init__(
        self,
        context: cl.Context,
        device: cl.Device,
        kernel: cl.Kernel,
        plan: Plan,
        strategy: Strategy,
        shared: list[cl.Buffer],
        groups: Groups,
        local_room: int,
    ) -> None:
        self.context, self.kernel, self.plan, self.strategy = context, kernel, plan, strategy
        self.shared, self.groups, self.address_bits = shared, groups, device.address_bits
        self.set_bytes = bytes_setter(kernel)
        self.local_room = local_room
        """The bytes of local memory that are left for arguments."""
        self.layout = strategy.images if isinstance(strategy.images, BufferImages) else None
        self.lock = threading.Lock()
        """A kernel object holds its arguments from their setting to the enqueue."""
        self.binder: Binder | None = None
        """The one whose fixed arguments the kernel object holds."""
        self.asked: Geometry | None = None
        self.launched: Geometry | None = None
        """The latest sizes that a user gave, and the launch that they became."""

    def set(self, index: int, value: Any) -> None:
        (self.set_bytes if isinstance(value, bytes) else self.kernel.set_arg)(index, value)

    def check_local_memory(self, asked: int) -> None:
        """Some drivers end the process where it does not fit."""
        if asked > self.local_room:
            raise Error(
                f"kernel {self.plan.kernel!r} needs {asked - self.local_room:,} more bytes of local "
                "memory than the device has"
            )

    def launch_for(self, asked: Geometry) -> Geometry:
        if asked is not self.asked or self.launched is None:
            self.asked = None
            self.launched = for_device(asked, self.groups, self.plan.lanes)
            if self.plan.lanes > 1:
                size = [*asked.global_size, 1, 1, 1][:4]
                offset = [*(asked.global_offset or ()), 0, 0, 0, 0][:4]
                for index, sizes in enumerate((size, offset), self.kernel.num_args - 2):
                    self.set(index, pack_sizes(sizes, self.address_bits))
            self.asked = asked
        return self.launched


class Binder:
    """Follows a variant's plan for images of given sizes. It keeps no user's memory alive."""

    def __init__(self, variant: Variant, values: Sequence[Any]) -> None:
        self.variant = variant
        self.fixed: list[tuple[int, Any]] = []
        """Device arguments that are the same at each launch, by their index."""
        self.images: list[tuple[int, int]] = []
        self.numbers: list[tuple[int, int]] = []
        self.objects: list[tuple[int, int]] = []
        self.others: list[tuple[int, int]] = []
        """Each is the index of a device argument, and that of the user's argument for it."""
        self.locals = [i for i, value in enumerate(values) if isinstance(value, cl.LocalMemory)]
        index = 0
        for source, plan in enumerate(variant.plan.arguments):
            for part in plan.parts:
                self._sort(index, source, plan.argument.ir_type, part, values[source])
                index += 1
        for source, _ in enumerate(variant.plan.sized, len(variant.plan.arguments)):
            self.numbers.append((index, source))
            index += 1
        self.fixed += enumerate(variant.shared, index)

    def _sort(self, index: int, source: int, type: Type, part: Part, value: Any) -> None:
        if isinstance(value, Image) and part in ("value", "texels"):
            self.images.append((index, source))
        elif isinstance(value, Image):
            kind, format, sizes = value._description
            fields = dict(zip(kind.extents, sizes, strict=True), format=format.packed)
            names = (part,) if isinstance(part, str) else part
            self.fixed.append(
                (index, struct.pack(f"={len(names)}I", *(fields.get(n, 1) for n in names)))
            )
        elif type is sampler and part == "value":
            self.fixed.append((index, driver_sampler(self.variant.context, value)))
        elif type is sampler:
            self.fixed.append(
                (index, struct.pack("=I", self.variant.strategy.samplers.pack(value)))
            )
        elif isinstance(type, Pointer) or isinstance(value, cl.Image):
            self.objects.append((index, source))
        elif not isinstance(type, Opaque):
            self.numbers.append((index, source))
        elif part in ("value", "part0"):
            self.others.append((index, source))

    def enqueue(
        self,
        queue: cl.CommandQueue,
        sizes: Geometry,
        values: Sequence[Any],
        wait_for: Sequence[cl.Event],
    ) -> cl.Event:
        variant = self.variant
        kernel: Any = variant.kernel
        if self.locals:
            variant.check_local_memory(sum(values[source].size for source in self.locals))
        memories = [
            (index, values[source]._memory(variant.layout)) for index, source in self.images
        ]
        with variant.lock:
            if variant.binder is not self:
                variant.binder = None
                for index, value in self.fixed:
                    variant.set(index, value)
                variant.binder = self
            for index, memory in memories:
                kernel.set_arg(index, memory)
            for index, source in self.numbers:
                variant.set_bytes(index, values[source])
            for index, source in self.objects:
                kernel.set_arg(index, values[source])
            for first, source in self.others:
                for index, value in enumerate(self._bind(source, values[source]), first):
                    variant.set(index, value)
            size, local, offset = variant.launch_for(sizes)
            return cl.enqueue_nd_range_kernel(queue, kernel, size, local, offset, wait_for)

    def _bind(self, source: int, given: Any) -> Sequence[Any]:
        plan = self.variant.plan.arguments[source]
        type = plan.argument.ir_type
        assert isinstance(type, Opaque)
        if plan.parts == ("value",) or type.meaning is None:
            return [driver_object(type, given)]
        return self.variant.strategy.bind(type.meaning, given)
