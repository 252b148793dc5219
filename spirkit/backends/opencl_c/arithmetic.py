"""Rules for numbers, booleans and composites."""

from __future__ import annotations

from typing import Any

from spirkit.backends.opencl_c.file import as_member, is_boxed
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope, template
from spirkit.grammar import traits
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.types import Array, Int, Pointer, Struct, Type, Vector, is_bool, is_float, is_int
from spirkit.ir.values import Instruction

_TEMPLATES = {
    "FAdd": "{0} + {1}",
    "FSub": "{0} - {1}",
    "FMul": "{0} * {1}",
    "FDiv": "{0} / {1}",
    "FRem": "fmod({0}, {1})",
    "FNegate": "-{0}",
    "Dot": "dot({0}, {1})",
    "SNegate": "-{0.wide}",
    "UDiv": "{0} / {1}",
    "UMod": "{0} % {1}",
    "SDiv": "{0.signed} / {1.signed}",
    "SRem": "{0.signed} % {1.signed}",
    "ShiftLeftLogical": "{0.wide} << {1}",
    "ShiftRightLogical": "{0} >> {1}",
    "ShiftRightArithmetic": "{0.signed} >> {1.signed}",
    "Not": "~{0}",
    "BitwiseAnd": "{0} & {1}",
    "BitwiseOr": "{0} | {1}",
    "BitwiseXor": "{0} ^ {1}",
    "LogicalAnd": "{0} & {1}",
    "LogicalOr": "{0} | {1}",
    "LogicalNot": "!{0}",
    "Any": "any({0})",
    "All": "all({0})",
    "ConvertPtrToU": "({type})(size_t){0}",
    "ConvertUToPtr": "({type})(size_t){0}",
    "PtrCastToGeneric": "({type}){0}",
    "GenericCastToPtr": "({type}){0}",
}
_ORDERINGS = {"LessThan": "<", "LessThanEqual": "<=", "GreaterThan": ">", "GreaterThanEqual": ">="}
_OPPOSITES = dict(zip(_ORDERINGS, reversed(_ORDERINGS.values()), strict=True))
_TESTS = {
    **dict.fromkeys(("IEqual", "LogicalEqual", "FOrdEqual"), "{0} == {1}"),
    **dict.fromkeys(("INotEqual", "LogicalNotEqual", "FUnordNotEqual"), "{0} != {1}"),
    **dict.fromkeys(("FOrdNotEqual", "LessOrGreater"), "({0} < {1}) | ({0} > {1})"),
    "FUnordEqual": "!(({0} < {1}) | ({0} > {1}))",
    "Ordered": "({0} == {0}) & ({1} == {1})",
    "Unordered": "({0} != {0}) | ({1} != {1})",
    "IsNan": "isnan({0})",
    "IsInf": "isinf({0})",
    "IsFinite": "isfinite({0})",
    "IsNormal": "isnormal({0})",
    "SignBitSet": "signbit({0})",
    **{f"U{name}": f"{{0}} {sign} {{1}}" for name, sign in _ORDERINGS.items()},
    **{f"S{name}": f"{{0.signed}} {sign} {{1.signed}}" for name, sign in _ORDERINGS.items()},
    **{f"FOrd{name}": f"{{0}} {sign} {{1}}" for name, sign in _ORDERINGS.items()},
    **{f"FUnord{name}": f"!({{0}} {sign} {{1}})" for name, sign in _OPPOSITES.items()},
}
_STEPS: dict[object, str] = {Struct: ".m{}", Array: ".at[{}]", Vector: ".s{:x}"}
_WRAPPING = {"IAdd": "+", "ISub": "-", "IMul": "*"}
# Whether each conversion reads its operand as signed, and gives a signed result.
_CONVERSIONS = {
    "ConvertFToU": (False, False),
    "ConvertFToS": (False, True),
    "ConvertSToF": (True, False),
    "ConvertUToF": (False, False),
    "UConvert": (False, False),
    "SConvert": (True, True),
    "FConvert": (False, False),
    "SatConvertSToU": (True, False),
    "SatConvertUToS": (False, True),
}


def _test(scope: Scope, test: Instruction, *operands: Operand) -> str:
    return scope.from_test(_TESTS[test.op].format(*operands), operands[0].type)


def _wrapping(scope: Scope, old: Instruction, x: Operand, y: Operand) -> str:
    """Signed arithmetic passes on the module's promise that there is no overflow."""
    if old.type.bits >= 32 and old.type.lanes == 1 and ("NoSignedWrap",) in old.decorations:
        return f"{x.signed} {_WRAPPING[old.op]} {y.signed}"
    return f"{x.wide} {_WRAPPING[old.op]} {y}"


