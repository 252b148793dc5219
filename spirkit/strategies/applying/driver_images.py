"""Makes up for what a driver's own images get wrong, where it samples them itself."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from opaque_types import Format, Sampler
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.errors import UnsupportedError
from spirkit.ir import Builder, Expr, f32, i32
from spirkit.ir.signature import Argument
from spirkit.ir.types import image_kind, image_type, is_float
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction
from spirkit.passes.rewrite import rewrite_function
from spirkit.strategies.applying.mistakes import Bound, sampler_of
from spirkit.strategies.applying.uses import accesses_by_instruction
from spirkit.strategies.software import texels


def check_format(format: Format, target: Target) -> None:
    is_one_half = format.channel_type == "HALF_FLOAT" and format.elements == 1
    if is_one_half and Workaround.NO_IMAGES_OF_ONE_HALF in target.workarounds:
        raise UnsupportedError(f"the driver of {target.name} gets its own images of {format} wrong")


def worth_binding(
    arguments: Iterable[Argument], known: Mapping[Any, Format | Sampler], target: Target
) -> dict[Any, Format | Sampler]:
    """The formats and samplers that `mend_reads` needs, and no more, since each costs a build."""
    images = filter(None, (image_type(each.ir_type) for each in arguments))
    has_layers = Workaround.ROUND_LAYERS in target.workarounds and any(m.arrayed for m in images)
    return {
        index: each
        for index, each in known.items()
        if (_lacks_alpha(each, target) if isinstance(each, Format) else has_layers)
    }


def mend_reads(unit: Unit, kernel: Function, bound: Bound, target: Target) -> set[Workaround]:
    """Returns the workarounds that the kernel's reads needed."""
    accesses, met = accesses_by_instruction(kernel), set()

    def rule(b: Builder, old: Instruction) -> Expr | None:
        access = accesses.get(old)
        if access is None or old.op not in ("ImageRead", "ImageSampleExplicitLod"):
            return None
        format, state = bound.get(access.image), sampler_of(access, bound)
        if state and Workaround.ROUND_LAYERS in target.workarounds:
            operands = tuple(old.operands)
            _round_layer(b(kernel.parameters[access.image]), old, state)
            if tuple(old.operands) != operands:
                met.add(Workaround.ROUND_LAYERS)
        if not isinstance(format, Format) or not _lacks_alpha(format, target) or old.type.lanes < 4:
            return None
        met.add(Workaround.FILL_IN_ALPHA)
        colour = b(b.place(old.copy(old.operands)))
        return texels.fill_missing(b.constant(i32, format.packed), colour)

    rewrite_function(unit, kernel, rule)
    return met


def _lacks_alpha(format: Format, target: Target) -> bool:
    return Workaround.FILL_IN_ALPHA in target.workarounds and format.order.read_as[3] == "1"


def _round_layer(image: Expr, sample: Instruction, state: Sampler) -> None:
    """Rounds the layer of a read, so that the driver gets a whole number in its own units."""
    b, kind = image.builder, image_kind(image.type)
    pair, coordinate, *options = sample.operands
    if kind.arrayed and is_float(coordinate.type):
        lanes, layers = list(b(coordinate)), b.image_size(image)[kind.dimensions].to(f32)
        layer = b.math("rint", b.clamp(lanes[kind.dimensions], 0, layers - 1))
        lanes[kind.dimensions] = layer / layers if state.normalized else layer
        sample.set_operands([pair, b.vector(*lanes).value, *options])
