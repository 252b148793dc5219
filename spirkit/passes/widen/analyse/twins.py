"""Finds twins: the loads of a texel and of the next in its row, as a linear filter has them.

Lanes that gather get both texels with one access, at the first of the two loads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from spirkit.analysis.pointers import index_of, root
from spirkit.analysis.ranges import Range, value_range
from spirkit.ir.values import Block, Function, Instruction, Value, defined_by
from spirkit.passes.widen.analyse.shapes import Indexed, Shape, Slope, Trend, Varying
from spirkit.passes.widen.request import Request

_WIDEST_TEXEL = 32
_APART = (*(Varying(each) for each in Trend if each < Trend.NEAR_RAMP), Slope())


class Twins(NamedTuple):
    first: Instruction
    second: Instruction
    x: Value
    """The place of the first texel in its row."""
    distance: Value
    """How far the second texel lies behind the first: 1, or 0 at either end of the row."""
    width: Value
    """The width of the row, which has to hold at least two texels."""


def find_twins(
    function: Function, shape: Callable[[Value], Shape], request: Request
) -> Iterator[Twins]:
    for block in function.blocks:
        position = {each: index for index, each in enumerate(block.body)}
        single: dict[tuple[Value, Value], Instruction] = {}
        for load, row, x in _gathers(block, shape, request):
            before, distance = made.operands if (made := defined_by(x, "IAdd")) else (x, x)
            first = single.get((row, before))
            knows_distance = first and position.get(distance, -1) < position[first]
            if first and knows_distance and value_range(distance) == Range(0, 1):
                yield Twins(first, load, before, distance, request.widths[root(row)])
                del single[row, before]
            else:
                single[row, x] = load


def _gathers(
    block: Block, shape: Callable[[Value], Shape], request: Request
) -> Iterator[tuple[Instruction, Value, Value]]:
    """The gathers of small texels that never change, each with the start of its row and its x."""
    for load in (each for each in block.body if each.op == "Load" and request.is_fixed(each)):
        chain = defined_by(load.operands[0], "InBoundsPtrAccessChain", "PtrAccessChain")
        bits = load.type.bits * load.type.lanes
        if not chain or root(chain) not in request.widths or bits > _WIDEST_TEXEL:
            continue
        x, _ = index_of(chain, 1)
        if isinstance(shape(chain), Indexed) and shape(x) in _APART:
            yield load, chain.operands[0], x
