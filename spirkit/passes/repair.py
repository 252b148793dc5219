"""Makes good the harmless ways in which real compilers break the specification.

Others need no rule: writing a unit puts blocks after their dominators, lists each entry point's
interface, and declares every type and decoration once.
"""

from __future__ import annotations

from functools import reduce
from operator import or_

from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.types import (
    Bool,
    Float,
    Int,
    Pointer,
    Vector,
    boolean,
    is_bool,
    is_int,
)
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Function, Instruction, Value
from spirkit.passes import repair_clang
from spirkit.passes.imports import instruction_for_import
from spirkit.passes.repair_builtins import repair_builtins
from spirkit.passes.repair_globals import repair_globals
from spirkit.passes.rewrite import Rule, rewrite_block


def repair(unit: Unit) -> None:
    """Each repair is noted in `unit.defects`."""
    repair_builtins(unit)
    repair_globals(unit)
    for function in unit.functions:
        _repair_phis(unit, function)
        for variable in function.variables:
            repair_clang.repair_alignment(unit, variable)
            repair_clang.repair_event_array(unit, function, variable)
            repair_clang.repair_short_variable(unit, function, variable)
        for parameter in function.parameters:
            if parameter.decoration("Constant") is not None:
                parameter.undecorate("Constant")
                unit.defects.append((parameter.origin, "a parameter is decorated Constant"))

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if old.op not in _REPAIRS:
            return None
        fix, defect = _REPAIRS[old.op]
        b.folds = False  # Folding looks at other instructions, which are not verified yet.
        if (new := fix(b, old)) is not None:
            unit.defects.append((old.origin, defect))
        return new

    for function in unit.functions:
        for block in function.blocks:
            if any(each.op in _REPAIRS for each in block.body):
                rewrite_block(unit, function, block, rule)


def _repair_phis(unit: Unit, function: Function) -> None:
    """LLVM lists a parent once for each edge, and may keep one whose edge is gone."""
    for block in function.blocks:
        predecessors = set(block.predecessors) if block.phis else set()
        for phi in block.phis:
            pairs = [pair for pair in dict.fromkeys(phi.incoming) if pair[1] in predecessors]
            if 2 * len(pairs) < len(phi.operands) and len(pairs) == len(predecessors):
                phi.set_incoming(pairs)
                unit.defects.append((phi.origin, "OpPhi's parents differ from the predecessors"))


def _is_scalar(value: Value) -> bool:
    return type(value.type) in (Bool, Int, Float)


def _spread_condition(b: Builder, select: Instruction) -> Expr | None:
    condition, chosen, other = select.operands
    if b.unit.version < (1, 4) and condition.type is boolean and isinstance(select.type, Vector):
        spread = b.coerce(condition, select.type.with_scalar(boolean))
        return b.op("Select", select.type, spread, chosen, other)
    return None


def _test_sign_bits(b: Builder, old: Instruction) -> Expr | None:
    """OpenCL C's `any` and `all` look at the most significant bit of each lane."""
    operand = b(old.operands[0])
    if is_int(operand.type):
        operand = operand < 0
    elif operand.type is not boolean:
        return None
    return b.op(old.op, old.type, operand) if operand.type.lanes > 1 else operand


def _cast_bit_mask(b: Builder, cast: Instruction) -> Expr | None:
    source, type = b(cast.operands[0]), cast.type
    if is_bool(source.type) and isinstance(type, Int) and type.width == source.type.lanes:
        return reduce(or_, (lane.to(type) << index for index, lane in enumerate(source)))
    if is_bool(type) and isinstance(source.type, Int) and source.type.width == type.lanes:
        return b.vector(*((source >> index & 1) != 0 for index in range(type.lanes)))
    return source if is_bool(type) and source.type is type else None


def _only_lane(b: Builder, old: Instruction) -> Expr | None:
    """What was a vector of one component is now its scalar."""
    if old.op == "CompositeInsert":
        part, whole, *indices = old.operands
        return b(part) if indices == [0] and _is_scalar(whole) else None
    if not old.operands or not _is_scalar(old) or old.operands[0].type is not old.type:
        return None
    whole, *rest = old.operands
    expected = {"CompositeExtract": [0], "CompositeConstruct": []}.get(old.op, rest)
    return b(whole) if rest == expected else None


