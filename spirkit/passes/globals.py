"""Turns a kernel's program-scope variables into arguments.

Each kernel is built as a program of its own, so they would otherwise not share such a variable.
"""

from __future__ import annotations

from typing import NamedTuple

from spirkit.errors import UnsupportedError
from spirkit.ir.layout import layout
from spirkit.ir.types import Struct
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Parameter, Value
from spirkit.passes.inline import inline


class SharedVariable(NamedTuple):
    origin: int | None
    """What identifies it in the module."""
    size: int
    initial: bytes
    """Its first bytes. The others are zero."""


def hoist_globals(unit: Unit) -> tuple[SharedVariable, ...]:
    """Returns what each new last parameter of the only kernel stands for."""
    variables = [v for v in unit.global_variables() if storage_of(v.type) == "CrossWorkgroup"]
    if not variables:
        return ()
    inline(unit, lambda _: True)
    kernel, bits = unit.kernel.function, unit.size_type.width
    entry = kernel.blocks[0]
    addresses = [value for value in unit.global_values() if value.op != "Variable"]
    for address in addresses:
        address.block = entry
    entry.body[:0] = addresses
    found = []
    for variable in variables:
        initial = b"".join(memory_image(value, bits) for value in variable.operands[1:])
        found.append(
            SharedVariable(variable.origin, layout(variable.type.children[0], bits).size, initial)
        )
        kernel.parameters.append(Parameter(variable.type, variable.name))
        variable.replace_uses(kernel.parameters[-1])
    return tuple(found)


def memory_image(value: Value, bits: int) -> bytes:
    """A constant's first bytes. The others are zero."""
    if isinstance(value, Instruction):
        raise UnsupportedError("a program-scope variable starts as an address", value.origin)
    if not isinstance(value, Constant) or value.data is None:
        return b""
    size, _, offsets = layout(value.type, bits)
    if isinstance(value.data, int):
        return value.data.to_bytes(size, "little")
    if not isinstance(value.type, Struct):
        offsets = tuple(range(0, size, layout(value.type.children[0], bits).size))
    data = bytearray(size)
    for offset, part in zip(offsets, value.data, strict=False):
        image = memory_image(part, bits)
        data[offset : offset + len(image)] = image
    return bytes(data)
