"""The rules of the OpenCL SPIR-V Environment Specification that hold on every device."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from opaque_types import IMAGE_TYPES
from spirkit.errors import VerifyError
from spirkit.grammar import INSTRUCTIONS, spelling, traits
from spirkit.ir import types as t
from spirkit.ir.survey import Survey
from spirkit.ir.unit import EntryPoint, Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Parameter, Undef
from spirkit.ir.work_items import ORDERS, SUB_GROUP, WORK_GROUP, builtin_types

_STORAGE = (*t.ADDRESS_SPACES, "Input", "Image")

Faults = Iterator[str]


def check_environment(unit: Unit, contents: Survey) -> None:
    for entry in unit.entry_points:
        _raise(_of_entry_point(unit, entry), entry.function.origin)
    if unit.memory_model != "OpenCL":
        return
    if unit.addressing not in ("Physical32", "Physical64"):
        raise VerifyError(
            f"OpenCL needs the addressing model Physical32 or Physical64, not {unit.addressing}"
        )
    users = {value.type: value.origin for value in contents.global_values}
    for variable in (value for value in contents.global_values if value.op == "Variable"):
        _raise(_of_variable(unit, variable), variable.origin)
    for instruction in contents.kinds:
        users.setdefault(instruction.type, instruction.origin)
    for function in unit.functions:
        users.setdefault(function.signature, function.origin)
        for instruction in function.instructions():
            if instruction.op in _RULES:
                _raise(_RULES[instruction.op](unit, instruction), instruction.origin)
    for type in t.reachable_types(*users):
        if fault := next(_of_type(unit, type), None):
            raise VerifyError(
                fault, next(users[root] for root in users if type in t.reachable_types(root))
            )
    for entry in unit.entry_points:
        for parameter in entry.function.parameters:
            _raise(_of_kernel_parameter(parameter), parameter.origin)


def _raise(faults: Faults, origin: int | None) -> None:
    for fault in faults:
        raise VerifyError(fault, origin)


def _of_entry_point(unit: Unit, entry: EntryPoint) -> Faults:
    if entry.function.type is not t.void or not entry.function.blocks:
        yield f"an entry point needs a body, and returns void; {entry.name!r} returns {entry.function.type}"
    if (entry.model == "Kernel") != (unit.memory_model == "OpenCL"):
        yield f"the execution model {entry.model} does not go with the memory model {unit.memory_model}"
    if entry.model != "Kernel" and entry.function.parameters:
        yield "only a Kernel entry point has parameters"
    if 0 in entry.modes.get("LocalSize", ()):
        yield f"the local size {entry.modes['LocalSize']} has a zero in it"


def _of_kernel_parameter(parameter: Parameter) -> Faults:
    type = parameter.type.children[0] if parameter.by_value else parameter.type
    if isinstance(type, t.Pointer) and not parameter.by_value:
        if type.storage not in ("CrossWorkgroup", "Workgroup", "UniformConstant"):
            yield f"a kernel's pointer argument points to global, local or constant memory, unlike {type}"
    elif isinstance(type, t.Opaque):
        if type.op not in ("TypeImage", "TypeSampler", "TypePipe", "TypeQueue"):
            yield f"a kernel cannot take {type}"
    elif t.is_bool(type) or any(
        isinstance(each, t.Opaque) for each in t.reachable_types(type, through_pointers=False)
    ):
        yield f"a kernel cannot take {type}, which the host has no form for"


def _of_type(unit: Unit, type: t.Type) -> Faults:
    if (
        isinstance(type, t.Pointer)
        and type.storage not in _STORAGE
        and not type.storage.endswith(("INTEL", "ALTERA"))
    ):
        yield f"OpenCL has no storage class {type.storage}"
    if isinstance(type, t.Matrix) or (isinstance(type, t.Array) and type.count is None):
        yield f"OpenCL has no type {type}"
    if (
        isinstance(type, t.Vector)
        and type.count not in t.VECTOR_LENGTHS
        and "VectorAnyINTEL" not in unit.capabilities
    ):
        yield f"a vector has 2, 3, 4, 8 or 16 components in OpenCL, not {type.count}"
    if isinstance(type, t.Int) and type.width not in (8, 16, 32, 64):
        yield f"an integer has 8, 16, 32 or 64 bits in OpenCL, not {type.width}"
    if isinstance(type, t.Opaque) and (image := t.image_type(type)):
        if image.name not in IMAGE_TYPES:
            yield f"OpenCL has no {image.name}"
        elif type is not t.opaque(image):
            yield (
                "an image in OpenCL has Sampled Type void, Depth 0 or 1, Sampled 0, "
                "Image Format Unknown, and an Access Qualifier"
            )


def _of_variable(unit: Unit, variable: Instruction) -> Faults:
    storage, held = storage_of(variable.type), variable.type.children[0]
    builtin, linkage = variable.decoration("BuiltIn"), variable.decoration("LinkageAttributes")
    initial = [value for value in variable.operands[1:] if not isinstance(value, Undef)]
    if builtin:
        wanted = builtin_types(unit.size_type).get(builtin[0])
        if wanted is None:
            yield f"OpenCL has no built-in variable {builtin[0]}"
        elif held is not wanted or storage != "Input" or initial:
            yield f"the built-in variable {builtin[0]} is Input {wanted}* with no initializer, not {variable.type}"
    elif storage == "Input":
        yield "an Input variable needs the decoration BuiltIn"
    elif initial and linkage and linkage[1] == "Import":
        yield "an imported variable has no initializer"
    elif storage == "UniformConstant" and not variable.operands[1:] and not linkage:
        yield "a variable in constant memory needs an initializer"


def _of_scopes(unit: Unit, user: Instruction) -> Faults:
    for slot, operand in zip(INSTRUCTIONS[user.op].slots, user.operands, strict=False):
        number = operand.data if isinstance(operand, Constant) else None
        if (
            slot.kind == "IdScope"
            and number is not None
            and number not in ((WORK_GROUP, SUB_GROUP) if slot.name == "Execution" else range(5))
        ):
            yield f"{spelling(user.op)} has {number} as `{slot.name}`, which is no scope that OpenCL allows there"
        if (
            slot.kind == "IdMemorySemantics"
            and number is not None
            and (number & ORDERS).bit_count() > 1
        ):
            yield f"{spelling(user.op)} has more than one memory order in `{slot.name}`"


def _of_offset(unit: Unit, access: Instruction) -> Faults:
    offset = access.operands[access.op in traits.VECTOR_STORES]
    if offset.type is not unit.size_type:
        yield f"{spelling(access.op)} needs `offset` to be size_t, which is {unit.size_type}, but it is {offset.type}"


def _of_cast(unit: Unit, cast: Instruction) -> Faults:
    numbers = [
        type for type in (cast.type, cast.operands[0].type) if not isinstance(type, t.Pointer)
    ]
    if len(numbers) == 1 and numbers[0].bits * numbers[0].lanes != unit.size_type.width:
        yield f"OpBitcast needs integers as wide as the pointer, unlike {numbers[0]}"


_RULES: dict[str, Callable[[Unit, Instruction], Faults]] = {
    **{
        op: _of_scopes
        for op, entry in INSTRUCTIONS.items()
        if any(s.kind == "IdScope" for s in entry.slots)
    },
    **dict.fromkeys(traits.VECTOR_ACCESSES, _of_offset),
    "Bitcast": _of_cast,
}
