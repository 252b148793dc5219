"""Whether a kernel can be widened, and how its lanes get through each branch. It changes nothing."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from spirkit.analysis.effects import has_effect, only_reads
from spirkit.analysis.groups import FUNCTION_NAMES, builtin_name, builtin_read, use_of_groups
from spirkit.analysis.pointers import root
from spirkit.grammar import spelling, traits
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Value, defined_by
from spirkit.passes.inline import inlined_size
from spirkit.passes.widen.analysis import Analysis, Method
from spirkit.passes.widen.linearize import ANY_LANE
from spirkit.passes.widen.request import Request
from spirkit.passes.widen.shapes import Uniform

_LARGEST_KERNEL = 6000
"""In instructions. Beyond it, the driver's time to build outweighs the gain."""
_HARMLESS_MODES = {"ContractionOff", "VecTypeHint", "LocalSizeHint"}


class Refusal(NamedTuple):
    reason: str
    """A clause about the kernel, such as "it uses local memory"."""
    origin: int | None = None
    """The instruction that it is about, which leads to the source line."""


class Branching(Enum):
    UNIFORM = auto()
    """The lanes cannot disagree."""
    GUARDED = auto()
    """They nearly always agree. Where they do not, the work-item starts again lane by lane."""


class Decision(NamedTuple):
    analysis: Analysis
    branches: dict[Instruction, Branching]
    """For each terminator."""


def refuse_outright(unit: Unit) -> Refusal | None:
    """What shows before the kernel is copied and analysed."""
    if found := use_of_groups(unit):
        return Refusal(*found)
    for mode in unit.kernel.modes:
        if mode not in _HARMLESS_MODES:
            return Refusal(f"it has the execution mode {mode}")
    for each in unit.instructions():
        for name in filter(None, map(builtin_name, each.operands)):
            if name == "GlobalLinearId":
                return Refusal(f"it reads {FUNCTION_NAMES[name]}", each.origin)
            if not builtin_read(each):
                return Refusal(f"it takes the address of the built-in variable {name}", each.origin)
    if inlined_size(unit, lambda _: True) > _LARGEST_KERNEL:
        return Refusal(f"it has more than {_LARGEST_KERNEL} instructions")
    return None


def decide(analysis: Analysis, request: Request) -> Decision | Refusal:
    branches = {}
    for block in analysis.function.blocks:
        *body, terminator = block.body
        for instruction in body:
            if reason := _obstacle(instruction, analysis, request):
                return Refusal(reason, instruction.origin)
        branching = _branching(terminator, analysis)
        if isinstance(branching, Refusal):
            return branching
        branches[terminator] = branching
    return Decision(analysis, branches)


def _branching(terminator: Instruction, analysis: Analysis) -> Branching | Refusal:
    values = (each for each in terminator.operands if isinstance(each, Value))
    if all(isinstance(analysis.shape(each), Uniform) for each in values):
        return Branching.UNIFORM
    if terminator in analysis.erratic:
        reason = "a branch on data leads into the middle of a loop, or chooses between structs"
        return Refusal(reason, terminator.origin)
    return Branching.GUARDED


def _obstacle(instruction: Instruction, analysis: Analysis, request: Request) -> str | None:
    """Why it could not be shared by the lanes, or be repeated when they start again."""
    if instruction.op in traits.STORES:
        target = root(instruction.operands[0])
        if defined_by(target, "Variable") and storage_of(target.type) == "Function":
            differs = analysis.steps[instruction].method is not Method.ONCE or _is_masked(
                instruction, analysis
            )
            return "it keeps private memory that differs from pixel to pixel" if differs else None
        is_texel = instruction.op == "Store" and target in request.outputs
        return None if is_texel else "it stores to a buffer"
    if only_reads(instruction):
        pointers = (each for each in instruction.operands if isinstance(each, Value))
        is_output = any(root(each) in request.outputs for each in pointers)
        return "it reads an image that it writes" if is_output else None
    is_harmless = instruction.op == ANY_LANE or not has_effect(instruction)
    return None if is_harmless else f"{spelling(instruction.op)} has an effect"


def _is_masked(instruction: Instruction, analysis: Analysis) -> bool:
    mask = analysis.masks.get(instruction)
    return mask is not None and not isinstance(analysis.shape(mask), Uniform)
