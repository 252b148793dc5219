"""Stands in for generic pointers on targets without them.

Each that can point into one space only gets a twin in that space. Any other access goes by the
pointer's tag, and what is left of generic pointers becomes integers with such tags.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from spirkit.analysis.spaces import GLOBAL, is_generic, possible_spaces, reads_or_writes
from spirkit.conversion import tagged_pointers
from spirkit.conversion.target import Target
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.mangling import in_spaces
from spirkit.ir.types import ADDRESS_SPACES, Pointer, Type, reachable_types, void
from spirkit.ir.unit import Unit, imported_symbol, storage_of
from spirkit.ir.values import Function, Instruction, Parameter, Value, defined_by, null
from spirkit.passes.addresses import bypass_generic_cast, compute_addresses_in
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote
from spirkit.passes.rewrite import rewrite
from spirkit.passes.split import split_variables

_CASTS_BACK = ("GenericCastToPtr", "GenericCastToPtrExplicit")


def _holds_generic(type: Type) -> bool:
    return any(storage_of(each) == "Generic" for each in reachable_types(type))


def infer_address_spaces(unit: Unit, target: Target) -> None:
    if "GenericPointer" in target.capabilities or "GenericPointer" not in unit.capabilities:
        return
    inline(unit, lambda function: _holds_generic(function.signature))
    for function in unit.functions:
        compute_addresses_in(function, is_generic)
    variables = None
    while variables != (
        variables := {v for function in unit.functions for v in function.variables}
    ):
        rewrite(unit, bypass_generic_cast)
        cleanup(unit)
        split_variables(unit, _holds_generic)
        promote(unit, _holds_generic)
    rewrite(unit, _bypass_integer)
    cleanup(unit)
    _Naming(unit, target).run()
    cleanup(unit)
    for value in unit.global_values():
        if defined_by(value, "PtrCastToGeneric") and storage_of(value.operands[0].type) == GLOBAL:
            value.op = "ConvertPtrToU"  # It needs no tag.
        elif is_generic(value):
            raise _lacking(target, value, "is the initial value of a variable")
    tagged_pointers.convert_to_integers(unit)
    cleanup(unit)


def _lacking(target: Target, pointer: Instruction, reason: str) -> UnsupportedError:
    name = repr(pointer.name) if pointer.name else f"that Op{pointer.op} gives"
    message = f"{target.name} has no generic address space, and the pointer {name} {reason}"
    return UnsupportedError(message, pointer.origin)


def _bypass_integer(b: Builder, old: Instruction) -> Expr | None:
    """HIP's kernels make their arguments generic this way."""
    number = defined_by(old.operands[0], "ConvertPtrToU") if old.op == "ConvertUToPtr" else None
    if not (number and is_generic(old) and number.type is b.unit.size_type):
        return None
    pointer = b(number.operands[0]).pointing_to(old.type.children[0])
    if storage_of(pointer.type) == GLOBAL:
        return b.op("PtrCastToGeneric", old.type, pointer)
    return pointer if is_generic(pointer.value) else None


