"""How a kernel accesses its images, held against the formats and samplers that it will meet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from opaque_types import Format, Sampler
from spirkit.conversion.target import Target
from spirkit.errors import ArgumentError
from spirkit.ir.types import is_int
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.strategies.plan import Access, Plan

_MASK_POSITIONS = {"ImageRead": 2, "ImageSampleExplicitLod": 2, "ImageWrite": 3}
_COUNTERPARTS = [
    (f"{normalized}_INT{bits}", f"{plain}_INT{bits}")
    for normalized, plain in (("UNORM", "UNSIGNED"), ("SNORM", "SIGNED"))
    for bits in (8, 16)
]
"""Channel types that read the same memory."""
_EXTENSIONS = {"SignExtend", "ZeroExtend"}


def accesses_in(function: Function) -> Iterator[tuple[Instruction, Value, Value | None, bool]]:
    """Each read and write, with its image, its sampler, and whether its colour is integers."""
    for access in function.instructions():
        if access.op == "ImageTexelPointer":
            yield access, access.operands[0], None, is_int(access.type.children[0])
        elif access.op == "ImageGather":  # It never filters.
            yield access, access.operands[0].operands[0], None, is_int(access.type)
        elif access.op in _MASK_POSITIONS:
            paired = defined_by(access.operands[0], "SampledImage")
            image, sampler = paired.operands if paired else (access.operands[0], None)
            colour = access.operands[2] if access.op == "ImageWrite" else access
            yield access, image, sampler, is_int(colour.type)


def find_accesses(kernel: Function) -> tuple[Access, ...]:
    positions: dict[Value | None, int] = {p: index for index, p in enumerate(kernel.parameters)}
    found: dict[Access, None] = {}
    for access, image, sampler, integer in accesses_in(kernel):
        if image in positions:
            source = sampler.data if isinstance(sampler, Constant) else positions.get(sampler)
            is_atomic = access.op == "ImageTexelPointer"
            writes = is_atomic or access.op == "ImageWrite"
            found[Access(positions[image], writes, integer, source, is_atomic)] = None
    return tuple(found)


def check_accesses(plan: Plan, known: Mapping[int, Format | Sampler]) -> None:
    for index, writes, integer, sampler, is_atomic in plan.accesses:
        format = known.get(index)
        if not isinstance(format, Format):
            continue
        image = f"argument {index} ({plan.arguments[index].argument.name!r})"
        if is_atomic and (format.channel_order, format.texel_size, format.type.integer) != (
            "R",
            4,
            integer,
        ):
            kind = "SIGNED_INT32 or UNSIGNED_INT32" if integer else "FLOAT"
            raise ArgumentError(
                f"{image} has atomics, so its format is R with {kind}, not {format}"
            )
        if integer != format.type.integer:
            kind = "integers" if integer else "floats"
            raise ArgumentError(
                f"{image} is {'written' if writes else 'read'} as {kind}, but its format is "
                f"{format}: give the image a format of {kind}, such as {_counterpart(format)}"
            )
        state = known.get(sampler) if isinstance(sampler, int) else sampler
        if integer and isinstance(state, Sampler) and state.filter == "linear":
            raise ArgumentError(
                f"{image} has the integer format {format}, which cannot be read with linear "
                "filtering: use filter='nearest', or a normalized or float format"
            )


def _counterpart(format: Format) -> str:
    """Advice on the format that has floats where this has integers, or the reverse."""
    for pair in _COUNTERPARTS:
        if format.channel_type in pair:
            return _as_keyword(format, pair[pair[0] == format.channel_type])
    dtype, other = ("float32", "FLOAT") if format.type.integer else ("int32", "SIGNED_INT32")
    return f"that of .astype(np.{dtype}), which is {_as_keyword(format, other)}"


def _as_keyword(format: Format, channel_type: str) -> str:
    order = format.channel_order
    goes_with_it = order in ("R", "RG", "RGB") or (order == "BGRA" and channel_type.endswith("8"))
    if not goes_with_it:
        order = "R" if format.elements == 1 else "RGBA"
    return f"format=cl.ImageFormat(cl.channel_order.{order}, cl.channel_type.{channel_type})"


def state_signedness(unit: Unit, signs: Mapping[Value, bool], target: Target) -> None:
    """Tell the driver whether an integer access is signed. Only SPIR-V 1.4 has a way to."""
    for function in unit.functions:
        for access, image, _, integer in accesses_in(function):
            if (
                access.op in _MASK_POSITIONS
                and integer
                and image in signs
                and target.version >= (1, 4)
            ):
                unit.version = max(unit.version, (1, 4))
                position = _MASK_POSITIONS[access.op]
                mask, *rest = access.operands[position:] or [frozenset()]
                mask = mask - _EXTENSIONS | {"SignExtend" if signs[image] else "ZeroExtend"}
                access.set_operands([*access.operands[:position], mask, *rest])
