"""What SPIR-V's group instructions are called in OpenCL C."""

from __future__ import annotations

from typing import NamedTuple

from spirkit.errors import UnsupportedError
from spirkit.grammar import INSTRUCTIONS
from spirkit.ir.values import Constant, Instruction, Value
from spirkit.ir.work_items import SUB_GROUP

NON_UNIFORM_SINCE = (1, 3)
"""The version of SPIR-V."""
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
REDUCTIONS = {
    op: (uniformity, name)
    for name in _OPERATORS
    for uniformity, suffix in (("", ""), ("", "KHR"), ("NonUniform", ""))
    if (op := f"Group{uniformity}{name}{suffix}") in INSTRUCTIONS
}
"""Those that reduce and scan, each with the part of its name that says by what."""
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


COLLECTIVES = (*_FUNCTIONS, *REDUCTIONS, "GroupNonUniformBallotBitCount")


class Collective(NamedTuple):
    name: str
    arguments: list[Value]
    """A boolean is passed as an `int`, and a vector of local ids lane by lane."""
    is_signed: bool = False
    """Whether the first argument and the result are."""


def is_of_sub_group(scope: Value) -> bool:
    if not isinstance(scope, Constant):
        raise UnsupportedError("OpenCL C needs an execution scope that is a constant")
    return bool(scope.data == SUB_GROUP)


def collective(call: Instruction) -> Collective:
    scope, *operands = call.operands
    group = "sub_group" if is_of_sub_group(scope) else "work_group"
    if call.op in _FUNCTIONS:
        is_clustered = call.op == "GroupNonUniformRotateKHR" and len(operands) == 3
        return Collective(f"{group}_{'clustered_' * is_clustered}{_FUNCTIONS[call.op]}", operands)
    operation, *values = operands
    if operation not in (*_OPERATIONS, "ClusteredReduce"):
        raise UnsupportedError(f"OpenCL C has no group operation {operation}")
    if call.op not in REDUCTIONS:
        return Collective(f"{group}_ballot_{_BALLOT_COUNTS.get(operation, 'bit_count')}", values)
    uniformity, name = REDUCTIONS[call.op]
    kind = "non_uniform_" * bool(uniformity) + _OPERATIONS.get(operation, "reduce")
    return Collective(
        f"{group}_{'clustered_reduce' if values[1:] else kind}_{_OPERATORS[name]}",
        values,
        name.startswith("S"),
    )


def by_function_name() -> dict[str, list[tuple[str, ...]]]:
    """The other way, without `sub_group_` or `work_group_`: each instruction that a function can
    be, with its group operation."""
    found: dict[str, list[tuple[str, ...]]] = {name: [(op,)] for op, name in _FUNCTIONS.items()}
    found["clustered_rotate"] = found["rotate"]
    for operation, name in _BALLOT_COUNTS.items():
        found[f"ballot_{name}"] = [("GroupNonUniformBallotBitCount", operation)]
    for op, (uniformity, name) in REDUCTIONS.items():
        kinds = {
            "non_uniform_" * bool(uniformity) + kind: each for each, kind in _OPERATIONS.items()
        }
        kinds |= {"clustered_reduce": "ClusteredReduce"} if uniformity else {}
        for kind, operation in kinds.items():
            found.setdefault(f"{kind}_{_OPERATORS[name]}", []).append((op, operation))
    return found
