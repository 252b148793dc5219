"""Rules for what becomes an intrinsic, or a call of one of OpenCL's built-in functions."""

from __future__ import annotations

from typing import Any

from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.backends import builtins
from spirkit.backends.fences import barrier
from spirkit.backends.llvm.file import LITERAL
from spirkit.backends.llvm.scope import Operand, Rule, Scope
from spirkit.grammar import EXTENDED, traits
from spirkit.ir import types as t
from spirkit.ir.collectives import COLLECTIVES, collective
from spirkit.ir.values import Constant, Instruction
from spirkit.ir.work_items import FENCE_FLAGS, ORDER_NUMBERS, SCOPE_NUMBERS

_SAME_NAME = "floor ceil trunc rint round fabs copysign sqrt sin cos tan tanh exp exp2 log log2 log10 pow fma"
_INTRINSICS = {
    **{f"cl.{name}": name for name in _SAME_NAME.split()},
    **{f"cl.{sign}_{name}": sign + name for sign in "su" for name in ("min", "max")},
    "cl.fmax": "maxnum",
    "cl.fmin": "minnum",
    "cl.mad": "fmuladd",
    "cl.popcount": "ctpop",
}


def _function(scope: Scope, call: Instruction, *operands: Any) -> Operand:
    signed, arguments = builtins.SIGNED_OPERANDS.get(call.op, ()), []
    for index, each in enumerate(o for o in operands if isinstance(o, Operand)):
        if isinstance(each.type, t.Pointer) and call.op in traits.VECTOR_LOADS:
            each = each.pointing_to(each.type.pointee, "K")
        arguments.append(each.signed if index in signed else each)
    return scope.builtin(
        builtins.function_name(call), call.type, *arguments, is_pure=call.op in traits.PURE
    )


def _frexp(scope: Scope, call: Instruction, x: Operand, pointer: Operand) -> Operand:
    exponents = x.type.with_scalar(t.i32)
    both = scope.intrinsic(
        "frexp", t.Struct((x.type, exponents), LITERAL), x, overloads=(x.type, exponents)
    )
    exponent = scope.emit(exponents, f"extractvalue {scope.typed(both)}, 1")
    scope.emit(t.void, f"store {scope.typed(exponent, pointer)}")
    return scope.emit(x.type, f"extractvalue {scope.typed(both)}, 0")


def _printf(scope: Scope, call: Instruction, format: Operand, *values: Operand) -> Operand:
    parameters = f"({scope.file.type(format.type)}, ...)"
    scope.file.declarations["printf"] = f"declare spir_func i32 @printf{parameters}"
    return scope.emit(
        t.i32, f"call spir_func i32 {parameters} @printf({scope.typed(format, *values)})"
    )


def _collective(scope: Scope, call: Instruction, *_: Any) -> Operand:
    name, values, is_signed = collective(call)
    operands = [scope.operand(value)._replace(is_signed=is_signed) for value in values]
    arguments = [
        scope.convert("zext", o, t.i32).signed if o.type is t.boolean else o for o in operands
    ]
    if call.op == "GroupBroadcast":
        ids, size = operands[1], t.i32 if name.startswith("sub") else t.i64
        arguments[1:] = [
            scope.resize(scope.lane(ids, lane), size) for lane in range(ids.type.lanes)
        ]
    if call.type is not t.boolean:
        return scope.builtin(name, call.type, *arguments)
    return scope.binary("icmp ne", scope.builtin(name, t.i32, *arguments), scope.number(t.i32, 0))


def _barrier(scope: Scope, old: Instruction, *_: Operand) -> Operand:
    name, memories, order, seen_by = barrier(old)
    numbers = {"j": sum(flag for memory, flag in FENCE_FLAGS.items() if memories & memory)}
    if order is not None:
        numbers["12memory_order"] = ORDER_NUMBERS[order]
    if seen_by is not None:
        numbers["12memory_scope"] = SCOPE_NUMBERS[seen_by]
    arguments = (scope.number(t.i32, number) for number in numbers.values())
    symbol = f"_Z{len(name)}{name}{''.join(numbers)}"
    return scope.call(symbol, t.void, *arguments, attributes="convergent nounwind")


def _async_copy(
    scope: Scope, copy: Instruction, _: Operand, target: Operand, source: Operand, *rest: Operand
) -> Operand:
    constant = source.pointing_to(source.type.children[0], "K")
    return scope.builtin("async_work_group_strided_copy", copy.type, target, constant, *rest)


