"""Orders wide code so that few of its vectors are live at once.

Wide code is emitted instruction by instruction, for all rows and channels. Drivers keep to that
order, and would spill most values. Here one result is finished before the next is begun, and
whatever ends a value's life is done as soon as it can be.
"""

from __future__ import annotations

from collections.abc import Callable

from spirkit.analysis.effects import has_effect
from spirkit.ir.values import Block, Function, Instruction

_IsFixed = Callable[[Instruction], bool]


def order_for_registers(function: Function, is_fixed: _IsFixed) -> None:
    """`is_fixed` says whether an instruction's result depends on its operands alone."""
    _sink(function, is_fixed)
    for block in function.blocks:
        block.body = _Order(block, is_fixed).of_all()


def _sink(function: Function, is_fixed: _IsFixed) -> None:
    """Moves a value past guards, to the one block that uses it.

    It never moves into a loop, or past a block where ways meet.
    """
    start: dict[Block, Block] = {}
    for block in function.blocks:
        sources = block.predecessors
        start[block] = start[sources[0]] if len(sources) == 1 else block
    arrivals: dict[Block, list[Instruction]] = {block: [] for block in function.blocks}
    for block in reversed(function.blocks):
        for each in reversed(block.body):
            homes = {block if use.op == "Phi" else use.block for use in each.uses}
            home = homes.pop() if len(homes) == 1 and is_fixed(each) else None
            each.block = home if home and start[home] is start[block] else block
            arrivals[each.block].append(each)
    for block, body in arrivals.items():
        block.body = body[::-1]


class _Order:
    def __init__(self, block: Block, is_fixed: _IsFixed) -> None:
        self.block, self.is_fixed = block, is_fixed
        self.position = {each: index for index, each in enumerate(block.body)}
        self.done: dict[Instruction, None] = {}
        self.users = {each: set(each.uses) for each in (*block.phis, *block.body)}
        """Each value's users that are not placed yet. One in another block never is."""

    def of_all(self) -> list[Instruction]:
        *body, branch = self.block.body
        reads: list[Instruction] = []
        for each in body:
            if has_effect(each):
                self._finish([*self._inputs(each), *reads, each])
                reads = []
            elif not self.is_fixed(each):
                reads.append(each)  # It stays between the same two effects.
        self._finish([each for each in body if not self.users[each] <= self.position.keys()])
        self._finish([*body, branch])
        return [*self.done]

    def _inputs(self, instruction: Instruction) -> list[Instruction]:
        """The instruction's operands that are still to be placed, the earliest first."""
        left = [each for each in instruction.operands if each in self.position]
        return sorted(
            (each for each in left if each not in self.done), key=self.position.__getitem__
        )

    def _finish(self, wanted: list[Instruction]) -> None:
        """Places these instructions in turn, each after all that it needs."""
        pending = wanted[::-1]
        while pending:
            if inputs := self._inputs(pending[-1]):
                pending += reversed(inputs)
            else:
                self._place(pending.pop())

    def _place(self, first: Instruction) -> None:
        """Places an instruction, and then any that can now end the life of a value."""
        ready = [first]
        while ready:
            if (each := ready.pop()) in self.done:
                continue
            self.done[each] = None
            nearby = [*each.uses]
            for users in (self.users[o] for o in each.operands if o in self.users):
                users.discard(each)
                if len(users) == 1:
                    nearby += users
            ready += filter(self._frees_a_register, reversed(nearby))

    def _frees_a_register(self, instruction: Instruction) -> bool:
        if instruction not in self.position or not self.is_fixed(instruction):
            return False
        is_last = any(len(self.users.get(o, ())) == 1 for o in instruction.operands)
        return is_last and not self._inputs(instruction)
