"""The workarounds that rewrite a finished unit."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from spirkit.analysis.groups import builtin_read
from spirkit.analysis.loops import leaving_branches, loops
from spirkit.analysis.pointers import final_uses, root
from spirkit.analysis.ranges import may_trap
from spirkit.analysis.uniformity import divergent_blocks, varying
from spirkit.codec.compiler_faults import CompilerFault, faults_of_generator
from spirkit.conversion import mesa_faults, vector_faults
from spirkit.conversion.groups.members import Shuffling
from spirkit.conversion.groups.operations import EXCHANGES, MASKS
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Struct, image_kind, reachable_types, void
from spirkit.ir.unit import EntryPoint, Unit, callees_first, storage_of
from spirkit.ir.values import Block, Function, Instruction, defined_by
from spirkit.passes.addresses import compute_addresses_in
from spirkit.passes.cleanup import cleanup
from spirkit.passes.loop_entries import jumps_into_a_loop, merge_loop_entries
from spirkit.passes.rewrite import Rule, rewrite

_FLOAT4 = 4 << 16 | 5
_OF_THE_FIRST_MEMBER = ("GroupNonUniformElect", "GroupNonUniformBroadcastFirst")


class _Rewrite(NamedTuple):
    is_met: Callable[[Unit], bool]
    avoid: Callable[[Unit], None]


def _replacing(is_faulty: Callable[[Instruction], bool], stand_in: Rule) -> _Rewrite:
    def avoid(unit: Unit) -> None:
        rewrite(unit, lambda b, old: stand_in(b, old) if is_faulty(old) else None)
        cleanup(unit)

    return _Rewrite(lambda unit: any(map(is_faulty, unit.instructions())), avoid)


def avoid_driver_faults(unit: Unit, workarounds: Collection[Workaround]) -> set[Workaround]:
    """Returns the workarounds that the kernel needed."""
    met = [name for name, each in _REWRITES.items() if name in workarounds and each.is_met(unit)]
    for name in met:
        _REWRITES[name].avoid(unit)
    return set(met)


def needs_the_vectoriser(unit: Unit, target: Target) -> bool:
    """Whether the driver's own sub-groups are right only where its vectoriser runs."""
    if Workaround.NO_SUB_GROUPS_WITHOUT_THE_VECTORISER not in target.workarounds:
        return False
    return any("SubgroupSize" in entry.modes for entry in unit.entry_points) or any(
        each.op.startswith("GroupNonUniform") or builtin_read(each) in MASKS
        for each in unit.instructions()
    )


def would_crash_the_vectoriser(unit: Unit) -> bool:
    return bool(_kernels_with_recurrences(unit))


def guard_hoisted_divisions(unit: Unit, target: Target) -> None:
    """A driver drops the test of a divisor that comes after the division."""
    may_be_hoisted = CompilerFault.HOISTED_DIVISIONS in faults_of_generator(unit.generator)
    if may_be_hoisted and Workaround.GUARD_DIVISORS not in target.workarounds:
        _guard_divisions(unit)


def _is_risky_division(instruction: Instruction) -> bool:
    return instruction.op in traits.INTEGER_DIVISIONS and may_trap(instruction)


def _guard_divisions(unit: Unit) -> None:
    def rule(b: Builder, old: Instruction) -> None:
        if _is_risky_division(old):
            x, y = map(b, old.operands)
            traps = y == 0
            if old.op in traits.SIGNED_DIVISIONS:
                traps |= (x == -(1 << x.type.bits - 1)) & (y == -1)
            old.set_operands([x.value, b.select(traps, 1, y).value])

    rewrite(unit, rule)


def keep_from_vectorising(entry: EntryPoint) -> None:
    """A vector hint switches the driver's vectoriser off."""
    entry.modes["VecTypeHint"] = (_FLOAT4,)


def _kernels_with_recurrences(unit: Unit) -> list[EntryPoint]:
    return [
        entry
        for entry in unit.entry_points
        if any(map(_has_second_order_recurrence, callees_first(entry.function)))
    ]


def _keep_recurrences_scalar(unit: Unit) -> None:
    for entry in _kernels_with_recurrences(unit):
        keep_from_vectorising(entry)


