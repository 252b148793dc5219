"""Turns a kernel's program-scope variables into arguments.

Each kernel is built as a program of its own, so they would otherwise not share such a variable.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from spirkit.analysis.pointers import offset_from_root, root
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling
from spirkit.ir.layout import layout, member_offset
from spirkit.ir.types import void
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Parameter, Value, constituents, defined_by
from spirkit.passes.inline import inline


class Address(NamedTuple):
    """A pointer that a variable starts with, which only the device can know."""

    at: int
    target: int | None
    """The origin of the variable that it points into."""
    offset: int


class SharedVariable(NamedTuple):
    origin: int | None
    """What identifies it in the module."""
    size: int
    initial: bytes
    """Its first bytes. The others are zero."""
    addresses: tuple[Address, ...]


def hoist_globals(unit: Unit) -> tuple[SharedVariable, ...]:
    """Returns what each new last parameter of the only kernel stands for."""
    moved: dict[Instruction, None] = {}
    for value in unit.global_values():  # With a variable goes whatever holds its address.
        is_variable = value.op == "Variable" and storage_of(value.type) == "CrossWorkgroup"
        if is_variable or any(operand in moved for operand in value.operands):
            moved[value] = None
    if not moved:
        return ()
    inline(unit, lambda _: True)
    kernel = unit.kernel.function
    variables = [value for value in moved if value.op == "Variable"]
    found = tuple(_describe(variable, unit.size_type.width) for variable in variables)

    prologue = [value for value in moved if value.op != "Variable"]
    for private in kernel.variables:
        if private.operands[-1] in moved:
            prologue.append(Instruction("Store", void, [private, private.operands[-1]]))
            private.set_operands(private.operands[:1])
    for instruction in prologue:
        instruction.block = kernel.blocks[0]
    kernel.blocks[0].body[:0] = prologue
    for variable in variables:
        kernel.parameters.append(Parameter(variable.type, variable.name))
        variable.replace_uses(kernel.parameters[-1])
    return found


def _describe(variable: Instruction, bits: int) -> SharedVariable:
    symbol, linkage = variable.decoration("LinkageAttributes") or ("", "")
    if linkage == "Import":
        message = f"the import {symbol!r} is unresolved: link the module that exports it"
        raise UnsupportedError(message, variable.origin)
    contents = variable.operands[1:]
    return SharedVariable(
        variable.origin,
        layout(variable.type.children[0], bits).size,
        b"".join(memory_image(value, bits) for value in contents),
        tuple(address for value in contents for address in _addresses(value, 0, bits)),
    )


def _parts(value: Value, bits: int) -> list[tuple[int, Value]]:
    """Of a composite, each with its offset."""
    parts = constituents(value)
    return [(member_offset(value.type, index, bits), part) for index, part in enumerate(parts)]


def memory_image(value: Value, bits: int) -> bytes:
    """A constant's first bytes. The others are zero, and so is an address."""
    if isinstance(value, Constant) and isinstance(value.data, int):
        return value.data.to_bytes(layout(value.type, bits).size, "little")
    data = bytearray()
    for offset, part in _parts(value, bits):
        data += bytes(offset - len(data)) + memory_image(part, bits)
    return bytes(data)


def _addresses(value: Value, at: int, bits: int) -> Iterator[Address]:
    if not isinstance(value, Instruction):
        return
    if value.op != "CompositeConstruct":
        yield Address(at, *_pointed_at(value, bits))
    for offset, part in _parts(value, bits):
        yield from _addresses(part, at + offset, bits)


def _pointed_at(address: Instruction, bits: int) -> tuple[int | None, int]:
    """The origin of a variable, and an offset in it."""
    is_whole_number = address.op == "ConvertPtrToU" and address.type.bits == bits
    pointer = address.operands[0] if is_whole_number else address
    variable, offset = defined_by(root(pointer), "Variable"), offset_from_root(pointer, bits)
    if variable is None or offset is None:
        message = f"a program-scope variable cannot start as {spelling(address.op)} of an address"
        raise UnsupportedError(message, address.origin)
    if storage_of(variable.type) != "CrossWorkgroup":
        message = "a program-scope variable cannot start as an address outside global memory"
        raise UnsupportedError(message, variable.origin)
    return variable.origin, offset
