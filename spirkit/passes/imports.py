"""Turns calls of OpenCL C's built-in functions, left as imports, into their instructions.

These are the ones that lowering has to see: those of images, fences, atomics, work-items, groups,
copies, address spaces and conversions to half and double.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.errors import VerifyError
from spirkit.ir import work_items as w
from spirkit.ir.builder import Builder
from spirkit.ir.collectives import NON_UNIFORM_SINCE, REDUCTIONS, by_function_name
from spirkit.ir.expr import Expr
from spirkit.ir.mangling import demangle, first_pointee
from spirkit.ir.types import (
    Pointer,
    Type,
    boolean,
    f32,
    i32,
    image_kind,
    is_float,
    opaque,
    sampled,
    sampler,
    vector,
)
from spirkit.ir.values import Instruction

_ADDRESS_SPACE_CASTS = {
    "__to_global": "CrossWorkgroup",
    "__to_local": "Workgroup",
    "__to_private": "Function",
}
"""clang gives these three no mangled name."""


class _Call(NamedTuple):
    b: Builder
    name: str
    type: Type
    signed: tuple[bool, ...]
    symbol: str


def instruction_for_import(b: Builder, call: Instruction) -> Expr | None:
    callee, *arguments = call.operands
    symbol = (callee.decoration("LinkageAttributes") or ("",))[0]
    if symbol in _ADDRESS_SPACE_CASTS and len(arguments) == 1:
        return _to_address_space(b, b(arguments[0]), _ADDRESS_SPACE_CASTS[symbol], call.type)
    builtin = demangle(symbol)
    for pattern, counts, emit in _FUNCTIONS:
        if builtin and re.fullmatch(pattern, builtin.name):
            if len(arguments) not in counts:
                raise VerifyError(f"no {builtin.name} takes {len(arguments)} arguments")
            return emit(
                _Call(b, builtin.name, call.type, builtin.signed, symbol), *map(b, arguments)
            )
    return None


def _to_address_space(b: Builder, pointer: Expr, storage: str, type: Type) -> Expr:
    named = Pointer(storage, pointer.pointer_type.pointee)
    return b.op("GenericCastToPtrExplicit", named, pointer, storage).bitcast(type)


def _fence_flags(call: _Call, pointer: Expr) -> Expr:
    return call.b.op("GenericPtrMemSemantics", call.type, pointer).unsigned >> 8


def _to_float(call: _Call, x: Expr) -> Expr:
    if x.type is call.type:
        return x
    op = "FConvert" if is_float(x.type) else "ConvertSToF" if any(call.signed) else "ConvertUToF"
    conversion = Instruction(op, call.type, [x.value])
    if x.type.bits >= call.type.bits:  # Otherwise it is exact.
        rounding = call.name.split("_")[2:] or ["rte"]
        conversion.decorations = (("FPRoundingMode", rounding[0].upper()),)
    return call.b(call.b.place(conversion))


# Images


def _options(call: _Call, image: Expr, *values: Expr) -> list[Any]:
    """The image operands for what follows a coordinate: a sample, a level, or two gradients."""
    single = "Sample" if image_kind(image.type).multisampled else "Lod"
    flags = {single if len(values) == 1 else "Grad"} if values else set()
    if call.name.endswith("i") and call.b.unit.version >= (1, 4):
        flags.add("ZeroExtend" if call.name.endswith("ui") else "SignExtend")
    return [frozenset(flags), *values] if flags else []


def _read(call: _Call, image: Expr, second: Expr, *rest: Expr) -> Expr:
    b = call.b
    if second.type is not sampler or not rest:
        return b.op("ImageRead", call.type, image, second, *_options(call, image, *rest))
    coordinate, *level = rest
    pair = b.op("SampledImage", sampled(image.type), image, second)
    options = _options(call, image, *(level or [b.constant(f32, 0)]))
    colour = b.op("ImageSampleExplicitLod", vector(call.type.scalar, 4), pair, coordinate, *options)
    return colour if call.type.lanes > 1 else colour[0]


def _write(call: _Call, image: Expr, coordinate: Expr, *rest: Expr) -> Expr:
    *level, colour = rest
    return call.b.do("ImageWrite", image, coordinate, colour, *_options(call, image, *level))


def _extent(call: _Call, image: Expr) -> Expr:
    extent = call.name.removeprefix("get_image_").replace("array_size", "layers")
    kind = image_kind(image.type)
    sizes = dict(zip(kind.extents, call.b.image_size(image), strict=True))
    if extent not in sizes:
        raise VerifyError(f"{call.name} does not take an {kind.name}")
    return sizes[extent].unsigned.to(call.type)


def _dimensions(call: _Call, image: Expr) -> Expr:
    sizes = list(call.b.image_size(image))[: image_kind(image.type).dimensions]
    return call.b.vector(*sizes, *[0] * (call.type.lanes - len(sizes)))


def _query(op: str, first: int = 0) -> Callable[[_Call, Expr], Expr]:
    """`first` is the API's constant for the enumerant that SPIR-V numbers zero."""

    def emit(call: _Call, image: Expr) -> Expr:
        result = call.b.op(op, call.type, image)
        return result + first if first else result

    return emit


