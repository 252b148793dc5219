"""Spells out the built-in variables that follow from the ids and from the work-group's size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.ranges import Range
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import round_up
from spirkit.ir.types import i32
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Value
from spirkit.passes.rewrite import rewrite_function
from spirkit.passes.widen.request import MOST_IDS, Request

_Spellings = Mapping[str, Callable[[Builder], Expr]]
_TURNED = ("GlobalInvocationId", "GlobalSize", "GlobalOffset", "LocalInvocationId")
"""The widened kernel works these out itself. The device has the others on the user's axes."""


def spell_out_work_items(unit: Unit, function: Function, request: Request) -> None:
    group = request.group or ()
    _spell_out(unit, function, _of_sizes_and_linear_ids(group))
    if request.flattens_groups:
        _spell_out(unit, function, _from_the_linear_id(group))
        if math.prod(group) % request.lanes:
            _end_beyond(Builder(unit, function), math.prod(group))
        return
    if group and not request.takes_whole_groups:
        _spell_out(unit, function, _from_global_ids(group))
    if request.lane_axis:
        _spell_out(unit, function, {name: _turned(name, request) for name in _TURNED})


def _spell_out(unit: Unit, function: Function, spellings: _Spellings) -> None:
    def rule(b: Builder, old: Instruction) -> Expr | None:
        spelled = spellings.get(builtin_read(old))
        return spelled(b).to(old.type) if spelled else None

    rewrite_function(unit, function, rule)


def _of_sizes_and_linear_ids(group: Sequence[int]) -> _Spellings:
    def size(b: Builder) -> Expr:
        return b.vector(*(b.constant(b.unit.size_type, each) for each in group))

    return {
        "WorkgroupSize": size,
        "EnqueuedWorkgroupSize": size,
        "LocalInvocationIndex": lambda b: _linear(b.builtin("LocalInvocationId"), size(b)),
        "GlobalLinearId": lambda b: _linear(b.vector(*_from_the_start(b)), b.builtin("GlobalSize")),
    }


def _from_global_ids(group: Sequence[int]) -> _Spellings:
    def divided(b: Builder, values: Iterable[Expr]) -> Expr:
        return b.vector(*(each.unsigned // n for each, n in zip(values, group, strict=True)))

    return {
        "LocalInvocationId": lambda b: b.vector(*map(_rest, _from_the_start(b), group)),
        "WorkgroupId": lambda b: divided(b, _from_the_start(b)),
        "NumWorkgroups": lambda b: divided(b, b.builtin("GlobalSize")),
    }


def _from_the_linear_id(group: Sequence[int]) -> _Spellings:
    """The wide code sees a group of one row."""
    width, height, depth = group

    def local(b: Builder) -> list[Expr]:
        n = b.builtin("LocalInvocationId")[0].to(i32).unsigned
        ids = _rest(n, width), _rest(n // width, height), _rest(n // (width * height), depth)
        return [each.to(b.unit.size_type) for each in ids]

    def global_(b: Builder) -> Expr:
        axes = zip(
            b.builtin("WorkgroupId"), group, b.builtin("GlobalOffset"), local(b), strict=True
        )
        return b.vector(*(number * size + offset + id for number, size, offset, id in axes))

    return {"LocalInvocationId": lambda b: b.vector(*local(b)), "GlobalInvocationId": global_}


def _end_beyond(b: Builder, count: int) -> None:
    """The builder's block becomes the first, and lets only the group's own work-items go on."""
    entry, end = b.function.blocks[0], Block()
    b.function.blocks = [b.block, *b.function.blocks[:-1], end]
    b.do("BranchConditional", b.builtin("LocalInvocationId")[0].unsigned < count, entry, end)
    b.block = end
    b.return_()


def _turned(name: str, request: Request) -> Callable[[Builder], Expr]:
    return lambda b: b.vector(*request.turned(b.builtin(name)))


def _from_the_start(b: Builder) -> list[Expr]:
    pairs = zip(b.builtin("GlobalInvocationId"), b.builtin("GlobalOffset"), strict=True)
    return [id - offset for id, offset in pairs]


def _rest(value: Expr, divisor: int) -> Expr:
    return value.unsigned % divisor if divisor > 1 else value * 0


def _linear(id: Expr, size: Expr) -> Expr:
    return (id[2] * size[1] + id[1]) * size[0] + id[0]


def local_extents(request: Request) -> tuple[int, ...]:
    """The work-group as the wide code sees it, if a work-item computes a whole one."""
    if request.flattens_groups:
        return round_up(math.prod(request.block), request.lanes), 1, 1
    return request.block


def ranges_of_ids(function: Function, request: Request) -> dict[Value, Range]:
    """The range of each id that the function reads, as far as the request tells."""
    counts: dict[str, Sequence[int]] = {}
    if request.group or request.is_small:
        counts["GlobalInvocationId"] = (MOST_IDS,) * 3
    if request.group and request.takes_whole_groups:
        counts["LocalInvocationId"] = local_extents(request)
        counts["WorkgroupId"] = [MOST_IDS // each for each in request.group]
    return {
        use: Range(0, counts[name][use.operands[1]] - 1)
        for read in function.instructions()
        if (name := builtin_read(read)) in counts
        for use in read.uses
        if use.op == "CompositeExtract"
    }
