"""One kernel of a program: checks a launch, and builds a variant when it meets a new kind."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from opaque_types import Format, Sampler
from spirkit.errors import ArgumentError, Error, UnsupportedError
from spirkit.ir.signature import Signature
from spirkit.ir.types import Pointer, image_type, sampler
from spirkit.runtime.arguments import converter, format_of, is_array
from spirkit.runtime.compiler import Compiler
from spirkit.runtime.geometry import Geometry, geometry
from spirkit.runtime.image import Image, context_of
from spirkit.runtime.pending import Use
from spirkit.runtime.storage import check_driver_has
from spirkit.runtime.variant import Variant
from spirkit.strategies.images import BufferImages
from spirkit.strategies.plan import Bindings
from spirkit.strategies.strategy import Strategy
from spirkit.strategies.uses import check_accesses

_SMALL = 2**31


class _Queue(NamedTuple):
    queue: cl.CommandQueue | None
    device: Any
    in_order: bool


class Kernel:
    """`kernel(queue, global_size, local_size, *args)` launches it, and returns a `cl.Event`."""

    def __init__(self, compiler: Compiler, signature: Signature) -> None:
        self.signature = signature
        self._compiler = compiler
        context = compiler.context
        bits = context.devices[0].address_bits
        self._converters = [converter(argument, context, bits) for argument in signature]
        types = [argument.ir_type for argument in signature]
        self._images = [
            (i, signature[i].access != "read_only") for i, t in enumerate(types) if image_type(t)
        ]
        self._samplers = [index for index, type in enumerate(types) if type is sampler]
        self._pointers = [index for index, type in enumerate(types) if isinstance(type, Pointer)]
        self._variants: dict[Any, Variant] = {}
        self._last = _Queue(None, None, True)
        self._lock = threading.Lock()

    def __call__(
        self,
        queue: cl.CommandQueue,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        *args: Any,
        global_offset: Sequence[int] | None = None,
        wait_for: Sequence[cl.Event] | None = None,
    ) -> cl.Event:
        try:
            on = self._last if queue is self._last.queue else self._inspect(queue)
            sizes = geometry(global_size, local_size, global_offset, self.signature.local_size)
            values = self._check(args)
            events = list(wait_for or ())
            if not all(isinstance(event, cl.Event) for event in events):
                raise ArgumentError("wait_for takes a sequence of cl.Event")
        except ArgumentError as error:
            raise ArgumentError(f"kernel {self.signature.name!r}: {error}") from None
        arrays = [args[index] for index in self._pointers if is_array(args[index])]
        events += [event for array in arrays for event in array.events]
        event = self._launch(on, self._variant(on.device, values), sizes, values, events)
        for array in arrays:
            array.add_event(event)
        return event

    def _inspect(self, queue: cl.CommandQueue) -> _Queue:
        if context_of(queue) != self._compiler.context:
            raise ArgumentError("the queue belongs to another context than the program")
        unordered = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._last = on = _Queue(queue, queue.device, not unordered)
        return on

    def _check(self, args: Sequence[Any]) -> list[Any]:
        if len(args) != len(self._converters):
            raise ArgumentError(
                f"takes {len(self.signature)} arguments, but got {len(args)}: {self.signature}"
            )
        values: list[Any] = []
        try:
            for convert, given in zip(self._converters, args, strict=True):
                values.append(convert(given))
        except Error as error:
            index = len(values)
            raise ArgumentError(
                f"argument {index} ({self.signature[index].name!r}) {error}"
            ) from None
        return values

    def _variant(self, device: cl.Device, values: list[Any]) -> Variant:
        images = [values[index] for index, _ in self._images]
        kinds = [i._description if isinstance(i, Image) else format_of(i) for i in images]
        key = (
            device,
            len(set(map(id, images))) < len(images) and self._in_place(values),
            *kinds,
            *[values[index] for index in self._samplers],
        )
        if (variant := self._variants.get(key)) is None:
            with self._lock:
                if len(self._variants) > 1024:
                    self._variants.clear()  # Only shortcuts: the compiler keeps what it built.
                variant = self._variants[key] = self._choose(device, values)
        return variant

    def _in_place(self, values: list[Any]) -> bool:
        """Whether an image that the kernel writes is also another of its arguments."""
        ids = [id(values[index]) for index, _ in self._images]
        return any(writes and ids.count(id(values[index])) > 1 for index, writes in self._images)

    def _choose(self, device: cl.Device, values: list[Any]) -> Variant:
        """The variant under the first strategy that does not refuse these arguments."""
        images = {index: values[index] for index, _ in self._images}
        formats = {i: m.format if isinstance(m, Image) else format_of(m) for i, m in images.items()}
        known: dict[Any, Format | Sampler] = {**formats, **{i: values[i] for i in self._samplers}}
        signs = {i: f.type.kind == "signed" for i, f in formats.items() if f.type.integer}
        has_driver_image = not all(isinstance(image, Image) for image in images.values())
        refusals = []
        for strategy in self._compiler.strategies(device, has_driver_image):
            bound = known if self._compiler.specialize and strategy.images else {}
            try:
                small = [self._admit(strategy, device, *each) for each in images.items()]
                bindings = Bindings(bound, signs, all(small), True, not self._in_place(values))
                variant = self._compiler.variant(self.signature.name, device, strategy, bindings)
            except UnsupportedError as refusal:
                refusals.append(refusal)
                continue
            with self._compiler.module._explaining(self.signature.name):
                check_accesses(variant.plan, known)
            return variant
        raise refusals[0]

    def _admit(self, strategy: Strategy, device: cl.Device, index: int, image: Any) -> bool:
        """Refuse an image that the strategy cannot store. Returns whether 32 bits can index it."""
        try:
            if not isinstance(strategy.images, BufferImages):
                if isinstance(image, Image):
                    check_driver_has(self._compiler.context, device, image._description)
                return True
            if not isinstance(image, Image):
                raise UnsupportedError("it is a cl.Image; pass a spirkit.Image, or use 'native'")
        except UnsupportedError as error:
            raise UnsupportedError(
                f"kernel {self.signature.name!r}: strategy {strategy.name!r} cannot take argument "
                f"{index} ({self.signature[index].name!r}): {error}"
            ) from None
        _, format, sizes = image._description
        return strategy.images.capacity(sizes) * format.elements < _SMALL

    def _launch(
        self,
        on: _Queue,
        variant: Variant,
        sizes: Geometry,
        values: list[Any],
        events: list[cl.Event],
    ) -> cl.Event:
        queue, name = on.queue, self.signature.name
        assert queue is not None
        images = [(values[i], writes) for i, writes in self._images if isinstance(values[i], Image)]
        # One order for every thread, so that none waits for another that waits for it.
        locks = sorted({image._lock for image, _ in images}, key=id)
        for lock in locks:
            lock.acquire()
        try:
            arguments = [
                a for bind, value in zip(variant.binders, values, strict=True) for a in bind(value)
            ] + variant.shared
            for image, writes in images:
                events += image._uses.before(queue, on.in_order, writes)
            if 0 in sizes.global_size:
                return cl.enqueue_marker(queue, events)
            event = variant.enqueue(queue, *sizes, arguments, events)
            for image, writes in images:
                image._uses.add(Use(event, queue, name, writes))
            return event
        except ArgumentError as error:
            raise ArgumentError(f"kernel {name!r}: an argument {error}") from None
        except cl.Error as error:
            raise Error(f"kernel {name!r}: {_diagnose(error, sizes, on.device)}") from None
        finally:
            for lock in locks:
                lock.release()

    def __repr__(self) -> str:
        return f"<spirkit kernel {self.signature}>"


def _diagnose(error: cl.Error, sizes: Geometry, device: cl.Device) -> str:
    size, local, _ = sizes
    if local and math.prod(local) > device.max_work_group_size:
        return f"local_size {local} is above the device's limit of {device.max_work_group_size} work-items"
    if local and any(whole % part for whole, part in zip(size, local, strict=True)):
        return f"global_size {size} is not a multiple of local_size {local}"
    return f"the driver refused the launch: {error}"
