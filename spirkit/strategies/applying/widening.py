"""Applies the optimisations that a strategy asks for on a device."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from opaque_types import Format
from spirkit.analysis.groups import shares_within_groups, use_of_groups, uses_sub_groups
from spirkit.conversion.driver_faults import keep_from_vectorising, needs_the_vectoriser
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.ir.types import is_int, reachable_types
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Parameter, Value
from spirkit.passes.maths import spell_out_maths
from spirkit.passes.promote import is_plain_variable
from spirkit.passes.widen import Refusal, Request, is_too_long, widen
from spirkit.passes.widen.prepare.buffers import orders_memory
from spirkit.plan.key import Launcher, VariantKey
from spirkit.plan.plan import Given, GlobalOffset, GlobalSize, Plan, Texels
from spirkit.plan.schedule import FEWEST_LANES, GroupShape, Scale, Schedule, Widening
from spirkit.plan.tuning import Tuning
from spirkit.strategies.faults import fault
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.strategy import Strategy

_ACCESSES = ("read_only", "write_only", "read_write")
_UNTRIED = "it has no image that lies in a buffer, and no trial has shown that lanes gain"
_NO_ALIAS = "FuncParamAttr", "NoAlias"
_ONE_WORK_ITEM = GroupShape((1, 1, 1))


def tune(
    unit: Unit,
    plan: Plan,
    strategy: Strategy,
    target: Target,
    key: VariantKey,
    launcher: Launcher,
    optimises: bool,
    is_relaxed: bool,
) -> Plan:
    """Widens the unit's only kernel if it can, and returns the plan with the rule for its launch."""
    tuning, lanes = Tuning.of(target), _lanes_of(strategy, target)
    plan = _with_launch(plan, widest_on_a_small_stack=tuning.widest_on_a_small_stack)
    every = range(len(plan.arguments))
    read, written, both = (_texels(unit, plan, access, every) for access in _ACCESSES)
    if plan.checks and not uses_sub_groups(unit):
        keep_from_vectorising(unit.kernel)  # It would take every lane through the notes.
    if is_checked_plainly := plan.checks is not None and not read + written + both:
        key = VariantKey(scale=Scale.PLAIN)  # It has one variant for all launches.
    elif not (read + written + both or key.widening):
        return _left_narrow(plan, Refusal(_UNTRIED if lanes > 1 else _asks_for_none(strategy)))
    request = _request_for(lanes, tuning, key, launcher)._replace(
        inputs=[*read, *both],
        widths=_widths(unit, plan, strategy),
        is_relaxed=is_relaxed,
        assumed=_assumed(unit, plan, key),
        normalized=_normalized(unit, plan, strategy),
        streams=bool(written) and Scale.BEYOND_THE_CACHE in key.scale,
        address_bits=unit.size_type.width,
    )
    if not any(map(_is_of_unknown_origin, unit.instructions())):
        request = _counting_on(key, request, unit, plan)
    # A driver may move what has no alias past a barrier, where another work-item needs it.
    unshared = () if any(map(orders_memory, unit.functions)) else request.apart
    for parameter in (*request.unwritten, *request.unread, *unshared):
        if _NO_ALIAS not in parameter.decorations:
            parameter.decorations += (_NO_ALIAS,)
    if read + written + both and is_too_long(unit) and not needs_the_vectoriser(unit, target):
        keep_from_vectorising(unit.kernel)
    if lanes == 1:
        return _left_narrow(plan, Refusal(_asks_for_none(strategy)))
    if request.lanes == 1:
        return _left_narrow(plan, Refusal("a trial found it fastest with one lane"))
    if not optimises:
        return _left_narrow(plan, Refusal("it is built with -cl-opt-disable"))
    if plan.checks and shares_within_groups(unit):
        return _left_narrow(plan, Refusal("its barriers and its local memory are checked"))
    if use := use_of_groups(unit):
        if key.group is None:
            doubt = "uneven" if launcher.is_spirkits else "of no required size"
            reason = f"{use.what}, and its work-groups are {doubt}"
            return _left_narrow(plan, Refusal(reason, use.origin))
        request = _for_groups(request, key.group, shares_within_groups(unit))
    # Without a vendor, any driver may get the code.
    if Workaround.VOLATILE_LOADS_FOR_BLENDS in target.workarounds or not target.vendor:
        request = request._replace(has_volatile_blends=True)
    if isinstance(widened := widen(unit, request), Refusal):
        return _left_narrow(plan, widened)
    if key.widening.has_own_maths if key.widening else not is_checked_plainly:
        spell_out_maths(unit)
    shapes = (
        tuning.shapes_for_any_kernel if key.widening or is_checked_plainly else tuning.shapes
    )(widened.block)
    shapes = tuning.shapes_for_sweeps(widened.block) if widened.sweeps else shapes
    shapes = (_ONE_WORK_ITEM,) if request.takes_whole_groups else shapes
    axes = request.lane_axis, widened.row_axis ^ request.lane_axis
    wide = _with_launch(
        plan,
        schedule=Schedule(request.lanes, widened.rows, widened.block, shapes, *axes),
        is_whole_group=request.takes_whole_groups,
        is_scattered=widened.is_scattered,
    )
    return wide.adding(GlobalSize(), GlobalOffset())


def _asks_for_none(strategy: Strategy) -> str:
    return f"strategy {strategy.name!r} asks for no lanes on this device"


