"""One kernel of a program: checks a launch, and builds a variant when it meets a new kind."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from spirkit.errors import ArgumentError, Error
from spirkit.ir.signature import Signature
from spirkit.ir.types import Pointer, image_type, sampler
from spirkit.runtime.arguments import converter, format_of, is_array
from spirkit.runtime.choice import choose, is_in_place
from spirkit.runtime.compiler import Compiler
from spirkit.runtime.geometry import Geometry, geometry
from spirkit.runtime.image import Image, context_of
from spirkit.runtime.variant import Binder

_PLAIN = (tuple, type(None))
_MOST_BINDERS = 1024


class _Queue(NamedTuple):
    queue: Any
    device: Any
    in_order: bool
    largest_group: int
    binders: dict[Any, Binder]
    """The device's, by all that a launch's images and samplers decide."""


_Checked = tuple[_Queue, Geometry, list[Any], list[cl.Event]]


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
        self._binders: dict[cl.Device, dict[Any, Binder]] = {}
        # Launches repeat, so what was found out about the latest queue and sizes is kept.
        self._queue = _Queue(object(), None, True, 0, {})
        self._sizes: tuple[Any, Geometry | None] = (None, None)

    def __call__(
        self,
        queue: cl.CommandQueue,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        *args: Any,
        global_offset: Sequence[int] | None = None,
        wait_for: Sequence[cl.Event] | None = None,
    ) -> cl.Event:
        on, sizes, values, events = self._checked(
            queue, global_size, local_size, args, global_offset, wait_for
        )
        binder = self._binder(on, values)
        if not self._pointers:
            return self._launch(on, binder, sizes, args, values, events)
        arrays = [args[index] for index in self._pointers if is_array(args[index])]
        events += [event for array in arrays for event in array.events]
        event = self._launch(on, binder, sizes, args, values, events)
        for array in arrays:
            array.add_event(event)
        return event

    def _checked(
        self,
        queue: cl.CommandQueue,
        global_size: Any,
        local_size: Any,
        args: Sequence[Any],
        global_offset: Any = None,
        wait_for: Any = None,
    ) -> _Checked:
        try:
            on = self._queue
            if queue is not on.queue:
                on = self._queue = self._inspect(queue)
            sizes = self._geometry(global_size, local_size, global_offset)
            return on, sizes, self._convert(args), [] if wait_for is None else _events(wait_for)
        except ArgumentError as error:
            raise ArgumentError(f"kernel {self.signature.name!r}: {error}") from None

    def _geometry(self, *given: Any) -> Geometry:
        latest, sizes = self._sizes
        size, local, offset = given
        is_plain = (
            size.__class__ is tuple and local.__class__ in _PLAIN and offset.__class__ in _PLAIN
        )
        if not is_plain or sizes is None or given != latest:
            sizes = geometry(size, local, offset, self.signature.local_size)
            self._sizes = (given if is_plain else None, sizes)
        return sizes

    def _inspect(self, queue: cl.CommandQueue) -> _Queue:
        if context_of(queue) != self._compiler.context:
            raise ArgumentError("the queue belongs to another context than the program")
        unordered = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        return _Queue(
            queue,
            queue.device,
            not unordered,
            queue.device.max_work_group_size,
            self._binders.setdefault(queue.device, {}),
        )

    def _convert(self, args: Sequence[Any]) -> list[Any]:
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

    def _binder(self, on: _Queue, values: list[Any]) -> Binder:
        images = [values[index] for index, _ in self._images]
        kinds = [each._kind if isinstance(each, Image) else format_of(each) for each in images]
        in_place = len(set(map(id, images))) < len(images) and is_in_place(self.signature, values)
        key = (in_place, *kinds, *map(values.__getitem__, self._samplers))
        binder = on.binders.get(key)
        if binder is None:
            if len(on.binders) > _MOST_BINDERS:
                on.binders.clear()  # They are only shortcuts: the compiler keeps what it built.
            variant = choose(self._compiler, self.signature, on.device, values).variant
            binder = on.binders[key] = Binder(variant, values)
        return binder

    def _launch(
        self,
        on: _Queue,
        binder: Binder,
        sizes: Geometry,
        args: Sequence[Any],
        values: list[Any],
        events: list[cl.Event],
    ) -> cl.Event:
        queue, name = on.queue, self.signature.name
        images = [(values[i], writes) for i, writes in self._images if isinstance(values[i], Image)]
        locks = [image._lock for image, _ in images]
        locks.sort(key=id)  # One order for every thread, so that no two wait for each other.
        for lock in locks:
            lock.acquire()
        try:
            for image, writes in images:
                events += image._uses.before(queue, on.in_order, writes)
            if sizes.local_size and math.prod(sizes.local_size) > on.largest_group:
                raise Error(
                    f"kernel {name!r}: local_size {sizes.local_size} is above "
                    f"the device's limit of {on.largest_group} work-items"
                )
            if 0 in sizes.global_size:
                return cl.enqueue_marker(queue, events)
            event = binder.enqueue(queue, sizes, args, values, events)
            for image, writes in images:
                image._uses.add(event, queue, name, writes)
            return event
        except ArgumentError as error:
            raise ArgumentError(f"kernel {name!r}: an argument {error}") from None
        except cl.Error as error:
            raise Error(f"kernel {name!r}: the driver refused the launch: {error}") from None
        finally:
            for lock in locks:
                lock.release()

    def __repr__(self) -> str:
        return f"<spirkit kernel {self.signature}>"


def _events(wait_for: Any) -> list[cl.Event]:
    events = [*wait_for] if isinstance(wait_for, Iterable) else [wait_for]
    if not all(isinstance(event, cl.Event) for event in events):
        raise ArgumentError("wait_for takes a sequence of cl.Event")
    return events
