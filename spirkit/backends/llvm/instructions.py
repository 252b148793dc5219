"""Rules for the core instructions that LLVM has instructions for."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

from spirkit.backends.llvm.file import SPACES, cast
from spirkit.backends.llvm.scope import Operand, Rule, Scope
from spirkit.backends.reduce import is_in_packed_struct
from spirkit.conversion.fences import semantics_of
from spirkit.grammar import traits
from spirkit.ir import types as t
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Instruction
from spirkit.ir.work_items import ORDERS

_ORDERINGS = {
    "LessThan": "lt",
    "LessThanEqual": "le",
    "GreaterThan": "gt",
    "GreaterThanEqual": "ge",
}
_RELATIONS = {"Equal": "eq", "NotEqual": "ne", **_ORDERINGS}
_BINARY = {
    **{f"I{name}": name.lower() for name in ("Add", "Sub", "Mul")},
    **{op: op.lower() for op in ("FAdd", "FSub", "FMul", "FDiv", "FRem", "UDiv", "SDiv", "SRem")},
    **{kind + name: name.lower() for kind in ("Bitwise", "Logical") for name in ("And", "Or")},
    **{
        kind + name: f"icmp {_RELATIONS[name]}"
        for kind in ("I", "Logical")
        for name in ("Equal", "NotEqual")
    },
    **{
        sign + name: f"icmp {sign.lower()}{code}"
        for sign in "SU"
        for name, code in _ORDERINGS.items()
    },
    **{
        f"F{kind}{name}": f"fcmp {kind[0].lower()}{code}"
        for kind in ("Ord", "Unord")
        for name, code in _RELATIONS.items()
    },
    "UMod": "urem",
    "BitwiseXor": "xor",
    "Ordered": "fcmp ord",
    "Unordered": "fcmp uno",
    "LessOrGreater": "fcmp one",
    "ShiftLeftLogical": "shl",
    "ShiftRightLogical": "lshr",
    "ShiftRightArithmetic": "ashr",
}
_FLOAT_CONVERSIONS = {
    "ConvertFToS": "fptosi",
    "ConvertFToU": "fptoui",
    "ConvertSToF": "sitofp",
    "ConvertUToF": "uitofp",
}
_SMALLEST_NORMAL = {16: 2.0**-14, 32: 2.0**-126, 64: 2.0**-1022}
_ATOMICS = {
    **{f"Atomic{name}": name.lower() for name in ("And", "Or", "Xor", "UMin", "UMax")},
    **{f"Atomic{name}EXT": name.lower() for name in ("FAdd", "FMin", "FMax")},
    **dict.fromkeys(("AtomicIAdd", "AtomicIIncrement"), "add"),
    **dict.fromkeys(("AtomicISub", "AtomicIDecrement"), "sub"),
    **dict.fromkeys(
        ("AtomicExchange", "AtomicStore", "AtomicFlagTestAndSet", "AtomicFlagClear"), "xchg"
    ),
    "AtomicSMin": "min",
    "AtomicSMax": "max",
}


def _binary(scope: Scope, old: Instruction, x: Operand, y: Operand) -> Operand:
    promises = (
        {"NoUnsignedWrap": " nuw", "NoSignedWrap": " nsw"}
        if _BINARY[old.op] in ("add", "sub", "mul", "shl")
        else {}
    )
    flags = "".join(flag for name, flag in promises.items() if (name,) in old.decorations)
    return scope.binary(_BINARY[old.op] + flags, x, scope.resize(y, x.type))


def _convert_integers(scope: Scope, old: Instruction, x: Operand) -> Operand:
    from_signed, to_signed = (
        old.op in ("SConvert", "SatConvertSToU"),
        old.op in ("SConvert", "SatConvertUToS"),
    )
    if old.op in traits.SATURATING_CONVERSIONS or ("SaturatedConversion",) in old.decorations:
        source, target = x.type.bits - from_signed, old.type.bits - to_signed
        if from_signed and (not to_signed or target < source):
            x = scope.intrinsic("smax", x.type, x, scope.number(x.type, -(to_signed << target)))
        if target < source:
            x = scope.intrinsic(
                "smin" if from_signed else "umin", x.type, x, scope.number(x.type, 2**target - 1)
            )
    return scope.resize(x, old.type, from_signed)


def _convert_floats(scope: Scope, old: Instruction, x: Operand) -> Operand:
    mode = "_sat" * (("SaturatedConversion",) in old.decorations)
    mode += "".join(f"_{rounding.lower()}" for rounding in old.decoration("FPRoundingMode") or ())
    if not mode:
        return scope.convert(
            _FLOAT_CONVERSIONS.get(old.op)
            or ("fptrunc" if old.type.bits < x.type.bits else "fpext"),
            x,
            old.type,
        )
    name = f"convert_{'u' * (old.op == 'ConvertFToU')}{old.type}{mode}"
    return scope.builtin(name, old.type, x.signed if old.op == "ConvertSToF" else x, is_pure=True)


def _bitcast(scope: Scope, old: Instruction, x: Operand) -> Operand:
    types, own = (x.type, old.type), scope.file.own_types
    if own.keys() & types:  # LLVM has no cast of these.
        name = f"{own[x.type]}.to_address" if x.type in own else f"{own[old.type]}.from_address"
        return scope.call(name, old.type, x)
    if not any(isinstance(each, t.Pointer) for each in types):
        return scope.convert("bitcast", x, old.type)
    if any(each.lanes > 1 for each in types):
        x = scope.convert("bitcast" if x.type.lanes > 1 else "ptrtoint", x, t.i64)
    return scope.convert("bitcast" if old.type.lanes > 1 else cast(x.type, old.type), x, old.type)


def _magnitude_test(predicate: str) -> Rule:
    def rule(scope: Scope, old: Instruction, x: Operand) -> Operand:
        size = scope.intrinsic("fabs", x.type, x)
        result = scope.binary(f"fcmp {predicate}", size, scope.number(x.type, float("inf")))
        if old.op != "IsNormal":
            return result
        return scope.binary(
            "and",
            result,
            scope.binary("fcmp oge", size, scope.number(x.type, _SMALLEST_NORMAL[x.type.bits])),
        )

    return rule


def _sign_bit(scope: Scope, _: Instruction, x: Operand) -> Operand:
    bits = scope.convert("bitcast", x, x.type.with_scalar(t.Int(x.type.bits)))
    return scope.binary("icmp slt", bits, scope.number(bits.type, 0))


def _across_lanes(op: str) -> Rule:
    def rule(scope: Scope, _: Instruction, x: Operand) -> Operand:
        return reduce(
            partial(scope.binary, op), (scope.lane(x, index) for index in range(x.type.lanes))
        )

    return rule


def _extract(scope: Scope, old: Instruction, whole: Operand, *indices: int) -> Operand:
    for index in indices:
        member = whole.type.member(index) or old.type
        is_lane = isinstance(whole.type, t.Vector)
        whole = (
            scope.lane(whole, index)
            if is_lane
            else scope.emit(member, f"extractvalue {scope.typed(whole)}, {index}")
        )
    return whole


def _insert(
    scope: Scope, old: Instruction, part: Operand, whole: Operand, index: int, *deeper: int
) -> Operand:
    if deeper:
        part = _insert(scope, old, part, _extract(scope, old, whole, index), *deeper)
    if isinstance(whole.type, t.Vector):
        return scope.emit(whole.type, f"insertelement {scope.typed(whole, part)}, i32 {index}")
    return scope.emit(whole.type, f"insertvalue {scope.typed(whole, part)}, {index}")


def _construct(scope: Scope, old: Instruction, *parts: Operand) -> Operand:
    if isinstance(old.type, t.Vector):
        return scope.vector(
            [scope.lane(part, index) for part in parts for index in range(part.type.lanes)]
        )
    whole = Operand(old.type, "undef")
    for index, part in enumerate(parts):
        whole = _insert(scope, old, part, whole, index)
    return whole


def _shuffle(scope: Scope, old: Instruction, left: Operand, right: Operand, *picks: int) -> Operand:
    chosen = [0 if pick == UNDEFINED_LANE else pick for pick in picks]
    if left.type is right.type:
        mask = ", ".join(f"i32 {pick}" for pick in chosen)
        return scope.emit(
            old.type, f"shufflevector {scope.typed(left, right)}, <{len(picks)} x i32> <{mask}>"
        )
    sources = [(each, lane) for each in (left, right) for lane in range(each.type.lanes)]
    return scope.vector([scope.lane(*sources[pick]) for pick in chosen])


def _access(scope: Scope, old: Instruction, *operands: Any) -> Operand:
    """A load or a store."""
    count = 1 if old.op == "Load" else 2
    pointer, *stored = operands[:count]
    flags = operands[count] if len(operands) > count else ()
    type = pointer.type.pointee
    if "Aligned" in flags:
        alignment = operands[count + 1]
    else:
        alignment = 1 if is_in_packed_struct(old.operands[0]) else scope.file.alignment(type)
    subject = scope.typed(*stored) if stored else scope.file.type(type)
    return scope.emit(
        old.type,
        f"{old.op.lower()}{' volatile' * ('Volatile' in flags)} {subject}, {scope.typed(pointer)}, align {alignment}",
    )


def _copy_bytes(
    scope: Scope, _: Instruction, target: Operand, source: Operand, size: Operand, *access: Any
) -> Operand:
    spaces = (f"p{SPACES[str(storage_of(each.type))]}" for each in (target, source))
    name = ".".join(["llvm.memcpy", *spaces, "i64"])
    return scope.call(
        name, t.void, target, source, scope.resize(size, t.i64), scope.number(t.boolean, 0)
    )


def _chain(scope: Scope, chain: Instruction, *operands: Operand) -> Operand:
    path = scope.file.element_path(chain, [scope.typed(each) for each in operands])
    return scope.emit(
        chain.type, f"getelementptr {'inbounds ' * (chain.op in traits.IN_BOUNDS_CHAINS)}{path}"
    )


def _atomic(
    scope: Scope, old: Instruction, pointer: Operand, _: Operand, __: Operand, *values: Operand
) -> Operand:
    held, order = (
        pointer.type.children[0],
        "seq_cst" if semantics_of(old) & ORDERS else "monotonic",
    )
    if old.op == "AtomicLoad":
        return scope.emit(
            held,
            f"load atomic {scope.file.type(held)}, {scope.typed(pointer)} {order}, align {held.bits // 8}",
        )
    if old.op in traits.COMPARE_EXCHANGES:
        pair = scope.emit(
            t.Struct((held, t.boolean)),
            f"cmpxchg {scope.typed(pointer, values[2], values[1])} {order} monotonic",
        )
        return scope.emit(held, f"extractvalue {{ {scope.file.type(held)}, i1 }} {pair.text}, 0")
    value = values[0] if values else scope.number(held, old.op != "AtomicFlagClear")
    before = scope.emit(held, f"atomicrmw {_ATOMICS[old.op]} {scope.typed(pointer, value)} {order}")
    return (
        scope.binary("icmp ne", before, scope.number(held, 0)) if old.type is t.boolean else before
    )


RULES: dict[str, Rule] = {
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(
        ("UConvert", "SConvert", "SatConvertSToU", "SatConvertUToS"), _convert_integers
    ),
    **dict.fromkeys((*_FLOAT_CONVERSIONS, "FConvert"), _convert_floats),
    **dict.fromkeys(
        ("Bitcast", "ConvertPtrToU", "ConvertUToPtr", "PtrCastToGeneric", "GenericCastToPtr"),
        _bitcast,
    ),
    **dict.fromkeys(
        (*_ATOMICS, "AtomicLoad", "AtomicCompareExchange", "AtomicCompareExchangeWeak"), _atomic
    ),
    **dict.fromkeys(traits.ACCESS_CHAINS, _chain),
    **dict.fromkeys(
        ("Not", "LogicalNot"),
        lambda scope, old, x: scope.binary(
            "xor", x, scope.number(x.type, -1 if x.type.bits else 1)
        ),
    ),
    "FNegate": lambda scope, old, x: scope.emit(x.type, f"fneg {scope.typed(x)}"),
    "SNegate": lambda scope, old, x: scope.binary("sub", scope.number(x.type, 0), x),
    "IsNan": lambda scope, old, x: scope.binary("fcmp uno", x, x),
    "IsInf": _magnitude_test("oeq"),
    "IsFinite": _magnitude_test("olt"),
    "IsNormal": _magnitude_test("olt"),
    "SignBitSet": _sign_bit,
    "Any": _across_lanes("or"),
    "All": _across_lanes("and"),
    "Select": lambda scope, old, *operands: scope.emit(
        old.type, f"select {scope.typed(*operands)}"
    ),
    "CompositeExtract": _extract,
    "VectorExtractDynamic": lambda scope, old, *operands: scope.emit(
        old.type, f"extractelement {scope.typed(*operands)}"
    ),
    "CompositeInsert": _insert,
    "CompositeConstruct": _construct,
    "VectorShuffle": _shuffle,
    "Load": _access,
    "Store": _access,
    "CopyMemorySized": _copy_bytes,
}
