"""The phases of a kernel: what its work-items may run from one barrier to the next."""

from __future__ import annotations

from collections.abc import Iterator

from spirkit.ir.values import Block, Constant, Function, Instruction
from spirkit.ir.work_items import LOCAL_MEMORY
from spirkit.passes.checks.barriers import is_of_the_group


def phases(kernel: Function) -> Iterator[list[Instruction]]:
    """An instruction can be in several. Only those that share one can race in local memory."""
    yield [*_up_to_barriers(kernel.blocks[0], 0)]
    for block in kernel.blocks:
        for position, each in enumerate(block.body):
            if _orders_local_memory(each):
                yield [*_up_to_barriers(block, position + 1)]


def _up_to_barriers(start: Block, position: int) -> Iterator[Instruction]:
    pending, entered = [(start, position)], set[Block]()
    while pending:
        block, position = pending.pop()
        for each in block.body[position:]:
            if _orders_local_memory(each):
                break
            yield each
        else:
            pending += [(each, 0) for each in block.successors if each not in entered]
            entered.update(block.successors)


def _orders_local_memory(each: Instruction) -> bool:
    semantics = each.operands[2] if is_of_the_group(each) else None
    return isinstance(semantics, Constant) and bool(semantics.data & LOCAL_MEMORY)
