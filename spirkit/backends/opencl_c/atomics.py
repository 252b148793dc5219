"""Rules for atomics, barriers and fences."""

from __future__ import annotations

from spirkit.backends.fences import Fence, barrier, fence
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope
from spirkit.conversion.fences import scope_of, semantics_of
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir import work_items as w
from spirkit.ir.types import boolean, is_float
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction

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
_EXTENDED = ("min", "max", "and", "or", "xor")
_MEMORIES = {
    w.LOCAL_MEMORY: "CLK_LOCAL_MEM_FENCE",
    w.GLOBAL_MEMORY: "CLK_GLOBAL_MEM_FENCE",
    w.IMAGE_MEMORY: "CLK_IMAGE_MEM_FENCE",
}
_ORDERS = {w.ACQUIRE_RELEASE: "memory_order_acq_rel", w.SEQUENTIAL: "memory_order_seq_cst"}
_SCOPES = {
    w.ALL_DEVICES: "memory_scope_all_svm_devices",
    w.DEVICE: "memory_scope_device",
    w.WORK_GROUP: "memory_scope_work_group",
    w.SUB_GROUP: "memory_scope_sub_group",
    w.WORK_ITEM: "memory_scope_work_item",
}


def _fence_call(scope: Scope, call: Fence) -> str:
    arguments = [" | ".join(name for bit, name in _MEMORIES.items() if call.memories & bit) or "0"]
    if call.order is not None:
        arguments.append(_ORDERS[call.order])
    if call.scope is not None:
        arguments.append(_SCOPES[call.scope])
    if call.function == "sub_group_barrier":
        scope.file.use_sub_groups()
    elif call.scope is not None or call.memories & w.IMAGE_MEMORY:
        scope.file.needs_opencl_2 = True
    return f"{call.function}({', '.join(arguments)})"


class _Cell:
    """The integer that an atomic works on.

    OpenCL C 1.2's atomics take no generic pointer, and are atomic within one device only.
    """

    def __init__(self, scope: Scope, pointer: Operand, signed: bool, seen_by: int) -> None:
        self.bits, storage = pointer.type.children[0].bits, storage_of(pointer.type)
        if storage == "Function" or self.bits not in (32, 64):
            raise UnsupportedError(f"OpenCL C has no atomics on {pointer.type}")
        self.scope, self.is_explicit = scope, storage == "Generic" or seen_by == w.ALL_DEVICES
        scope.file.needs_opencl_2 |= self.is_explicit
        self.seen_by = _SCOPES[min(seen_by, w.DEVICE)]
        self.type = "u" * (not signed) + ("int" if self.bits == 32 else "long")
        self.prefix = "atomic_" if self.bits == 32 else "atom_"
        self.pointer = pointer.pointing_to(f"volatile {'atomic_' * self.is_explicit}{self.type}")

    def _enable(self, function: str) -> None:
        if self.bits == 64:
            self.scope.file.enable("cl_khr_int64_base_atomics")
            if self.is_explicit or function in _EXTENDED:
                self.scope.file.enable("cl_khr_int64_extended_atomics")

    def apply(self, function: str, value: object) -> str:
        self._enable(function)
        if not self.is_explicit:
            return f"{self.prefix}{function}({self.pointer}, {value})"
        name = "exchange" if function == "xchg" else f"fetch_{function}"
        order = f"memory_order_relaxed, {self.seen_by}"
        return f"atomic_{name}_explicit({self.pointer}, {value}, {order})"

    def swap_if(self, expected: object, value: object) -> str:
        self._enable("cmpxchg")
        if not self.is_explicit:
            return f"{self.prefix}cmpxchg({self.pointer}, {expected}, {value})"
        found = self.scope.names.fresh("found")
        self.scope.line(f"{self.type} {found} = {expected};")
        orders = f"memory_order_relaxed, memory_order_relaxed, {self.seen_by}"
        self.scope.line(
            f"atomic_compare_exchange_strong_explicit({self.pointer}, &{found}, {value}, {orders});"
        )
        return found


def _atomic(
    scope: Scope,
    old: Instruction,
    pointer: Operand,
    _scope: Operand,
    _order: Operand,
    *values: Operand,
) -> None:
    """The operation itself is relaxed, so a stronger one gets a fence of its scope on each side."""
    seen_by, semantics = scope_of(old), semantics_of(old)
    around = fence(min(seen_by, w.WORK_GROUP), semantics | w.BOTH_FENCES)
    if semantics & w.ORDERS:
        scope.line(f"{_fence_call(scope, around)};")
    _, signed = _ATOMICS.get(old.op, ("", False))
    expression = _atomic_expression(_Cell(scope, pointer, signed, seen_by), old.op, *values)
    if old.type.bits or old.type is boolean:
        scope.define(old, f"as_{old.type}({expression})" if is_float(old.type) else expression)
    else:
        scope.line(f"{expression};")
    if semantics & w.ORDERS:
        scope.line(f"{_fence_call(scope, around)};")


def _atomic_expression(cell: _Cell, op: str, *values: Operand) -> str:
    if op in _WITH_FIXED_VALUE:
        function, number = _WITH_FIXED_VALUE[op]
        return cell.apply(function, f"({cell.type}){number}")
    if op in _ATOMICS:
        function, signed = _ATOMICS[op]
        return cell.apply(
            function,
            f"as_{cell.type}({values[0]})" if signed or is_float(values[0].type) else values[0],
        )
    _, value, expected = values
    return cell.swap_if(expected, value)


RULES: dict[str, Rule] = {
    **dict.fromkeys(traits.BARRIERS, lambda scope, old, *_: _fence_call(scope, barrier(old))),
    **dict.fromkeys((*_ATOMICS, *_WITH_FIXED_VALUE), _atomic),
    **dict.fromkeys(traits.COMPARE_EXCHANGES, _atomic),
}