# Fences and atomics


def _translated(given: Expr, numbers: Mapping[int, int], otherwise: int) -> int:
    """SPIR-V's number for one of OpenCL C's constants. `otherwise` serves a run-time value."""
    return next((ours for ours, theirs in numbers.items() if theirs == given.known), otherwise)


def _memory(call: _Call, flags: Expr, order: int, scope: int) -> list[Expr]:
    asked = -1 if flags.known is None else flags.known
    memories = sum(memory for memory, flag in w.FENCE_FLAGS.items() if asked & flag)
    return [call.b.constant(i32, number) for number in (scope, order | memories)]


def _barrier(call: _Call, flags: Expr, scope: Expr | None = None) -> Expr:
    group = w.SUB_GROUP if "sub_group" in call.name else w.WORK_GROUP
    seen_by = group if scope is None else _translated(scope, w.SCOPE_NUMBERS, w.ALL_DEVICES)
    memory = _memory(call, flags, w.SEQUENTIAL, seen_by)
    return call.b.do("ControlBarrier", call.b.constant(i32, group), *memory)


def _group_fence(call: _Call, flags: Expr) -> Expr:
    return call.b.do("MemoryBarrier", *_memory(call, flags, w.ACQUIRE_RELEASE, w.WORK_GROUP))


def _fence(call: _Call, flags: Expr, order: Expr, scope: Expr) -> Expr:
    ordering = _translated(order, w.ORDER_NUMBERS, w.SEQUENTIAL)
    seen_by = _translated(scope, w.SCOPE_NUMBERS, w.ALL_DEVICES)
    return call.b.do("MemoryBarrier", *_memory(call, flags, ordering, seen_by))


def _relaxed_atomic(call: _Call, pointer: Expr, *value: Expr) -> Expr:
    b, sign = call.b, "S" if call.signed[0] else "U"
    ops = {"inc": "IIncrement", "dec": "IDecrement", "xchg": "Exchange"}
    op = (ops | {"min": f"{sign}Min", "max": f"{sign}Max"})[call.name.partition("_")[2]]
    memory = (b.constant(i32, number) for number in (w.DEVICE, w.RELAXED))
    return b.op(f"Atomic{op}", call.type, pointer.pointing_to(call.type), *memory, *value)


def _scope_and_order(b: Builder, *given: Expr) -> list[Expr]:
    """`given` are the order and the scope, as far as they are explicit."""
    order = _translated(given[0], w.ORDER_NUMBERS, w.SEQUENTIAL) if given else w.SEQUENTIAL
    scope = _translated(given[1], w.SCOPE_NUMBERS, w.ALL_DEVICES) if given[1:] else w.DEVICE
    return [b.constant(i32, number) for number in (scope, order)]


def _atomic_load(call: _Call, pointer: Expr, *given: Expr) -> Expr:
    memory = _scope_and_order(call.b, *given)
    return call.b.op("AtomicLoad", call.type, pointer.pointing_to(call.type), *memory)


def _atomic_store(call: _Call, pointer: Expr, value: Expr, *given: Expr) -> Expr:
    memory = _scope_and_order(call.b, *given)
    return call.b.do("AtomicStore", pointer.pointing_to(value.type), *memory, value)


def _atomic_fetch(call: _Call, pointer: Expr, value: Expr, *given: Expr) -> Expr:
    b, operation = call.b, call.name.split("_")[2].title()
    if is_float(call.type):
        op = "AtomicFAddEXT" if operation in ("Add", "Sub") else f"AtomicF{operation}EXT"
        value = -value if operation == "Sub" else value
    else:
        kinds = {"Add": "I", "Sub": "I"} | dict.fromkeys(
            ("Min", "Max"), "S" if call.signed[0] else "U"
        )
        op = f"Atomic{kinds.get(operation, '')}{operation}"
    return b.op(op, call.type, pointer.pointing_to(call.type), *_scope_and_order(b, *given), value)


# Groups

_COLLECTIVES = by_function_name()
_ON_TRUTHS = re.compile(r".*(All|Any|Ballot|Logical.*)")
_GIVES_TRUTH = re.compile(r".*(All|Any|AllEqual|Elect|InverseBallot|BitExtract|Logical.*)")
_VARIABLES = {name: each for each, name in (w.SUB_GROUP_COUNTS | w.SUB_GROUP_MASKS).items()}
_PER_AXIS = {name: each for each, name in w.PER_AXIS.items()}


def _collective(call: _Call, *values: Expr) -> Expr:
    b, (group, name) = call.b, call.name.removeprefix("intel_").split("_group_")
    kinds = "F" if is_float(call.type) else "IS" if any(call.signed[:1]) else "IU"
    forms = _COLLECTIVES[name]
    op, *operation = next((f for f in forms if REDUCTIONS.get(f[0], " ?")[1][0] in kinds), forms[0])
    if _ON_TRUTHS.fullmatch(op) and not op.endswith("InverseBallot"):
        values = (values[0] != 0, *values[1:])
    if op == "GroupBroadcast":
        values = (values[0], b.vector(*values[1:]))
    b.unit.version = max(b.unit.version, NON_UNIFORM_SINCE if "NonUniform" in op else (1, 0))
    scope = b.constant(i32, w.SUB_GROUP if group == "sub" else w.WORK_GROUP)
    type = boolean if _GIVES_TRUTH.fullmatch(op) else call.type
    result = b.op(op, type, scope, *operation, *values)
    return result.to(call.type) if type is boolean else result


