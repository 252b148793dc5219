"""Vulkan's images and samplers as OpenCL's. An image has one level, so every level is that one."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from operator import and_
from typing import Any

from opaque_types import IMAGE_TYPES
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling, traits
from spirkit.ir import types as t
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction, Parameter, Value
from spirkit.passes.rewrite import rewrite

_IGNORED = {"Lod", "Grad", "MinLod", "SignExtend", "ZeroExtend", "Nontemporal", "VolatileTexel"}
_IGNORED |= {"MakeTexelAvailable", "MakeTexelVisible", "NonPrivateTexel"}


class Images:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.handles: dict[Value, list[Value]] = {}
        """What stands for each variable and each value read from one: one argument, or two."""

    def receive(self, aliases: list[Instruction]) -> list[Parameter]:
        (variable,) = aliases
        held = variable.type.children[0]
        if held is t.sampler:
            parameters = [Parameter(held, variable.name)]
        else:
            parameters = [Parameter(_opencl_image(variable), variable.name)]
            parameters += [
                Parameter(t.sampler, variable.name and f"{variable.name}_sampler")
            ] * t.is_sampled_image(held)
        self.handles[variable] = [*parameters]
        return parameters

    def convert(self) -> None:
        rewrite(self.unit, self._rule)

    def _rule(self, b: Builder, old: Instruction) -> Expr | None:
        handles = [each for operand in old.operands for each in self.handles.get(operand, ())]
        if not handles:
            if old.op in traits.IMAGE_OPERATIONS:
                raise UnsupportedError("a shader's image has to come straight from its variable")
            return None
        if old.op in ("Load", "SampledImage", "Image"):
            self.handles[old] = handles[:1] if old.op == "Image" else handles
            return None  # It dies with its last user.
        image, *sampler = map(b, handles)
        if old.op in ("ImageQuerySize", "ImageQuerySizeLod"):
            return b.image_size(image).to(old.type)
        if old.op in ("ImageQueryLevels", "ImageQuerySamples"):
            return b.constant(old.type, 1)
        if old.op not in ("ImageSampleExplicitLod", "ImageFetch", "ImageRead", "ImageWrite"):
            raise UnsupportedError(f"OpenCL has nothing like {spelling(old.op)}")
        size = b.image_size(image)
        at = b.vector(*list(b(old.operands[1]))[: size.type.lanes])
        offset = _offset(b, old, size.type.lanes)
        if old.op == "ImageSampleExplicitLod":
            at = at if offset is None else at + offset.to(t.f32) / size.to(t.f32)
            return _read(b, image, at, old.type, sampler[0])
        at = at if offset is None else at + offset
        # Shaders count on what Vulkan devices do outside an image: read zero, and drop writes.
        inside = reduce(and_, (x.unsigned < extent for x, extent in zip(at, size, strict=True)))
        if old.op != "ImageWrite":
            safe = b.vector(
                *(b.clamp(x, 0, extent - 1) for x, extent in zip(at, size, strict=True))
            )
            return b.select(inside, _read(b, image, safe, old.type), 0)
        texel = list(b(old.operands[2]))
        with b.if_(inside):
            b.write_image(image, at, b.vector(*texel, *[0, 0, 0, 1][len(texel) :]))
        return b.undef(t.void)


def _opencl_image(variable: Instruction) -> t.Type:
    held = variable.type.children[0]
    kind = t.image_type(held.children[0] if t.is_sampled_image(held) else held)
    if kind is None or kind.name not in IMAGE_TYPES or kind.multisampled:
        raise UnsupportedError(
            f"OpenCL has nothing like {variable.name!r}, which is {held}", variable.origin
        )
    ops = {use.op for load in variable.uses for use in load.uses}
    writes = "ImageWrite" in ops or ("NonReadable",) in variable.decorations
    access = ("read_write" if "ImageRead" in ops else "write_only") if writes else "read_only"
    return t.opaque(replace(kind, depth=False, access=access))


def _offset(b: Builder, access: Instruction, axes: int) -> Expr | None:
    """The image operand Offset or ConstOffset, with zero for the layer."""
    flags: Any = next((o for o in access.operands if isinstance(o, frozenset)), frozenset())
    if unknown := flags - _IGNORED - {"Offset", "ConstOffset"}:
        raise UnsupportedError(
            f"OpenCL has nothing like the image operand {', '.join(sorted(unknown))}"
        )
    if not flags & {"Offset", "ConstOffset"}:
        return None
    position = access.operands.index(flags) + 1 + ("Lod" in flags) + 2 * ("Grad" in flags)
    return b.vector(*[*b(access.operands[position]), 0, 0][:axes])


def _read(b: Builder, image: Expr, at: Expr, type: t.Type, sampler: Expr | None = None) -> Expr:
    colour = b.read_image(image, at, sampler, t.f32 if t.is_float(type) else t.i32)
    return (colour if type.lanes == 4 else b.vector(*list(colour)[: type.lanes])).to(type)
