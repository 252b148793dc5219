"""The events of commands that the driver ran as other commands, or as several."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

import pyopencl as cl

from spirkit.layer.calls import (
    SUCCESS,
    Refused,
    answer,
    check,
    handles,
    read,
    require,
    uint,
    word,
    write,
)
from spirkit.layer.objects import Object
from spirkit.layer.shim import below
from spirkit.runtime.device.failures import Status

CommandType: Any = cl.command_type
_Result = TypeVar("_Result")
_BEGINNINGS = {cl.profiling_info.QUEUED, cl.profiling_info.SUBMIT, cl.profiling_info.START}


class Event(Object):
    """The handle is that of the last command."""

    kind, invalid = "Event", Status.INVALID_EVENT

    def __init__(self, handle: int, command: int, first: cl.Event | None) -> None:
        self.command, self.first = command, first
        super().__init__(handle)


class Steps:
    """The driver's commands for one of the host's. Each waits for the one before."""

    def __init__(self, queue: int, count: int, listed: int, address: int) -> None:
        """The last three are those of every command."""
        require(queue, Status.INVALID_COMMAND_QUEUE)
        require(bool(count) == bool(listed), Status.INVALID_EVENT_WAIT_LIST)
        self._queue, self._waits, self._address = queue, read(listed, count), address
        require(all(self._waits), Status.INVALID_EVENT_WAIT_LIST)
        self._events: list[cl.Event] = []

    def add(self, enqueue: Callable[..., list[cl.Event]], *arguments: object) -> None:
        """Through a function that takes PyOpenCL's queue first, and its wait list last."""
        queue = cl.CommandQueue.from_int_ptr(self._queue)
        try:
            waits = [cl.Event.from_int_ptr(each) for each in self._waits]
        except cl.Error:
            raise Refused(Status.INVALID_EVENT_WAIT_LIST) from None
        self._note(enqueue(queue, *arguments, waits))

    def call(self, enqueue: Callable[..., int], *arguments: object) -> None:
        """Through one of the driver's functions, without its queue and its last three arguments."""
        self.make(lambda *given: check(enqueue(*given)), *arguments)

    def make(self, enqueue: Callable[..., _Result], *arguments: object) -> _Result:
        event, waits = ctypes.c_void_p(), word(*self._waits) or None
        result = enqueue(self._queue, *arguments, len(self._waits), waits, ctypes.byref(event))
        self._note([cl.Event.from_int_ptr(event.value or 0, retain=False)])
        return result

    def _note(self, events: list[cl.Event]) -> None:
        self._events += events
        self._waits = (events[-1].int_ptr,)

    @property
    def last(self) -> int:
        return self._waits[0]

    def finish(self, command: int | None, blocking: int = False) -> int:
        """Gives the host one event for them all. Without a command, it is just the driver's."""
        if blocking:
            self._events[-1].wait()
        if self._address:
            first = self._events[0] if len(self._events) > 1 else None
            below.clRetainEvent(self.last)
            self._events.clear()  # Its reference is not to be counted among the host's.
            if command:
                Event(self.last, command, first)
            write(self._address, word(self.last))
        return SUCCESS


@handles("clGetEventInfo")
def get_event_info(handle: int, name: int, *out: int) -> int | None:
    is_asked = name == cl.event_info.COMMAND_TYPE
    return answer(uint(Event.of(handle).command), *out) if is_asked else None


@handles("clGetEventProfilingInfo")
def get_profiling_info(handle: int, name: int, *out: int) -> int | None:
    first = Event.of(handle).first
    if first is None or name not in _BEGINNINGS:
        return None
    return below.clGetEventProfilingInfo(first.int_ptr, name, *out)
