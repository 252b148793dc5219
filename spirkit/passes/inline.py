"""Replaces calls by copies of the functions that they call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from spirkit.base import limits
from spirkit.errors import UnsupportedError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.flow import reverse_postorder
from spirkit.ir.types import void
from spirkit.ir.unit import Unit, callees_first
from spirkit.ir.values import Block, Function, Instruction, Node, Value
from spirkit.passes.cleanup import remove_dead_functions
from spirkit.passes.rewrite import rewrite_block

Choice = Callable[[Function], bool]


def inline(unit: Unit, wanted: Choice) -> None:
    """Inline every call of a wanted function."""
    roots = [entry.function for entry in unit.entry_points]
    functions = callees_first(*roots)
    chosen = {function for function in functions if function.blocks and wanted(function)}
    if inlined_size(unit, chosen.__contains__) > limits.INLINED_INSTRUCTIONS:
        limit = f"{limits.INLINED_INSTRUCTIONS:,} instructions"
        raise UnsupportedError(f"with its helpers inlined, it passes the limit of {limit}")

    def rule(b: Builder, call: Instruction) -> Expr | None:
        if call.op == "FunctionCall" and call.operands[0] in chosen:
            return inline_call(b, call.operands[0], call.operands[1:])
        return None

    # From the top down, an instruction is copied once however long the chain of calls to it.
    # The loop reaches the copied blocks too, as they are appended.
    for function in functions:
        if function not in chosen or function in roots:
            for block in function.blocks:
                rewrite_block(unit, function, block, rule)
    remove_dead_functions(unit)


def inlined_size(unit: Unit, wanted: Choice) -> int:
    """How many instructions the largest function would have."""
    sizes: dict[Function, int] = {}
    for function in callees_first(*(entry.function for entry in unit.entry_points)):
        instructions = list(function.instructions())
        callees = [each.operands[0] for each in instructions if each.op == "FunctionCall"]
        sizes[function] = len(instructions) + sum(sizes[c] for c in callees if wanted(c))
    return max(sizes.values(), default=0)


def inline_call(
    b: Builder, callee: Function, arguments: Sequence[Value], copy_arguments: bool = True
) -> Expr:
    copies: dict[Node, Value] = {}

    def copy_of(operand: Any) -> Any:
        return copies.get(operand, operand) if isinstance(operand, Node) else operand

    for parameter, argument in zip(callee.parameters, map(b, arguments), strict=True):
        if parameter.by_value and copy_arguments:
            argument = b.variable(argument.pointer_type.pointee, argument.load(), parameter.name)
        copies[parameter] = argument.value
    for variable in callee.variables:
        pointee, initial = b(variable).pointer_type.pointee, (*variable.operands, None)[1]
        fresh = b.variable(pointee, initial, variable.name).value
        assert isinstance(fresh, Instruction)
        fresh.decorations = variable.decorations
        copies[variable] = fresh

    blocks = {block: b.new_block(block.name) for block in reverse_postorder(callee)}
    copies.update(blocks.items())
    after = b.new_block()
    b.jump(blocks[callee.blocks[0]])
    results: list[tuple[Value, Block]] = []
    phis = []
    for block, twin in blocks.items():
        b.block = twin
        for phi in block.phis:
            copies[phi] = twin.append(phi.copy(()))
            phis.append((phi, twin.phis[-1]))
        for old in block.body:
            if old.op in ("Return", "ReturnValue"):
                results += [(copy_of(value), twin) for value in old.operands]
                b.jump(after)
            else:
                copies[old] = twin.append(old.copy(map(copy_of, old.operands)))
    for phi, twin_phi in phis:
        pairs = ((copy_of(v), blocks[parent]) for v, parent in phi.incoming if parent in blocks)
        twin_phi.set_incoming(pairs)
    b.block = after
    return b.phi(results) if callee.type is not void and results else b.undef(callee.type)
