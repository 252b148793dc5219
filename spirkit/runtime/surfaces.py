"""Texels in a buffer, and the copies and fills of their regions on the device."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from spirkit.ir import Builder, Expr, ModuleBuilder, i8, i64, pointer, vector
from spirkit.runtime import adapter, driver
from spirkit.strategies.images import BufferImages

Triple = tuple[int, int, int]
"""Along x, y and z. The layers of a 1D array count as rows."""
Events = Sequence[cl.Event] | None
START = (0, 0, 0)
_GROUP = 32
"""Always the same, since PoCL builds a kernel again for each."""


class Surface(NamedTuple):
    memory: Any
    """A `cl.Buffer`, or for the layer an address in the host."""
    texel: int
    """In bytes, as are the pitches and the offset."""
    sizes: Triple
    row_pitch: int
    slice_pitch: int
    offset: int = 0
    layout: BufferImages | None = None
    """Where texels lie, if not in rows. It overrides the pitches."""

    @classmethod
    def tight(cls, memory: Any, texel: int, sizes: Triple, offset: int = 0) -> Surface:
        return cls(memory, texel, sizes, sizes[0] * texel, sizes[0] * sizes[1] * texel, offset)

    @classmethod
    def allocate(cls, context: cl.Context, texel: int, sizes: Triple, flags: int = 0) -> Surface:
        size = texel * math.prod(sizes)
        return cls.tight(cl.Buffer(context, cl.mem_flags.READ_WRITE | flags, size), texel, sizes)

    def at(self, position: Sequence[int]) -> int:
        x, y, z = position
        return self.offset + x * self.texel + y * self.row_pitch + z * self.slice_pitch

    def span(self, region: Triple) -> int:
        """The bytes from the region's first to its last."""
        return self.at((region[0], region[1] - 1, region[2] - 1)) - self.offset

    def is_contiguous(self, region: Triple) -> bool:
        return not self.layout and self.span(region) == self.texel * math.prod(region)

    def corner(self, position: Sequence[int]) -> Triple:
        """A position as the commands on rectangles take it."""
        return self.offset + position[0] * self.texel, position[1], position[2]


class Rectangle(NamedTuple):
    """What one of OpenCL's commands on rectangles is given."""

    corners: tuple[Triple, Triple]
    region: Triple
    pitches: tuple[tuple[int, int], tuple[int, int]]


def rectangles(
    one: Surface, one_origin: Triple, other: Surface, other_origin: Triple, region: Triple
) -> list[Rectangle]:
    """One, unless a slice is no whole number of rows, which those commands do not take."""
    ends, width = ((one, one_origin), (other, other_origin)), region[0] * one.texel
    if not any(each.slice_pitch % each.row_pitch for each, _ in ends):
        corners = one.corner(one_origin), other.corner(other_origin)
        pitches = (one.row_pitch, one.slice_pitch), (other.row_pitch, other.slice_pitch)
        return [Rectangle(corners, (width, *region[1:]), pitches)]

    def of_slice(z: int) -> Rectangle:
        first, second = ((each.at((x, y, start + z)), 0, 0) for each, (x, y, start) in ends)
        pitches = (one.row_pitch, 0), (other.row_pitch, 0)
        return Rectangle((first, second), (width, region[1], 1), pitches)

    return [*map(of_slice, range(region[2]))]


def copy(
    queue: cl.CommandQueue,
    source: Surface,
    source_origin: Triple,
    target: Surface,
    target_origin: Triple,
    region: Triple,
    wait_for: Events = None,
) -> list[cl.Event]:
    """The commands, each of which waits for the one before."""
    if source.layout or target.layout:
        return [_move(queue, (source, source_origin), (target, target_origin), region, wait_for)]
    if source.is_contiguous(region) and target.is_contiguous(region):
        offsets = {"src_offset": source.at(source_origin), "dst_offset": target.at(target_origin)}
        commands: list[dict[str, Any]] = [{"byte_count": source.span(region), **offsets}]
    else:
        commands = [
            dict(zip(("src_origin", "dst_origin"), corners, strict=True), region=extent)
            | dict(zip(("src_pitches", "dst_pitches"), pitches, strict=True))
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


def _move(
    queue: cl.CommandQueue,
    source: tuple[Surface, Triple],
    target: tuple[Surface, Triple],
    region: Triple,
    wait_for: Events,
) -> cl.Event:
    layouts = source[0].layout, target[0].layout
    program, name = _mover(queue.context, queue.device, source[0].texel, layouts)
    kernel = cl.Kernel(program, name)
    set_bytes = adapter.bytes_setter(kernel)
    for first, (surface, origin) in ((0, source), (2, target)):
        steps = surface.sizes[:2] if surface.layout else (surface.row_pitch, surface.slice_pitch)
        kernel.set_arg(first, surface.memory)
        set_bytes(first + 1, struct.pack("=8Q", *origin, *steps, surface.offset, region[0], 0))
    group = min(_GROUP, queue.device.max_work_group_size)
    size = (-(-region[0] // group) * group, *region[1:])
    return cl.enqueue_nd_range_kernel(queue, kernel, size, (group, 1, 1), None, wait_for)


@lru_cache(maxsize=32)
def _mover(
    context: cl.Context, device: cl.Device, texel: int, layouts: tuple[BufferImages | None, ...]
) -> tuple[adapter.DriverProgram, str]:
    """A kernel that finds each texel by the layout's own rule."""

    def place(b: Builder, facts: Expr, layout: BufferImages | None) -> Expr:
        *origin, first_step, second_step, offset, _, _ = facts.unsigned
        x, y, z = (start + b.global_id(axis).unsigned for axis, start in enumerate(origin))
        if layout is None:
            return offset + x * texel + y * first_step + z * second_step
        index: Expr = layout.locate((first_step, second_step, None), (x, y, z))
        return index * texel

    module, memory, facts = (
        ModuleBuilder(address_bits=device.address_bits, index_bits=64),
        pointer(i8),
        vector(i64, 8),
    )
    with module.kernel("move", src=memory, a=facts, dst=memory, b=facts) as (
        b,
        src,
        of_src,
        dst,
        of_dst,
    ):
        with b.if_(b.global_id(0) >= of_src[6]):
            b.return_()
        start, end = place(b, of_src, layouts[0]), place(b, of_dst, layouts[1])
        for index, byte in enumerate([src[start + index] for index in range(texel)]):
            dst[end + index] = byte
    code = driver.generate(module.finish(), "source", device)
    return driver.build(context, device, code, ()), code.kernel
