"""The repairs of what only LLVM's own SPIR-V back end is known to emit."""

from __future__ import annotations

from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.codec.compiler_faults import CompilerFault, faults_of_generator
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Struct, f16, i32, is_int, opaque, pointer
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Function, Instruction, constant
from spirkit.ir.work_items import ALL_DEVICES, DEVICE, WORK_GROUP

# These repairs are only for the producers that the table of compilers' faults names.


def _may_have(b: Builder, fault: CompilerFault) -> bool:
    return fault in faults_of_generator(b.unit.generator)


def match_mask_operand(b: Builder, mask: Instruction) -> Expr | None:
    """Converts what is masked to the width of the mask."""
    value, bits = map(b, mask.operands)
    is_mixed = value.type is not mask.type and is_int(value.type) and bits.type is mask.type
    if not is_mixed or not _may_have(b, CompilerFault.WIDTHS_OF_MASKS):
        return None
    return value.unsigned.to(mask.type) & bits


def meet_as_work_group(b: Builder, barrier: Instruction) -> Expr | None:
    """Makes the work-group the execution scope of a barrier that has its memory scope there."""
    execution, memory, semantics = barrier.operands
    is_too_wide = execution == memory and b(execution).known in (ALL_DEVICES, DEVICE)
    if not is_too_wide or not _may_have(b, CompilerFault.SCOPES_OF_BARRIERS):
        return None
    return b.do(barrier.op, constant(i32, WORK_GROUP), memory, semantics)


def offset_query(b: Builder, query: Instruction) -> Expr | None:
    """The query gives SPIR-V's enumerant, and the source expects the API's constant."""
    first = FIRST_ORDER_CODE if query.op == "ImageQueryOrder" else FIRST_TYPE_CODE
    is_offset = any(use.op == "IAdd" and constant(i32, first) in use.operands for use in query.uses)
    if is_offset or not _may_have(b, CompilerFault.OFFSETS_OF_QUERIES):
        return None
    return b.op(query.op, query.type, *query.operands) + first


def spread_exponent(b: Builder, call: Instruction) -> Expr | None:
    """Gives the `ldexp` of a vector an exponent for each component."""
    x, exponent = map(b, call.operands)
    is_mixed = x.type.lanes > 1 and exponent.type is i32
    if not is_mixed or not _may_have(b, CompilerFault.SCALAR_EXPONENTS):
        return None
    return b.op(call.op, call.type, x, b.splat(exponent, x.type.lanes))


def point_to_lanes(b: Builder, access: Instruction) -> Expr | None:
    """Casts the address of a `vload` or a `vstore` to that of a component."""
    is_store = access.op in traits.VECTOR_STORES
    place, data = (2, access.operands[0]) if is_store else (1, access)
    address = b(access.operands[place])
    wanted = f16 if access.op in traits.HALF_ACCESSES else data.type.scalar
    is_mistyped = storage_of(address.type) and address.type.children != (wanted,)
    if not is_mistyped or not _may_have(b, CompilerFault.POINTERS_TO_ARRAYS):
        return None
    operands = list(access.operands)
    operands[place] = address.pointing_to(wanted)
    return b.op(access.op, access.type, *operands)


def repair_short_variable(unit: Unit, function: Function, variable: Instruction) -> None:
    """Makes it as large as its lifetime and the aggregates that it is cast to say."""
    if CompilerFault.SHORT_VARIABLES not in faults_of_generator(unit.generator):
        return
    casts = [use for use in variable.uses if use.op == "Bitcast" and storage_of(use.type)]
    views = [each.type.children[0] for each in casts]
    held = [variable.type.children[0], *(e for e in views if isinstance(e, Array | Struct))]
    try:
        sizes = {each: layout(each, unit.size_type.width).size for each in held}
    except UnsupportedError:  # An opaque type has no size.
        return
    needed = max(_bytes_in_lifetime(variable), *sizes.values())
    if needed <= sizes[held[0]] or not sizes[held[0]] or variable.operands[1:]:
        return
    largest = max(sizes, key=sizes.__getitem__)
    as_declared = Instruction("Bitcast", variable.type)
    variable.replace_uses(as_declared)
    variable.type = pointer(Array(largest, -(-needed // sizes[largest])), "Function")
    as_declared.set_operands([variable])
    _put_first(function, as_declared)
    unit.defects.append((variable.origin, "a variable is declared smaller than it is used"))


def _bytes_in_lifetime(variable: Instruction) -> int:
    addresses = variable, *(use for use in variable.uses if use.op == "Bitcast")
    starts = (use for each in addresses for use in each.uses if use.op == "LifetimeStart")
    return max((each.operands[1] for each in starts), default=0)


def _put_first(function: Function, instruction: Instruction) -> None:
    instruction.block = function.blocks[0]
    instruction.block.body.insert(0, instruction)


# These repairs are for any module, since what they look for can have no other meaning.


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
    count = _bytes_in_lifetime(variable) // (unit.size_type.bits // 8)
    if count > 1 and function.blocks:
        first = Instruction("InBoundsAccessChain", variable.type)
        into_array = [u for u in variable.uses if u.op in traits.STEPPING_CHAINS and u.operands[2:]]
        variable.replace_uses(first)
        for chain in into_array:
            chain.set_operands([variable, *chain.operands[1:]])
        variable.type = pointer(Array(opaque("event_t"), count), "Function")
        first.set_operands([variable, constant(i32, 0)])
        _put_first(function, first)
        unit.defects.append((variable.origin, "an array of events is declared as one event"))


def widen_counts(b: Builder, copy: Instruction) -> Expr | None:
    """Makes the count and the stride of a group's copy `size_t`s."""
    *places, count, stride, event = map(b, copy.operands)
    size = b.unit.size_type
    are_sizes = count.type is size and stride.type is size
    if are_sizes or not is_int(count.type) or not is_int(stride.type):
        return None
    count, stride = count.unsigned.to(size), stride.unsigned.to(size)
    return b.op(copy.op, copy.type, *places, count, stride, event)