def _has_second_order_recurrence(function: Function) -> bool:
    """It is harmless where both values differ between work-items, however they start."""
    chains = [
        (phi, other)
        for block in function.blocks
        for phi in block.phis
        for other in phi.operands[::2]
        if other is not phi and defined_by(other, "Phi") and other.block is block
    ]
    if _carries_an_aggregate(function):
        return True
    differing = varying(function) if chains else set()
    return not all(map(differing.issuperset, chains))


def _carries_an_aggregate(function: Function) -> bool:
    """The driver makes phis of its members, among which there may be such a chain."""
    made = {
        each.block
        for each in function.instructions()
        if each.op in ("CompositeInsert", "CompositeConstruct")
        and isinstance(each.type, Array | Struct)
    }
    return bool(made) and any(made.intersection(loop) for loop in loops(function))


def mark_lifetimes_of_arrays(unit: Unit) -> bool:
    """Returns whether there was an array. The driver then keeps each work-item's in one piece.

    Any cleanup drops the markers, so this comes last.
    """
    vectorised = (each for each in unit.entry_points if "VecTypeHint" not in each.modes)
    arrays = [
        (function, variable)
        for function in callees_first(*(each.function for each in vectorised))
        for variable in reversed(function.variables)
        if _holds_an_array(variable)
    ]
    for function, variable in arrays:
        _start_lifetime(function.blocks[0], variable)
    return bool(arrays)


def _holds_an_array(variable: Instruction) -> bool:
    parts = reachable_types(*variable.type.children, through_pointers=False)
    return any(isinstance(each, Array) for each in parts)


def _start_lifetime(entry: Block, variable: Instruction) -> None:
    """The contents are undefined from there on, so an initial value becomes a store."""
    storage, *initial = variable.operands
    variable.set_operands([storage])
    rest, entry.body = entry.body, []
    entry.append(Instruction("LifetimeStart", void, [variable, 0]))
    for value in initial:
        entry.append(Instruction("Store", void, [variable, value]))
    entry.body += rest


def _asks_for_membership(each: Instruction) -> bool:
    return each.op in _OF_THE_FIRST_MEMBER or builtin_read(each) in MASKS


def _spell_out_membership(b: Builder, old: Instruction) -> Expr:
    group = Shuffling(b)
    if name := builtin_read(old):
        return MASKS[name](group)
    return EXCHANGES[old.op](group, *map(b, old.operands[1:]))


def _queries_a_buffer_image(each: Instruction) -> bool:
    return each.op in traits.IMAGE_QUERIES and image_kind(each.operands[0].type).dim == "Buffer"


def _refuse_queries_of_buffer_images(unit: Unit) -> None:
    for each in filter(_queries_a_buffer_image, unit.instructions()):
        raise UnsupportedError(
            "the driver cannot query an image1d_buffer_t: use the strategy 'buffer'", each.origin
        )


def _exposed_variables(unit: Unit) -> list[Instruction]:
    """Those in local memory that a pointer from an integer could reach."""
    casts = (each for each in unit.instructions() if each.op == "ConvertUToPtr")
    if not any(storage_of(each.type) in ("Workgroup", "Generic") for each in casts):
        return []
    shared = (each for each in unit.global_variables() if storage_of(each.type) == "Workgroup")
    return [v for v in shared if any(use.op == "ConvertPtrToU" for use in final_uses(v))]


def _hide_local_variables(unit: Unit) -> None:
    """All accesses then go through an integer, which a volatile variable keeps from being folded."""
    exposed, volatile = _exposed_variables(unit), frozenset({"Volatile"})
    for function in (each for each in unit.functions if each.blocks and exposed):
        compute_addresses_in(function, lambda address: root(address) in exposed)
        users, entry = list(function.instructions()), function.blocks[0]
        b, rest, entry.body = Builder(unit, function, entry), entry.body, []
        hidden = {}
        for variable in (each for each in exposed if not each.uses.keys().isdisjoint(users)):
            cell = b.variable(unit.size_type)
            b.do("Store", cell, b.op("ConvertPtrToU", unit.size_type, variable), volatile)
            address = b.op("Load", unit.size_type, cell, volatile)
            hidden[variable] = b.op("ConvertUToPtr", variable.type, address).value
        for user in users:
            user.set_operands([hidden.get(each, each) for each in user.operands])
        entry.body += rest


