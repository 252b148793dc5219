"""One function: its variables, its control flow, and dominance."""

from __future__ import annotations

from spirkit.analysis.dominance import Dominators
from spirkit.errors import VerifyError
from spirkit.grammar import spelling
from spirkit.ir.types import void
from spirkit.ir.unit import Unit, is_global, storage_of
from spirkit.ir.values import Block, Constant, Function, Instruction, Undef


def check_function(unit: Unit, function: Function) -> None:
    linkage = function.decoration("LinkageAttributes")
    if bool(function.blocks) == (linkage is not None and linkage[1] == "Import"):
        raise VerifyError(
            "a function has either a body or the linkage type Import", function.origin
        )
    if not function.blocks:
        return
    for variable in function.variables:
        _check_variable(variable)
    if branches := function.blocks[0].predecessors:
        raise VerifyError("a branch goes to a function's first block", branches[0].body[-1].origin)
    for block in function.blocks:
        _check_block(function, block)
    _check_dominance(unit, function)


def _check_variable(variable: Instruction) -> None:
    if storage_of(variable.type) != "Function":
        raise VerifyError(
            "OpVariable in a function needs the storage class Function", variable.origin
        )
    if not all(isinstance(o, Constant | Undef) or is_global(o) for o in variable.operands[1:]):
        raise VerifyError("OpVariable needs a constant as its `Initializer`", variable.origin)


def _check_block(function: Function, block: Block) -> None:
    last = block.body[-1]
    if last.op in ("Return", "ReturnValue"):
        returned = last.operands[0].type if last.operands else void
        if returned is not function.type:
            message = f"Op{last.op} gives {returned}, but the function returns {function.type}"
            raise VerifyError(message, last.origin)
    predecessors = set(block.predecessors) if block.phis else set()
    for phi in block.phis:
        parents = phi.operands[1::2]
        if len(parents) != len(predecessors) or set(parents) != predecessors or phi.type is void:
            message = (
                f"OpPhi needs one value for each of its block's {len(predecessors)} predecessors"
            )
            raise VerifyError(f"{message}, and for no other block", phi.origin)


def _check_dominance(unit: Unit, function: Function) -> None:
    tree = Dominators(function)
    placed: set[Block] = set()
    for block in filter(tree.reaches, function.blocks):
        if block in tree.parent and tree.parent[block] not in placed:
            unit.defects.append((block.origin, "a block comes before its dominator"))
        placed.add(block)
        for phi in block.phis:
            for value, parent in phi.incoming:
                home = value.block if isinstance(value, Instruction) else None
                if home and tree.reaches(parent) and not tree.dominates(home, parent):
                    raise _undominated(phi, value)
        ahead = set(block.body)
        for instruction in block.body:
            for operand in instruction.operands:
                home = operand.block if operand.__class__ is Instruction else None
                if home and (
                    operand in ahead if home is block else not tree.dominates(home, block)
                ):
                    raise _undominated(instruction, operand)
            ahead.remove(instruction)


def _undominated(user: Instruction, value: object) -> VerifyError:
    assert isinstance(value, Instruction)
    name = repr(value.name) if value.name else f"the result of an {spelling(value.op)}"
    message = f"{spelling(user.op)} uses {name}, whose definition does not dominate it"
    return VerifyError(f"{message}: it is not computed on every path that leads here", user.origin)
