"""Follows the first work-item of a launch through a kernel, to find what it is certain to run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from spirkit.analysis.dominance import post_dominators
from spirkit.grammar import traits
from spirkit.ir.flow import reached
from spirkit.ir.simplify import simplify
from spirkit.ir.values import (
    ROUNDING_DECORATIONS,
    Block,
    Constant,
    Function,
    Instruction,
    Undef,
    Value,
    null,
)

_MOST_BLOCKS = 500
"""A long loop could take as long as the kernel does."""


class FirstWorkItem:
    """The kernel has its calls inlined and its variables promoted."""

    def __init__(self, kernel: Function) -> None:
        self.kernel, self.meetings = kernel, post_dominators(kernel)
        self.deciding = _deciding_branches(kernel)
        """The values that its way depends on."""

    def blocks(self, given: Mapping[Value, Constant]) -> Iterator[Block]:
        """`given` holds parameters and instructions whose values the launch knows."""
        return islice(self._walk(dict(given), given), _MOST_BLOCKS)

    def _walk(
        self, known: dict[Value, Constant], given: Mapping[Value, Constant]
    ) -> Iterator[Block]:
        block: Block | None = self.kernel.blocks[0]
        previous = None
        while block:
            yield block
            entering = {phi: _entering(phi, previous, known) for phi in block.phis}
            for phi, value in entering.items():
                _note(known, phi, value)
            for each in block.body[:-1]:
                if each in self.deciding and each not in given:
                    _note(known, each, _computed(each, known))
            if taken := _taken(block.body[-1], known):
                previous, block = block, taken
                continue
            # Whichever way it goes, it arrives where the ways meet, with other values.
            meeting = self.meetings.get(block)
            for skipped in reached(block.successors, meeting):
                for each in (*skipped.phis, *skipped.body):
                    _note(known, each, given.get(each))
            previous, block = None, meeting


def _deciding_branches(function: Function) -> set[Value]:
    found: set[Value] = set()
    pending: list[Value] = [block.body[-1] for block in function.blocks]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += (each for each in getattr(value, "operands", ()) if isinstance(each, Value))
    return found


def _note(known: dict[Value, Constant], value: Value, result: Value | None) -> None:
    known.pop(value, None)
    if isinstance(result, Constant):
        known[value] = result


def _entering(
    phi: Instruction, previous: Block | None, known: Mapping[Value, Constant]
) -> Value | None:
    return next((known.get(v, v) for v, parent in phi.incoming if parent is previous), None)


def _computed(instruction: Instruction, known: Mapping[Value, Constant]) -> Value | None:
    is_rounded = any(each[0] in ROUNDING_DECORATIONS for each in instruction.decorations)
    if instruction.op not in traits.PURE or is_rounded:
        return None
    operands = [known.get(each, each) for each in instruction.operands]
    if instruction.op in ("CompositeInsert", "VectorShuffle"):  # A vector starts undefined.
        operands = [null(each.type) if isinstance(each, Undef) else each for each in operands]
    result = simplify(instruction.op, instruction.type, operands)
    return result and known.get(result, result)


def _taken(terminator: Instruction, known: Mapping[Value, Constant]) -> Block | None:
    """None where that is not known, or where the kernel ends."""
    match terminator.op, [known.get(each, each) for each in terminator.operands]:
        case "Branch", [Block() as target]:
            return target
        case "BranchConditional", [Constant() as test, Block() as yes, Block() as no, *_]:
            return yes if test.data else no
        case "Switch", [Constant() as selector, Block() as default, *_]:
            cases = terminator.operands[2:]
            targets: dict[int, Block] = dict(zip(cases[::2], cases[1::2], strict=True))
            return targets.get(selector.data, default)
    return None
