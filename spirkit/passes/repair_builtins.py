"""Gives built-in variables OpenCL's types, and has them read whole.

Producers that also serve Vulkan declare ids as 32 bits, and old ones as constant memory. Drivers
turn each load into a call, and cannot follow an address: they take a run-time lane for the first.
"""

from __future__ import annotations

from typing import Any

from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Pointer, Type, is_int, reachable_types
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Block, Constant, Function, Instruction, Undef, null
from spirkit.ir.work_items import builtin_types
from spirkit.passes.addresses import compute_addresses_in
from spirkit.passes.rewrite import rewrite_block

_WRITES = ("Store", "CopyMemory", "CopyMemorySized")


def repair_builtins(unit: Unit) -> None:
    if unit.memory_model != "OpenCL":
        return
    wanted = _wanted_types(unit)
    wrong = [each for each, type in wanted.items() if each.type is not Pointer("Input", type)]
    unfit = [each for each in wanted if each in wrong or any(u.op != "Load" for u in each.uses)]
    for variable in unfit:
        _skip_idle_casts(variable)
    if all(map(_is_only_read, unfit)):
        for variable in unfit:
            _read_whole(unit, variable, wanted[variable])
    elif _can_be_private(unit, list(wanted)):
        _read_private_copies(unit, wanted)
    else:
        return
    for variable in wrong:
        variable.set_operands(["Input", *variable.operands[1:]])
        defect = "a built-in variable has another width or storage class"
        unit.defects.append((variable.origin, defect))


def _wanted_types(unit: Unit) -> dict[Instruction, Type]:
    """OpenCL's types for the built-in variables that have the right number of integers."""
    types, found = builtin_types(unit.size_type), {}
    for variable in unit.global_variables():
        wanted = types.get((variable.decoration("BuiltIn") or ("",))[0])
        if wanted and isinstance(variable.type, Pointer):
            held = variable.type.pointee
            if is_int(held) and held.lanes == wanted.lanes:
                found[variable] = wanted
    return found


def _skip_idle_casts(pointer: Instruction) -> None:
    """Zig casts each pointer to the type that it has."""
    for use in list(pointer.uses):
        if use.block and use.op in ("Bitcast", "CopyObject", *traits.ACCESS_CHAINS):
            if use.operands[0] is pointer:
                _skip_idle_casts(use)
            if use.operands == (pointer,) and use.type is pointer.type:
                use.replace_uses(pointer)
                use.block.body.remove(use)
                use.detach()


# Where the address goes no further, each load is converted.


def _is_only_read(variable: Instruction) -> bool:
    """Whether the variable is only loaded, whole or by the lane, and as the type that it has."""

    def is_load(use: Instruction, pointee: Type) -> bool:
        return use.op == "Load" and use.type is pointee

    def is_load_of_lane(use: Instruction) -> bool:
        if use.op not in traits.ACCESS_CHAINS or not use.block or held.lanes == 1:
            return False
        steps = [getattr(each, "data", None) for each in use.operands[1:-1]]
        expected = [0] if use.op in traits.STEPPING_CHAINS else []
        is_to_lane = use.operands[1:] and steps == expected
        return bool(is_to_lane) and all(is_load(each, held.scalar) for each in use.uses)

    held = variable.type.children[0]
    return all(is_load(use, held) or is_load_of_lane(use) for use in variable.uses)


def _read_whole(unit: Unit, variable: Instruction, type: Type) -> None:
    chains = [use for use in variable.uses if use.op != "Load"]
    lanes = {load: chain.operands[-1] for chain in chains for load in chain.uses}
    loads = {*lanes, *variable.uses}.difference(chains)
    variable.type = Pointer("Input", type)

    def rule(b: Builder, old: Instruction) -> Expr | None:
        b.folds = False  # Folding looks at other instructions, which are not verified yet.
        if old in chains:
            return b.undef(old.type)
        if old not in loads:
            return None
        whole = b(variable).load()
        return (whole[b(lanes[old])] if old in lanes else whole).unsigned.to(old.type)

    blocks = {each.block for each in (*chains, *loads)}
    for function in unit.functions:
        for block in filter(blocks.__contains__, function.blocks):
            rewrite_block(unit, function, block, rule)


# Otherwise it becomes the address of a private copy, which has the declared type.


def _can_be_private(unit: Unit, variables: list[Instruction]) -> bool:
    """A copy would hide a write from the verifier, and would not outlive its function."""
    writes = (each for each in unit.instructions() if each.op in _WRITES)
    parameters = (each.type for function in unit.functions for each in function.parameters)
    given_out = reachable_types(
        *(function.type for function in unit.functions),
        *(type.pointee for type in parameters if isinstance(type, Pointer)),
    )
    forbidden = [*given_out, *(write.operands[0].type for write in writes)]
    return all(_is_input(each.type) for each in variables) and not any(map(_is_input, forbidden))


def _is_input(type: Type) -> bool:
    return storage_of(type) == "Input"


def _read_private_copies(unit: Unit, wanted: dict[Instruction, Type]) -> None:
    declared = {variable: variable.type.children[0] for variable in wanted}
    for variable, type in wanted.items():
        variable.type = Pointer("Input", type)
    private: dict[Type, Type] = {}
    for function in unit.functions:
        compute_addresses_in(function, lambda address: _is_input(address.type))
        for node in (*function.parameters, *function.instructions()):
            node.type = _private(node.type, private)
        for each in function.instructions():
            each.set_operands([_private_blank(operand, private) for operand in each.operands])
        for variable, type in declared.items():
            _copy_into(unit, function, variable, type)


def _private(type: Type, known: dict[Type, Type]) -> Type:
    """The type with private pointers in place of those to built-in variables."""
    if type not in known:
        known[type] = type  # A struct may hold a pointer to itself.
        children = tuple(_private(child, known) for child in type.children)
        outer = Pointer("Function", *children) if _is_input(type) else type
        known[type] = outer.with_children(children)
    return known[type]


def _private_blank(operand: Any, known: dict[Type, Type]) -> Any:
    if isinstance(operand, Constant) and operand.data is None:
        return null(_private(operand.type, known))
    return Undef(_private(operand.type, known)) if isinstance(operand, Undef) else operand


def _copy_into(unit: Unit, function: Function, variable: Instruction, declared: Type) -> None:
    users = [use for use in variable.uses if use.block in function.blocks]
    if not users:
        return
    b = Builder(unit, function, Block())
    copy = b.variable(declared)
    for user in users:
        user.set_operands([copy.value if each is variable else each for each in user.operands])
    copy.store(b(variable).load().unsigned.to(declared))
    for each in b.block.body:
        each.block = function.blocks[0]
    function.blocks[0].body[:0] = b.block.body
