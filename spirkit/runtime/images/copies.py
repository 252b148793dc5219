"""Copies and fills regions of surfaces on the device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyopencl as cl

from spirkit.runtime.images.rearranging import move, pack, unpack
from spirkit.runtime.images.surfaces import START, Events, Surface, Triple, rectangles


def copy(
    queue: cl.CommandQueue,
    source: Surface,
    source_origin: Triple,
    target: Surface,
    target_origin: Triple,
    region: Triple,
    wait_for: Events = None,
) -> list[cl.Event]:
    """Copies a region. Returns the events of its commands, which run one after the other."""
    if _has_own_upload(source) or _has_own_upload(target):
        block = Surface.allocate(queue.context, source.texel, region)
        take = unpack if _has_own_upload(source) else copy
        put = pack if _has_own_upload(target) else copy
        taken = take(queue, source, source_origin, block, START, region, wait_for)
        return taken + put(queue, block, START, target, target_origin, region, taken[-1:])
    if source.layout or target.layout:
        return move(queue, source, source_origin, target, target_origin, region, wait_for)
    if source.is_contiguous(region) and target.is_contiguous(region):
        offsets = {"src_offset": source.at(source_origin), "dst_offset": target.at(target_origin)}
        commands: list[dict[str, Any]] = [{"byte_count": source.span(region), **offsets}]
    else:
        commands = [
            {
                "src_origin": corners[0],
                "dst_origin": corners[1],
                "region": extent,
                "src_pitches": pitches[0],
                "dst_pitches": pitches[1],
            }
            for corners, extent, pitches in rectangles(
                source, source_origin, target, target_origin, region
            )
        ]
    events: list[cl.Event] = []
    for each in commands:
        after = events[-1:] or wait_for
        events.append(cl.enqueue_copy(queue, target.memory, source.memory, wait_for=after, **each))
    return events


def fill(
    queue: cl.CommandQueue,
    target: Surface,
    origin: Triple,
    region: Triple,
    texel: bytes,
    wait_for: Events = None,
) -> list[cl.Event]:
    start, size = target.at(origin), len(texel) * math.prod(region)
    if len(texel).bit_count() > 1:  # A pattern's size has to be a power of two.
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        memory = cl.Buffer(queue.context, flags, hostbuf=texel * math.prod(region))
        block = Surface.tight(memory, len(texel), region)
        return copy(queue, block, START, target, origin, region, wait_for)
    if target.is_contiguous(region) and start % len(texel) == 0:
        pattern = np.frombuffer(texel, np.uint8)
        return [cl.enqueue_fill_buffer(queue, target.memory, pattern, start, size, wait_for)]
    block = Surface.allocate(queue.context, len(texel), region)
    filled = fill(queue, block, START, region, texel, wait_for)
    return filled + copy(queue, block, START, target, origin, region, filled)


def _has_own_upload(surface: Surface) -> bool:
    return surface.layout is not None and surface.layout.images.overrides("upload", "download")