def _shuffle_scalars(b: Builder, shuffle: Instruction) -> Expr | None:
    left, right, *lanes = shuffle.operands
    if not any(map(_is_scalar, (shuffle, left, right))) or len(lanes) != shuffle.type.lanes:
        return None
    sources = dict(enumerate([*b(left), *b(right)])) | {UNDEFINED_LANE: b.undef(left.type.scalar)}
    return b.vector(*(sources[lane] for lane in lanes)) if set(lanes) <= set(sources) else None


def _index_scalar(b: Builder, chain: Instruction) -> Expr | None:
    base, *indices = chain.operands
    steps = 2 if chain.op in traits.STEPPING_CHAINS else 1
    pointee = base.type.pointee if isinstance(base.type, Pointer) else None
    if isinstance(pointee, Int | Float) and len(indices) == steps and b(indices[-1]).known == 0:
        return b.op(chain.op, chain.type, base, *indices[:-1])
    return None


def _repair_call(b: Builder, call: Instruction) -> Expr | None:
    is_defined = bool(call.operands[0].blocks)
    return _match_pointees(b, call) if is_defined else instruction_for_import(b, call)


def _match_pointees(b: Builder, call: Instruction) -> Expr | None:
    """Modules that were linked have each made their own guess at what a pointer points to."""
    callee, *arguments = call.operands
    wanted = callee.signature.children
    pairs = list(zip((call.type, *(a.type for a in arguments)), wanted, strict=False))
    differing = [pair for pair in pairs if pair[0] is not pair[1]]
    if (
        len(arguments) + 1 != len(wanted)
        or not differing
        or callee.decoration("LinkageAttributes") is None
    ):
        return None
    if not all(
        storage_of(given) and storage_of(given) == storage_of(type) for given, type in differing
    ):
        return None
    result = b.call(
        callee,
        *(
            b(a).bitcast(t) if a.type is not t else a
            for a, t in zip(arguments, wanted[1:], strict=True)
        ),
    )
    return result if call.type is callee.type else result.bitcast(call.type)


def _same_width(b: Builder, conversion: Instruction) -> Expr | None:
    source = conversion.operands[0]
    fits = source.type is conversion.type and source is not conversion and source.type.bits
    return b(source) if fits else None


def _sample_four(b: Builder, sample: Instruction) -> Expr | None:
    if not _is_scalar(sample):
        return None
    return b.op(sample.op, Vector(sample.type, 4), *sample.operands)[0]


_VECTOR_ACCESSES = " ".join(traits.VECTOR_ACCESSES)
_ONE_LANE = "it treats a scalar as a vector of one component"
_GROUPS: list[tuple[str, Rule, str]] = [
    ("Select", _spread_condition, "OpSelect has a scalar condition on vectors before SPIR-V 1.4"),
    ("Any All", _test_sign_bits, "OpAny or OpAll is applied to what is no vector of booleans"),
    ("UConvert SConvert FConvert", _same_width, "a conversion keeps the width"),
    ("cl.ldexp", repair_clang.spread_exponent, "ldexp of a vector has a scalar exponent"),
    (
        _VECTOR_ACCESSES,
        repair_clang.point_to_lanes,
        "a vload or vstore has a pointer to another type",
    ),
    ("BitwiseAnd", repair_clang.match_mask_operand, "a mask is applied to another width"),
    ("ControlBarrier", repair_clang.meet_as_work_group, "a barrier is for more than a work-group"),
    ("Bitcast", _cast_bit_mask, "OpBitcast is applied to booleans"),
    ("CompositeExtract CompositeInsert CompositeConstruct", _only_lane, _ONE_LANE),
    ("VectorExtractDynamic", _only_lane, _ONE_LANE),
    ("VectorShuffle", _shuffle_scalars, _ONE_LANE),
    ("AccessChain InBoundsAccessChain", _index_scalar, _ONE_LANE),
    ("PtrAccessChain InBoundsPtrAccessChain", _index_scalar, _ONE_LANE),
    ("ImageSampleExplicitLod", _sample_four, "a sample of a depth image is a scalar"),
    (
        "GroupAsyncCopy",
        repair_clang.widen_counts,
        "OpGroupAsyncCopy has a count or stride that is no size_t",
    ),
    (
        "FunctionCall",
        _repair_call,
        "a call does not fit what it was linked to, or is of an instruction left as an import",
    ),
    (
        "ImageQueryOrder ImageQueryFormat",
        repair_clang.offset_query,
        "an image query lacks its CL_* offset",
    ),
]
_REPAIRS = {op: (fix, defect) for ops, fix, defect in _GROUPS for op in ops.split()}
