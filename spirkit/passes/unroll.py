"""Unrolls short loops that drivers leave rolled, at a cost."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from spirkit.analysis.loops import Loop, loops
from spirkit.ir.builder import Builder
from spirkit.ir.simplify import simplify
from spirkit.ir.types import Array, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Constant, Function, Instruction
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.promote import promote

_MOST_ROUNDS = 12


def unroll_loops_with(op: str, unit: Unit, function: Function, largest: int) -> None:
    """For a function that is cleaned up, and may grow to `largest` instructions.

    Outer loops go first, as they may fix an inner's count.
    """
    while found := next(_candidates(function, op, largest), None):
        loop, rounds = found
        _demote_escaping(unit, function, loop)
        for _ in range(rounds):
            _peel(function, loop)
        promote(unit, lambda type: not isinstance(type, Array))
        cleanup_function(unit, function)


def _candidates(function: Function, op: str, largest: int) -> Iterator[tuple[Loop, int]]:
    room = largest - sum(1 for _ in function.instructions())
    for loop in loops(function):
        ops = [each.op for block in loop for each in (*block.phis, *block.body)]
        if op in ops and (rounds := _rounds(loop)) and rounds * len(ops) <= room:
            yield loop, rounds


def _rounds(loop: Loop) -> int | None:
    """How often the header runs at most, found by running the loop on its constants."""
    header = loop[0]
    sources, known = set(header.predecessors).difference(loop), dict[Any, Any]()
    for count in range(1, _MOST_ROUNDS + 2):
        entering = {
            phi: {known.get(value, value) for value, source in phi.incoming if source in sources}
            for phi in header.phis
        }
        known = {phi: one for phi, (one, *more) in entering.items() if _constant(one) and not more}
        reached, sources = {header}, set()
        for block in (block for block in loop if block in reached):
            targets = _run(block, known)
            reached.update(targets)
            sources.update([block] * (header in targets))
        if not sources:
            return count
    return None


def _constant(value: Any) -> Constant | None:
    return value if isinstance(value, Constant) else None


def _run(block: Block, known: dict[Any, Any]) -> list[Block]:
    """Adds the block's constants to `known`. Returns where it can go on."""
    for each in block.body:
        operands = [known.get(operand, operand) for operand in each.operands]
        if each.op == "BranchConditional" and (condition := _constant(operands[0])):
            return [operands[1 if condition.data else 2]]
        if not each.decorations and (value := _constant(simplify(each.op, each.type, operands))):
            known[each] = value
    return block.successors


def _demote_escaping(unit: Unit, function: Function, loop: Loop) -> None:
    """Code after the loop reads its values from variables, which each copy of it then sets."""
    for block in loop:
        for value in (*block.phis, *block.body):
            if outside := [use for use in value.uses if use.block not in loop]:
                variable = Builder(unit, function, block).variable(value.type).value
                _insert(block, -1, Instruction("Store", void, [variable, value]))
                for use in outside:
                    use.set_operands(_reading(use, value, variable, loop))


def _reading(use: Instruction, value: Instruction, variable: Any, loop: Loop) -> Iterator[Any]:
    """The operands of `use`, with loads in place of `value`."""
    assert use.block
    for index, operand in enumerate(list(use.operands)):
        block = use.operands[index + 1] if use.op == "Phi" and operand is value else use.block
        if operand is value and block not in loop:
            position = -1 if use.op == "Phi" else block.body.index(use)
            operand = _insert(block, position, Instruction("Load", value.type, [variable]))
        yield operand


def _insert(block: Block, position: int, instruction: Instruction) -> Instruction:
    instruction.block = block
    block.body.insert(position, instruction)
    return instruction


def _peel(function: Function, loop: Loop) -> None:
    """Put a copy of one round before the loop."""
    header = loop[0]
    entries = [block for block in header.predecessors if block not in loop]
    copies: dict[Any, Any] = {block: Block(block.name) for block in loop}
    originals = [(block, each) for block in loop for each in (*block.phis, *block.body)]
    copies |= {each: copies[block].append(each.copy(())) for block, each in originals}
    function.blocks += [copies[block] for block in loop]

    def copied(pairs: list[tuple[Any, Block]]) -> list[tuple[Any, Block]]:
        return [(copies.get(v, v), copies[source]) for v, source in pairs if source in loop]

    for _, each in originals:
        goes_on = each.op != "Phi" and header in each.operands
        copies[each].set_operands(
            o if goes_on and o is header else copies.get(o, o) for o in each.operands
        )
    for phi in header.phis:
        copies[phi].set_incoming(pair for pair in phi.incoming if pair[1] in entries)
        phi.set_incoming([*copied(phi.incoming), *(p for p in phi.incoming if p[1] in loop)])
    for after in dict.fromkeys(s for block in loop for s in block.successors if s not in loop):
        for phi in after.phis:
            phi.set_incoming([*phi.incoming, *copied(phi.incoming)])
    for branch in (block.body[-1] for block in entries):
        branch.set_operands(copies[header] if o is header else o for o in branch.operands)
