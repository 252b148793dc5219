"""OpenCL's functions that tell work-items apart and let them work together."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from spirkit.conversion.emulation.atomics import update_atomically
from spirkit.errors import BuildError
from spirkit.frontends.python.memory import Element, Place
from spirkit.frontends.python.numbers import convert
from spirkit.frontends.python.values import known_integer
from spirkit.ir import Builder, Expr, i32
from spirkit.ir.types import Int, is_float
from spirkit.ir.work_items import DEVICE, PER_AXIS, RELAXED, SEQUENTIAL, WORK_GROUP

_SCOPES = {"CrossWorkgroup": DEVICE, "Workgroup": WORK_GROUP}
_ON_INTEGERS = {"add": "IAdd", "sub": "ISub", "min": "{}Min", "max": "{}Max", "xchg": "Exchange"}
_ON_INTEGERS |= {"and": "And", "or": "Or", "xor": "Xor"}
_ON_FLOATS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "add": operator.add,
    "sub": operator.sub,
    "min": lambda old, value: old.builder.math("fmin", old, value),
    "max": lambda old, value: old.builder.math("fmax", old, value),
    "xchg": lambda old, value: value,
}


def _per_axis(variable: str, b: Builder, axis: Any) -> Expr:
    if (index := known_integer(axis, "an axis")) not in range(3):
        raise BuildError(f"an axis is 0, 1 or 2, not {index}")
    return b.builtin(variable)[index].to(i32)


def _fence(op: str, scopes: int, b: Builder, flags: Any) -> None:
    if (bits := known_integer(flags, "a fence's flags")) not in range(8):
        raise BuildError(f"a fence's flags are CLK_*_MEM_FENCE, joined by |, not {bits}")
    semantics = SEQUENTIAL | (bits & 3) << 8 | (bits & 4) << 9
    b.do(op, *[b.constant(i32, WORK_GROUP)] * scopes, b.constant(i32, semantics))


class _Cell:
    """The memory that an atomic works on, as an integer."""

    def __init__(self, b: Builder, place: Place) -> None:
        if not isinstance(place, Element) or place.address.pointer_type.storage not in _SCOPES:
            raise BuildError("an atomic needs an element of global or local memory, like counts[i]")
        self.b, self.kind = b, place.kind
        if self.kind.type.lanes > 1 or self.kind.type.bits < 32:
            raise BuildError(f"an atomic needs a scalar of 32 or 64 bits, not {self.kind}")
        self.bits = Int(self.kind.type.bits)
        self.address = place.address.pointing_to(self.bits)
        self.scope = b.constant(i32, _SCOPES[self.address.pointer_type.storage])

    def apply(self, op: str, *values: Expr) -> Expr:
        orders = [self.b.constant(i32, RELAXED)] * len(values)
        return self.b.op(f"Atomic{op}", self.bits, self.address, self.scope, *orders, *values)


def _atomic(name: str, b: Builder, place: Place, value: Any = 1) -> Expr:
    cell = _Cell(b, place)
    operand, kind = convert(b, value, cell.kind), cell.kind
    if not is_float(kind.type):
        return kind.tag(cell.apply(_ON_INTEGERS[name].format("SU"[kind.unsigned]), operand))
    if name not in _ON_FLOATS:
        raise BuildError(f"atomic_{name} takes integers, not {kind}")
    # Few drivers have atomics on floats.
    pointer, order = cell.address.pointing_to(kind.type), b.constant(i32, RELAXED)
    return update_atomically(pointer, cell.scope, order, lambda old: _ON_FLOATS[name](old, operand))


def _compare_exchange(b: Builder, place: Place, expected: Any, value: Any) -> Expr:
    cell = _Cell(b, place)
    operands = (convert(b, each, cell.kind).bitcast(cell.bits) for each in (value, expected))
    return cell.kind.tag(cell.apply("CompareExchange", *operands).bitcast(cell.kind.type))


RULES: dict[str, Callable[..., Any]] = {
    **{
        function: partial(_per_axis, variable)
        for variable, function in PER_AXIS.items()
        if variable != "EnqueuedWorkgroupSize"
    },
    "get_work_dim": lambda b: b.builtin("WorkDim", i32),
    "barrier": partial(_fence, "ControlBarrier", 2),
    "mem_fence": partial(_fence, "MemoryBarrier", 1),
    **{f"atomic_{name}": partial(_atomic, name) for name in _ON_INTEGERS},
    "atomic_inc": partial(_atomic, "add"),
    "atomic_dec": partial(_atomic, "sub"),
    "atomic_cmpxchg": _compare_exchange,
}
