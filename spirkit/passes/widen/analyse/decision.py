"""Whether a kernel is widened, and with guards or without. It changes nothing."""

from __future__ import annotations

import math
from typing import NamedTuple

from spirkit.analysis.effects import is_volatile, only_reads
from spirkit.analysis.groups import FUNCTION_NAMES, builtin_name, builtin_read
from spirkit.analysis.loops import Loop, leaving_branches, loops
from spirkit.analysis.pointers import final_uses, root
from spirkit.analysis.uniformity import with_dependents
from spirkit.grammar import spelling, traits
from spirkit.ir.layout import layout
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, defined_by
from spirkit.ir.work_items import LINEAR_IDS, PER_AXIS, WORK_GROUP
from spirkit.passes.inline import inlined_size
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.restart import has_barrier
from spirkit.passes.widen.analyse.rules import Method
from spirkit.passes.widen.analyse.shapes import Uniform, stride
from spirkit.passes.widen.opcodes import ANY_LANE
from spirkit.passes.widen.request import Request

_LARGEST_KERNEL = 6000
"""Beyond so many instructions, the driver's time to build outweighs the gain."""
_MOST_BRANCHES_ON_DATA = 128
"""Masks make one long block of such branches, on which a driver's time grows faster than its length."""
_MOST_UNGUARDED_LOADS = 40
"""Without guards, each load needs code for lanes that are adjacent, and for those that are not."""
_MOST_PRIVATE_BYTES = 4096
"""The limit for one lane's private arrays, as those of all lanes lie on one stack."""
_MOST_WAITING_BYTES = 1 << 20
"""The limit for a whole work-group's private arrays, where they outlast a barrier."""
_HARMLESS_MODES = {"ContractionOff", "VecTypeHint", "LocalSizeHint", "LocalSize"}
_BUILT_INS = {*PER_AXIS, *LINEAR_IDS, "WorkDim"}
_UNDERSTOOD = traits.PURE | traits.READS_MEMORY | traits.STORES | traits.VECTOR_STORES
_UNDERSTOOD |= traits.RETURNS_THROUGH_POINTER | traits.ATOMICS | traits.BARRIERS
_UNDERSTOOD |= traits.TERMINATORS | {"cl.printf", "cl.prefetch"}


class Refusal(NamedTuple):
    reason: str
    """A clause about the kernel, such as "it uses local memory"."""
    origin: int | None = None
    """The instruction that it is about, which leads to the source line."""


def refuse_outright(unit: Unit, request: Request) -> Refusal | None:
    """Finds the obstacles that show before the kernel is copied."""
    for mode in unit.kernel.modes:
        if mode not in _HARMLESS_MODES:
            return Refusal(f"it has the execution mode {mode}")
    for each in unit.instructions():
        if reason := _obstacle(each):
            return Refusal(reason, each.origin)
    if is_too_long(unit):
        return Refusal(f"it has more than {_LARGEST_KERNEL} instructions")
    return None


def is_too_long(unit: Unit) -> bool:
    """Whether the kernel is too long for any vectoriser. A driver's would take minutes."""
    return inlined_size(unit, lambda _: True) > _LARGEST_KERNEL


def _obstacle(instruction: Instruction) -> str | None:
    op, operands = instruction.op, instruction.operands
    for name in filter(None, map(builtin_name, operands)):
        if name not in _BUILT_INS:
            return f"it reads {FUNCTION_NAMES.get(name, name)}"
        if not builtin_read(instruction):
            return f"it takes the address of the built-in variable {name}"
    if op == "FunctionCall":
        return None if operands[0].blocks else f"it calls the import {operands[0].name!r}"
    if op == "ControlBarrier" and getattr(operands[0], "data", None) != WORK_GROUP:
        return "it has a barrier that is not of the work-group"
    return None if op in _UNDERSTOOD else f"it uses {spelling(op)}"


def refuse_code(function: Function) -> Refusal | None:
    """Finds the obstacles that show once every call is inlined."""
    for parameter in (each for each in function.parameters if each.by_value):
        for use in final_uses(parameter):
            is_copied = use.op in traits.COPIES and root(use.operands[0]) is not parameter
            if not only_reads(use) and not is_copied:
                return Refusal(f"it may change its argument {parameter.name!r}", use.origin)
    # A lane that waits for a lock would keep the lane that holds it from going on.
    shared = (each for each in function.instructions() if each.op in traits.ATOMICS or _polls(each))
    if waiting := with_dependents(shared, set()):
        for end in (each for loop in loops(function) for each in leaving_branches(loop)):
            if end in waiting:
                reason = "a loop ends on an atomic or volatile value, so it may wait for others"
                return Refusal(reason, end.origin)
    return None


def _polls(instruction: Instruction) -> bool:
    return instruction.op == "Load" and is_volatile(instruction)


def gains_from_guards(function: Function, request: Request) -> bool:
    """Guards make the middle of a row faster, and its ends many times slower."""
    loads = sum(each.op == "Load" for each in function.instructions())
    has_too_many = loads > _MOST_UNGUARDED_LOADS and not request.is_for_a_trial
    return not request.has_short_rows or has_too_many


def refuse_branches(analysis: Analysis) -> Refusal | None:
    """Finds the obstacles that show before the kernel gets its masks."""
    if sum(map(analysis.diverges, analysis.function.blocks)) > _MOST_BRANCHES_ON_DATA:
        return Refusal(f"it has more than {_MOST_BRANCHES_ON_DATA} branches on data")
    return None


def refuse_result(analysis: Analysis, request: Request) -> Refusal | None:
    """Finds the obstacles that show once the kernel has its masks."""
    for block in analysis.function.blocks:
        if analysis.diverges(block):
            reason = "a branch on data leads into the middle of a loop, or chooses between structs"
            return Refusal(reason, block.body[-1].origin)
    for loop in loops(analysis.function) if not request.is_for_a_trial else ():
        if gather := _gather_that_dominates(loop, analysis, request):
            reason = "a loop on data mostly gathers from buffers, at which lanes lose"
            return Refusal(reason, gather.origin)
    sizes = (layout(each.type.children[0], request.address_bits).size for each in analysis.own)
    private = sum(sizes) // request.lanes
    if private > _MOST_PRIVATE_BYTES:
        return Refusal(f"its private arrays take more than {_MOST_PRIVATE_BYTES} bytes")
    waiting = math.prod(request.block) * has_barrier(analysis.function)
    if waiting * private > _MOST_WAITING_BYTES:
        return Refusal(
            f"the private arrays of its work-group take more than {_MOST_WAITING_BYTES} bytes"
        )
    return None


def _gather_that_dominates(loop: Loop, analysis: Analysis, request: Request) -> Instruction | None:
    """Such a loop takes the rounds of its longest lane, and each costs more than all lanes narrow."""
    body = [each for block in loop for each in block.body]
    loads = [each for each in body if each.op == "Load"]
    if any(root(each.operands[0]) in request.inputs for each in loads):
        return None
    gathers = [
        each
        for each in loads
        if analysis.steps[each].method is Method.UNDER_MASK
        and root(each.operands[0]) not in analysis.own
        and not stride(analysis.shape(each.operands[0]))
    ]
    tests = (defined_by(each.operands[0], ANY_LANE) for each in leaving_branches(loop))
    is_on_data = any(each and analysis.shape(each.operands[1]) != Uniform() for each in tests)
    is_thin = len(body) < request.least_work_for_a_gather * len(gathers)
    return gathers[0] if is_on_data and is_thin else None
