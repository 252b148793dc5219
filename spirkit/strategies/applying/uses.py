"""How a kernel accesses its images."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from spirkit.conversion.target import Target
from spirkit.ir.types import is_int
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.plan.plan import Access

_MASK_POSITIONS = {"ImageRead": 2, "ImageSampleExplicitLod": 2, "ImageWrite": 3}
_EXTENSIONS = {"SignExtend", "ZeroExtend"}


def _accesses(function: Function) -> Iterator[tuple[Instruction, Value, Value | None, bool]]:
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


def accesses_by_instruction(kernel: Function) -> dict[Instruction, Access]:
    """The accesses to the images that are the kernel's own arguments."""
    positions: dict[Value | None, int] = {p: index for index, p in enumerate(kernel.parameters)}
    found = {}
    for access, image, sampler, integer in _accesses(kernel):
        if image in positions:
            source = sampler.data if isinstance(sampler, Constant) else positions.get(sampler)
            is_atomic = access.op == "ImageTexelPointer"
            writes = is_atomic or access.op == "ImageWrite"
            found[access] = Access(positions[image], writes, integer, source, is_atomic)
    return found


def state_signedness(unit: Unit, signs: Mapping[Value, bool], target: Target) -> None:
    """Tell the driver whether an integer access is signed. Only SPIR-V 1.4 has a way to."""
    for function in unit.functions:
        for access, image, _, integer in _accesses(function):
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
