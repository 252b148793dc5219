"""Vulkan's images and samplers as OpenCL's."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from itertools import islice
from operator import and_
from typing import Any

from opaque_types import IMAGE_TYPES
from spirkit.analysis.pointers import final_uses
from spirkit.conversion.features import is_mipmapped
from spirkit.conversion.levels import FOR_ONE_LEVEL
from spirkit.conversion.vulkan.interface import descriptor_type, names_of
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling, traits
from spirkit.ir import types as t
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction, Parameter, Value, null
from spirkit.passes.rewrite import rewrite

_WITH_VALUES = {"Lod": 1, "Grad": 2, "ConstOffset": 1, "Offset": 1, "ConstOffsets": 1, "MinLod": 1}
"""The image operands that count, in their order, each with its number of values."""
_IGNORED = {"SignExtend", "ZeroExtend", "Nontemporal", "VolatileTexel"}
_IGNORED |= {"MakeTexelAvailable", "MakeTexelVisible", "NonPrivateTexel"}


class Images:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.handles: dict[Value, list[Value]] = {}
        """What stands for each variable and each value read from one: one argument, or two."""
        self.arrays: dict[Value, list[list[Parameter]]] = {}
        """The same for each element of an array of them."""
        self.texels: dict[Value, tuple[Value, Value]] = {}
        """For a pointer to a texel, its image and its position."""

    def receive(self, aliases: list[Instruction]) -> list[Parameter]:
        (variable,) = aliases
        held = descriptor_type(variable)
        types = {"": held if held is t.sampler else _opencl_image(variable)}
        types |= {"_sampler": t.sampler} if t.is_sampled_image(held) else {}
        elements = [
            [Parameter(type, name and name + suffix) for suffix, type in types.items()]
            for name in names_of(aliases)
        ]
        if held is variable.type.children[0]:
            self.handles[variable] = [*elements[0]]
        else:
            self.arrays[variable] = elements
        return [each for element in elements for each in element]

    def convert(self) -> None:
        rewrite(self.unit, self._rule)

    def _rule(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op in traits.ACCESS_CHAINS and old.operands[0] in self.arrays:
            choices = zip(*self.arrays[old.operands[0]], strict=True)
            self.handles[old] = [b.pick([*map(b, e)], b(old.operands[1])).value for e in choices]
            return None
        if old.op in traits.ATOMICS and old.operands[0] in self.texels:
            return _atomic(b, old, *map(b, self.texels[old.operands[0]]))
        handles = [each for operand in old.operands for each in self.handles.get(operand, ())]
        if not handles:
            if old.op in traits.IMAGE_OPERATIONS:
                raise UnsupportedError("a shader's image has to come straight from its variable")
            return None
        if old.op in ("Load", "SampledImage", "Image"):
            self.handles[old] = handles[:1] if old.op == "Image" else handles
            return None  # It dies with its last user.
        image, *sampler = map(b, handles)
        if old.op == "ImageTexelPointer":
            self.texels[old] = image.value, old.operands[1]
            return None
        if old.op in ("ImageQuerySize", "ImageQuerySizeLod"):
            return b.image_size(image, *(b(each).to(t.i32) for each in old.operands[1:])).to(
                old.type
            )
        if old.op == "ImageQueryLevels":
            return b.op(old.op, old.type, image)
        if old.op == "ImageQuerySamples":
            return b.constant(old.type, 1)
        if old.op not in (*traits.IMAGE_READS, "ImageWrite"):
            raise UnsupportedError(f"OpenCL has nothing like {spelling(old.op)}")
        axes, options = t.image_kind(image.type).axes, _options(b, old)
        at = b.vector(*list(b(old.operands[1]))[:axes])
        offsets = [*options.get("Offset", ()), *options.get("ConstOffset", ())]
        offset = b.vector(*[*offsets[0], 0, 0][:axes]) if offsets else None
        if old.op == "ImageSampleExplicitLod":
            return _sample(b, old, image, sampler[0], at, offset, options)
        if old.op == "ImageGather":
            return _gather(b, old, image, sampler[0], at, offset, options)
        level = next((each for each in options.get("Lod", ()) if each.known != 0), None)
        size = b.image_size(image, 0 if level is None else level)
        at = at if offset is None else at + offset
        # Shaders count on what Vulkan devices do outside an image: read zero, and drop writes.
        inside = _is_inside(at, size)
        if old.op != "ImageWrite":
            safe = b.vector(
                *(b.clamp(x, 0, extent - 1) for x, extent in zip(at, size, strict=True))
            )
            return b.select(
                inside, _as_result(b.read_image(image, safe, None, _scalar(old), level), old), 0
            )
        texel = list(b(old.operands[2]))
        with b.if_(inside):
            b.write_image(image, at, b.vector(*texel, *[0, 0, 0, 1][len(texel) :]), level)
        return b.undef(t.void)


def _opencl_image(variable: Instruction) -> t.Type:
    held = descriptor_type(variable)
    kind = t.image_type(held.children[0] if t.is_sampled_image(held) else held)
    if kind is None or kind.name not in IMAGE_TYPES or kind.multisampled:
        raise UnsupportedError(
            f"OpenCL has nothing like {variable.name!r}, which is {held}", variable.origin
        )
    ops = {each.op for load in final_uses(variable) for each in (load, *load.uses)}
    reads = ops & {"ImageRead", "ImageTexelPointer"}
    writes = ops & {"ImageWrite", "ImageTexelPointer"} or ("NonReadable",) in variable.decorations
    access = ("read_write" if reads else "write_only") if writes else "read_only"
    return t.opaque(replace(kind, depth=False, access=access))


def _options(b: Builder, access: Instruction) -> dict[str, list[Expr]]:
    flags: Any = next((o for o in access.operands if isinstance(o, frozenset)), frozenset())
    if unknown := flags - _IGNORED - _WITH_VALUES.keys():
        raise UnsupportedError(
            f"OpenCL has nothing like the image operand {', '.join(sorted(unknown))}"
        )
    values = map(b, access.operands[access.operands.index(flags) + 1 :] if flags else ())
    return {name: [*islice(values, n)] for name, n in _WITH_VALUES.items() if name in flags}


def _sample(
    b: Builder,
    old: Instruction,
    image: Expr,
    sampler: Expr,
    at: Expr,
    offset: Expr | None,
    options: dict[str, list[Expr]],
) -> Expr:
    if offset is not None:
        at += offset.to(t.f32) / b.image_size(image).to(t.f32)
    first, *second = options.get("Lod") or options["Grad"]
    colour = b.read_image(image, at, sampler, _scalar(old), (first, second[0]) if second else first)
    assert isinstance(colour.value, Instruction)
    if (offset is not None or "MinLod" in options) and is_mipmapped(colour.value):
        colour.value.decorations = (FOR_ONE_LEVEL,)
    return _as_result(colour, old)


def _gather(
    b: Builder,
    old: Instruction,
    image: Expr,
    sampler: Expr,
    at: Expr,
    offset: Expr | None,
    options: dict[str, list[Expr]],
) -> Expr:
    """It stays a gather, without offsets, which only a strategy that samples in software has."""
    pair = b.op("SampledImage", t.sampled(image.type), image, sampler)
    size, type = b.image_size(image).to(t.f32), t.vector(_scalar(old), 4)

    def moved(steps: Expr | None) -> Expr:
        lanes = list(at)
        for axis, step in enumerate(list(steps)[:2] if steps is not None else ()):
            # To the middle of the four texels, where no rounding can choose others.
            first = b.math("floor", at[axis] * size[axis] - 0.5)
            lanes[axis] = (first + (step + 1).to(t.f32)) / size[axis]
        return b.op("ImageGather", type, pair, b.vector(*lanes), old.operands[2])

    if "ConstOffsets" not in options:
        return _as_result(moved(offset), old)
    return _as_result(b.vector(*(moved(options["ConstOffsets"][0][n])[3] for n in range(4))), old)


def _atomic(b: Builder, old: Instruction, image: Expr, at: Expr) -> Expr:
    """In a kernel, a texel's pointer is made of the image itself, and leads to global memory."""
    type = old.operands[0].type.pointee
    if type.bits != 32:
        raise UnsupportedError(f"OpenCL has no image of {type} for an atomic")

    def inside() -> Expr:
        texel = b.op("ImageTexelPointer", t.pointer(type), image, at, b.constant(t.i32, 0))
        return b(b.place(old.copy([texel.value, *old.operands[1:]])))

    return b.either(_is_inside(at, b.image_size(image)), inside, lambda: b(null(old.type)))


def _is_inside(at: Expr, size: Expr) -> Expr:
    return reduce(and_, (x.unsigned < extent for x, extent in zip(at, size, strict=True)))


def _scalar(read: Instruction) -> t.Type:
    return t.f32 if t.is_float(read.type) else t.i32


def _as_result(colour: Expr, read: Instruction) -> Expr:
    type = read.type
    return (colour if type.lanes == 4 else colour.builder.vector(*list(colour)[: type.lanes])).to(
        type
    )
