"""Stands in for the sub-groups and the collective instructions that a target lacks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.uniformity import divergent_blocks
from spirkit.conversion.features import COLLECTIVE
from spirkit.conversion.fences import widen_sub_group_scope
from spirkit.conversion.groups import operations
from spirkit.conversion.groups.members import (
    Alone,
    InMemory,
    Members,
    Scratch,
    Shuffling,
    WorkGroup,
)
from spirkit.conversion.groups.plain import on_plain_types
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.errors import UnsupportedError
from spirkit.grammar import INSTRUCTIONS, spelling, traits
from spirkit.ir import Array, Builder, Expr, Struct, i32, void
from spirkit.ir import work_items as w
from spirkit.ir.collectives import NON_UNIFORM_SINCE, REDUCTIONS
from spirkit.ir.unit import EntryPoint, Unit
from spirkit.ir.values import Instruction, Value, constant
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote
from spirkit.passes.rewrite import rewrite, rewrite_function

_USUAL_WIDTH = 32
"""Code for GPUs often counts on it without saying so."""
_WIDEST = 128
"""A ballot has no more bits."""
_RULES = operations.EXCHANGES | operations.SOLITARY
_VARIABLES = {*w.SUB_GROUP_COUNTS, *w.SUB_GROUP_MASKS}


def stand_in_for_groups(unit: Unit, target: Target) -> dict[str, int]:
    """By kernel, the size of its sub-groups, where they are no longer the device's."""
    widths = {}
    if target.version < NON_UNIFORM_SINCE:
        target = target.without(["GroupNonUniform", "GroupNonUniformRotateKHR"])
    if Workaround.NO_BALLOTS in target.workarounds:
        target = target.without(["GroupNonUniformBallot"])
    lacks = any(not _is_offered(each, target) for each in unit.instructions())
    wishes = any(_wishes_for_a_size(entry, target) for entry in unit.entry_points)
    if lacks or wishes or not all(_has_size(target, entry) for entry in unit.entry_points):
        inline(unit, lambda _: True)
        promote(unit, lambda type: not isinstance(type, Array | Struct))
        cleanup(unit)
        for entry in unit.entry_points:
            if width := _convert(unit, entry, target):
                widths[entry.name] = width
    if lacks or any(each.op in _RULES for each in unit.instructions()):
        rewrite(unit, on_plain_types)
        cleanup(unit)
    if any(builtin_read(each) in w.SUB_GROUP_MASKS for each in unit.instructions()):
        unit.version = max(unit.version, NON_UNIFORM_SINCE)  # clang 22 states an older one.
    return widths


def _scope(each: Instruction) -> int | None:
    """Of the group that it speaks of."""
    if each.op not in traits.CONVERGENT:
        return w.SUB_GROUP if builtin_read(each) in _VARIABLES else None
    if INSTRUCTIONS[each.op].slots[0].name != "Execution":
        return w.SUB_GROUP
    return w.SUB_GROUP if each.operands[0] == constant(i32, w.SUB_GROUP) else w.WORK_GROUP


def _is_offered(each: Instruction, target: Target) -> bool:
    if _scope(each) is None:
        return True
    choices = INSTRUCTIONS[each.op].capabilities
    if each.op in REDUCTIONS and REDUCTIONS[each.op][0]:
        choices = (
            "GroupNonUniformClustered" if each.operands[3:] else "GroupNonUniformArithmetic",
        )
    if each.op == "GroupNonUniformElect":
        choices = ("GroupNonUniformVote",)  # That is the extension which has it in OpenCL C.
    if builtin_read(each) in w.SUB_GROUP_MASKS:
        choices = ("GroupNonUniformBallot",)
    if choices and not any(name in target.capabilities for name in choices):
        return False
    if _scope(each) == w.SUB_GROUP:
        return target.has_sub_groups
    return each.op not in _RULES or target.has_feature(COLLECTIVE)


def _has_size(target: Target, entry: EntryPoint) -> bool:
    if "SubgroupSize" not in entry.modes:
        return True
    can_choose = "SubgroupDispatch" in target.capabilities
    sizes = target.sub_group_sizes
    return can_choose and (sizes is None or entry.modes["SubgroupSize"][0] in sizes)


def _wishes_for_a_size(entry: EntryPoint, target: Target) -> bool:
    """A driver would choose one for each kernel. Ahead of time, the device is not known."""
    uses = (_scope(each) == w.SUB_GROUP for each in entry.function.instructions())
    return entry.is_shader and target.sub_group_sizes is not None and any(uses)


