"""A kernel built for one device, one strategy and one combination of formats and samplers."""

from __future__ import annotations

import struct
import threading
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from spirkit.engine.code import Code
from spirkit.engine.findings import Wordings, unbounded
from spirkit.errors import Error
from spirkit.ir.types import Opaque, Pointer, sampler
from spirkit.passes.checks import Checks
from spirkit.plan.plan import (
    PITCHES,
    SPARE_LOCAL_BYTES,
    Bound,
    BufferSize,
    Descriptor,
    DeviceArgument,
    Field,
    Given,
    GlobalOffset,
    GlobalSize,
    LevelFilter,
    Part,
    Plan,
    Report,
    SamplerBits,
    Shadow,
    ShadowSize,
    Texels,
)
from spirkit.runtime.device.adapter import SVMPointer, bytes_setter
from spirkit.runtime.device.description import answers_of
from spirkit.runtime.device.failures import Status, coded
from spirkit.runtime.images.image import Image
from spirkit.runtime.images.storage import buffer_of
from spirkit.runtime.launching import reports
from spirkit.runtime.launching.arguments import driver_object, size_in_bytes
from spirkit.runtime.launching.geometry import Geometry, Groups, for_device
from spirkit.runtime.launching.packing import pack_sizes
from spirkit.runtime.launching.samplers import DriverSamplers
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.hooks.samplers import as_bytes
from spirkit.strategies.software.levels import filter_of
from spirkit.strategies.strategy import Strategy, parts_of


class Variant:
    is_as_written = False
    """Whether the driver built the user's OpenCL C itself."""
    wordings: Wordings | None = None
    """Those of its findings, if it is checked."""

    def __init__(
        self,
        context: cl.Context,
        kernel: cl.Kernel,
        code: Code,
        plan: Plan,
        strategy: Strategy,
        groups: Groups,
    ) -> None:
        self.context, self.kernel, self.plan, self.strategy = context, kernel, plan, strategy
        self.code = code
        self.groups, self.address_bits = groups, answers_of(context.devices[0])["address_bits"]
        self.layout = strategy.images if isinstance(strategy.images, BufferImages) else None
        self.set_bytes = bytes_setter(kernel)
        self.lock = threading.Lock()
        """A kernel object holds its arguments from their setting to the enqueue."""
        self.fixed: object = None
        """The fixed arguments, of some binder, that the kernel object holds."""
        self._asked: Geometry | None = None
        self._launched: Geometry | None = None
        """The latest sizes that a user gave, and the launch that they became."""

    def set(self, index: int, value: Any) -> None:
        if isinstance(value, bytes):
            self.set_bytes(index, value)
        else:
            self.kernel.set_arg(index, value)

    def check_local_memory(self, asked: int) -> None:
        """Some drivers end the process where it does not fit."""
        if (lacking := asked - self.groups.local_room) > 0:
            raise coded(Error, Status.OUT_OF_RESOURCES)(
                f"kernel {self.plan.kernel!r} needs {lacking:,} more bytes of local memory "
                "than the device has"
            )

    def launch_for(self, asked: Geometry) -> Geometry:
        if asked is not self._asked or self._launched is None:
            self._asked = None
            self._launched = for_device(asked, self.plan.launch, self.groups)
            sizes = {
                GlobalSize: [*asked.global_size, 1, 1, 1][:4],
                GlobalOffset: [*(asked.global_offset or ()), 0, 0, 0, 0][:4],
            }
            for index, each in enumerate(self.plan.device_arguments):
                if type(each) in sizes:
                    self.set_bytes(index, pack_sizes(sizes[type(each)], self.address_bits))
            self._asked = asked
        return self._launched


