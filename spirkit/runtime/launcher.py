"""Launches one kernel of a program with Python's objects, which it checks and keeps in order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from spirkit.errors import ArgumentError, Error
from spirkit.ir.signature import Signature
from spirkit.ir.types import Pointer
from spirkit.runtime.arguments import converter
from spirkit.runtime.choice import Binders
from spirkit.runtime.compiler import Compiler
from spirkit.runtime.failures import Status, code_of, coded, with_code
from spirkit.runtime.geometry import Geometry, check_group_size, geometry
from spirkit.runtime.image import Image, context_of
from spirkit.runtime.slices import Slice, is_array
from spirkit.runtime.variant import Binder

_PLAIN = (tuple, type(None))


class _Queue(NamedTuple):
    queue: Any
    device: Any
    in_order: bool
    largest_group: int


_Checked = tuple[_Queue, Geometry, list[Any], list[cl.Event]]


class Launcher:
    def __init__(self, compiler: Compiler, signature: Signature) -> None:
        self.compiler, self.signature = compiler, signature
        context = compiler.context
        bits = context.devices[0].address_bits
        self._converters = [converter(argument, context, bits) for argument in signature]
        self._binders = Binders(compiler, signature)
        self._images = [(i, signature[i].access != "read_only") for i in self._binders.images]
        self._pointers = [i for i, a in enumerate(signature) if isinstance(a.ir_type, Pointer)]
        # Launches repeat, so what was found out about the latest queue and sizes is kept.
        self._queue = _Queue(object(), None, True, 0)
        self._sizes: tuple[Any, Geometry | None] = (None, None)

    def launch(
        self,
        queue: cl.CommandQueue,
        global_size: Any,
        local_size: Any,
        args: Sequence[Any],
        global_offset: Any,
        wait_for: Any,
    ) -> cl.Event:
        on, sizes, values, events = self.checked(
            queue, global_size, local_size, args, global_offset, wait_for
        )
        try:
            binder = self._binders.find(on.device, values, sizes)
        except ArgumentError as error:
            raise with_code(error, Status.INVALID_KERNEL_ARGS) from error.__cause__
        except Error as error:
            raise with_code(error, Status.BUILD_PROGRAM_FAILURE) from error.__cause__
        arrays = [args[i] for i in self._pointers if is_array(args[i])] if self._pointers else ()
        if not arrays:
            return self._launch(on, binder, sizes, args, values, events)
        events += [event for array in arrays for event in array.events]
        copies = self._gather(queue, args, values, events)
        event = self._launch(on, binder, sizes, args, values, events)
        for each, block in copies:
            event = each.scatter(queue, block, [event])
        for array in arrays:
            array.add_event(event)
        return event

    def _gather(
        self, queue: cl.CommandQueue, args: Sequence[Any], values: list[Any], events: list[cl.Event]
    ) -> list[tuple[Slice, cl.Buffer]]:
        """Puts copies in the place of slices. Returns those that the kernel may change."""
        blocks: dict[Any, cl.Buffer] = {}
        written = {}
        for index in self._pointers:
            if isinstance(each := values[index], Slice):
                if each.surface not in blocks:
                    block = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, each.array.nbytes)
                    blocks[each.surface] = block
                    events.append(each.gather(queue, block, events))
                values[index] = blocks[each.surface]
                if self.signature[index].access != "read_only":
                    if any(each.overlaps(args[other]) for other in self._pointers):
                        raise coded(ArgumentError, Status.INVALID_ARG_VALUE)(
                            f"kernel {self.signature.name!r}: argument {index} is a slice that has "
                            "to be copied, and shares memory with another argument: pass a copy"
                        )
                    written[each.surface] = (each, values[index])
        return list(written.values())

    def checked(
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
            named = type(error)(f"kernel {self.signature.name!r}: {error}")
            raise with_code(named, Status.INVALID_VALUE) from None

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
        if context_of(queue) != self.compiler.context:
            raise coded(ArgumentError, Status.INVALID_CONTEXT)(
                "the queue belongs to another context than the program"
            )
        unordered = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        return _Queue(queue, queue.device, not unordered, queue.device.max_work_group_size)

    def _convert(self, args: Sequence[Any]) -> list[Any]:
        if len(args) != len(self._converters):
            raise coded(ArgumentError, Status.INVALID_KERNEL_ARGS)(
                f"takes {len(self.signature)} arguments, but got {len(args)}: {self.signature}"
            )
        values: list[Any] = []
        try:
            for convert, given in zip(self._converters, args, strict=True):
                values.append(convert(given))
        except Error as error:
            raise self._wrong_argument(len(values), error) from None
        return values

    def convert(self, index: int, given: Any) -> Any:
        try:
            return self._converters[index](given)
        except Error as error:
            raise self._wrong_argument(index, error, f"kernel {self.signature.name!r}: ") from None

    def _wrong_argument(self, index: int, error: Error, prefix: str = "") -> ArgumentError:
        kind = coded(ArgumentError, Status.INVALID_ARG_VALUE)
        return kind(f"{prefix}argument {index} ({self.signature[index].name!r}) {error}")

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
            if sizes.local_size:
                check_group_size(name, sizes.local_size, on.largest_group)
            if 0 in sizes.global_size:
                return cl.enqueue_marker(queue, events)
            event: cl.Event = binder.enqueue(queue, sizes, args, values, events)
            for image, writes in images:
                image._uses.add(event, queue, name, writes)
            return event
        except (Error, cl.Error) as error:
            raise _launch_failure(name, error) from None
        finally:
            for lock in locks:
                lock.release()


def _launch_failure(name: str, error: Exception) -> Error:
    if isinstance(error, ArgumentError):
        kind = coded(ArgumentError, Status.INVALID_ARG_VALUE)
        return kind(f"kernel {name!r}: an argument {error}")
    if isinstance(error, Error):
        return with_code(error, Status.OUT_OF_RESOURCES)
    refused = coded(Error, code_of(error, Status.OUT_OF_RESOURCES))
    return refused(f"kernel {name!r}: the driver refused the launch: {error}")


def _events(wait_for: Any) -> list[cl.Event]:
    events = [*wait_for] if isinstance(wait_for, Iterable) else [wait_for]
    if not all(isinstance(event, cl.Event) for event in events):
        raise ArgumentError("wait_for takes a sequence of cl.Event")
    return events
