"""Asks Linux for huge pages behind the large buffers of a CPU device.

Faults on small pages take longer than a simple kernel does to fill a new image.
"""

from __future__ import annotations

import ctypes
import mmap
import sys
from typing import Any

import numpy as np
import pyopencl as cl

from spirkit.plan.tuning import HUGE_PAGES_FROM
from spirkit.runtime.device.targets import device_target


def gains_from_huge_pages(context: cl.Context, size: int) -> bool:
    holds_one = size >= HUGE_PAGES_FROM and sys.platform == "linux"
    return holds_one and all(device_target(each).gains_from_lowering for each in context.devices)


def on_huge_pages(context: cl.Context, size: int) -> cl.Buffer:
    """Mapping tells where the buffer lies, and the advice has to come before its first use."""
    buffer, queue = cl.Buffer(context, cl.mem_flags.READ_WRITE, size), cl.CommandQueue(context)
    enqueue_map: Any = cl.enqueue_map_buffer  # Its stub is wrong.
    mapped, _ = enqueue_map(queue, buffer, cl.map_flags.WRITE, 0, (size,), np.uint8)
    skipped = -mapped.ctypes.data % mmap.PAGESIZE
    start, length = mapped.ctypes.data + skipped, (size - skipped) & -mmap.PAGESIZE
    ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_HUGEPAGE)
    mapped.base.release(queue).wait()
    return buffer
