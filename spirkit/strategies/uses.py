"""Holds each image read and write against the format and sampler that it will meet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from opaque_types import Format, Sampler
from spirkit.conversion.target import Target
from spirkit.errors import ArgumentError
from spirkit.ir.types import Type, is_int
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Instruction, Parameter, Value, defined_by

Bound = Mapping[Value, Format | Sampler]
_MASK_POSITIONS = {"ImageRead": 2, "ImageSampleExplicitLod": 2, "ImageWrite": 3}
_EXTENSIONS = {"SignExtend", "ZeroExtend"}


def _accesses(unit: Unit, bound: Bound) -> Iterator[tuple[Instruction, Parameter, Format, Type]]:
    """Each access to a bound image, with the image, its format and the type of the colour."""
    for function in unit.functions:
        for access in function.instructions():
            if access.op in _MASK_POSITIONS:
                paired = defined_by(access.operands[0], "SampledImage")
                image = (paired or access).operands[0]
                colour = access.operands[2] if access.op == "ImageWrite" else access
                if isinstance(format := bound.get(image), Format):
                    yield access, image, format, colour.type


def check_uses(unit: Unit, bound: Bound) -> None:
    for access, image, format, colour in _accesses(unit, bound):
        if is_int(colour) != format.type.integer:
            verb = "written" if access.op == "ImageWrite" else "read"
            kind, example = (
                ("integers", "UNSIGNED_INT8") if is_int(colour) else ("floats", "UNORM_INT8")
            )
            raise ArgumentError(
                f"image {image.name!r} is {verb} as {kind}, but its format is {format}: give the "
                f"image a format of {kind}, as in format=cl.ImageFormat(..., cl.channel_type.{example})"
            )
        if paired := defined_by(access.operands[0], "SampledImage"):
            sampler = paired.operands[1]
            state = sampler.data if isinstance(sampler, Constant) else bound.get(sampler)
            if isinstance(state, Sampler) and state.filter == "linear" and format.type.integer:
                raise ArgumentError(
                    f"image {image.name!r} has the integer format {format}, which cannot be read "
                    "with linear filtering: use filter='nearest', or a normalized or float format"
                )


def state_signedness(unit: Unit, bound: Bound, target: Target) -> None:
    """Tell the driver whether an integer access is signed. Only SPIR-V 1.4 has a way to."""
    for access, _, format, colour in _accesses(unit, bound):
        if is_int(colour) and target.version >= (1, 4):
            unit.version = max(unit.version, (1, 4))
            position = _MASK_POSITIONS[access.op]
            mask, *rest = access.operands[position:] or [frozenset()]
            extension = "SignExtend" if format.type.kind == "signed" else "ZeroExtend"
            access.set_operands(
                [*access.operands[:position], mask - _EXTENSIONS | {extension}, *rest]
            )
