"""Copies and fills on the device, for surfaces that lie in rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl

from spirkit.runtime.images.surfaces import Events, Surface, Triple


def copy(
    queue: cl.CommandQueue,
    source: Surface,
    source_origin: Triple,
    target: Surface,
    target_origin: Triple,
    region: Triple,
    wait_for: Events = None,
) -> cl.Event:
    """Copies a region, by commands that run one after the other. Returns the event of the last."""
    for each in _commands(source, source_origin, target, target_origin, region):
        event: cl.Event = cl.enqueue_copy(
            queue, target.memory, source.memory, wait_for=wait_for, **each
        )
        wait_for = [event]
    return event


def _commands(
    source: Surface, source_origin: Triple, target: Surface, target_origin: Triple, region: Triple
) -> Iterator[dict[str, Any]]:
    """The keywords of each `cl.enqueue_copy`."""
    width, height, depth = region[0] * source.texel, *region[1:]
    if source.is_contiguous(region) and target.is_contiguous(region):
        yield {
            "src_offset": source.at(source_origin),
            "dst_offset": target.at(target_origin),
            "byte_count": source.span(region),
        }
    elif not any(each.slice_pitch % each.row_pitch for each in (source, target)):
        yield {
            "src_origin": source.corner(source_origin),
            "dst_origin": target.corner(target_origin),
            "region": (width, height, depth),
            "src_pitches": (source.row_pitch, source.slice_pitch),
            "dst_pitches": (target.row_pitch, target.slice_pitch),
        }
    else:  # OpenCL takes no slice pitch that is not a whole number of rows.
        for z in range(depth):
            yield {
                "src_origin": (source.at(source_origin) + z * source.slice_pitch, 0, 0),
                "dst_origin": (target.at(target_origin) + z * target.slice_pitch, 0, 0),
                "region": (width, height, 1),
                "src_pitches": (source.row_pitch, 0),
                "dst_pitches": (target.row_pitch, 0),
            }


def fill(queue: cl.CommandQueue, block: Surface, texel: bytes) -> None:
    """Fills the whole of a block without padding, and waits for that."""
    pattern, count = np.frombuffer(texel, np.uint8), math.prod(block.sizes)
    if len(texel).bit_count() > 1:  # A pattern's size has to be a power of two.
        cl.enqueue_copy(queue, block.memory, np.tile(pattern, count))
    else:
        cl.enqueue_fill_buffer(queue, block.memory, pattern, 0, len(texel) * count).wait()