class Binder:
    """Follows a variant's plan for images of given sizes. It keeps no user's memory alive."""

    def __init__(self, variant: Variant, values: Sequence[Any]) -> None:
        self.variant, self.samplers = variant, DriverSamplers(variant.context)
        self.locals = [i for i, value in enumerate(values) if isinstance(value, cl.LocalMemory)]
        self.fixed: list[tuple[int, Any]] = []
        """Device arguments that are the same at each launch, by their index."""
        self.images: list[tuple[int, int, int]] = []
        """A device argument's index, the position of the user's image, and which buffer of that."""
        # Each of these pairs a device argument's index with the position of the user's argument.
        self.numbers: list[tuple[int, int]] = []
        self.objects: list[tuple[int, int]] = []
        self.sizes: list[tuple[int, int]] = []
        self.bounds: list[tuple[int, int]] = []
        self.others: list[tuple[int, int]] = []
        for index, each in enumerate(variant.plan.device_arguments):
            if each.source is not None:
                self._sort(index, each, values[each.source])

    def _sort(self, index: int, argument: DeviceArgument, value: Any) -> None:
        match argument:
            case Texels(source, buffer):
                self.images.append((index, source, buffer))
            case Field(_, name):
                self.fixed.append((index, _fields(value, [name])))
            case Descriptor(_, names):
                self.fixed.append((index, _fields(value, names)))
            case SamplerBits():
                self.fixed.append((index, as_bytes(self.variant.strategy.samplers, value)))
            case LevelFilter():
                self.fixed.append((index, struct.pack("=4f", *filter_of(value))))
            case BufferSize(source):
                self.sizes.append((index, source))
            case Bound(source):
                self.bounds.append((index, source))
            case Part(source, number=0):  # The strategy gives all parts at once.
                self.others.append((index, source))
            case Given(source):
                self._sort_given(index, source, value)

    def _sort_given(self, index: int, source: int, value: Any) -> None:
        type = self.variant.plan.arguments[source].argument.ir_type
        if isinstance(value, Image):
            self.images.append((index, source, 0))
        elif type is sampler:
            self.fixed.append((index, self.samplers.make(value)))
        elif isinstance(type, Pointer) or isinstance(value, cl.Image):
            self.objects.append((index, source))
        elif isinstance(type, Opaque):
            self.others.append((index, source))
        else:
            self.numbers.append((index, source))

    def enqueue(
        self,
        queue: cl.CommandQueue,
        sizes: Geometry,
        given: Sequence[Any],
        values: Sequence[Any],
        wait_for: Sequence[cl.Event] | None,
    ) -> cl.Event:
        """`given` are the user's arguments, and `values` those in the driver's form."""
        variant, kernel = self.variant, self.variant.kernel
        if self.locals:
            variant.check_local_memory(sum(values[source].size for source in self.locals))
        memories = [
            (index, values[source].memory_in(variant.layout, buffer))
            for index, source, buffer in self.images
        ]
        with variant.lock:
            if variant.fixed is not self.fixed:
                variant.fixed = None
                for index, value in self.fixed:
                    variant.set(index, value)
                variant.fixed = self.fixed
            for index, memory in memories:
                kernel.set_arg(index, memory)
            for index, source in self.numbers:
                variant.set_bytes(index, values[source])
            for index, source in self.objects:
                kernel.set_arg(index, values[source])
            for index, source in self.sizes:
                length = size_in_bytes(given[source])
                variant.set_bytes(index, pack_sizes([length], variant.address_bits))
            for first, source in self.others:
                for index, value in enumerate(self._bind(first, source, values[source]), first):
                    variant.set(index, value)
            report = self._set_for_checks(given) if variant.wordings else None
            size, local, offset = variant.launch_for(sizes)
            event = cl.enqueue_nd_range_kernel(queue, kernel, size, local, offset, wait_for)
            if self.samplers.made:
                self.samplers.note_launch(event)
        if report is not None and variant.wordings:
            reports.read_after(event, queue, report, variant.wordings)
        return event

    def _set_for_checks(self, given: Sequence[Any]) -> cl.Buffer | None:
        """Returns the buffer for the report."""
        variant, plan, report = self.variant, self.variant.plan, None
        for index, source in self.bounds:
            bound = size_in_bytes(given[source])
            if isinstance(given[source], SVMPointer) and not bound:
                reports.remark(unbounded(plan.kernel, plan.arguments[source].argument.name))
                bound = 2**variant.address_bits - 1
            variant.set_bytes(index, pack_sizes([bound], variant.address_bits))
        taken = SPARE_LOCAL_BYTES + sum(given[source].size for source in self.locals)
        room = max(variant.groups.local_room - taken, 4)
        for index, each in plan.made_from(None):
            match each, plan.checks:
                case Report(), Checks(report_bytes=size):
                    variant.set(index, report := buffer_of(variant.context, bytes(size)))
                case Shadow(), _:
                    variant.check_local_memory(taken - SPARE_LOCAL_BYTES + room)
                    variant.set(index, cl.LocalMemory(room))
                case ShadowSize(), _:
                    variant.set(index, pack_sizes([room], variant.address_bits))
        return report

    def _bind(self, index: int, source: int, given: Any) -> Sequence[Any]:
        plan = self.variant.plan
        type = plan.arguments[source].argument.ir_type
        assert isinstance(type, Opaque)
        if isinstance(plan.device_arguments[index], Given) or type.meaning is None:
            return [driver_object(type, given)]
        return parts_of(self.variant.strategy, type.meaning, given, len(plan.made_from(source)))


def _fields(image: Image, names: Sequence[str]) -> bytes:
    """The image's fields as bytes. An extent that the image lacks is 1."""
    type, format, sizes = image.description
    known = dict(zip(type.extents, sizes, strict=True), format=format.packed, levels=image.levels)
    known |= zip(PITCHES, sizes, strict=False)
    return struct.pack(f"={len(names)}I", *(known.get(name, 1) for name in names))
