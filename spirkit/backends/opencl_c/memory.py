"""Rules for loads, stores and addresses."""

from __future__ import annotations

from typing import Any

from spirkit.backends.opencl_c.file import is_boxed
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope
from spirkit.backends.reduce import is_in_packed_struct
from spirkit.grammar import traits
from spirkit.ir.layout import layout
from spirkit.ir.types import Opaque, Type
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction


def _place(
    scope: Scope, pointer: Operand, type: Type, flags: Any = (), alignment: Any = None, *_: Any
) -> str:
    """The pointer, cast if the access is volatile or less aligned than `type` is."""
    if "Aligned" not in flags:
        alignment = 1 if is_in_packed_struct(pointer.value) else None
    is_plain = isinstance(type, Opaque) or storage_of(pointer.type) == "Input"
    if is_plain or (alignment or 1 << 30) >= layout(type).alignment:
        alignment = None
    if alignment is None and "Volatile" not in flags and type is pointer.type.children[0]:
        return str(pointer)
    return f"({pointer.pointing_to(scope.file.pointee(type, alignment) + ' volatile' * ('Volatile' in flags))})"


def _load(scope: Scope, load: Instruction, pointer: Operand, *access: Any) -> str:
    # For a vector of three, OpenCL C would touch the room of a fourth lane.
    if load.type.lanes == 3 and load.type.bits and storage_of(pointer.type) != "Input":
        lanes = _place(scope, pointer, load.type.scalar, *access)
        return f"({scope.file.type(load.type)})({lanes}[0], {lanes}[1], {lanes}[2])"
    return _contents(_place(scope, pointer, load.type, *access), load.type)


def _contents(place: str, type: Type) -> str:
    return f"(*{place}).to" if is_boxed(type) else f"*{place}"


def _store(scope: Scope, _: Instruction, pointer: Operand, value: Operand, *access: Any) -> None:
    if value.type.lanes == 3 and value.type.bits:
        for lane in range(3):
            scope.line(
                f"{_place(scope, pointer, value.type.scalar, *access)}[{lane}] = {value}.s{lane};"
            )
    else:
        scope.line(
            f"{_contents(_place(scope, pointer, value.type, *access), value.type)} = {value};"
        )


def _copy_bytes(
    scope: Scope, _: Instruction, target: Operand, source: Operand, size: Operand, *access: Any
) -> None:
    scope.line(f"for (size_t byte_t = 0; byte_t < {size}; byte_t++)")
    scope.line(
        f"    ({target.pointing_to('uchar')})[byte_t] = ({source.pointing_to('uchar')})[byte_t];"
    )


def _chain(scope: Scope, chain: Instruction, *operands: Operand) -> str:
    address = scope.file.access_chain(chain, [str(operand) for operand in operands])
    return f"({scope.file.type(chain.type)})({address})" if is_in_packed_struct(chain) else address


def _cast_from_generic(scope: Scope, cast: Instruction, pointer: Operand, storage: str) -> str:
    return f"({scope.file.type(cast.type)})to_{scope.file.space(storage).strip()}({pointer})"


RULES: dict[str, Rule] = {
    "Load": _load,
    "Store": _store,
    "CopyMemorySized": _copy_bytes,
    **dict.fromkeys(traits.ACCESS_CHAINS, _chain),
    "GenericCastToPtrExplicit": _cast_from_generic,
    "GenericPtrMemSemantics": lambda scope, _, pointer: f"get_fence({pointer}) << 8",
}
