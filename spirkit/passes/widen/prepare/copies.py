"""Copies of a kernel, in the form that the later phases expect. The unit's own stays as it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import and_

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.loops import loops
from spirkit.ir.builder import Builder
from spirkit.ir.types import Array, Int, Struct, void
from spirkit.ir.unit import EntryPoint, Unit
from spirkit.ir.values import Constant, Function, Instruction, Parameter
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.halves import compute_halves_in_floats
from spirkit.passes.inline import inline, inline_call
from spirkit.passes.numbering import number_values
from spirkit.passes.promote import promote
from spirkit.passes.unroll import unroll_loops_with
from spirkit.passes.widen.analyse.rectangles import find_rectangle
from spirkit.passes.widen.prepare.arithmetic import (
    improve_arithmetic,
    may_gain,
    take_coordinates_apart,
)
from spirkit.passes.widen.prepare.buffers import keep_sums_in_registers, with_uses_of_buffers
from spirkit.passes.widen.prepare.indices import spell_out_extensions
from spirkit.passes.widen.prepare.pairs import split_pairs
from spirkit.passes.widen.prepare.spellings import unify_spellings
from spirkit.passes.widen.prepare.stages import Stages, split_in_stages
from spirkit.passes.widen.prepare.work_items import spell_out_work_items
from spirkit.passes.widen.request import Request


class Copies:
    """The copies share the kernel's parameters, and stop using them when the `with` block ends."""

    def __init__(self, unit: Unit, request: Request) -> None:
        self.narrow = _copy(unit, unit.kernel.function, request.assumed)
        """The copy that lanes fall back on, with calls inlined and simple variables promoted."""
        alone = _alone(unit, self.narrow)
        inline(alone, lambda _: True)
        spell_out_work_items(alone, self.narrow, request)
        split_pairs(alone, self.narrow)
        promote(alone, lambda type: not isinstance(type, Array | Struct))
        spell_out_extensions(alone, self.narrow)
        unify_spellings(alone, self.narrow)
        cleanup_function(alone, self.narrow)
        compute_halves_in_floats(alone, self.narrow, request.is_relaxed)
        self.request = request = with_uses_of_buffers(self.narrow, request)
        """With what the copies show of the buffers and of the arithmetic."""
        if may_gain(self.narrow, request):
            self._improve_arithmetic(unit)

        self.flat = _copy(unit, self.narrow)
        """The copy that gets masks, and from which the wide code is made."""
        _unify_ends(Builder(unit, self.flat))
        cleanup_function(unit, self.flat)
        # What one row reads in one round of a loop, the next reads in another, and can then share.
        if request.unrolls_all_channels or (request.rows > 1 and not request.takes_whole_groups):
            largest = _largest_unrolled(self.flat, request)
            unroll_loops_with("Load", _alone(unit, self.flat), self.flat, largest)
        number_values(unit, self.flat, request.is_fixed)
        keep_sums_in_registers(unit, self.flat, request)
        self.stages = (
            self._in_stages(unit)
            if request.sweep and request.row_axis and request.is_small
            else None
        )

    def _improve_arithmetic(self, unit: Unit) -> None:
        """Both copies get the same, so that a pixel's bits do not depend on which computes it."""
        other = _copy(unit, self.narrow)
        gains = improve_arithmetic(_alone(unit, other), other, self.request)
        if any(gains):
            self.narrow, other = other, self.narrow
            self.request = self.request._replace(
                is_narrowed=gains.is_narrowed, has_packed_channels=gains.has_packed_channels
            )
        for instruction in other.instructions():
            instruction.detach()

    def _in_stages(self, unit: Unit) -> Stages | None:
        if len([*loops(self.flat)]) < 2 or self.request.assumed:
            return None
        take_coordinates_apart(unit, self.flat, self.request)
        if not (rectangle := find_rectangle(self.flat, self.request)):
            return None
        copy = _copy(unit, self.flat)
        own = find_rectangle(copy, self.request)
        assert own
        return split_in_stages(unit, rectangle, copy, own)

    def __enter__(self) -> Copies:
        return self

    def __exit__(self, *_: object) -> None:
        for function in (self.narrow, self.flat, *(self.stages.functions if self.stages else ())):
            for instruction in function.instructions():
                instruction.detach()


def _alone(unit: Unit, function: Function) -> Unit:
    return replace(unit, entry_points=[EntryPoint("", function)], functions=[function], helpers={})


def _largest_unrolled(function: Function, request: Request) -> int:
    """Each channel adds to the driver's build, which only the largest launches make up for."""
    loads = (each for each in function.instructions() if each.op == "Load")
    channels = max((each.type.lanes for each in loads if not builtin_read(each)), default=1)
    return request.largest_unrolled // (1 if request.unrolls_all_channels else channels)


def _copy(
    unit: Unit, function: Function, assumed: Mapping[Parameter, int] | None = None
) -> Function:
    twin = Function(function.type, function.parameters, function.name)
    b = Builder(unit, twin)
    if assumed:
        tests = (b(each).bitcast(Int(each.type.bits)) == bits for each, bits in assumed.items())
        with b.if_(reduce(and_, tests)):
            given = [
                Constant(p.type, assumed[p]) if p in assumed else p for p in function.parameters
            ]
            inline_call(b, function, given, copy_arguments=False)
            b.return_()
    inline_call(b, function, function.parameters, copy_arguments=False)
    b.return_()
    cleanup_function(unit, twin)
    return twin


def _unify_ends(b: Builder) -> None:
    """Gives the function one return, so that all paths meet."""
    b.return_()
    for block in b.function.blocks[:-1]:
        if not block.successors:
            block.body.pop().detach()
            block.append(Instruction("Branch", void, [b.block]))
