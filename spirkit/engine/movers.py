"""Kernels that copy a region of texels to or from a layout, one texel for each work-item.

A mover takes the source's facts and buffers, and then the target's. The facts are 16 `ulong`s:

    0 to 2   the region's origin
    3 to 5   the sizes of the level if it is laid out, and else the row pitch, the slice pitch and 0
    6        the region's width, since a launch's is rounded up to whole work-groups
    7 on     the offset in each buffer

Pitches and offsets are in bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from opaque_types import Format, ImageType
from spirkit.backends.opencl_c import UNWRITTEN
from spirkit.codec.listing import LATEST_VERSION
from spirkit.engine.code import Code, generate
from spirkit.engine.device import Device
from spirkit.errors import UnsupportedError
from spirkit.ir import Expr, ModuleBuilder, Type, f32, i8, i32, i64, opaque, pointer, vector
from spirkit.ir.unit import Unit
from spirkit.lowering import STAGES
from spirkit.lowering.job import Job, of_plugin, of_unit, run
from spirkit.passes.cleanup import cleanup
from spirkit.strategies.faults import naming_plugins_lines
from spirkit.strategies.hooks.images import BufferImages, fetch
from spirkit.strategies.hooks.values import ImageValue
from spirkit.strategies.layouts.layout import Layout, Sizes
from spirkit.strategies.software import texels
from spirkit.strategies.strategy import Strategy, build_options_of

GROUP = 32
"""The work-group's width never changes, since PoCL builds a kernel again for each size."""
Side = tuple[BufferImages, int]
"""A layout and the number of axes."""
Texel = tuple[int, int]
"""The bytes of an element, and the number of elements."""

_FACTS = vector(i64, 16)
_ONE_BUFFER = (pointer(i8),)
_AFTER_THE_HOOKS = [of_unit(cleanup), of_plugin("lowered"), *STAGES["tune"], *STAGES["fit"]]
_TRIAL_EXTENT = 16


class _End(NamedTuple):
    """The source or the target, as a work-item sees it."""

    position: Sequence[Expr]
    steps: Sequence[Expr]
    offsets: Sequence[Expr]
    buffers: Sequence[Expr]

    @classmethod
    def of(cls, facts: Expr, *buffers: Expr) -> _End:
        b, numbers = facts.builder, list(facts.unsigned)
        position = [numbers[axis] + b.global_id(axis).unsigned.to(i64) for axis in range(3)]
        return cls(position, numbers[3:6], numbers[7 : 7 + len(buffers)], buffers)

    def in_rows(self, texel_size: int) -> Expr:
        (x, y, z), (row_pitch, slice_pitch, _) = self.position, self.steps
        start = self.offsets[0] + x * texel_size + y * row_pitch + z * slice_pitch
        return self.buffers[0].at(start)


@naming_plugins_lines()
def move_code(device: Device, texel: Texel, laid: Side, to_layout: bool) -> Code:
    """A mover that copies bytes between rows and the layout's places."""
    return generate(_by_places(_module_for(device), texel, laid, to_layout), "source", device)


@naming_plugins_lines()
def transfer_code(
    device: Device, strategy: Strategy, type: ImageType, format: Format, to_layout: bool
) -> Code:
    """A mover between rows and the strategy's layout, which stands for `upload` or `download`."""
    images, module = strategy.images, _module_for(device)
    if not isinstance(images, BufferImages):
        raise UnsupportedError(f"strategy {strategy.name!r} keeps no image in buffers")
    route, target = "il", device.target
    if device.il_version is None:
        route = "source"
        target = replace(target.without(UNWRITTEN), version=LATEST_VERSION, extensions=None)
    module.unit.runs_models = strategy.runs_models(target)
    has_own_upload = images.overrides("upload", "download")
    if has_own_upload:
        _let_upload_refuse(images, type, format)
    if has_own_upload and images.replaces("fetch", "store"):
        unit = _by_hooks(module, images, type, format, to_layout)
    else:
        texel, laid = (format.type.dtype.itemsize, format.elements), (images, type.axes)
        unit = _by_places(module, texel, laid, to_layout)
    run(_AFTER_THE_HOOKS, Job(unit, target, strategy))
    code = generate(unit, route, device).with_options(*build_options_of(strategy, target))
    return code._replace(salt=(strategy.name, strategy.version))


def _let_upload_refuse(images: BufferImages, type: ImageType, format: Format) -> None:
    """`upload` is where a layout refuses a format, for which its places may then be wrong."""
    shape = (*[_TRIAL_EXTENT] * type.axes, format.elements)
    images.upload(np.zeros(shape, format.type.dtype), format)


