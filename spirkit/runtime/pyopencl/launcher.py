"""Launches one kernel of a program with Python's objects, which it checks and keeps in order."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from spirkit.errors import ArgumentError, Error
from spirkit.ir.signature import Signature
from spirkit.ir.types import Pointer
from spirkit.runtime.device.failures import Status, code_of, coded, with_code
from spirkit.runtime.images.image import Image, context_of
from spirkit.runtime.images.pending import PendingUses
from spirkit.runtime.launching.arguments import converter
from spirkit.runtime.launching.choice import Binders
from spirkit.runtime.launching.compiler import Compiler
from spirkit.runtime.launching.geometry import Geometry, check_group_size, geometry
from spirkit.runtime.launching.slices import Slice, is_array
from spirkit.runtime.launching.variant import Binder
from spirkit.runtime.pyopencl.rehearsing import LaunchCheck, check_for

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
    binder: Binder
    locks: list[Any]
    uses: list[tuple[PendingUses, bool]]
    """Of each image, with whether the kernel writes it."""
    apart: tuple[int, ...] | None
    """What the binder counts on, if other pointers could change that."""
    check: LaunchCheck | None


class _Latest(NamedTuple):
    """Launches repeat, mostly with only other numbers and buffers."""

    sizes: tuple[Any, ...]
    """As they were given."""
    opaque: list[tuple[int, Callable[[], Any]]]
    """By position, a way to get each image and sampler."""
    prepared: _Prepared


class Launcher:
    def __init__(self, compiler: Compiler, signature: Signature) -> None:
        self.compiler, self.signature = compiler, signature
        context = compiler.context
        bits = context.devices[0].address_bits
        self._converters = [converter(argument, context, bits) for argument in signature]
        self._binders = binders = Binders(compiler, signature)
        self._images = [(i, signature[i].access != "read_only") for i in binders.images]
        self._pointers = [i for i, a in enumerate(signature) if isinstance(a.ir_type, Pointer)]
        self._opaque = [*binders.images, *binders.samplers]
        self._plain = [pair for pair in enumerate(self._converters) if pair[0] not in self._opaque]
        self._queue = _Queue(object(), None, True, 0)
        self._latest: _Latest | None = None

    def launch(
        self,
        queue: cl.CommandQueue,
        global_size: Any,
        local_size: Any,
        args: Sequence[Any],
        global_offset: Any,
        wait_for: Any,
    ) -> cl.Event:
        given, latest = (global_size, local_size, global_offset), self._latest
        events: list[cl.Event] = []
        if latest and wait_for is None and (values := self._as_before(latest, queue, given, args)):
            prepared = latest.prepared
        else:
            on, sizes, values, events = self.checked(queue, *given[:2], args, given[2], wait_for)
            prepared = self._prepare(on, sizes, values)
            self._remember(given, args, prepared)
        if prepared.check:
            prepared.check(values)
        for index in self._pointers:
            if args[index] is not values[index]:
                return self._launch_on_arrays(prepared, args, values, events)
        return self._launch(prepared, args, values, events)

    def _as_before(
        self, latest: _Latest, queue: Any, given: tuple[Any, ...], args: Sequence[Any]
    ) -> list[Any] | None:
        """The arguments in the driver's form, if what was prepared still holds and all are right."""
        if queue is not latest.prepared.on.queue or len(args) != len(self._converters):
            return None
        try:
            if given != latest.sizes:
                return None
            for index, earlier in latest.opaque:
                if args[index] is not earlier() or args[index] is None:
                    return None
            values = [*args]
            for index, convert in self._plain:
                values[index] = convert(args[index])
        except (Error, ValueError):  # NumPy raises the latter where an array is compared.
            return None
        apart = latest.prepared.apart
        return values if apart is None or apart == self._binders.aliasing.apart(values) else None

    def _remember(self, given: tuple[Any, ...], args: Sequence[Any], prepared: _Prepared) -> None:
        """Unless a size may change in place, or an image is one that cannot be referred to weakly."""
        opaque = {index: args[index] for index in self._opaque}
        if all(isinstance(each, _PLAIN) for each in given) and not any(
            isinstance(each, cl.Image) for each in opaque.values()
        ):
            getters = [(index, _getter(each)) for index, each in opaque.items()]
            self._latest = _Latest(given, getters, prepared)

    def _prepare(self, on: _Queue, sizes: Geometry, values: list[Any]) -> _Prepared:
        try:
            binder = self._binders.find(on.device, values, sizes)
        except ArgumentError as error:
            raise with_code(error, Status.INVALID_KERNEL_ARGS) from error.__cause__
        except Error as error:
            raise with_code(error, Status.BUILD_PROGRAM_FAILURE) from error.__cause__
        if sizes.local_size:
            check_group_size(self.signature.name, sizes.local_size, on.largest_group)
        images = [(values[i], writes) for i, writes in self._images if isinstance(values[i], Image)]
        # One order for every thread, so that no two wait for each other.
        locks = sorted([image.lock for image, _ in images], key=id)
        check = check_for(self.compiler, on.device, binder.variant.plan, values, sizes)
        aliasing = self._binders.aliasing
        apart = aliasing.apart(values) if aliasing.depends_on_pointers(values) else None
        return _Prepared(
            on, sizes, binder, locks, [(image.uses, w) for image, w in images], apart, check
        )

    def _launch_on_arrays(
        self, prepared: _Prepared, args: Sequence[Any], values: list[Any], events: list[cl.Event]
    ) -> cl.Event:
        queue = prepared.on.queue
        arrays = [args[i] for i in self._pointers if is_array(args[i])]
        events += [event for array in arrays for event in array.events]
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
        latest = self._latest
        if latest and all(isinstance(each, _PLAIN) for each in given) and given == latest.sizes:
            return latest.prepared.sizes
        return geometry(given[0], given[1], given[2], self.signature.local_size)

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
        argument = self.signature[index]
        # A converter knows only SPIR-V's type.
        start = rf"(takes|is) {re.escape(str(argument.ir_type))}(?!\w)"
        message = re.sub(f"^{start}", lambda found: f"{found[1]} {argument.type}", str(error))
        return kind(f"{prefix}argument {index} ({argument.name!r}) {message}")

    def _launch(
        self, prepared: _Prepared, args: Sequence[Any], values: list[Any], events: list[cl.Event]
    ) -> cl.Event:
        (queue, _, in_order, _), sizes, binder, locks, images, *_ = prepared
        name = self.signature.name
        for lock in locks:
            lock.acquire()
        try:
            for uses, writes in images:
                events += uses.before(queue, in_order, writes)
            if 0 in sizes.global_size:
                return cl.enqueue_marker(queue, events)
            event: cl.Event = binder.enqueue(queue, sizes, args, values, events or None)
            for uses, writes in images:
                uses.add(event, queue, name, writes)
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
    refused = coded(Error, code_of(error, Status.OUT_OF_RESOURCES))
    return refused(f"kernel {name!r}: the driver refused the launch: {error}")


def _events(wait_for: Any) -> list[cl.Event]:
    events = [*wait_for] if isinstance(wait_for, Iterable) else [wait_for]
    if not all(isinstance(event, cl.Event) for event in events):
        raise ArgumentError("wait_for takes a sequence of cl.Event")
    return events
