"""Copies between rows and a plugin's layout, by a kernel that is made from the layout."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Any

import pyopencl as cl

from spirkit.engine.movers import GROUP, Side, Texel, move_code
from spirkit.runtime.device import adapter, driver
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.images.surfaces import START, Surface, Triple


def move(
    queue: cl.CommandQueue, level: Surface, origin: Triple, block: Surface, to_layout: bool
) -> cl.Event:
    """Copies between a block of rows and a region of that size in a level that is laid out."""
    assert level.layout
    (images, format, axes, _), region = level.layout, block.sizes
    texel = format.type.dtype.itemsize, format.elements
    kernel = cl.Kernel(*_mover(queue.context, queue.device, texel, (images, axes), to_layout))
    laid = level, (*origin, *level.sizes)
    rows = block, (*START, block.row_pitch, block.slice_pitch, 0)
    arguments: list[Any] = []
    for surface, place in (rows, laid) if to_layout else (laid, rows):
        buffers, offsets = zip(*surface.buffers, strict=True)
        facts = [*place, region[0], *offsets]  # As engine/movers.py lists them.
        facts += [0] * (16 - len(facts))
        arguments += [struct.pack("=16Q", *facts), *buffers]
    for index, each in enumerate(arguments):
        (adapter.bytes_setter(kernel) if isinstance(each, bytes) else kernel.set_arg)(index, each)
    group = min(GROUP, queue.device.max_work_group_size)
    size = (-(-region[0] // group) * group, *region[1:])
    return cl.enqueue_nd_range_kernel(queue, kernel, size, (group, 1, 1))


@lru_cache(maxsize=64)
def _mover(
    context: cl.Context, device: cl.Device, texel: Texel, laid: Side, to_layout: bool
) -> tuple[adapter.DriverProgram, str]:
    code = move_code(describe_device(device), texel, laid, to_layout)
    return driver.build(context, device, code), code.kernel
