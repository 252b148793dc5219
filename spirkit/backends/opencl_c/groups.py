"""Rules for what a work-group or a sub-group does together."""

from __future__ import annotations

from typing import Any

from spirkit.backends.opencl_c.memory import SUBGROUP
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope
from spirkit.errors import UnsupportedError
from spirkit.ir.types import boolean
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction

_FUNCTIONS = {
    "GroupAll": "all",
    "GroupAny": "any",
    "GroupBroadcast": "broadcast",
    "GroupNonUniformElect": "elect",
    "GroupNonUniformAll": "non_uniform_all",
    "GroupNonUniformAny": "non_uniform_any",
    "GroupNonUniformAllEqual": "non_uniform_all_equal",
    "GroupNonUniformBroadcast": "non_uniform_broadcast",
    "GroupNonUniformBroadcastFirst": "broadcast_first",
    "GroupNonUniformBallot": "ballot",
    "GroupNonUniformInverseBallot": "inverse_ballot",
    "GroupNonUniformBallotBitExtract": "ballot_bit_extract",
    "GroupNonUniformBallotFindLSB": "ballot_find_lsb",
    "GroupNonUniformBallotFindMSB": "ballot_find_msb",
    "GroupNonUniformShuffle": "shuffle",
    "GroupNonUniformShuffleXor": "shuffle_xor",
    "GroupNonUniformShuffleUp": "shuffle_up",
    "GroupNonUniformShuffleDown": "shuffle_down",
    "GroupNonUniformRotateKHR": "rotate",
}
_OPERATORS = {
    **{kind + name: name.lower() for kind in "IF" for name in ("Add", "Mul")},
    **{kind + name: name.lower() for kind in "SUF" for name in ("Min", "Max")},
    **{f"Bitwise{name}": name.lower() for name in ("And", "Or", "Xor")},
    **{f"Logical{name}": f"logical_{name.lower()}" for name in ("And", "Or", "Xor")},
}
_REDUCTIONS = {
    f"Group{uniformity}{name}{suffix}": (uniformity, name)
    for name in _OPERATORS
    for uniformity, suffix in (("", ""), ("", "KHR"), ("NonUniform", ""))
}
_OPERATIONS = {
    "Reduce": "reduce",
    "InclusiveScan": "scan_inclusive",
    "ExclusiveScan": "scan_exclusive",
}
_BALLOT_COUNTS = {
    "Reduce": "bit_count",
    "InclusiveScan": "inclusive_scan",
    "ExclusiveScan": "exclusive_scan",
}


def _group(scope: Scope, execution: Operand) -> str:
    scope.file.needs_opencl_2 = True
    return "sub_group" if execution.known == SUBGROUP else "work_group"


def _argument(operand: Operand) -> str:
    return f"(int){operand}" if operand.type is boolean else str(operand)


def _collective(scope: Scope, old: Instruction, execution: Operand, *operands: Operand) -> str:
    name, arguments = _FUNCTIONS[old.op], [*map(_argument, operands)]
    if old.op == "GroupBroadcast" and (lanes := operands[1].type.lanes) > 1:
        arguments[1:] = [f"{operands[1]}.s{lane}" for lane in range(lanes)]
    if old.op == "GroupNonUniformRotateKHR" and len(operands) == 3:
        name = "clustered_rotate"
    return f"{_group(scope, execution)}_{name}({', '.join(arguments)})"


def _reduction(
    scope: Scope,
    old: Instruction,
    execution: Operand,
    operation: str,
    value: Operand,
    *cluster: Operand,
) -> str:
    uniformity, name = _REDUCTIONS[old.op]
    if operation not in (*_OPERATIONS, "ClusteredReduce"):
        raise UnsupportedError(f"OpenCL C has no group operation {operation}")
    kind = (
        "clustered_reduce"
        if cluster
        else "non_uniform_" * bool(uniformity) + _OPERATIONS.get(operation, "reduce")
    )
    arguments = [value.signed if name.startswith("S") else _argument(value), *map(str, cluster)]
    return f"{_group(scope, execution)}_{kind}_{_OPERATORS[name]}({', '.join(arguments)})"


def _count_ballot(
    scope: Scope, _: Instruction, execution: Operand, operation: str, value: Operand
) -> str:
    return (
        f"{_group(scope, execution)}_ballot_{_BALLOT_COUNTS.get(operation, 'bit_count')}({value})"
    )


def _async_copy(
    scope: Scope, _: Instruction, execution: Any, target: Operand, source: Operand, *rest: Operand
) -> str:
    element = scope.file.type(target.type.children[0])
    count, stride, event = rest
    if {storage_of(target.type), storage_of(source.type)} != {"Workgroup", "CrossWorkgroup"}:
        raise UnsupportedError(
            "OpenCL C copies asynchronously only between global and local memory"
        )
    places = f"{target.pointing_to(element)}, {source.pointing_to(f'const {element}')}"
    return f"async_work_group_strided_copy({places}, {count}, {stride}, {event})"


RULES: dict[str, Rule] = {
    **dict.fromkeys(_FUNCTIONS, _collective),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    "GroupNonUniformBallotBitCount": _count_ballot,
    "GroupAsyncCopy": _async_copy,
    "GroupWaitEvents": lambda scope, _, execution, count, events: (
        f"wait_group_events({count}, (private event_t *){events})"
    ),
}