def _cast_from_generic(scope: Scope, cast: Instruction, pointer: Operand, storage: str) -> Operand:
    return scope.call(f"__to_{t.ADDRESS_SPACES[storage]}", cast.type, pointer)


# Images


def _image_access(
    scope: Scope, access: Instruction, source: Operand, coordinate: Operand, *rest: Any
) -> Operand:
    is_write = access.op == "ImageWrite"
    colour, (flags, *extra) = rest[:is_write], rest[is_write:] or [()]
    handles = (
        [source] if source.text else [scope.operand(each) for each in access.operands[0].operands]
    )
    kind = t.image_kind(handles[0].type)
    wanted = 4 if kind.axes == 3 else kind.axes
    if coordinate.type.lanes != wanted:
        coordinate = scope.vector(
            [scope.lane(coordinate, min(lane, kind.axes - 1)) for lane in range(wanted)]
        )
    level = access.operands[3 + is_write] if "Lod" in flags else None
    extra = extra[isinstance(level, Constant) and level.data == 0 :]
    texel = colour[0].type if colour else access.type
    suffix = builtins.image_suffix(texel, flags)
    arguments = [*handles, *(each.signed for each in (coordinate, *extra))]
    if is_write:
        return scope.builtin(
            f"write_image{suffix}", t.void, *arguments, colour[0]._replace(is_signed=suffix == "i")
        )
    result = scope.builtin(f"read_image{suffix}", texel.scalar if kind.depth else texel, *arguments)
    return scope.vector([result] * texel.lanes) if kind.depth else result


def _size(scope: Scope, query: Instruction, image: Operand, *level: Operand) -> Operand:
    lanes = []
    for extent in t.image_kind(image.type).extents:
        size = scope.builtin(
            f"get_image_{builtins.IMAGE_SIZES[extent]}",
            t.i64 if extent == "layers" else t.i32,
            image,
            is_pure=True,
        )
        if level and level[0].text != "0" and extent != "layers":
            shifted = scope.binary("lshr", size, scope.resize(level[0], t.i32))
            size = scope.intrinsic("umax", t.i32, shifted, scope.number(t.i32, 1))
        lanes.append(scope.resize(size, query.type.scalar))
    return scope.vector(lanes)


def _query(name: str, first: int = 0) -> Rule:
    def rule(scope: Scope, query: Instruction, image: Operand) -> Operand:
        result = scope.builtin(f"get_image_{name}", t.i32, image, is_pure=True)
        return scope.binary("sub", result, scope.number(t.i32, first)) if first else result

    return rule


RULES: dict[str, Rule] = {
    **{f"cl.{name}": _function for name in EXTENDED["OpenCL.std"].by_name},
    **dict.fromkeys(
        _INTRINSICS,
        lambda scope, call, *values: scope.intrinsic(_INTRINSICS[call.op], call.type, *values),
    ),
    "cl.rsqrt": lambda scope, call, x: scope.binary(
        "fdiv", scope.number(x.type, 1), scope.intrinsic("sqrt", x.type, x)
    ),
    "cl.ldexp": lambda scope, call, x, k: scope.intrinsic(
        "ldexp", x.type, x, k, overloads=(x.type, k.type)
    ),
    "cl.frexp": _frexp,
    "cl.printf": _printf,
    "Dot": lambda scope, dot, x, y: scope.builtin("dot", dot.type, x, y, is_pure=True),
    **dict.fromkeys(COLLECTIVES, _collective),
    **dict.fromkeys(traits.BARRIERS, _barrier),
    "GroupAsyncCopy": _async_copy,
    "GroupWaitEvents": lambda scope, _, __, count, events: scope.builtin(
        "wait_group_events", t.void, count.signed, events
    ),
    "GenericCastToPtrExplicit": _cast_from_generic,
    "GenericPtrMemSemantics": lambda scope, _, pointer: scope.binary(
        "shl",
        scope.builtin("get_fence", t.i32, pointer.pointing_to(t.void)),
        scope.number(t.i32, 8),
    ),
    "SampledImage": lambda scope, pair, *_: Operand(pair.type, ""),  # Its user names both halves.
    **dict.fromkeys(("ImageRead", "ImageSampleExplicitLod", "ImageWrite"), _image_access),
    **dict.fromkeys(("ImageQuerySize", "ImageQuerySizeLod"), _size),
    "ImageQueryOrder": _query("channel_order", FIRST_ORDER_CODE),
    "ImageQueryFormat": _query("channel_data_type", FIRST_TYPE_CODE),
    "ImageQueryLevels": _query("num_mip_levels"),
    "ImageQuerySamples": _query("num_samples"),
}
