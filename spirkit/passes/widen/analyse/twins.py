"""A linear filter reads a texel and the next in its row. Lanes that gather get both at once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from spirkit.analysis.pointers import index_of, root
from spirkit.analysis.ranges import Range, value_range
from spirkit.ir.values import Block, Instruction, Value, defined_by
from spirkit.passes.widen.analyse.analysis import Analysis
from spirkit.passes.widen.analyse.shapes import Indexed, Trend, Varying
from spirkit.passes.widen.request import Request

_WIDEST_TEXEL = 32
_APART = (Varying(Trend.NONE), Varying(Trend.SMOOTH))


class Twin(NamedTuple):
    """One of two such loads."""

    pointer: Value
    x: Value
    """Both are those of the first."""
    distance: Value
    """From the first to the second: 1, or 0 at either end of the row."""
    width: Value
    """That of the row, which has to hold at least two texels."""
    is_second: bool


def find_twins(analysis: Analysis, request: Request) -> dict[Instruction, Twin]:
    found = {}
    for block in analysis.function.blocks:
        position = {each: index for index, each in enumerate(block.body)}
        firsts: dict[tuple[Value, Value], Instruction] = {}
        for load, row, x in _gathers(block, analysis, request):
            before, distance = made.operands if (made := defined_by(x, "IAdd")) else (x, x)
            first = firsts.get((row, before))
            is_ready = first and position.get(distance, -1) < position[first]
            if first and is_ready and value_range(distance) == Range(0, 1):
                twin = Twin(first.operands[0], before, distance, request.widths[root(row)], False)
                found[first], found[load] = twin, twin._replace(is_second=True)
                del firsts[row, before]
            else:
                firsts[row, x] = load
    return found


def _gathers(
    block: Block, analysis: Analysis, request: Request
) -> Iterator[tuple[Instruction, Value, Value]]:
    """Those of small texels that never change, each with the start of its row and its x."""
    for load in (each for each in block.body if each.op == "Load" and request.is_fixed(each)):
        chain = defined_by(load.operands[0], "InBoundsPtrAccessChain", "PtrAccessChain")
        shape, bits = analysis.shape(load.operands[0]), load.type.bits * load.type.lanes
        if not chain or root(chain) not in request.widths or bits > _WIDEST_TEXEL:
            continue
        x, _ = index_of(chain, 1)
        if isinstance(shape, Indexed) and analysis.shape(x) in _APART:
            yield load, chain.operands[0], x
