"""Rules for loads, stores, addresses, atomics and barriers."""

from __future__ import annotations

from typing import Any

from spirkit.backends.builtins import FENCES, is_ordered, memory_semantics
from spirkit.backends.collectives import is_of_sub_group
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope
from spirkit.backends.reduce import is_in_packed_struct
from spirkit.errors import UnsupportedError
from spirkit.ir.layout import layout
from spirkit.ir.types import Opaque, Type, boolean, is_float
from spirkit.ir.unit import storage_of
from spirkit.ir.values import ACCESS_CHAINS, Instruction
from spirkit.ir.work_items import BOTH_FENCES

# Each atomic's function, and whether it is signed.
_ATOMICS = {
    "AtomicIAdd": ("add", False),
    "AtomicISub": ("sub", False),
    "AtomicSMin": ("min", True),
    "AtomicUMin": ("min", False),
    "AtomicSMax": ("max", True),
    "AtomicUMax": ("max", False),
    "AtomicAnd": ("and", False),
    "AtomicOr": ("or", False),
    "AtomicXor": ("xor", False),
    "AtomicExchange": ("xchg", False),
    "AtomicStore": ("xchg", False),
}
_WITH_FIXED_VALUE = {
    "AtomicLoad": ("or", 0),
    "AtomicIIncrement": ("add", 1),
    "AtomicIDecrement": ("sub", 1),
    "AtomicFlagTestAndSet": ("xchg", 1),
    "AtomicFlagClear": ("xchg", 0),
}
_FLOAT_ATOMICS = {
    "AtomicFAddEXT": "{} + {}",
    "AtomicFMinEXT": "fmin({}, {})",
    "AtomicFMaxEXT": "fmax({}, {})",
}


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
    return f"*{_place(scope, pointer, load.type, *access)}"


def _store(scope: Scope, _: Instruction, pointer: Operand, value: Operand, *access: Any) -> None:
    if value.type.lanes == 3 and value.type.bits:
        for lane in range(3):
            scope.line(
                f"{_place(scope, pointer, value.type.scalar, *access)}[{lane}] = {value}.s{lane};"
            )
    else:
        scope.line(f"*{_place(scope, pointer, value.type, *access)} = {value};")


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


# Atomics and barriers


def _fences(scope: Scope, semantics: int) -> str:
    if not scope.file.needs_opencl_2:
        semantics &= BOTH_FENCES
    return " | ".join(name for bit, name in FENCES.items() if semantics & bit) or "0"


def _barrier(
    scope: Scope, _: Instruction, execution: Operand, memory: Operand, semantics: Operand
) -> str:
    scope.file.needs_opencl_2 |= is_of_sub_group(execution.value)
    barrier = "sub_group_barrier" if is_of_sub_group(execution.value) else "barrier"
    return f"{barrier}({_fences(scope, memory_semantics(semantics.value))})"


class _Cell:
    """The integer that an atomic works on. OpenCL C 1.2's atomics take no generic pointer."""

    def __init__(self, scope: Scope, pointer: Operand, signed: bool) -> None:
        bits, storage = pointer.type.children[0].bits, storage_of(pointer.type)
        if storage == "Function" or bits not in (32, 64):
            raise UnsupportedError(f"OpenCL C has no atomics on {pointer.type}")
        if bits == 64:
            scope.file.enable("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")
        self.scope, self.is_generic = scope, storage == "Generic"
        self.type = "u" * (not signed) + ("int" if bits == 32 else "long")
        self.prefix = "atomic_" if bits == 32 or self.is_generic else "atom_"
        self.pointer = pointer.pointing_to(f"volatile {'atomic_' * self.is_generic}{self.type}")

    def apply(self, function: str, value: object) -> str:
        if not self.is_generic:
            return f"{self.prefix}{function}({self.pointer}, {value})"
        name = "exchange" if function == "xchg" else f"fetch_{function}"
        return f"atomic_{name}_explicit({self.pointer}, {value}, memory_order_relaxed)"

    def swap_if(self, expected: object, value: object) -> str:
        if not self.is_generic:
            return f"{self.prefix}cmpxchg({self.pointer}, {expected}, {value})"
        found = self.scope.names.fresh("found")
        self.scope.line(f"{self.type} {found} = {expected};")
        orders = "memory_order_relaxed, memory_order_relaxed"
        self.scope.line(
            f"atomic_compare_exchange_strong_explicit({self.pointer}, &{found}, {value}, {orders});"
        )
        return found


def _atomic(
    scope: Scope, old: Instruction, pointer: Operand, _: Operand, semantics: Operand, *rest: Operand
) -> None:
    """OpenCL C 1.2's atomics are relaxed, so a stronger one gets a fence on each side."""
    fence = [f"mem_fence({_fences(scope, BOTH_FENCES)});"] if is_ordered(semantics.value) else []
    for line in fence:
        scope.line(line)
    expression = _atomic_expression(scope, old.op, pointer, *rest)
    if old.type.bits or old.type is boolean:
        scope.define(old, f"as_{old.type}({expression})" if is_float(old.type) else expression)
    else:
        scope.line(f"{expression};")
    for line in fence:
        scope.line(line)


def _atomic_expression(scope: Scope, op: str, pointer: Operand, *values: Operand) -> str:
    function, signed = _ATOMICS.get(op, ("", False))
    cell = _Cell(scope, pointer, signed)
    if op in _WITH_FIXED_VALUE:
        function, number = _WITH_FIXED_VALUE[op]
        return cell.apply(function, f"({cell.type}){number}")
    if op in _ATOMICS:
        return cell.apply(
            function,
            f"as_{cell.type}({values[0]})" if signed or is_float(values[0].type) else values[0],
        )
    if op not in _FLOAT_ATOMICS:
        _, value, expected = values
        return cell.swap_if(expected, value)
    seen, before = scope.names.fresh("seen"), scope.names.fresh("before")
    updated = _FLOAT_ATOMICS[op].format(f"as_{values[0].type}({before})", values[0])
    scope.line(f"{cell.type} {seen} = 0, {before};")
    scope.line("do {")
    scope.line(f"    {before} = {seen};")
    scope.line(f"    {seen} = {cell.swap_if(before, f'as_{cell.type}({updated})')};")
    scope.line(f"}} while ({seen} != {before});")
    return seen


RULES: dict[str, Rule] = {
    "Load": _load,
    "Store": _store,
    "CopyMemorySized": _copy_bytes,
    **dict.fromkeys(ACCESS_CHAINS, _chain),
    "GenericCastToPtrExplicit": _cast_from_generic,
    "GenericPtrMemSemantics": lambda scope, _, pointer: f"get_fence({pointer}) << 8",
    "ControlBarrier": _barrier,
    "MemoryBarrier": lambda scope, _, memory, semantics: (
        f"mem_fence({_fences(scope, memory_semantics(semantics.value))})"
    ),
    **dict.fromkeys((*_ATOMICS, *_WITH_FIXED_VALUE, *_FLOAT_ATOMICS), _atomic),
    **dict.fromkeys(("AtomicCompareExchange", "AtomicCompareExchangeWeak"), _atomic),
}
