"""Copies to and from a plugin's layout: by a kernel made from it, or by its own upload."""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl

from opaque_types.reference import Array
from spirkit.engine.movers import GROUP, Side, Texel, move_code
from spirkit.runtime.device import adapter, driver
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.failures import Status
from spirkit.runtime.images.surfaces import Events, Laid, Surface, Triple
from spirkit.strategies.layouts import transfers

_Stretch = tuple[cl.Buffer, int, int]
"""A buffer, an offset in it and a size."""


def move(
    queue: cl.CommandQueue,
    source: Surface,
    source_origin: Triple,
    target: Surface,
    target_origin: Triple,
    region: Triple,
    wait_for: Events,
) -> list[cl.Event]:
    laid = source.layout or target.layout
    assert laid
    sides = [each.layout and (each.layout.images, each.layout.axes) for each in (source, target)]
    texel = laid.format.type.dtype.itemsize, laid.format.elements
    kernel = cl.Kernel(*_mover(queue.context, queue.device, texel, *sides))
    arguments: list[Any] = []
    for surface, origin in ((source, source_origin), (target, target_origin)):
        steps = surface.sizes if surface.layout else (surface.row_pitch, surface.slice_pitch, 0)
        buffers, offsets = zip(*surface.buffers, strict=True)
        facts = [*origin, *steps, region[0], *offsets]  # As engine/movers.py lists them.
        facts += [0] * (16 - len(facts))
        arguments += [struct.pack("=16Q", *facts), *buffers]
    for index, each in enumerate(arguments):
        (adapter.bytes_setter(kernel) if isinstance(each, bytes) else kernel.set_arg)(index, each)
    group = min(GROUP, queue.device.max_work_group_size)
    size = (-(-region[0] // group) * group, *region[1:])
    return [cl.enqueue_nd_range_kernel(queue, kernel, size, (group, 1, 1), None, wait_for)]


@lru_cache(maxsize=64)
def _mover(
    context: cl.Context, device: cl.Device, texel: Texel, source: Side, target: Side
) -> tuple[adapter.DriverProgram, str]:
    code = move_code(describe_device(device), texel, source, target)
    return driver.build(context, device, code), code.kernel


def unpack(
    queue: cl.CommandQueue,
    source: Surface,
    origin: Triple,
    block: Surface,
    _: Triple,
    region: Triple,
    wait_for: Events,
) -> list[cl.Event]:
    """Copies a region, by the layout's `download`, into a block of rows of the same size."""

    def compute(*buffers: Array) -> list[Array]:
        return [np.ascontiguousarray(_texels(source, buffers)[_slices(origin, region)])]

    return _on_the_host(queue, stretches(source), stretches(block), compute, wait_for)


def pack(
    queue: cl.CommandQueue,
    block: Surface,
    _: Triple,
    target: Surface,
    origin: Triple,
    region: Triple,
    wait_for: Events,
) -> list[cl.Event]:
    """Copies a block of rows, by the layout's `upload`, into a region of the same size."""
    laid = _laid(target)
    kept = [] if region == target.sizes else stretches(target)

    def compute(rows: Array, *buffers: Array) -> list[Array]:
        texels = part = rows.view(laid.format.type.dtype).reshape(*region[::-1], -1)
        if buffers:
            texels = _texels(target, buffers)
            texels[_slices(origin, region)] = part
        own_axes = texels.shape[3 - laid.axes :]
        return transfers.uploaded(laid.images, texels.reshape(own_axes), laid.format)

    return _on_the_host(queue, [*stretches(block), *kept], stretches(target), compute, wait_for)


def stretches(surface: Surface) -> list[_Stretch]:
    """All the bytes of a surface that is laid out or has no padding."""
    laid = surface.layout
    sizes = (
        transfers.rooms(laid.images, surface.sizes[: laid.axes], laid.format)
        if laid
        else [surface.span(surface.sizes)]
    )
    return [(*place, size) for place, size in zip(surface.buffers, sizes, strict=True)]


def _laid(surface: Surface) -> Laid:
    assert surface.layout
    return surface.layout


def _texels(surface: Surface, buffers: Sequence[Array]) -> Array:
    """The surface's texels by slice, row, column and element."""
    images, format, axes, _ = _laid(surface)
    return transfers.downloaded(images, buffers, surface.sizes[:axes], format).reshape(
        *surface.sizes[::-1], -1
    )


def _slices(origin: Triple, region: Triple) -> tuple[slice, ...]:
    x, y, z = (slice(start, start + size) for start, size in zip(origin, region, strict=True))
    return z, y, x


def _on_the_host(
    queue: cl.CommandQueue,
    inputs: Sequence[_Stretch],
    outputs: Sequence[_Stretch],
    compute: Callable[..., Sequence[Array]],
    wait_for: Events,
) -> list[cl.Event]:
    """Computes in a thread, since the caller may be the one who has to end what this waits for."""
    read, written = ([np.empty(size, np.uint8) for *_, size in each] for each in (inputs, outputs))
    computed = cl.UserEvent(queue.context)
    events: list[cl.Event] = []

    def enqueue(target: Any, source: Any, *more: cl.Event, **offset: int) -> None:
        after = [*more, *(events[-1:] or wait_for or ())]
        events.append(
            cl.enqueue_copy(queue, target, source, wait_for=after, is_blocking=False, **offset)
        )

    for array, (buffer, offset, size) in zip(read, inputs, strict=True):
        if size:
            enqueue(array, buffer, src_offset=offset)
    has_read = events[-1]
    for array, (buffer, offset, size) in zip(written, outputs, strict=True):
        if size:
            enqueue(buffer, array, computed, dst_offset=offset)

    def run(*kept: cl.Event) -> None:
        status = int(Status.OUT_OF_RESOURCES)
        try:
            has_read.wait()
            for array, result in zip(written, compute(*read), strict=True):
                array[:] = result.reshape(-1).view(np.uint8)
            status = cl.command_execution_status.COMPLETE
        finally:
            computed.set_status(status)
        kept[-1].wait()  # Until then the arrays have to stay, and dropping an event would block.

    # The layer counts the references to the last event as the host's, so the thread holds none.
    last = cl.enqueue_marker(queue, events[-1:])
    queue.flush()
    threading.Thread(target=run, args=(*events,), daemon=True).start()
    return [*events, last]
