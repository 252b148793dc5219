"""The table of `--report`, from the events of all launches."""

from __future__ import annotations

import os
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from spirkit.base.text import table
from spirkit.layer import environment
from spirkit.layer.calls import (
    EVERY_CALL,
    Refused,
    asked,
    asked_number,
    handles,
    made,
    read_properties,
    word,
    write_error,
)
from spirkit.layer.shim import below
from spirkit.runtime.launching.variant import Variant

IS_WANTED = bool(os.environ.get(environment.REPORT))
_GATE = EVERY_CALL if IS_WANTED else 0
_PROFILING = int(cl.command_queue_properties.PROFILING_ENABLE)
_QUEUE_PROPERTIES = 0x1093
_Time: Any = cl.profiling_info


@dataclass
class _Row:
    launches: int = 0
    nanoseconds: int = 0


_rows: dict[tuple[str, str, str], _Row] = {}
"""By a kernel's name, its strategy, and how it was widened."""
_running: deque[tuple[_Row, int]] = deque()
_lock = threading.RLock()
_process = os.getpid()


@handles("clCreateCommandQueue", gate=_GATE)
def create_queue(context: int, device: int, properties: int, _: int) -> int:
    return made(below.clCreateCommandQueue, context, device, properties | _PROFILING)


@handles("clCreateCommandQueueWithProperties", gate=_GATE)
def create_queue_with_properties(context: int, device: int, address: int, _: int) -> int:
    words = read_properties(address)
    given = dict(zip(words[::2], words[1::2], strict=False))
    given[_QUEUE_PROPERTIES] = given.get(_QUEUE_PROPERTIES, 0) | _PROFILING
    listed = word(*(each for pair in given.items() for each in pair), 0)
    return made(below.clCreateCommandQueueWithProperties, context, device, listed)


def note_launch(variant: Variant, event: int) -> None:
    if IS_WANTED:
        launch = variant.plan.launch
        why = launch.why_narrow.reason if launch.why_narrow else "its strategy does not widen here"
        width = f"{launch.lanes} lanes" if launch.lanes > 1 else f"no: {why}"
        _note((variant.plan.kernel, variant.strategy.name, width), event)


def note_driver_launch(kernel: int, event: int) -> None:
    name = asked(below.clGetKernelInfo, kernel, cl.kernel_info.FUNCTION_NAME).rstrip(b"\0")
    _note((os.fsdecode(name), "-", "no: its program was left to the driver"), event)


def _note(key: tuple[str, str, str], event: int) -> None:
    with _lock:
        row = _rows.setdefault(key, _Row())
        row.launches += 1
        below.clRetainEvent(event)
        _running.append((row, event))
        while _running and _is_over(_running[0][1]):
            _add_time(*_running.popleft())


def _is_over(event: int) -> bool:
    status = asked_number(below.clGetEventInfo, event, cl.event_info.COMMAND_EXECUTION_STATUS)
    return status == 0 or status >> 31 == 1


def _add_time(row: _Row, event: int) -> None:
    with suppress(Refused):  # It failed, or never ended.
        end, start = (
            asked_number(below.clGetEventProfilingInfo, event, each)
            for each in (_Time.END, _Time.START)
        )
        row.nanoseconds += end - start
    below.clReleaseEvent(event)


def print_report() -> None:
    if os.getpid() != _process:  # A forked child has a copy of the rows.
        return
    with _lock:
        while _running:
            _add_time(*_running.popleft())
        ordered = sorted(_rows.items(), key=lambda item: -item[1].nanoseconds)
    rows = [
        (name, strategy, row.launches, f"{row.nanoseconds / 1e6:.3f}", width)
        for (name, strategy, width), row in ordered
    ]
    headings = ("Kernel", "Strategy", "Launches", "Time (ms)", "Widened")
    write_error(table(headings, rows, 200) if rows else "spirkit: no kernel was launched\n")
