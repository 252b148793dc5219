"""The order of blocks."""

from __future__ import annotations

from collections.abc import Iterable

from spirkit.ir.values import Block, Function


def reverse_postorder(function: Function) -> list[Block]:
    """The reachable blocks, each after its dominators."""
    if not function.blocks:
        return []
    order = []
    seen = {function.blocks[0]}
    stack = [(function.blocks[0], function.blocks[0].successors)]
    while stack:
        followers = stack[-1][1]
        if not followers:
            order.append(stack.pop()[0])
        elif (follower := followers.pop()) not in seen:
            seen.add(follower)
            stack.append((follower, follower.successors))
    return order[::-1]


def reached(starts: Iterable[Block], stop: Block | None = None) -> set[Block]:
    """These blocks and those after them, short of `stop`."""
    found: set[Block] = set()
    pending = list(starts)
    while pending:
        if (block := pending.pop()) is not stop and block not in found:
            found.add(block)
            pending += block.successors
    return found