def _exits_of_nested_loops(unit: Unit) -> list[tuple[Function, Instruction]]:
    """Of the loops in a nest that the work-items of a group may not run together."""
    if not any(each.op == "ControlBarrier" for each in unit.instructions()):
        return []
    exits = []
    for function in (each for each in unit.functions if each.blocks):
        found = {loop[0]: loop for loop in loops(function)}
        nests = [loop for loop in found.values() if found.keys() & loop[1:]]
        apart = divergent_blocks(function) if nests else set()
        inside = {block for nest in nests if nest[0] in apart for block in nest}
        for loop in (loop for header, loop in found.items() if header in inside):
            exits += [(function, e) for e in leaving_branches(loop) if e.op == "BranchConditional"]
    return exits


def _disguise_nested_loops(unit: Unit) -> None:
    """The driver leaves a loop alone whose end seems to depend on the work-item."""
    for function, branch in _exits_of_nested_loops(unit):
        b, volatile = Builder(unit, function, branch.block), frozenset({"Volatile"})
        b.block.body.pop()
        id = b.builtin("LocalInvocationId")[0]
        b.do("Store", cell := b.variable(id.type), id, volatile)
        condition = b(branch.operands[0]) ^ (b.op("Load", id.type, cell, volatile) != id)
        branch.set_operands([condition.value, *branch.operands[1:]])
        b.block.append(branch)


_ON_VECTORS = {
    Workaround.NO_VECTORS_FOR_MAD_SAT: _replacing(
        vector_faults.is_wide_mad_sat, vector_faults.spell_out_mad_sat
    ),
    Workaround.GUARD_LARGE_ANGLES: _replacing(
        vector_faults.has_several_angles, vector_faults.part_large_angles
    ),
    Workaround.NO_VECTORS_FOR_POWERS_OF_DOUBLES: _replacing(
        vector_faults.is_wrong_on_doubles, vector_faults.lane_by_lane
    ),
}
FOR_NARROW_CODE = frozenset({Workaround.MARK_LIFETIMES_OF_ARRAYS})
FOR_WIDE_CODE = FOR_NARROW_CODE.union(_ON_VECTORS)
"""Both are for an unknown driver, against faults that lowering itself could bring on."""
_REWRITES = {
    Workaround.DISGUISE_NESTED_LOOPS: _Rewrite(
        lambda unit: bool(_exits_of_nested_loops(unit)), _disguise_nested_loops
    ),
    Workaround.HIDE_LOCAL_VARIABLES: _Rewrite(
        lambda unit: bool(_exposed_variables(unit)), _hide_local_variables
    ),
    Workaround.NO_QUERIES_OF_BUFFER_IMAGES: _Rewrite(
        lambda unit: any(map(_queries_a_buffer_image, unit.instructions())),
        _refuse_queries_of_buffer_images,
    ),
    Workaround.SPELL_OUT_MEMBERSHIP: _replacing(_asks_for_membership, _spell_out_membership),
    Workaround.NO_VECTORISING_OF_RECURRENCES: _Rewrite(
        lambda unit: bool(_kernels_with_recurrences(unit)), _keep_recurrences_scalar
    ),
    **_ON_VECTORS,
    Workaround.ALIGN_VECTORS_OF_HALVES: _replacing(
        vector_faults.may_misalign_halves, vector_faults.through_a_slot
    ),
    Workaround.NO_STORES_OF_LONG_VECTORS: _replacing(
        vector_faults.stores_a_long_vector, vector_faults.store_lane_by_lane
    ),
    Workaround.NO_JUMPS_INTO_LOOPS: _Rewrite(jumps_into_a_loop, merge_loop_entries),
    Workaround.NO_COLOURS_OF_HALVES: _replacing(
        mesa_faults.has_a_colour_of_halves, mesa_faults.in_floats
    ),
    Workaround.NO_ADDRESSES_IN_CONSTANTS: _Rewrite(
        lambda unit: bool(mesa_faults.tables_of_addresses(unit)),
        mesa_faults.choose_addresses_when_loaded,
    ),
    Workaround.STATE_ALIGNMENTS: _Rewrite(
        lambda unit: bool(mesa_faults.unaligned_loads(unit)), mesa_faults.state_alignments
    ),
    Workaround.DISGUISE_GUARDED_LOADS: _Rewrite(
        lambda unit: bool(mesa_faults.guarded_loads(unit)), mesa_faults.disguise_guarded_loads
    ),
    Workaround.GUARD_DIVISORS: _Rewrite(
        lambda unit: any(map(_is_risky_division, unit.instructions())), _guard_divisions
    ),
}