def _convert(scope: Scope, old: Instruction, x: Operand) -> str:
    from_signed, to_signed = _CONVERSIONS[old.op]
    saturates = (
        old.op in traits.SATURATING_CONVERSIONS or ("SaturatedConversion",) in old.decorations
    )
    mode = "_sat" * (saturates and is_int(old.type))
    if (rounding := old.decoration("FPRoundingMode")) and (is_float(old.type) or is_float(x.type)):
        mode += f"_{rounding[0].lower()}"
    name = scope.file.signed(old.type) if to_signed else scope.file.type(old.type)
    source = x.signed if from_signed else str(x)
    if old.type.lanes == 1 and not mode:
        return f"({name}){source}"
    converted = f"convert_{name}{mode}({source})"
    return scope.from_signed(converted, old.type) if to_signed else converted


def _bitcast(scope: Scope, old: Instruction, x: Operand) -> str:
    name = scope.file.type(old.type)
    if isinstance(old.type, Pointer):
        return (
            f"({name}){x}"
            if isinstance(x.type, Pointer)
            else f"({name})as_{scope.file.type(scope.file.unit.size_type)}({x})"
        )
    if isinstance(x.type, Pointer):
        return f"as_{name}(({scope.file.type(scope.file.unit.size_type)}){x})"
    if 3 in (old.type.lanes, x.type.lanes) and old.type.lanes != x.type.lanes:
        return f"((union {{ {scope.file.type(x.type)} from; {name} to; }}){{{x}}}).to"
    return f"as_{name}({x})"


def _select(
    scope: Scope, old: Instruction, condition: Operand, chosen: Operand, other: Operand
) -> str:
    if condition.type.lanes == 1:
        return f"{condition} ? {chosen} : {other}"
    mask = condition.type.with_scalar(Int(old.type.bits or 32))
    matched = condition if mask.bits == 32 else f"convert_{scope.file.signed(mask)}({condition})"
    return f"{matched} ? {chosen} : {other}"


def _path(type: Type, indices: tuple[int, ...]) -> tuple[str, bool]:
    """The way to a part of a composite, and whether that part is a lane of booleans."""
    path, is_mask = "", False
    for index in indices:
        path += _STEPS[type.__class__].format(index)
        is_mask = isinstance(type, Vector) and is_bool(type)
        type = type.member(index) or type
    return path + ".to" * is_boxed(type), is_mask


def _insert(scope: Scope, old: Instruction, part: Operand, whole: Operand, *indices: int) -> None:
    path, is_mask = _path(old.type, indices)
    scope.line(f"{scope.define(old, str(whole))}{path} = {'-(int)' * is_mask}{part};")


def _construct(scope: Scope, old: Instruction, *parts: Operand) -> str:
    name = scope.file.type(old.type)
    if isinstance(old.type, Vector):
        lanes = [f"-(int){p}" if is_bool(p.type) and p.type.lanes == 1 else str(p) for p in parts]
        is_splat = len(set(lanes)) == 1 and len(lanes) == old.type.count
        return f"({name})({', '.join(lanes[:1] if is_splat else lanes)})"
    listed = ", ".join(as_member(part.type, str(part)) for part in parts)
    return f"{{{{{listed}}}}}" if isinstance(old.type, Array) else f"{{{listed}}}"


def _shuffle(scope: Scope, old: Instruction, left: Operand, right: Operand, *picks: Any) -> str:
    sources = [(each, f"{lane:x}") for each in (left, right) for lane in range(each.type.lanes)]
    chosen = [sources[0 if pick == UNDEFINED_LANE else pick] for pick in picks]
    if len({each.value for each, _ in chosen}) == 1:
        return f"{chosen[0][0]}.s{''.join(lane for _, lane in chosen)}"
    return f"({scope.file.type(old.type)})({', '.join(f'{each}.s{lane}' for each, lane in chosen)})"


_LANE = """#ifdef __clang__
#define lane_t(mask, whole, index) (whole)[index]
#else
#define lane_t(mask, whole, index) shuffle(whole, (mask)(index)).s0
#endif"""


def _extract_dynamic(scope: Scope, old: Instruction, whole: Operand, index: Operand) -> str:
    """The subscript is clang's own. Only from it does LLVM make one permutation of all lanes."""
    scope.file.declarations["lane_t"] = _LANE
    mask = scope.file.type(Int(old.type.bits or 32))
    return f"lane_t({mask}2, {whole}, ({mask}){index})"


RULES: dict[str, Rule] = {
    **{op: template(text) for op, text in _TEMPLATES.items()},
    **dict.fromkeys(_TESTS, _test),
    **dict.fromkeys(_WRAPPING, _wrapping),
    **dict.fromkeys(_CONVERSIONS, _convert),
    "Bitcast": _bitcast,
    "Select": _select,
    "CompositeExtract": lambda scope, old, whole, *indices: (
        f"{whole}{_path(whole.type, indices)[0]}"
    ),
    "CompositeInsert": _insert,
    "CompositeConstruct": _construct,
    "VectorShuffle": _shuffle,
    "VectorExtractDynamic": _extract_dynamic,
}
