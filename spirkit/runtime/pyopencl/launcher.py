"""Launches one kernel of a program with Python's objects, which it checks and keeps in order."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from spirkit.errors import ArgumentError, Error
from spirkit.ir.signature import Signature
from spirkit.ir.types import Pointer
from spirkit.runtime.device.description import answers_of
from spirkit.runtime.device.failures import Status, coded, with_code
from spirkit.runtime.images.image import Image, context_of
from spirkit.runtime.images.pending import PendingUses
from spirkit.runtime.launching.arguments import converter
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.launching.geometry import Geometry, check_group_size, geometry
from spirkit.runtime.launching.slices import Slice, is_array
from spirkit.runtime.pyopencl.rehearsing import LaunchCheck, check_for
from spirkit.runtime.trials.choosing import Chooser, Chosen

_PLAIN = (tuple, type(None))


class _Queue(NamedTuple):
    queue: Any
    device: Any
    in_order: bool
    largest_group: int


_Checked = tuple[_Queue, Geometry, list[Any], list[cl.Event]]


class _Prepared(NamedTuple):
    """All that follows from a launch's queue, sizes, images and samplers. It keeps no image alive."""

    on: _Queue
    sizes: Geometry
    chosen: Chosen
    locks: list[Any]
    uses: list[tuple[PendingUses, bool]]
    """The pending uses of each image, with whether the kernel writes it."""
    check: LaunchCheck | None


class _Latest(NamedTuple):
    """What was worked out for the latest launch. The next mostly has only other numbers and buffers."""

    place: object
    """The queue and the sizes, as they were given."""
    opaque: list[tuple[int, Callable[[], Any]]]
    """The position of each image and sampler, with a getter that keeps no image alive."""
    prepared: _Prepared