class _Naming:
    """The generic code stays beside the twins, and what nothing needs of either dies."""

    def __init__(self, unit: Unit, target: Target) -> None:
        self.unit, self.target = unit, target
        self.spaces: dict[Any, set[str]] = possible_spaces(unit)
        self.only: dict[Any, str] = {
            value: min(found) for value, found in self.spaces.items() if len(found) == 1
        }
        self.twins: dict[Value, Value] = {}

    def run(self) -> None:
        for value, found in self.spaces.items():
            if len(found) > 1 and not tagged_pointers.has_room(self.unit):
                listed = " or ".join(sorted(ADDRESS_SPACES[each] for each in found))
                reason = f"may point to {listed} memory, which 32 bits have no room to tell"
                raise _lacking(self.target, value, reason)
        phis = {
            phi: phi.block.append(phi.copy((), _moved(phi.type, space)))
            for phi, space in self.only.items()
            if phi.op == "Phi" and phi.block
        }
        self.twins.update(phis.items())
        rewrite(self.unit, self._rule)
        for phi, twin in phis.items():
            twin.set_incoming((self._twin(v, self.only[phi]), parent) for v, parent in phi.incoming)

    def _twin(self, operand: Any, space: str) -> Any:
        if not is_generic(operand):
            return operand
        if isinstance(operand, Parameter):
            raise UnsupportedError(f"{self.target.name} cannot pass a kernel a generic pointer")
        twin = self.twins.get(operand)  # Without one in this space, it comes from null.
        return (
            twin if twin and storage_of(twin.type) == space else null(_moved(operand.type, space))
        )

    def _rule(self, b: Builder, old: Instruction) -> Expr | None:
        new = self._replacement(b, old)
        if old in self.spaces and new is not None:
            self.spaces[new.value] = self.spaces[old]
        if old not in self.only:
            return new
        space, type = self.only[old], _moved(old.type, self.only[old])
        if old.op == "PtrCastToGeneric":
            twin = b(old.operands[0]).bitcast(type)
        elif old.op in (*traits.ACCESS_CHAINS, "Select", "Bitcast") and any(
            map(is_generic, old.operands)
        ):
            twin = b(b.place(old.copy([self._twin(each, space) for each in old.operands], type)))
        else:  # The twin has to follow it.
            new = b(b.place(old.copy(old.operands))) if new is None else new
            twin = b.op("GenericCastToPtr", type, new)
        kept = old if new is None else new.value
        self.twins[kept], self.only[kept] = twin.value, space
        return new

    def _replacement(self, b: Builder, old: Instruction) -> Expr | None:
        if places := reads_or_writes(old):
            return self._access(b, old, [*old.operands], places)
        known = [
            b(self.twins[each]) for each in old.operands if is_generic(each) and each in self.twins
        ]
        spaces = [each.pointer_type.storage for each in known]
        if old.op in _CASTS_BACK and known:
            return (
                known[0].bitcast(old.type)
                if spaces == [storage_of(old.type)]
                else b(null(old.type))
            )
        if old.op == "GenericPtrMemSemantics" and known:
            return b.constant(old.type, tagged_pointers.SEMANTICS.get(spaces[0], 0))
        if old.op in traits.POINTER_COMPARISONS and len(known) == 2:
            if spaces[0] == spaces[1]:
                return b.op(old.op, old.type, *known)
            return b.constant(old.type, int(old.op == "PtrNotEqual"))
        return None

    def _access(self, b: Builder, old: Instruction, operands: list[Any], places: list[int]) -> Expr:
        """Once for each space that each of its pointers may be in."""
        if not places:
            if old.op == "FunctionCall":
                operands[0] = self._import_for(*operands)
            return b(b.place(old.copy(operands)))
        place, *later = places
        pointer = operands[place]

        def through(named: Value) -> list[Expr]:
            result = self._access(b, old, [*operands[:place], named, *operands[place + 1 :]], later)
            return [result] * (old.type is not void)

        def in_space(space: str) -> list[Expr]:
            return through(b.op("GenericCastToPtr", _moved(pointer.type, space), pointer).value)

        found = set(self.spaces.get(pointer, ()))
        if len(found) > 1:
            found -= {"Function"} if old.op in traits.ATOMICS else set()  # That is undefined.
            cases = {space: partial(in_space, space) for space in found}
            results = tagged_pointers.by_space(b(pointer), cases)
        else:
            results = through(self._twin(pointer, self.only.get(pointer, GLOBAL)))
        return results[0] if results else b.undef(void)

    def _import_for(self, callee: Function, *arguments: Value) -> Function:
        """The overload of a built-in function for these arguments."""
        pairs = zip(callee.parameters, arguments, strict=True)
        spaces = [str(storage_of(given.type)) for wanted, given in pairs if is_generic(wanted)]
        symbol = in_spaces(imported_symbol(callee), spaces)
        if symbol == imported_symbol(callee):
            raise UnsupportedError(
                f"{self.target.name} has no generic address space, which the import {symbol!r} takes"
            )
        return self.unit.imported(symbol, callee.type, (each.type for each in arguments))


def _moved(type: Type, space: str) -> Pointer:
    return Pointer(space, type.children[0])
