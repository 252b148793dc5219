"""Which lanes of each vector matter to what a kernel does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from spirkit.analysis.pointers import root
from spirkit.grammar import traits
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction, Value

Lanes = frozenset[int]


def needed_lanes(unit: Unit, arrays: Collection[Value]) -> dict[Value, Lanes]:
    """It follows vectors through `arrays`: variables that are only loaded from and stored to."""
    needed: dict[Value, Lanes] = defaultdict(frozenset)
    instructions, changed = list(unit.instructions())[::-1], True
    while changed:
        changed = False
        for instruction in instructions:
            for value, lanes in _needs(instruction, needed, arrays):
                changed |= not lanes <= needed[value]
                needed[value] |= lanes
    return needed


def keeps_lanes(user: Instruction) -> bool:
    """Whether each lane of its result comes from the same lane of its vectors."""
    widths = {each.type.lanes for each in user.operands if isinstance(each, Value)}
    if user.op == "Bitcast":
        return widths == {user.type.lanes}
    is_alike = user.op in traits.LANE_WISE or user.op in traits.CHOICES
    return is_alike and widths <= {1, user.type.lanes}


def _needs(
    user: Instruction, needed: dict[Value, Lanes], arrays: Collection[Value]
) -> Iterator[tuple[Value, Lanes]]:
    op, operands, own = user.op, user.operands, needed[user]
    vectors = [each for each in operands if isinstance(each, Value) and each.type.lanes > 1]
    if op == "Load" and root(operands[0]) in arrays:
        yield root(operands[0]), own
    elif op == "Store" and root(operands[0]) in arrays:
        yield operands[1], needed[root(operands[0])]
    elif op == "CompositeExtract" and vectors:
        yield operands[0], frozenset([operands[1]])
    elif op == "VectorShuffle":
        chosen, count = {operands[2 + lane] for lane in own}, operands[0].type.lanes
        chosen.discard(UNDEFINED_LANE)
        yield operands[0], frozenset(lane for lane in chosen if lane < count)
        yield operands[1], frozenset(lane - count for lane in chosen if lane >= count)
    elif keeps_lanes(user):
        yield from ((each, own) for each in vectors)
    else:
        yield from ((each, frozenset(range(each.type.lanes))) for each in vectors)