def _for_groups(request: Request, group: tuple[int, ...], shares: bool) -> Request:
    """The lanes keep within a row of the group if it has enough, and else go on into the next."""
    width = group[request.lane_axis]
    if width % FEWEST_LANES and not shares:
        return request._replace(group=group)
    is_even = width % FEWEST_LANES == 0
    lanes = max(math.gcd(request.lanes, width if is_even else math.prod(group)), FEWEST_LANES)
    return request._replace(
        lanes=lanes, lane_axis=request.lane_axis * is_even, group=group, takes_whole_groups=True
    )


def _lanes_of(strategy: Strategy, target: Target) -> int:
    """The most lanes that a kernel gets. A narrow work-group can make them fewer."""
    lanes = strategy.lanes(target)
    if lanes not in (1, 8, 16):
        raise fault(
            strategy.lanes, f"strategy {strategy.name!r} asks for {lanes!r} lanes, not 1, 8 or 16"
        )
    return lanes


def _request_for(lanes: int, tuning: Tuning, key: VariantKey, launcher: Launcher) -> Request:
    scale = key.scale
    way = key.widening or Widening(
        lanes,
        rows=tuning.rows if Scale.MANY_ROWS in scale else 1,
        has_guards=Scale.SHORT_ROWS not in scale,
        sweeps=Scale.MANY_ROWS in scale and launcher.is_spirkits,
    )
    return Request(
        min(way.lanes, lanes),
        rows=way.rows,
        is_for_a_trial=key.widening is not None,
        sweep=tuning.sweep * way.sweeps,
        lane_axis=way.lane_axis,
        row_axis=0 if way.rows_follow_lanes else 1,
        has_short_rows=not way.has_guards,
        has_rows_left_over=Scale.ROWS_LEFT_OVER in scale,
        unrolls_all_channels=way.unrolls,
        register_lanes=tuning.register_lanes,
        register_budget=tuning.register_budget,
        most_repeated=tuning.most_repeated,
        largest_unrolled=tuning.largest_unrolled,
        largest_rewritten=tuning.largest_rewritten * (2 if way.assumed else 1),
        usual_reach=tuning.usual_reach,
        least_work_for_a_gather=tuning.least_work_for_a_gather,
    )


def _counting_on(key: VariantKey, request: Request, unit: Unit, plan: Plan) -> Request:
    apart, types = key.apart, enumerate(each.argument.ir_type for each in plan.arguments)
    constants = (index for index, type in types if storage_of(type) == "UniformConstant")
    pairs = zip(plan.device_arguments, unit.kernel.function.parameters, strict=True)
    given = (parameter for each, parameter in pairs if each in [*map(Given, apart)])
    return request._replace(
        apart=[each for each in given if storage_of(each.type) == "CrossWorkgroup"],
        is_small=key.is_small and key.small_images,
        unwritten=_texels(unit, plan, "read_only", apart),
        unread=_texels(unit, plan, "write_only", apart),
        has_fixed_constants=all(index in apart for index in constants),
    )


def _is_of_unknown_origin(instruction: Instruction) -> bool:
    """Whether it gives a pointer that may lead to any shared virtual memory, unseen by the launch."""
    if instruction.op == "Load":
        is_unknown = not is_plain_variable(instruction.operands[0])
    else:
        is_unknown = instruction.op in ("ConvertUToPtr", "Bitcast") and is_int(
            instruction.operands[0].type
        )
    parts = reachable_types(instruction.type, through_pointers=False) if is_unknown else ()
    return any(storage_of(each) in ("CrossWorkgroup", "Generic") for each in parts)


def _left_narrow(plan: Plan, refusal: Refusal) -> Plan:
    return _with_launch(plan, why_narrow=refusal)


def _with_launch(plan: Plan, **changes: Any) -> Plan:
    return replace(plan, launch=plan.launch._replace(**changes))


def _texels(unit: Unit, plan: Plan, access: str, among: Collection[int]) -> list[Parameter]:
    pairs = zip(plan.device_arguments, unit.kernel.function.parameters, strict=True)
    return [
        parameter
        for each, parameter in pairs
        if isinstance(each, Texels)
        and each.source in among
        and plan.arguments[each.source].argument.access == access
    ]


def _assumed(unit: Unit, plan: Plan, key: VariantKey) -> dict[Parameter, int]:
    values = {
        Given(index): value for index, value in (key.widening.assumed if key.widening else ())
    }
    pairs = zip(plan.device_arguments, unit.kernel.function.parameters, strict=True)
    return {
        parameter: values[each]
        for each, parameter in pairs
        if isinstance(each, Given) and each in values
    }


def _normalized(unit: Unit, plan: Plan, strategy: Strategy) -> list[Parameter]:
    if not isinstance(strategy.images, BufferImages) or not strategy.images.has_plain_texels:
        return []
    formats = enumerate(each.bound for each in plan.arguments)
    among = [n for n, each in formats if isinstance(each, Format) and "norm" in each.type.kind]
    return [each for access in _ACCESSES[1:] for each in _texels(unit, plan, access, among)]


def _widths(unit: Unit, plan: Plan, strategy: Strategy) -> dict[Value, Value]:
    images, parameters = strategy.images, unit.kernel.function.parameters
    if not isinstance(images, BufferImages) or not images.is_linear or not images.has_plain_texels:
        return {}
    found: dict[Value, Value] = {}
    for texels, each in zip(parameters, plan.device_arguments, strict=True):
        if isinstance(each, Texels):
            parts = {part.holds: parameters[index] for index, part in plan.made_from(each.source)}
            if "width" in parts and "levels" not in parts:
                found[texels] = parts["width"]
    return found
