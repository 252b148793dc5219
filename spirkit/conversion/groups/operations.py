"""Each collective instruction, in terms of what `Members` can do."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import add, and_, mul, or_, xor
from typing import Any

from spirkit.conversion.groups.members import Members, Operator, WorkGroup, bits_below, has_bit
from spirkit.errors import UnsupportedError
from spirkit.ir import Expr, Type, boolean, i32, void
from spirkit.ir.collectives import REDUCTIONS

_OPERATIONS = ("Reduce", "InclusiveScan", "ExclusiveScan")


def operator_of(name: str, type: Type) -> Operator:
    """By the part of an instruction's name that says how it combines, such as `SMin`."""
    half = 1 << max(type.bits - 1, 0)
    extremes = {
        "SMin": ("s_min", half - 1),
        "SMax": ("s_max", -half),
        "UMin": ("u_min", -1),
        "UMax": ("u_max", 0),
        "FMin": ("fmin", math.inf),
        "FMax": ("fmax", -math.inf),
    }
    if name in extremes:
        function, identity = extremes[name]
        return Operator(lambda x, y: x.builder.math(function, x, y), identity)
    everything = True if type.scalar is boolean else -1
    others = {"Add": (add, 0), "Mul": (mul, 1), "And": (and_, everything), "Xor": (xor, 0)}
    return Operator(*others.get(name[-3:], (or_, 0)))


def _known(operation: str) -> str:
    if operation not in _OPERATIONS:
        raise UnsupportedError(f"spirkit cannot stand in for the group operation {operation}")
    return operation


def _stop(group: Members, operation: str) -> Expr:
    return (group.size, group.id + 1, group.id)[_OPERATIONS.index(_known(operation))]


def _reduce(name: str, group: Members, operation: str, value: Expr, *cluster: Expr) -> Expr:
    operator = operator_of(name, value.type)
    if operation != "ClusteredReduce":
        return group.fold(value, operator, 0, _stop(group, operation))
    first = group.id & -_number(cluster[0])
    return group.fold(value, operator, first, first + _number(cluster[0]))


def _number(value: Expr) -> Expr:
    return value.unsigned.to(i32)


def _vote(name: str, group: Members, truth: Expr) -> Expr:
    return _reduce(name, group, "Reduce", truth)


def _all_equal(group: Members, value: Expr) -> Expr:
    return _vote("And", group, reduce(and_, value == _first(group, value)))


def _first(group: Members, value: Expr) -> Expr:
    return group.read(value, _lowest(group.active()))


def _rotate(group: Members, value: Expr, delta: Expr, *cluster: Expr) -> Expr:
    last = (_number(cluster[0]) if cluster else group.width) - 1
    return group.read(value, group.id + _number(delta) & last | group.id & ~last)


def _from(index: Callable[[Expr, Expr], Expr]) -> Callable[..., Expr]:
    """`index` takes the member's own id and the instruction's number."""
    return lambda group, value, given: group.read(value, index(group.id, _number(given)))


def _across(group: Members, lower: Expr, upper: Expr, index: Expr) -> Expr:
    """From two values of each member, as if they were of a sub-group twice as large."""
    is_upper = index >= group.width
    index = index.builder.select(is_upper, index - group.width, index)
    return index.builder.select(is_upper, group.read(upper, index), group.read(lower, index))


# Ballots


def _bit(index: Expr) -> Expr:
    return bits_below(index + 1) ^ bits_below(index)


def _ballot(group: Members, truth: Expr) -> Expr:
    return _reduce("Or", group, "Reduce", truth.builder.select(truth, _bit(group.id), 0))


def _count(ballot: Expr) -> Expr:
    return reduce(add, ballot.builder.math("popcount", ballot))


def _lowest(ballot: Expr) -> Expr:
    b, found = ballot.builder, ballot.builder.constant(i32, -1)
    for number, word in reversed([*enumerate(ballot)]):
        found = b.select(word != 0, b.math("popcount", ~word & word - 1) + 32 * number, found)
    return found.unsigned


def _highest(ballot: Expr) -> Expr:
    b, found = ballot.builder, ballot.builder.constant(i32, -1)
    for number, word in enumerate(ballot):
        found = b.select(word != 0, 32 * number + 31 - b.math("clz", word), found)
    return found


