"""Vectors of a length that the target lacks, as several of four lanes. Memory holds none by now."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce
from operator import add, and_, or_
from typing import Any

from spirkit.conversion.convert import Parts, convert
from spirkit.conversion.emulation.lanes import again, regroup
from spirkit.conversion.type_converter import TypeConverter
from spirkit.errors import UnsupportedError
from spirkit.grammar import INSTRUCTIONS, spelling, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.types import Int, Type, Vector, vector, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Instruction, Value

_NATIVE = 4
_REDUCTIONS = {"Dot": add, "Any": or_, "All": and_}


def unroll_vectors(unit: Unit, lengths: Collection[int]) -> None:
    unrolling = _Unrolling(lengths)
    ops = INSTRUCTIONS.keys() - {"FunctionCall", "ReturnValue"}
    convert(
        unit,
        unrolling.converter,
        dict.fromkeys(ops, unrolling.pattern),
        "the unrolling of long vectors",
    )


def _chunks(lanes: Sequence[Any]) -> list[Sequence[Any]]:
    return [lanes[start : start + _NATIVE] for start in range(0, len(lanes), _NATIVE)]


class _Unrolling:
    def __init__(self, lengths: Collection[int]) -> None:
        self.lengths = lengths
        self.converter = TypeConverter(self.rule, self.literal)

    def rule(self, type: Type) -> list[Type] | None:
        if not isinstance(type, Vector) or type.count in self.lengths:
            return None
        return [vector(type.element, len(chunk)) for chunk in _chunks(range(type.count))]

    def literal(self, value: Constant) -> list[Value]:
        return [
            Constant(vector(value.type.scalar, len(c)), c) if len(c) > 1 else c[0]
            for c in _chunks(value.data)
        ]

    def pattern(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
        types = [getattr(each, "type", void) for each in (old, *old.operands)]
        if old.op in ("CompositeExtract", "CompositeInsert") and not isinstance(
            types[1 + (old.op == "CompositeInsert")], Vector
        ):
            return self.nested(b, old, operands)
        if not any(map(self.rule, types)) or (
            old.op == "CompositeConstruct" and not isinstance(old.type, Vector)
        ):
            return None
        lanes = [
            [lane for part in o for lane in part] if isinstance(o, list) else o for o in operands
        ]
        result = self.by_lane(b, old, *lanes)
        if result is not None:
            return [
                b.vector(*chunk)
                for chunk in (_chunks(result) if self.rule(old.type) else [result])
                if chunk
            ]
        if old.op not in traits.PURE and old.op not in traits.CONVERGENT:
            raise UnsupportedError(f"{spelling(old.op)} cannot be unrolled into shorter vectors")
        parts = self.converter.parts(old.type)
        columns = [
            o
            if isinstance(o, list) and len(o) > 1
            else [o[0] if isinstance(o, list) else o] * len(parts)
            for o in operands
        ]
        if old.op == "VectorTimesScalar":
            return [x * factor for x, factor in zip(*columns, strict=True)]
        return [again(b, old, type, row) for type, *row in zip(parts, *columns, strict=True)]

    def nested(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
        """An index into a long vector that is a member becomes one of a chunk and one of a lane."""
        count = 1 + (old.op == "CompositeInsert")
        type, path = old.operands[count - 1].type, []
        for index in old.operands[count:]:
            chunks = self.rule(type)
            path += (
                [index // _NATIVE, index % _NATIVE][: 1 + (chunks[index // _NATIVE].lanes > 1)]
                if chunks
                else [index]
            )
            type = type.member(index)
        if len(path) == len(old.operands) - count and path == [*old.operands[count:]]:
            return None
        return [
            b.op(
                old.op,
                self.converter.packed(old.type),
                *(parts[0] for parts in operands[:count]),
                *path,
            )
        ]

    def by_lane(self, b: Builder, old: Instruction, *operands: Any) -> list[Expr] | None:
        """The result's lanes, for an instruction that moves values from one lane to another."""
        match old.op, operands:
            case "CompositeExtract", (whole, index):
                return [whole[index]]
            case "CompositeInsert", ([part], whole, index):
                return [*whole[:index], part, *whole[index + 1 :]]
            case "CompositeConstruct", parts:
                return [lane for part in parts for lane in part]
            case "VectorShuffle", (left, right, *picks):
                return [(left + right)[0 if pick == UNDEFINED_LANE else pick] for pick in picks]
            case "VectorExtractDynamic", (whole, [index]):
                return [b.pick(whole, index)]
            case "VectorInsertDynamic", (whole, [part], [index]):
                return [b.select(index == lane, part, each) for lane, each in enumerate(whole)]
            case "cl.shuffle" | "cl.shuffle2", (*sources, mask):
                lanes = [lane for source in sources for lane in source]
                return [b.pick(lanes, index & len(lanes) - 1) for index in mask]
            case "Dot" | "Any" | "All", (x, *y):
                terms = [p * q for p, q in zip(x, *y, strict=True)] if y else x
                return [reduce(_REDUCTIONS[old.op], terms)]
            case "Bitcast", (x,):
                width, wanted = x[0].type.bits, old.type.bits
                lanes = regroup([lane.bitcast(Int(width)) for lane in x], width, wanted)
                return [lane.to(Int(wanted)).bitcast(old.type.scalar).signed for lane in lanes]
            case "cl.vload_halfn" | "cl.vloada_halfn", ([offset], [pointer], count):
                return [
                    b.op("cl.vload_half", old.type.scalar, offset * count + i, pointer)
                    for i in range(count)
                ]
            case op, (data, [offset], [pointer], *mode) if (
                op in traits.HALF_ACCESSES & traits.VECTOR_STORES
            ):
                for index, lane in enumerate(data):
                    b.do(
                        "cl.vstore_half" + "_r" * len(mode),
                        lane,
                        offset * len(data) + index,
                        pointer,
                        *mode,
                    )
                return []
        return None
