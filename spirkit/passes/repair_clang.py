"""The repairs of what only clang 22, with LLVM's own SPIR-V back end, is known to emit."""

from __future__ import annotations

from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.codec.listing import LLVM_BACK_END
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, f16, i32, is_int, opaque, pointer
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Function, Instruction, constant
from spirkit.ir.work_items import ALL_DEVICES, DEVICE, WORK_GROUP


def is_from_the_back_end(unit: Unit) -> bool:
    return unit.generator >> 16 == LLVM_BACK_END


def repair_alignment(unit: Unit, variable: Instruction) -> None:
    """clang 22 extends the sign of an alignment of 128."""
    if variable.decoration("Alignment") == (2**32 - 128,):
        variable.undecorate("Alignment")
        variable.decorations += (("Alignment", 128),)
        unit.defects.append((variable.origin, "an alignment is negative"))


def repair_event_array(unit: Unit, function: Function, variable: Instruction) -> None:
    """clang 22 declares an array of events as one event. Only its lifetime tells the size."""
    if variable.type is not pointer(opaque("event_t"), "Function"):
        return
    addresses = [variable, *(use for use in variable.uses if use.op == "Bitcast")]
    sizes = [
        use.operands[1] for each in addresses for use in each.uses if use.op == "LifetimeStart"
    ]
    count = max(sizes, default=0) // (unit.size_type.bits // 8)
    if count > 1 and function.blocks:
        first = Instruction("InBoundsAccessChain", variable.type)
        into_array = [u for u in variable.uses if u.op in traits.STEPPING_CHAINS and u.operands[2:]]
        variable.replace_uses(first)
        for chain in into_array:
            chain.set_operands([variable, *chain.operands[1:]])
        variable.type = pointer(Array(opaque("event_t"), count), "Function")
        first.set_operands([variable, constant(i32, 0)])
        first.block = function.blocks[0]
        first.block.body.insert(0, first)
        unit.defects.append((variable.origin, "an array of events is declared as one event"))


def match_mask_operand(b: Builder, mask: Instruction) -> Expr | None:
    """At -O0 it makes a mask of a truncation and an extension, and keeps the operand's width."""
    value, bits = map(b, mask.operands)
    is_mixed = value.type is not mask.type and is_int(value.type) and bits.type is mask.type
    if not is_from_the_back_end(b.unit) or not is_mixed:
        return None
    return value.unsigned.to(mask.type) & bits


def meet_as_work_group(b: Builder, barrier: Instruction) -> Expr | None:
    """It gives `work_group_barrier` the memory scope as its execution scope too."""
    execution, memory, semantics = barrier.operands
    is_too_wide = execution == memory and b(execution).known in (ALL_DEVICES, DEVICE)
    if not is_from_the_back_end(b.unit) or not is_too_wide:
        return None
    return b.do(barrier.op, constant(i32, WORK_GROUP), memory, semantics)


def offset_query(b: Builder, query: Instruction) -> Expr | None:
    """The query gives SPIR-V's enumerant, and the source expects the API's constant."""
    first = FIRST_ORDER_CODE if query.op == "ImageQueryOrder" else FIRST_TYPE_CODE
    offset = any(use.op == "IAdd" and constant(i32, first) in use.operands for use in query.uses)
    if not is_from_the_back_end(b.unit) or offset:
        return None
    return b.op(query.op, query.type, *query.operands) + first


def spread_exponent(b: Builder, call: Instruction) -> Expr | None:
    x, exponent = map(b, call.operands)
    is_mixed = x.type.lanes > 1 and exponent.type is i32 and is_from_the_back_end(b.unit)
    return b.op(call.op, call.type, x, b.splat(exponent, x.type.lanes)) if is_mixed else None


def point_to_lanes(b: Builder, access: Instruction) -> Expr | None:
    """LLVM's back end passes the address of an array for that of its first element."""
    place = 2 if access.op in traits.VECTOR_STORES else 1
    address, data = b(access.operands[place]), access.operands[0] if place == 2 else access
    wanted = f16 if access.op in traits.HALF_ACCESSES else data.type.scalar
    if (
        not is_from_the_back_end(b.unit)
        or not storage_of(address.type)
        or address.type.children == (wanted,)
    ):
        return None
    return b.op(
        access.op,
        access.type,
        *access.operands[:place],
        address.pointing_to(wanted),
        *access.operands[place + 1 :],
    )


def widen_counts(b: Builder, copy: Instruction) -> Expr | None:
    *places, count, stride, event = map(b, copy.operands)
    size = b.unit.size_type
    if (count.type is size and stride.type is size) or not (
        is_int(count.type) and is_int(stride.type)
    ):
        return None
    return b.op(
        copy.op, copy.type, *places, count.unsigned.to(size), stride.unsigned.to(size), event
    )