MASKS: dict[str, Callable[[Members], Expr]] = {
    "SubgroupEqMask": lambda group: _bit(group.id),
    "SubgroupLtMask": lambda group: bits_below(group.id),
    "SubgroupLeMask": lambda group: bits_below(group.id + 1),
    "SubgroupGeMask": lambda group: bits_below(group.width) & ~bits_below(group.id),
    "SubgroupGtMask": lambda group: bits_below(group.width) & ~bits_below(group.id + 1),
}


# Blocks, in which the members' elements take turns


def _elements(group: Members, pointer: Expr, type: Type) -> list[Expr]:
    first = pointer.pointing_to(type.scalar)
    return [first.at(group.id + group.width * lane) for lane in range(type.lanes)]


def read_block(group: Members, type: Type, pointer: Expr) -> Expr:
    return pointer.builder.vector(*(each.load() for each in _elements(group, pointer, type)))


def _write_block(group: Members, pointer: Expr, data: Expr) -> Expr:
    for place, element in zip(_elements(group, pointer, data.type), data, strict=True):
        place.store(element)
    return pointer.builder.undef(void)


_AT, _XOR = _from(lambda _, index: index), _from(xor)
EXCHANGES: dict[str, Callable[..., Expr]] = {
    **{op: partial(_reduce, name) for op, (_, name) in REDUCTIONS.items()},
    **dict.fromkeys(("GroupAll", "GroupNonUniformAll", "SubgroupAllKHR"), partial(_vote, "And")),
    **dict.fromkeys(("GroupAny", "GroupNonUniformAny", "SubgroupAnyKHR"), partial(_vote, "Or")),
    **dict.fromkeys(("GroupNonUniformAllEqual", "SubgroupAllEqualKHR"), _all_equal),
    **dict.fromkeys(("GroupNonUniformBallot", "SubgroupBallotKHR"), _ballot),
    **dict.fromkeys(("GroupNonUniformBroadcastFirst", "SubgroupFirstInvocationKHR"), _first),
    **dict.fromkeys(("GroupBroadcast", "GroupNonUniformBroadcast", "GroupNonUniformShuffle"), _AT),
    **dict.fromkeys(("SubgroupReadInvocationKHR", "SubgroupShuffleINTEL"), _AT),
    **dict.fromkeys(("GroupNonUniformShuffleXor", "SubgroupShuffleXorINTEL"), _XOR),
    "GroupNonUniformElect": lambda group: group.id == _lowest(group.active()),
    "GroupNonUniformShuffleUp": _from(lambda own, delta: own - delta),
    "GroupNonUniformShuffleDown": _from(add),
    "GroupNonUniformQuadBroadcast": _from(lambda own, index: own & ~3 | index),
    "GroupNonUniformQuadSwap": _from(lambda own, direction: own ^ direction + 1),
    "GroupNonUniformRotateKHR": _rotate,
    "SubgroupShuffleDownINTEL": lambda group, current, next, delta: _across(
        group, current, next, group.id + _number(delta)
    ),
    "SubgroupShuffleUpINTEL": lambda group, previous, current, delta: _across(
        group, previous, current, group.id + group.width - _number(delta)
    ),
}
"""What a sub-group's members do together. Each takes them, and the operands after the scope."""
SOLITARY: dict[str, Callable[..., Expr]] = {
    "GroupNonUniformInverseBallot": lambda group, ballot: has_bit(ballot, group.id),
    "GroupNonUniformBallotBitExtract": lambda _, ballot, index: has_bit(ballot, _number(index)),
    "GroupNonUniformBallotBitCount": lambda group, operation, ballot: _count(
        ballot & bits_below(_stop(group, operation))
    ),
    "GroupNonUniformBallotFindLSB": lambda group, ballot: _lowest(ballot & bits_below(group.size)),
    "GroupNonUniformBallotFindMSB": lambda group, ballot: _highest(ballot & bits_below(group.size)),
    "SubgroupBlockWriteINTEL": _write_block,
}
"""The same, where none needs a value of another."""


def of_work_group(group: WorkGroup, op: str, *operands: Any) -> Expr | None:
    if op == "GroupBroadcast":
        return group.broadcast(*operands)
    votes = {"GroupAll": "And", "GroupAny": "Or"}
    if op in votes:
        return group.combine(operands[0], operator_of(votes[op], boolean), "Reduce")
    if op not in REDUCTIONS:
        return None
    operation, value, *_ = operands
    return group.combine(value, operator_of(REDUCTIONS[op][1], value.type), _known(operation))
