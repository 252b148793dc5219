"""Rules for the driver's own images."""

from __future__ import annotations

from typing import Any

from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.backends.builtins import IMAGE_SIZES, image_suffix
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope, template
from spirkit.errors import UnsupportedError
from spirkit.ir.types import image_kind, vector
from spirkit.ir.values import Constant, Instruction


def _arguments(
    scope: Scope, image: Operand, coordinate: Operand, flags: Any, values: tuple[Operand, ...]
) -> list[str]:
    """The coordinate, then any level of detail, gradients or sample."""
    if unknown := set(flags) - {"Lod", "Grad", "Sample", "SignExtend", "ZeroExtend", "Nontemporal"}:
        raise UnsupportedError(f"OpenCL C has no image operand {', '.join(sorted(unknown))}")
    axes = image_kind(image.type).axes
    at, type = coordinate.signed, scope.file.signed(vector(coordinate.type.scalar, 4))
    if coordinate.type.lanes == 3:
        at = f"({type})({at}, 0)"
    if coordinate.type.lanes > axes and axes < 3:
        at += ".xy"[: 1 + axes]
    if "Lod" in flags and isinstance(values[0].value, Constant) and values[0].value.data == 0:
        values = values[1:]
    elif "Lod" in flags or "Grad" in flags:
        _use_mipmaps(scope)
    return [at, *(value.signed for value in values)]


def _read(
    scope: Scope,
    read: Instruction,
    source: Operand,
    coordinate: Operand,
    flags: Any = (),
    *values: Operand,
) -> str:
    handles = [source]
    if read.op != "ImageRead":
        assert isinstance(source.value, Instruction)
        handles = [scope.operand(each) for each in source.value.operands]
    arguments = [*map(str, handles), *_arguments(scope, handles[0], coordinate, flags, values)]
    call = f"read_image{image_suffix(read.type, flags)}({', '.join(arguments)})"
    if image_kind(handles[0].type).depth:
        return f"({scope.file.type(read.type)})({call})"
    return scope.from_signed(call, read.type) if image_suffix(read.type, flags) == "i" else call


def _write(
    scope: Scope,
    _: Instruction,
    image: Operand,
    coordinate: Operand,
    colour: Operand,
    flags: Any = (),
    *values: Operand,
) -> str:
    suffix, arguments = (
        image_suffix(colour.type, flags),
        _arguments(scope, image, coordinate, flags, values),
    )
    if len(arguments) > 1:
        scope.file.enable("cl_khr_mipmap_image_writes")
    texel = colour.signed if suffix == "i" else str(colour)
    if image_kind(image.type).depth and colour.type.lanes > 1:
        texel += ".x"
    return f"write_image{suffix}({image}, {', '.join(arguments)}, {texel})"


def _size(scope: Scope, query: Instruction, image: Operand, *level: Operand) -> str:
    sizes = [
        f"get_image_{IMAGE_SIZES[extent]}({image})" for extent in image_kind(image.type).extents
    ]
    if level and not (isinstance(level[0].value, Constant) and level[0].value.data == 0):
        dimensions = image_kind(image.type).dimensions
        sizes[:dimensions] = [f"max({size} >> {level[0]}, 1)" for size in sizes[:dimensions]]
    scalar = scope.file.type(query.type.scalar)
    lanes = [f"({scalar}){size}" for size in [*sizes, "0", "0", "0"][: query.type.lanes]]
    return f"({scope.file.type(query.type)})({', '.join(lanes)})" if len(lanes) > 1 else lanes[0]


def _levels(scope: Scope, _: Instruction, image: Operand) -> str:
    _use_mipmaps(scope)
    return f"get_image_num_mip_levels({image})"


def _use_mipmaps(scope: Scope) -> None:
    scope.file.enable("cl_khr_mipmap_image")
    scope.file.needs_opencl_2 = True


RULES: dict[str, Rule] = {
    "SampledImage": lambda *_: None,  # Its user names both halves.
    "ImageRead": _read,
    "ImageSampleExplicitLod": _read,
    "ImageWrite": _write,
    "ImageQuerySize": _size,
    "ImageQuerySizeLod": _size,
    "ImageQueryOrder": template(f"get_image_channel_order({{0}}) - {FIRST_ORDER_CODE:#x}"),
    "ImageQueryFormat": template(f"get_image_channel_data_type({{0}}) - {FIRST_TYPE_CODE:#x}"),
    "ImageQueryLevels": _levels,
    "ImageQuerySamples": template("get_image_num_samples({0})"),
}
