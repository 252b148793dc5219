"""Finds an access whose result is undefined, where a launch is certain to make it.

A kernel may hold any number of such accesses behind branches, and still be valid.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import permutations
from types import MappingProxyType
from typing import NamedTuple

from opaque_types import Format, Sampler
from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit import lowering
from spirkit.analysis.first_work_item import FirstWorkItem
from spirkit.analysis.groups import builtin_read
from spirkit.codec.declarations import Declarations
from spirkit.conversion.target import Target
from spirkit.grammar import traits
from spirkit.ir.signature import signature
from spirkit.ir.types import Array, Struct, is_float
from spirkit.ir.values import Constant, Instruction, Value, constant, defined_by
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote
from spirkit.strategies.applying.mistakes import mistake_of
from spirkit.strategies.applying.uses import accesses_by_instruction

_ZERO_IN_THE_FIRST = ("LocalInvocationId", "WorkgroupId")
_EQUALITIES = {"IEqual": True, "PtrEqual": True, "INotEqual": False, "PtrNotEqual": False}


class LaunchFacts(NamedTuple):
    """What is known of a launch. Arguments go by their positions."""

    bound: Mapping[int, Format | Sampler]
    extents: Mapping[int, Sequence[int]] = MappingProxyType({})
    numbers: Mapping[int, bytes] = MappingProxyType({})
    null_pointers: Mapping[int, bool] = MappingProxyType({})
    global_size: Sequence[int] | None = None
    global_offset: Sequence[int] = ()


class Rehearsal:
    def __init__(self, source: Declarations, kernel: str, target: Target) -> None:
        unit = lowering.prepared(source, kernel, target)
        inline(unit, lambda _: True)
        promote(unit, lambda type: not isinstance(type, Array | Struct))
        cleanup(unit)
        function = unit.kernel.function
        self.arguments, self.first = signature(unit.kernel).arguments, FirstWorkItem(function)
        self.positions: dict[Value, int] = {p: i for i, p in enumerate(function.parameters)}
        self.accesses = accesses_by_instruction(function)
        self.deciding = [i for p, i in self.positions.items() if p in self.first.deciding]
        """The arguments whose values `check` looks at."""

    def check(self, facts: LaunchFacts) -> None:
        """Raises the first mistake that the launch's first work-item is certain to make."""
        found = ((each, self._known(each, facts)) for each in self.first.deciding)
        blocks = self.first.blocks({each: value for each, value in found if value})
        made = {
            each: self.accesses[each] for b in blocks for each in b.body if each in self.accesses
        }
        # A kernel that reads an image both ways goes on to choose one of the two values.
        kinds = {(each.image, each.integer) for each in made.values() if not each.writes}
        for instruction, access in made.items():
            is_one_of_two = not access.writes and (access.image, not access.integer) in kinds
            error = mistake_of(access, self.arguments, facts.bound, instruction.origin)
            if error and not is_one_of_two:
                raise error

    def _known(self, value: Value, facts: LaunchFacts) -> Constant | None:
        if isinstance(value, Instruction):
            numbers = self._answer(value, facts)
        elif data := facts.numbers.get(self.positions.get(value, -1)):
            size = value.type.bits // 8
            starts = range(0, size * value.type.lanes, size) if size else ()
            numbers = [int.from_bytes(data[n : n + size], "little") for n in starts]
        else:
            return None
        if not numbers or len(numbers) < value.type.lanes:
            return None
        lanes = tuple(_with_bits(value, each) for each in numbers[: value.type.lanes])
        return Constant(value.type, lanes) if value.type.lanes > 1 else lanes[0]

    def _answer(self, query: Instruction, facts: LaunchFacts) -> Sequence[int]:
        """The lanes of what asks about the launch or its arguments. There are none if unknown."""
        if (name := builtin_read(query)) and facts.global_size:
            offset = (*facts.global_offset, 0, 0, 0)
            answers = {"GlobalInvocationId": offset, "GlobalOffset": offset}
            answers["GlobalSize"] = (*facts.global_size, 1, 1)
            return (0, 0, 0) if name in _ZERO_IN_THE_FIRST else answers.get(name, ())
        if query.op in _EQUALITIES:
            return self._test_for_null(query, facts)
        image = self.positions.get(query.operands[0], -1) if query.operands else -1
        match query.op, facts.bound.get(image), query.operands[1:]:
            case "ImageQueryFormat", Format() as format, _:
                return [format.type.code - FIRST_TYPE_CODE]
            case "ImageQueryOrder", Format() as format, _:
                return [format.order.code - FIRST_ORDER_CODE]
            case "ImageQuerySize" | "ImageQuerySizeLod", _, [] | [Constant(data=0)]:
                return facts.extents.get(image, ())
        return ()

    def _test_for_null(self, test: Instruction, facts: LaunchFacts) -> Sequence[int]:
        for one, other in permutations(map(_without_casts, test.operands)):
            is_null = facts.null_pointers.get(self.positions.get(one, -1))
            if is_null is not None and isinstance(other, Constant) and not other.data:
                return [is_null == _EQUALITIES[test.op]]
        return ()


def _without_casts(value: Value) -> Value:
    while cast := defined_by(value, "ConvertPtrToU", *traits.POINTER_CASTS):
        value = cast.operands[0]
    return value


def _with_bits(value: Value, bits: int) -> Constant:
    scalar = value.type.scalar
    return Constant(scalar, bits) if is_float(scalar) else constant(scalar, bits)
