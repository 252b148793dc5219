"""Takes a type out of memory: pointers to it become pointers to words, moved about in bytes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from spirkit.conversion.convert import Parts, Pattern, convert
from spirkit.conversion.emulation.lanes import singles
from spirkit.conversion.type_converter import TypeConverter
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.addressing import store_field
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout, member_offset, round_up
from spirkit.ir.signature import by_value_parameter
from spirkit.ir.types import Array, Pointer, Struct, Type, Vector, i32
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Function, Instruction, Node, Undef
from spirkit.passes.globals import memory_image
from spirkit.passes.inline import inline

_MOST_BYTES = 1 << 16
"""In one load or store, each part of which becomes an access of its own."""
_CASTS = (
    *traits.POINTER_CASTS,
    *traits.ADDRESS_CONVERSIONS,
    "PtrEqual",
    "PtrNotEqual",
    "CopyMemorySized",
)


def address_by_bytes(
    unit: Unit, is_affected: Callable[[Type], bool], narrow: Collection[Type]
) -> None:
    """`narrow` holds the scalars that can be reached only through the word around them."""
    inline(unit, lambda function: any(parameter.by_value for parameter in function.parameters))
    for entry in unit.entry_points:
        _receive_words(unit, entry.function, is_affected)
    retyped: dict[Instruction, Type] = {}
    for function in unit.functions:
        _declare_words(unit, function, is_affected, retyped)
    access = _Access(unit, is_affected, narrow)
    convert(unit, access.converter, access.patterns(), "the emulation of narrow and long types")


def _words(unit: Unit, type: Type) -> Array:
    return Array(i32, round_up(layout(type, unit.size_type.width).size, 4) // 4)


def _before_all(unit: Unit, function: Function) -> Builder:
    b = Builder(unit, function)
    function.blocks.insert(0, function.blocks.pop())
    return b


def _receive_words(unit: Unit, kernel: Function, is_affected: Callable[[Type], bool]) -> None:
    b = _before_all(unit, kernel)
    for index, old in enumerate(kernel.parameters):
        held = old.type.children[0] if old.by_value else old.type
        if is_affected(held):
            new = kernel.parameters[index] = by_value_parameter(_words(unit, held), old.name)
            # A variable of its own has the alignment that the type expects.
            copy = b.variable(held, name=old.name)
            copy.pointing_to(new.type.children[0]).store(b(new).load())
            old.replace_uses((copy if old.by_value else copy.load()).value)
    b.jump(kernel.blocks[1])


def _declare_words(
    unit: Unit,
    function: Function,
    is_affected: Callable[[Type], bool],
    retyped: dict[Instruction, Type],
) -> None:
    """Each affected variable becomes an array of words, cast back to its type where it is used."""
    if not function.blocks:
        return
    b = _before_all(unit, function)
    for old in [*function.variables, *unit.global_variables([function])]:
        held = retyped.get(old) or old.type.children[0]
        if not is_affected(held):
            continue
        if old not in retyped:
            retyped[old] = held
            _retype_variable(unit, old, held)
        users = [use for use in old.uses if use.block in function.blocks]
        cast = b(old).pointing_to(held).value
        for user in users:
            user.set_operands([cast if operand is old else operand for operand in user.operands])
    b.jump(function.blocks[1])


def _retype_variable(unit: Unit, variable: Instruction, held: Type) -> None:
    if isinstance(variable.operands[-1], Instruction):
        raise UnsupportedError(f"{variable.name!r} holds an address, so {held} cannot be emulated")
    if any(use.block is None for use in variable.uses):
        raise UnsupportedError(
            f"the address of {variable.name!r} is in a constant, so {held} cannot be emulated"
        )
    words, bits = _words(unit, held), unit.size_type.width
    storage, *initial = variable.operands
    contents = []
    for value in (each for each in initial if not isinstance(each, Undef)):
        data = memory_image(value, bits).ljust(4 * (words.count or 0), b"\0")
        numbers = (
            int.from_bytes(data[start : start + 4], "little") for start in range(0, len(data), 4)
        )
        contents.append(Constant(words, tuple(Constant(i32, number) for number in numbers)))
    variable.type = Pointer(storage, words)
    variable.set_operands([storage, *contents])
    alignment = max(4, layout(held, bits).alignment, *variable.decoration("Alignment") or ())
    variable.undecorate("Alignment")
    variable.decorations += (("Alignment", alignment),)


class _Access:
    def __init__(
        self, unit: Unit, is_affected: Callable[[Type], bool], narrow: Collection[Type]
    ) -> None:
        self.is_affected, self.narrow, self.size_type = is_affected, narrow, unit.size_type
        self.converter = TypeConverter(self._rule)

    def _rule(self, type: Type) -> list[Type] | None:
        is_ours = isinstance(type, Pointer) and self.is_affected(type.pointee)
        return [Pointer(str(storage_of(type)), i32)] if is_ours else None

    def patterns(self) -> dict[str, Pattern]:
        rules: dict[str, Callable[..., Expr]] = {
            **dict.fromkeys(traits.ACCESS_CHAINS, self.chain),
            **dict.fromkeys(
                _CASTS,
                lambda b, old, *values: b.op(old.op, self.converter.packed(old.type), *values),
            ),
            "Load": lambda b, old, pointer, *_: self.load(pointer, self.number(pointer), old.type),
            "Store": lambda b, old, pointer, value, *_: self.store(
                pointer, self.number(pointer), value
            ),
            "cl.vloadn": lambda b, old, offset, pointer, _: self.load(
                pointer, self.row(pointer, offset, old.type), old.type
            ),
            "cl.vstoren": lambda b, old, value, offset, pointer: self.store(
                pointer, self.row(pointer, offset, value.type), value
            ),
        }

        def pattern(b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
            types = [
                each.type
                for each in (old, *old.operands)
                if isinstance(each, Node | Constant | Undef)
            ]
            is_ours = any(
                self._rule(type) or (old.op in traits.VECTOR_ACCESSES and self.is_affected(type))
                for type in types
            )
            if old.op in ("Load", "Store") and not self._rule(old.operands[0].type):
                return None
            return [rules[old.op](b, old, *singles(operands))] if is_ours else None

        return dict.fromkeys(rules, pattern)

    def number(self, pointer: Expr) -> Expr:
        return pointer.builder.op("ConvertPtrToU", self.size_type, pointer).unsigned

    def row(self, pointer: Expr, offset: Expr, type: Type) -> Expr:
        return self.number(pointer) + offset * (type.lanes * type.bits // 8)

    def at(self, like: Expr, address: Expr, type: Type) -> Expr:
        return like.builder.op("ConvertUToPtr", Pointer(like.pointer_type.storage, type), address)

    def offset(self, type: Type, index: Any) -> Any:
        return member_offset(type, index, self.size_type.width)

    def chain(self, b: Builder, old: Instruction, base: Expr, *indices: Expr) -> Expr:
        address, type = self.number(base), old.operands[0].type
        type = type if old.op in traits.STEPPING_CHAINS else type.pointee
        for index in indices:
            step = index.known if isinstance(type, Struct) else index.to(self.size_type)
            address, type = (
                address + self.offset(type, step),
                type.children[step if isinstance(type, Struct) else 0],
            )
        return self.at(base, address, self.converter.packed(old.type).children[0])

    def parts(self, type: Type) -> list[Type]:
        if layout(type, self.size_type.width).size > _MOST_BYTES:
            raise UnsupportedError(f"a load or store of a whole {type} is too large to emulate")
        return (
            list(type.members)
            if isinstance(type, Struct)
            else [type.children[0]] * getattr(type, "count", 0)
        )

    def word(self, pointer: Expr, address: Expr) -> tuple[Expr, Expr]:
        """The word that holds a narrow scalar, and the scalar's lowest bit in it."""
        return self.at(pointer, address & -4, i32), (address & 3).to(i32) * 8

    def load(self, pointer: Expr, address: Expr, type: Type) -> Expr:
        if isinstance(type, Struct | Array | Vector):
            parts = (
                self.load(pointer, address + self.offset(type, i), each)
                for i, each in enumerate(self.parts(type))
            )
            return pointer.builder.op("CompositeConstruct", self.converter.packed(type), *parts)
        if type not in self.narrow:
            return self.at(pointer, address, self.converter.packed(type)).load(1)
        if type.bits == 16:  # In a packed struct it may lie across two words.
            low, high = (self.byte(pointer, address + each) for each in range(2))
            return (low | high << 8).to(type)
        return self.byte(pointer, address).to(type)

    def byte(self, pointer: Expr, address: Expr) -> Expr:
        word, shift = self.word(pointer, address)
        return word.load() >> shift & 0xFF

    def store(self, pointer: Expr, address: Expr, value: Expr) -> Expr:
        b, type = pointer.builder, value.type
        if isinstance(type, Struct | Array | Vector):
            for index in range(len(self.parts(type))):
                self.store(pointer, address + self.offset(type, index), value[index])
        elif type not in self.narrow:
            self.at(pointer, address, type).store(value, 1)
        else:
            for index in range(type.bits // 8):
                word, shift = self.word(pointer, address + index)
                store_field(
                    word,
                    b.constant(i32, 0xFF) << shift,
                    (value.unsigned.to(i32) >> 8 * index & 0xFF) << shift,
                )
        return value
