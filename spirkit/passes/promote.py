"""Turns variables that are only loaded and stored whole into values and phis."""

from __future__ import annotations

from collections.abc import Callable

from spirkit.analysis.dominance import Dominators
from spirkit.analysis.effects import is_volatile
from spirkit.ir.types import Pointer, Type, void
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Block, Function, Instruction, Undef, Value, defined_by


def promote(unit: Unit, wanted: Callable[[Type], bool]) -> None:
    """Promote the variables that hold a wanted type. Every block must be reachable."""
    for function in unit.functions:
        # Promoting a variable that held another's address can free that one.
        while chosen := [
            v for v in function.variables if is_plain_variable(v) and wanted(_held(v))
        ]:
            promote_variables(function, chosen)


def _held(variable: Instruction) -> Type:
    assert isinstance(variable.type, Pointer)
    return variable.type.pointee


def is_plain_variable(pointer: Value) -> bool:
    """Whether it is a private variable that is only loaded and stored whole."""
    variable = defined_by(pointer, "Variable")
    if variable is None or storage_of(variable.type) != "Function":
        return False
    return variable.decoration("Volatile") is None and all(
        use.op in ("Load", "Store") and variable not in use.operands[1:] and not is_volatile(use)
        for use in variable.uses
    )


def promote_variables(function: Function, variables: list[Instruction]) -> None:
    tree = Dominators(function)
    phis = _place_phis(tree, variables)
    incoming: dict[Instruction, list[tuple[Value, Block]]] = {}
    # Each variable's values along the current path down the dominator tree.
    history: dict[Instruction, list[Value]] = {
        v: [v.operands[1] if len(v.operands) > 1 else Undef(_held(v))] for v in variables
    }
    pending: list[Block | list[Instruction]] = [function.blocks[0]]
    while pending:
        block = pending.pop()
        if isinstance(block, list):
            for variable in block:
                history[variable].pop()
            continue
        assigned = list(phis[block])
        for variable, phi in phis[block].items():
            history[variable].append(phi)
        for instruction in block.body:
            if instruction.op in ("Load", "Store") and instruction.operands[0] in history:
                variable = instruction.operands[0]
                if instruction.op == "Load":
                    instruction.replace_uses(history[variable][-1])
                else:
                    history[variable].append(instruction.operands[1])
                    assigned.append(variable)
                instruction.detach()
        block.body = [instruction for instruction in block.body if instruction.block]
        for successor in block.successors:
            for variable, phi in phis[successor].items():
                incoming.setdefault(phi, []).append((history[variable][-1], block))
        pending += [assigned, *tree.children[block]]
    for phi, pairs in incoming.items():
        phi.set_incoming(pairs)
    function.variables = [variable for variable in function.variables if variable not in history]


def _place_phis(
    tree: Dominators, variables: list[Instruction]
) -> dict[Block, dict[Instruction, Instruction]]:
    frontiers = tree.frontiers()
    phis: dict[Block, dict[Instruction, Instruction]] = {block: {} for block in tree.order}
    for variable in variables:
        pending = [use.block for use in variable.uses if use.op == "Store" and use.block]
        while pending:
            for block in frontiers[pending.pop()]:
                if variable not in phis[block]:
                    phi = Instruction("Phi", _held(variable), (), variable.name)
                    phis[block][variable] = block.append(phi)
                    pending.append(block)
    return phis


def demote(function: Function, blocks: list[Block]) -> None:
    """The reverse: afterwards no value of these blocks is a phi, or is used in another block."""

    def variable_for(value: Instruction) -> Instruction:
        type = Pointer("Function", value.type)
        function.variables.append(Instruction("Variable", type, ["Function"], value.name))
        return function.variables[-1]

    def insert(block: Block, position: int, op: str, type: Type, *operands: Value) -> Instruction:
        block.body.insert(position, new := Instruction(op, type, operands))
        new.block = block
        return new

    for block in blocks:
        for phi in block.phis:
            variable = variable_for(phi)
            for value, source in phi.incoming:
                insert(source, -1, "Store", void, variable, value)
            phi.replace_uses(insert(block, 0, "Load", phi.type, variable))
            phi.detach()
        block.phis = []
    for block in blocks:
        for value in [*block.body]:
            if others := [use for use in value.uses if use.block is not block]:
                variable = variable_for(value)
                insert(block, block.body.index(value) + 1, "Store", void, variable, value)
                for use in others:
                    assert use.block
                    load = insert(
                        use.block, use.block.body.index(use), "Load", value.type, variable
                    )
                    use.set_operands([load if o is value else o for o in use.operands])