def _convert(unit: Unit, entry: EntryPoint, target: Target) -> int | None:
    kernel, scratch = entry.function, Scratch(entry.modes.get("LocalSize"))
    of_sub_groups = [each for each in kernel.instructions() if _scope(each) == w.SUB_GROUP]
    lacking = [each for each in of_sub_groups if not _is_offered(each, target)]
    width: int | None = None
    members: Callable[[Builder], Members] = Shuffling
    needs_ours = not _has_size(target, entry) or (lacking and not _can_shuffle(target))
    if not needs_ours and _wishes_for_a_size(entry, target):
        is_even = entry.modes["LocalSize"][0] % _USUAL_WIDTH == 0
        if is_even and _USUAL_WIDTH in (target.sub_group_sizes or ()):
            entry.modes["SubgroupSize"] = (_USUAL_WIDTH,)
        else:
            needs_ours = _obstacle(entry, of_sub_groups) is None
    if needs_ours:
        width, lacking = _own_width(entry, of_sub_groups, target), of_sub_groups
        members = Alone if width == 1 else partial(InMemory, scratch=scratch, width=width)
        entry.modes.pop("SubgroupSize", None)
        for each in kernel.instructions():
            widen_sub_group_scope(each)
    replaced = set(lacking)

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if old in replaced:
            return _of_sub_group(b, old, members(b), scratch)
        if _scope(old) != w.WORK_GROUP or _is_offered(old, target):
            return None
        return operations.of_work_group(WorkGroup(b, scratch), old.op, *_operands(b, old))

    rewrite_function(unit, kernel, rule)
    return width


def _can_shuffle(target: Target) -> bool:
    needed = {"GroupNonUniformShuffle", "GroupNonUniformBallot"}
    return needed.issubset(target.capabilities) and target.has_sub_groups


def _obstacle(entry: EntryPoint, uses: list[Instruction]) -> Instruction | None:
    """Members meet at barriers, which the whole work-group has to reach."""
    meetings = [each for each in uses if each.op in (*operations.EXCHANGES, "ControlBarrier")]
    apart = divergent_blocks(entry.function) if meetings else set()
    return next((each for each in meetings if each.block in apart), None)


def _own_width(entry: EntryPoint, uses: list[Instruction], target: Target) -> int:
    (required,) = entry.modes.get("SubgroupSize", [None])
    least = max(map(_cluster_size, uses), default=1)
    width = required or max(_USUAL_WIDTH, least)
    obstacle = _obstacle(entry, uses) if width > 1 else None
    if obstacle is None and 0 < width <= _WIDEST:
        return int(width)
    if required is None and least == 1:
        return 1
    why = f"spirkit's have 1 to {_WIDEST}"
    if obstacle:
        why = f"a work-group may not reach this {spelling(obstacle.op)} together, as spirkit's need"
    raise UnsupportedError(
        f"it requires a sub-group size of {required or least}, which {target.name} cannot give it, "
        f"and {why}",
        obstacle.origin if obstacle else None,
    )


def _cluster_size(each: Instruction) -> int:
    if each.op in ("GroupNonUniformQuadBroadcast", "GroupNonUniformQuadSwap"):
        return 4
    is_clustered = each.op in (*REDUCTIONS, "GroupNonUniformRotateKHR") and each.operands[3:]
    return getattr(each.operands[3], "data", 1) if is_clustered else 1


def _operands(b: Builder, old: Instruction) -> list[Any]:
    has_scope = INSTRUCTIONS[old.op].slots[0].name == "Execution"
    return [b(each) if isinstance(each, Value) else each for each in old.operands[has_scope:]]


def _of_sub_group(b: Builder, old: Instruction, group: Members, scratch: Scratch) -> Expr:
    if name := builtin_read(old):
        return _variable(b, name, group, scratch).to(old.type)
    operands = _operands(b, old)
    if old.op == "ControlBarrier" and isinstance(group, Alone):
        return (
            b.do("MemoryBarrier", *operands) if operands[0].known != w.WORK_GROUP else b.undef(void)
        )
    if old.op == "ControlBarrier":
        return b.do(old.op, b.constant(i32, w.WORK_GROUP), *operands)
    if old.op == "SubgroupBlockReadINTEL":
        return operations.read_block(group, old.type, *operands)
    if old.op not in _RULES:
        raise UnsupportedError(f"spirkit cannot stand in for {spelling(old.op)} of a sub-group")
    result = _RULES[old.op](group, *operands)
    return result if result.type is old.type else result.to(old.type)


def _variable(b: Builder, name: str, group: Members, scratch: Scratch) -> Expr:
    if name in operations.MASKS:
        return operations.MASKS[name](group)
    number, count = scratch.place(b)
    if name == "NumEnqueuedSubgroups":
        x, y, z = b.builtin("EnqueuedWorkgroupSize").to(i32).unsigned
        count = x * y * z
    known = {
        "SubgroupLocalInvocationId": group.id,
        "SubgroupSize": group.size,
        "SubgroupMaxSize": group.width,
        "SubgroupId": number // group.width,
    }
    return known[name] if name in known else (count + group.width - 1) // group.width