def _module_for(device: Device) -> ModuleBuilder:
    return ModuleBuilder(address_bits=device.target.address_bits or 64, index_bits=64)


def _mover(
    module: ModuleBuilder,
    sources: Sequence[Type],
    targets: Sequence[Type],
    move: Callable[[_End, _End], None],
) -> Unit:
    """The kernel around `move`, with buffers of these types."""
    parameters: dict[str, Type] = {}
    for name, types in (("src", sources), ("dst", targets)):
        parameters[f"of_{name}"] = _FACTS
        parameters |= {f"{name}{number}": type for number, type in enumerate(types)}
    split = 1 + len(sources)
    with module.kernel("move", **parameters) as (b, *arguments):
        with b.if_(b.global_id(0).to(i64) >= arguments[0][6]):
            b.return_()
        move(_End.of(*arguments[:split]), _End.of(*arguments[split:]))
    return module.finish()


def _copy(starts: Sequence[Expr], ends: Sequence[Expr], size: int) -> None:
    """Copies byte by byte, since a host's rows need not be aligned."""
    pairs = zip(starts, ends, strict=True)
    for end, index, byte in [(end, n, start[n]) for start, end in pairs for n in range(size)]:
        end[index] = byte


# By the layout's places


def _by_places(module: ModuleBuilder, texel: Texel, laid: Side, to_layout: bool) -> Unit:
    source, target = (None, laid) if to_layout else (laid, None)

    def move(start: _End, end: _End) -> None:
        _copy(_elements(start, source, texel), _elements(end, target, texel), texel[0])

    sources, targets = (_ONE_BUFFER * (s[0].buffer_count if s else 1) for s in (source, target))
    return _mover(module, sources, targets, move)


def _elements(end: _End, side: Side | None, texel: Texel) -> list[Expr]:
    """The address of each element of this work-item's texel. Without a side, it lies in rows."""
    size, count = texel
    if side is None:
        first = end.in_rows(size * count)
        return [first.at(number * size) for number in range(count)]
    images, axes = side
    found: dict[int, Expr] = {}
    sizes = Sizes(end.steps[:axes], size, count)
    for plane in images.planes:
        own = images.plane_sizes(sizes, plane)
        start = end.offsets[plane.buffer] + images.plane_start(sizes, plane)
        first = end.buffers[plane.buffer].at(
            start + images.locate(own, end.position[:axes]) * own.texel_size
        )
        found |= {each: first.at(number * size) for number, each in enumerate(plane.held(count))}
    return [found[number] for number in range(count)]


# By the plugin's `store` and `fetch`


def _by_hooks(
    module: ModuleBuilder, images: BufferImages, type: ImageType, format: Format, to_layout: bool
) -> Unit:
    type = replace(type, access="write_only" if to_layout else "read_only")
    handles = [images.handle_type(opaque(type))] * images.buffer_count
    if to_layout:
        return _mover(module, _ONE_BUFFER, handles, partial(_store, images, type, format))
    return _mover(module, handles, _ONE_BUFFER, partial(_fetch, images, type, format))


def _store(images: BufferImages, type: ImageType, format: Format, rows: _End, laid: _End) -> None:
    (image, position), aligned = _texel_of(laid, type, format), _aligned_place(rows)
    _copy([rows.in_rows(format.texel_size)], [aligned.memory], format.texel_size)
    colour = texels.load([aligned], image.format, _scalar(format), keeps_bits=True)
    images.store(image, position, colour)


def _fetch(images: BufferImages, type: ImageType, format: Format, laid: _End, rows: _End) -> None:
    (image, position), aligned = _texel_of(laid, type, format), _aligned_place(rows)
    colour = fetch(images, image, _scalar(format), position)
    texels.store([aligned], image.format, colour, keeps_bits=True)
    _copy([aligned.memory], [rows.in_rows(format.texel_size)], format.texel_size)


def _texel_of(laid: _End, type: ImageType, format: Format) -> tuple[ImageValue, list[Expr]]:
    """The level as the hooks take it, and this work-item's position in it."""
    handle, *more = laid.buffers
    b = handle.builder
    sizes = [each.to(i32).signed for each in laid.steps[: type.axes]]
    code = b.constant(i32, format.packed)
    image = ImageValue(type, handle, code, sizes, b.unit.size_type, more, keeps_bits=True)
    position = [each.to(i32).signed for each in laid.position[: type.axes]]
    return image.skipping(*laid.offsets), position


def _aligned_place(rows: _End) -> texels.Place:
    """Private memory for one texel of any format."""
    memory = rows.buffers[0].builder.variable(vector(i32, 4)).pointing_to(i8)
    return texels.Place(Layout.planes[0], memory, [])


def _scalar(format: Format) -> Type:
    return i32 if format.type.integer else f32
