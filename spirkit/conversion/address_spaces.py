"""Gives each generic pointer the address space that it came from, for targets without one."""

from __future__ import annotations

from spirkit.analysis.pointers import sources
from spirkit.conversion.target import Target
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import ADDRESS_SPACES, Pointer, Type, reachable_types
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Undef, Value, defined_by, null
from spirkit.ir.work_items import GLOBAL_MEMORY, LOCAL_MEMORY
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote
from spirkit.passes.rewrite import Rule, by_opcode, rewrite

_SEMANTICS = {"Workgroup": LOCAL_MEMORY, "CrossWorkgroup": GLOBAL_MEMORY}


def _holds_generic(type: Type) -> bool:
    return any(storage_of(each) == "Generic" for each in reachable_types(type))


def infer_address_spaces(unit: Unit, target: Target) -> None:
    if "GenericPointer" in target.capabilities or "GenericPointer" not in unit.capabilities:
        return
    inline(unit, lambda function: _holds_generic(function.signature))
    count = None
    while count != (count := sum(len(function.variables) for function in unit.functions)):
        rewrite(unit, _bypass_cast)
        cleanup(unit)
        promote(unit, _holds_generic)
    cleanup(unit)
    spaces = _propagate(_generic_values(unit))
    for value, found in spaces.items():
        if reason := _obstacle(value, found):
            name = repr(value.name) if value.name else f"that Op{value.op} gives"
            message = f"{target.name} has no generic address space, and the pointer {name} {reason}"
            raise UnsupportedError(message, value.origin)
    _retype(unit, {value: found.pop() for value, found in spaces.items()})
    rewrite(unit, by_opcode(_RULES))
    cleanup(unit)  # The casts to generic now change nothing.


def _bypass_cast(b: Builder, access: Instruction) -> None:
    """A variable whose address was made generic only to be passed on can then be promoted."""
    cast = (
        defined_by(access.operands[0], "PtrCastToGeneric")
        if access.op in ("Load", "Store")
        else None
    )
    if cast and cast.type.children == cast.operands[0].type.children:
        access.set_operands([cast.operands[0], *access.operands[1:]])


def _obstacle(value: Instruction, spaces: set[str]) -> str | None:
    if "Generic" in spaces:
        return "comes from memory or from an integer"
    if len(spaces) > 1:
        return f"may point to {' or '.join(sorted(ADDRESS_SPACES[s] for s in spaces))} memory"
    kept = (
        use.op in traits.COMPOSITES or (use.op == "Store" and use.operands[1] is value)
        for use in value.uses
    )
    return "is kept in memory or in a struct" if any(kept) else None


def _generic_values(unit: Unit) -> list[Instruction]:
    values = [*unit.global_values(), *(each for f in unit.functions for each in f.instructions())]
    return [value for value in values if storage_of(value.type) == "Generic"]


def _propagate(generic: list[Instruction]) -> dict[Instruction, set[str]]:
    spaces: dict[Instruction, set[str]] = {
        value: set() if sources(value) else {"Generic"} for value in generic
    }
    pending = generic[::-1]
    while pending:
        value = pending.pop()
        before = len(spaces[value])
        for source in sources(value):
            if isinstance(source, Instruction) and source in spaces:
                spaces[value] |= spaces[source]
            elif not isinstance(source, Constant | Undef) or storage_of(source.type) != "Generic":
                spaces[value].add(str(storage_of(source.type)))
        if len(spaces[value]) > before:
            pending += [use for use in value.uses if use in spaces]
    # What only null reaches can be anything.
    return {value: found or {"CrossWorkgroup"} for value, found in spaces.items()}


def _retype(unit: Unit, decided: dict[Instruction, str]) -> None:
    for value, storage in decided.items():
        value.type = Pointer(storage, value.type.children[0])
        value.op = "Bitcast" if value.op == "PtrCastToGeneric" else value.op
    for user in (each for function in unit.functions for each in function.instructions()):
        storage = next(
            (decided[v] for v in (user, *user.operands) if v in decided), "CrossWorkgroup"
        )
        user.set_operands(
            [_moved(o, storage) if isinstance(o, Constant | Undef) else o for o in user.operands]
        )


def _moved(value: Constant | Undef, storage: str) -> Value:
    return (
        null(Pointer(storage, value.type.children[0]))
        if storage_of(value.type) == "Generic"
        else value
    )


def _cast_back(b: Builder, cast: Instruction) -> Expr | None:
    source = b(cast.operands[0])
    if storage_of(source.type) == storage_of(cast.type):
        return source.bitcast(cast.type)
    return b(null(cast.type))


def _semantics(b: Builder, query: Instruction) -> Expr | None:
    return b.constant(query.type, _SEMANTICS.get(str(storage_of(query.operands[0].type)), 0))


def _compare(b: Builder, test: Instruction) -> Expr | None:
    """Pointers into two address spaces are never equal."""
    one, other = (storage_of(operand.type) for operand in test.operands)
    return None if one == other else b.constant(test.type, test.op == "PtrNotEqual")


_RULES: dict[str, Rule] = {
    "PtrEqual": _compare,
    "PtrNotEqual": _compare,
    "GenericCastToPtr": _cast_back,
    "GenericCastToPtrExplicit": _cast_back,
    "GenericPtrMemSemantics": _semantics,
}