def _async_copy(call: _Call, destination: Expr, source: Expr, count: Expr, *rest: Expr) -> Expr:
    """Only the name tells the element's type, since LLVM's pointers have none."""
    b, (*stride, event) = call.b, rest
    if (element := first_pointee(call.symbol)) is None:
        raise VerifyError(f"no {call.name} is named {call.symbol}")
    places = (each.pointing_to(element) for each in (destination, source))
    steps = stride or [b.constant(count.type, 1)]
    scope = b.constant(i32, w.WORK_GROUP)
    return b.op("GroupAsyncCopy", call.type, scope, *places, count, *steps, event)


def _wait_for_copies(call: _Call, count: Expr, events: Expr) -> Expr:
    scope = call.b.constant(i32, w.WORK_GROUP)
    return call.b.do("GroupWaitEvents", scope, count, events.pointing_to(opaque("event_t")))


def _of_the_sub_group(call: _Call) -> Expr:
    name, unit = _VARIABLES[call.name], call.b.unit
    unit.version = max(unit.version, NON_UNIFORM_SINCE if name in w.SUB_GROUP_MASKS else (1, 0))
    return call.b.builtin(name, call.type)


def _along_an_axis(call: _Call, axis: Expr) -> Expr:
    """Beyond the third, a size is one and an id is zero."""
    b, beyond = call.b, int(call.name.endswith(("size", "groups")))
    is_there = axis.unsigned < 3
    lane = b.builtin(_PER_AXIS[call.name])[b.select(is_there, axis, 0)]
    return b.select(is_there, lane, beyond).unsigned.to(call.type)


def _intels_shuffle(call: _Call, *values: Expr) -> Expr:
    way = call.name.removeprefix("intel_sub_group_shuffle").strip("_").title()
    return call.b.op(f"SubgroupShuffle{way}INTEL", call.type, *values)


def _intels_block(call: _Call, place: Expr, *rest: Expr) -> Expr:
    way = "Write" if "write" in call.name else "Read"
    if not isinstance(place.type, Pointer):
        return call.b.op(f"SubgroupImageBlock{way}INTEL", call.type, place, *rest)
    place = place.pointing_to((rest[0].type if rest else call.type).scalar)
    return call.b.op(f"SubgroupBlock{way}INTEL", call.type, place, *rest)


_FUNCTIONS: list[tuple[str, Container[int], Callable[..., Expr]]] = [
    (r"convert_(half|double)\d*(_rt[enpz])?", [1], _to_float),
    ("read_image(f|h|i|ui)", [2, 3, 4, 5], _read),
    ("write_image(f|h|i|ui)", [3, 4], _write),
    ("get_image_(width|height|depth|array_size)", [1], _extent),
    ("get_image_dim", [1], _dimensions),
    ("get_image_channel_order", [1], _query("ImageQueryOrder", FIRST_ORDER_CODE)),
    ("get_image_channel_data_type", [1], _query("ImageQueryFormat", FIRST_TYPE_CODE)),
    ("get_image_num_mip_levels", [1], _query("ImageQueryLevels")),
    ("get_image_num_samples", [1], _query("ImageQuerySamples")),
    ("((intel_)?sub_group_|work_group_)?barrier", [1, 2], _barrier),
    ("intel_sub_group_shuffle(_xor|_up|_down)?", [2, 3], _intels_shuffle),
    (r"intel_sub_group_block_(read|write)(_u[csil])?\d*", [1, 2, 3], _intels_block),
    (f"((intel_)?sub|work)_group_({'|'.join(_COLLECTIVES)})", range(5), _collective),
    ("async_work_group_copy", [4], _async_copy),
    ("async_work_group_strided_copy", [5], _async_copy),
    ("wait_group_events", [2], _wait_for_copies),
    ("|".join(_VARIABLES), [0], _of_the_sub_group),
    ("|".join(_PER_AXIS), [1], _along_an_axis),
    ("get_fence", [1], _fence_flags),
    ("(read_|write_)?mem_fence", [1], _group_fence),
    ("atomic_work_item_fence", [3], _fence),
    ("atom(ic)?_(inc|dec)", [1], _relaxed_atomic),
    ("atom(ic)?_(xchg|min|max)", [2], _relaxed_atomic),
    ("atomic_load(_explicit)?", [1, 2, 3], _atomic_load),
    ("atomic_store(_explicit)?", [2, 3, 4], _atomic_store),
    ("atomic_fetch_(add|sub|min|max|and|or|xor)(_explicit)?", [2, 3, 4], _atomic_fetch),
]
"""A pattern for the name, how many arguments it may have, and what emits the instruction."""
