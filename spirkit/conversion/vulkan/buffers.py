"""Storage and uniform buffers: logical access chains become offsets in bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from spirkit.conversion.vulkan.interface import descriptor_type, names_of
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Matrix, Struct, Type, Vector, i8, i32, pointer, void
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Parameter, Value, null
from spirkit.passes.rewrite import rewrite

_MOST_SCALARS = 1 << 16
"""In one load or store, each of which becomes an access of its own."""
_FIRST = null(i32)


@dataclass(frozen=True)
class _Place:
    buffers: Sequence[Parameter]
    type: Type
    offset: Value
    decorations: dict[str, Any]
    """Of the member that it lies in, with their first operands."""
    lane_stride: int | None = None
    """For a column of a row-major matrix."""
    choice: Value | None = _FIRST
    """Which of the buffers. It is None for a whole array of them."""


def _holds(variable: Instruction, decoration: str) -> bool:
    """Whether the variable has it, or else all the members of its block."""
    block = descriptor_type(variable)
    members = getattr(block, "member_decorations", {}).values()
    return (decoration,) in variable.decorations or (
        bool(members) and all((decoration,) in m for m in members)
    )


class Buffers:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.places: dict[Value, _Place] = {}
        self.sizes: dict[Parameter, Parameter] = {}

    def receive(self, aliases: list[Instruction]) -> list[Parameter]:
        buffers = [Parameter(pointer(i8), name) for name in names_of(aliases)]
        if all(_holds(v, "NonWritable") or self._is_uniform(v) for v in aliases):
            for buffer in buffers:
                buffer.decorations = (("FuncParamAttr", "NoWrite"),)
        for variable in aliases:
            start, (held,) = null(self.unit.size_type), variable.type.children
            place = _Place(buffers, held, start, _firsts(variable.decorations))
            self.places[variable] = (
                replace(place, choice=None) if isinstance(held, Array) else place
            )
        return buffers

    @staticmethod
    def _is_uniform(variable: Instruction) -> bool:
        is_block = ("Block",) in getattr(descriptor_type(variable), "decorations", ())
        return storage_of(variable.type) == "Uniform" and is_block

    def convert(self) -> None:
        """A buffer whose length is asked for gets its size as a further argument, after all others."""
        entry = self.unit.kernel
        rewrite(self.unit, self._rule)
        entry.sized = tuple(entry.function.parameters.index(buffer) for buffer in self.sizes)
        entry.function.parameters += self.sizes.values()

    def _rule(self, b: Builder, old: Instruction) -> Expr | None:
        if not any(operand in self.places for operand in old.operands):
            return None
        first, *rest = old.operands
        if old.op in ("AccessChain", "InBoundsAccessChain"):
            place = self.places[first]
            for index in rest:
                place = self._step(b, place, b(index))
            self.places[old] = place
            return None  # It dies with its last user.
        if old.op == "Load":
            return self._load(b, self._whole(first))
        if old.op == "Store" and rest[0] not in self.places:
            return self._store(b, self._whole(first), b(rest[0]))
        if old.op == "ArrayLength":
            return self._length(
                b, self._step(b, self.places[first], b.constant(b.unit.size_type, rest[0]))
            ).to(old.type)
        if old.op in traits.ATOMICS:
            return b.op(old.op, old.type, self._address(b, self.places[first]), *rest)
        raise UnsupportedError(f"{spelling(old.op)} of a pointer into a buffer is not supported")

    def _whole(self, pointer: Value) -> _Place:
        if _scalars(pointer.type.children[0]) > _MOST_SCALARS:
            raise UnsupportedError(
                f"a load or store of a whole {pointer.type.children[0]} is too large"
            )
        return self.places[pointer]

    def _step(self, b: Builder, place: _Place, index: Expr) -> _Place:
        type, index = place.type, index.to(b.unit.size_type)
        if place.choice is None:
            return replace(place, type=type.children[0], choice=index.value)
        if isinstance(type, Struct):
            own = _firsts(type.member_decorations.get(index.known or 0, ()))
            inherited = {
                name: None for name in ("Volatile", "Coherent") if name in place.decorations
            }
            offset = b(place.offset) + _required(own.get("Offset"), "Offset", type)
            member = type.members[index.known or 0]
            return replace(place, type=member, offset=offset.value, decorations=inherited | own)
        lane_stride = None
        if isinstance(type, Array):
            stride = _required(type.stride, "ArrayStride", type)
        elif isinstance(type, Matrix):
            stride = _required(place.decorations.get("MatrixStride"), "MatrixStride", type)
            if "RowMajor" in place.decorations:
                stride, lane_stride = type.column.bits // 8, stride
        else:
            stride = place.lane_stride or type.bits // 8
        offset = b(place.offset) + index * stride
        return replace(place, type=type.children[0], offset=offset.value, lane_stride=lane_stride)

    def _parts(self, b: Builder, place: _Place) -> list[_Place]:
        count = (
            len(place.type.members)
            if isinstance(place.type, Struct)
            else getattr(place.type, "count", 0)
        )
        return [self._step(b, place, b.constant(b.unit.size_type, index)) for index in range(count)]

    def _address(self, b: Builder, place: _Place) -> Expr:
        if not place.type.bits:
            raise UnsupportedError(f"a buffer cannot hold {place.type}")
        return _chosen(b, place, place.buffers).at(b(place.offset)).pointing_to(place.type)

    def _flags(self, place: _Place) -> list[frozenset[str]]:
        return [frozenset({"Volatile"})] * bool(place.decorations.keys() & {"Volatile", "Coherent"})

    def _load(self, b: Builder, place: _Place) -> Expr:
        """Scalar by scalar, since only scalars are aligned in every layout."""
        if isinstance(place.type, Struct | Array | Matrix | Vector):
            return b.op(
                "CompositeConstruct", place.type, *(self._load(b, p) for p in self._parts(b, place))
            )
        return b.op("Load", place.type, self._address(b, place), *self._flags(place))

    def _store(self, b: Builder, place: _Place, value: Expr) -> Expr:
        if isinstance(place.type, Struct | Array | Matrix | Vector):
            for index, part in enumerate(self._parts(b, place)):
                self._store(b, part, value[index])
            return b.undef(void)
        return b.do("Store", self._address(b, place), value, *self._flags(place))

    def _length(self, b: Builder, array: _Place) -> Expr:
        for buffer in array.buffers:
            self.sizes.setdefault(buffer, Parameter(b.unit.size_type, f"{buffer.name}_size"))
        size = _chosen(b, array, [self.sizes[each] for each in array.buffers])
        stride = _required(getattr(array.type, "stride", None), "ArrayStride", array.type)
        return (b.max(size, b(array.offset)) - b(array.offset)).unsigned // max(stride, 1)


def _chosen(b: Builder, place: _Place, values: Sequence[Value]) -> Expr:
    return b.pick([*map(b, values)], b(place.choice or _FIRST))


@lru_cache(maxsize=256)
def _scalars(type: Type) -> int:
    count = getattr(type, "count", 1) or _MOST_SCALARS + 1
    return count * max(1, sum(map(_scalars, type.children)))


def _firsts(decorations: tuple[tuple[Any, ...], ...]) -> dict[str, Any]:
    return {name: operands[0] if operands else None for name, *operands in decorations}


def _required(value: int | None, decoration: str, type: Type) -> int:
    if value is None:
        raise UnsupportedError(f"{type} is in a buffer, and lacks the decoration {decoration}")
    return value