class Launcher:
    def __init__(self, executable: Executable, signature: Signature) -> None:
        self.executable, self.signature = executable, signature
        context = executable.context
        bits = answers_of(context.devices[0])["address_bits"]
        self._converters = [converter(argument, context, bits) for argument in signature]
        self.chooser = Chooser(executable, signature)
        binders = self.chooser.binders
        self._images = [(i, signature[i].access != "read_only") for i in binders.images]
        self._pointers = [i for i, a in enumerate(signature) if isinstance(a.ir_type, Pointer)]
        self._opaque = [*binders.images, *binders.samplers]
        self._plain = [pair for pair in enumerate(self._converters) if pair[0] not in self._opaque]
        self._queue = _Queue(object(), None, True, 0)
        self._latest: _Latest | None = None
        self._sizes: tuple[object, Geometry] | None = None
        """The sizes of the latest launch, as they were given and as they were read."""

    def launch(
        self,
        queue: cl.CommandQueue,
        global_size: Any,
        local_size: Any,
        args: Sequence[Any],
        global_offset: Any,
        wait_for: Any,
    ) -> cl.Event:
        place, values = (queue, global_size, local_size, global_offset), [*args]
        events: list[cl.Event] = []
        prepared = self._as_before(place, values) if wait_for is None else None
        if prepared is None:
            on, sizes, values, events = self.checked(*place[:3], args, global_offset, wait_for)
            prepared = self._prepare(on, sizes, values, [*events, *self._events_of_arrays(args)])
            if all(isinstance(each, _PLAIN) for each in place[1:]):  # A list may change in place.
                self._keep(place, args, prepared)
        if prepared.check:
            prepared.check(values)
        for index in self._pointers:
            if args[index] is not values[index]:
                return self._launch_on_arrays(prepared, args, values, events)
        return self._launch(prepared, args, values, events)

    def _as_before(self, place: object, values: list[Any]) -> _Prepared | None:
        """What was kept, if this launch has the same place, images, samplers and aliasing.

        It converts the arguments in place, but for images and samplers, which the binder has.
        """
        latest = self._latest
        try:
            if latest is None or place != latest.place or len(values) != len(self._converters):
                return None
            for index, earlier in latest.opaque:
                if values[index] is not earlier() or values[index] is None:
                    return None
            for index, convert in self._plain:
                values[index] = convert(values[index])
            _, placement, contest, changes = latest.prepared.chosen
            if contest and contest.changes != changes:
                return None
            if placement and placement != self.chooser.binders.aliasing.placement(values):
                return None
        except (Error, ValueError):  # NumPy raises the latter where an array is compared.
            return None
        return latest.prepared

    def _keep(self, place: object, args: Sequence[Any], prepared: _Prepared) -> None:
        """Nothing is kept for one of the driver's images, which cannot be referred to weakly."""
        if not any(isinstance(args[index], cl.Image) for index in self._opaque):
            opaque = [(index, _getter(args[index])) for index in self._opaque]
            self._latest = _Latest(place, opaque, prepared)

    def _events_of_arrays(self, args: Sequence[Any]) -> list[cl.Event]:
        return [event for i in self._pointers if is_array(args[i]) for event in args[i].events]

    def _prepare(
        self, on: _Queue, sizes: Geometry, values: list[Any], events: list[cl.Event]
    ) -> _Prepared:
        try:
            chosen = self.chooser.find(on.queue, on.device, values, sizes, events)
        except ArgumentError as error:
            raise with_code(error, Status.INVALID_KERNEL_ARGS) from error.__cause__
        except Error as error:
            raise with_code(error, Status.BUILD_PROGRAM_FAILURE) from error.__cause__
        if sizes.local_size:
            check_group_size(self.signature.name, sizes.local_size, on.largest_group)
        images = [(values[i], writes) for i, writes in self._images if isinstance(values[i], Image)]
        # One order for every thread, so that no two wait for each other.
        locks = sorted([image.lock for image, _ in images], key=id)
        check = check_for(self.executable, on.device, chosen.binder.variant.plan, values, sizes)
        return _Prepared(on, sizes, chosen, locks, [(image.uses, w) for image, w in images], check)

    def _launch_on_arrays(
        self, prepared: _Prepared, args: Sequence[Any], values: list[Any], events: list[cl.Event]
    ) -> cl.Event:
        queue = prepared.on.queue
        arrays = [args[i] for i in self._pointers if is_array(args[i])]
        events += self._events_of_arrays(args)
        copies = self._gather(queue, args, values, events)
        event = self._launch(prepared, args, values, events)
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
        is_plain, latest = all(isinstance(each, _PLAIN) for each in given), self._sizes
        if latest and is_plain and given == latest[0]:
            return latest[1]
        sizes = geometry(given[0], given[1], given[2], self.signature.local_size)
        self._sizes = (given, sizes) if is_plain else None
        return sizes

    def _inspect(self, queue: cl.CommandQueue) -> _Queue:
        if context_of(queue) != self.executable.context:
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
        self, prepared: _Prepared, args: Sequence[Any], values: list[Any], events: list[cl.Event]
    ) -> cl.Event:
        (queue, _, in_order, _), sizes, (binder, _, contest, _), locks, images, _ = prepared
        name = self.signature.name
        for lock in locks:
            lock.acquire()
        try:
            for uses, writes in images:
                events += uses.before(queue, in_order, writes)
            if 0 in sizes.global_size:
                return cl.enqueue_marker(queue, events)
            event = binder.enqueue(queue, sizes, args, values, events or None)
            for uses, writes in images:
                uses.add(event, queue, name, writes)
            if contest:
                contest.note_launch(event)
            return event
        except (Error, cl.Error) as error:
            raise _launch_failure(name, error) from None
        finally:
            for lock in locks:
                lock.release()


def _getter(given: Any) -> Callable[[], Any]:
    return weakref.ref(given) if isinstance(given, Image) else lambda: given


def _launch_failure(name: str, error: Exception) -> Error:
    if isinstance(error, ArgumentError):
        kind = coded(ArgumentError, Status.INVALID_ARG_VALUE)
        return kind(f"kernel {name!r}: an argument {error}")
    if isinstance(error, Error):
        return with_code(error, Status.OUT_OF_RESOURCES)
    # PyOpenCL raises some errors with a message alone.
    refused = coded(Error, getattr(error, "code", Status.OUT_OF_RESOURCES))
    return refused(f"kernel {name!r}: the driver refused the launch: {error}")


def _events(wait_for: Any) -> list[cl.Event]:
    events = [*wait_for] if isinstance(wait_for, Iterable) else [wait_for]
    if not all(isinstance(event, cl.Event) for event in events):
        raise ArgumentError("wait_for takes a sequence of cl.Event")
    return events
