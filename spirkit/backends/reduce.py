"""Spells out the instructions that no output language has, so that each back end knows fewer."""

from __future__ import annotations

from functools import reduce
from itertools import takewhile
from operator import add

from spirkit.analysis.pointers import steps_back
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Struct, i32, reachable_types
from spirkit.ir.unit import Unit, callees_first, storage_of
from spirkit.ir.values import Function, Instruction, Value
from spirkit.passes.cleanup import cleanup
from spirkit.passes.expand import POINTER_RULES
from spirkit.passes.inline import inline
from spirkit.passes.rewrite import Rule, by_opcode, erase, rewrite


def reduce_instructions(unit: Unit) -> None:
    _inline_users_of_local_memory(unit)
    rewrite(unit, by_opcode(_RULES))
    cleanup(unit)


def _inline_users_of_local_memory(unit: Unit) -> None:
    """Only a kernel can declare a variable in local memory."""
    shared = [v for v in unit.global_variables() if storage_of(v.type) == "Workgroup"]
    blocks = {use.block for variable in shared for use in variable.uses}
    users: set[Function] = set()
    for function in callees_first(*unit.functions):
        if blocks.intersection(function.blocks) or users.intersection(function.callees):
            users.add(function)
    inline(unit, users.__contains__)


def is_in_packed_struct(pointer: Value) -> bool:
    """Then an access through it has no alignment, unless it states one."""
    chains = takewhile(lambda step: step.op in traits.ACCESS_CHAINS, steps_back(pointer))
    types = reachable_types(*(chain.operands[0].type for chain in chains))
    return any(isinstance(type, Struct) and type.packed for type in types)


def _dot(b: Builder, old: Instruction) -> Expr | None:
    x, y = map(b, old.operands)
    return reduce(add, x * y) if x.type.lanes > 4 else None


def _trailing_zeros(b: Builder, old: Instruction) -> Expr:
    value = b(old.operands[0])
    return b.math("popcount", ~value & value - 1)


def _extract_dynamic(b: Builder, old: Instruction) -> Expr | None:
    whole, index = map(b, old.operands)
    return b.pick(list(whole), index) if whole.type.lanes <= 4 else None


def _insert_dynamic(b: Builder, old: Instruction) -> Expr:
    whole, part, index = map(b, old.operands)
    lanes = b.constant(old.type.with_scalar(i32), range(old.type.lanes))
    return b.select(index.to(i32) == lanes, part, whole)


_RULES: dict[str, Rule] = {
    **POINTER_RULES,
    **dict.fromkeys(("SMod", "FMod"), lambda b, old: b(old.operands[0]) % b(old.operands[1])),
    "VectorTimesScalar": lambda b, old: b(old.operands[0]) * b(old.operands[1]),
    "Dot": _dot,
    "cl.ctz": _trailing_zeros,
    "VectorExtractDynamic": _extract_dynamic,
    "VectorInsertDynamic": _insert_dynamic,
    "cl.prefetch": erase,
}
