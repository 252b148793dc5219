"""A module's types and constants in the IR, with its specialization constants decided."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from opaque_types import Sampler
from spirkit.base import limits
from spirkit.codec.listing import SURPLUS, Record
from spirkit.codec.sections import ALIAS_DECLARATIONS, Sections
from spirkit.errors import ArgumentError, ModuleError, UnsupportedError, VerifyError
from spirkit.grammar import CORE, ENUMS, Slot, traits
from spirkit.ir import types as t
from spirkit.ir.numbers import to_constant
from spirkit.ir.rules import check_types
from spirkit.ir.simplify import simplify
from spirkit.ir.types import Decoration, Type
from spirkit.ir.values import Constant, Undef, Value, constant, null

Specialization = Mapping[int | str, Any]
"""Values for specialization constants, by SpecId or by name."""

_SPECIALIZABLE = ("SpecConstant", "SpecConstantTrue", "SpecConstantFalse")
UNDEFINED = ("Undef", "PoisonKHR")
_NUMBERS_BY_ID = {"AlignmentId": "Alignment", "MaxByteOffsetId": "MaxByteOffset"}
_UNREAD = {"UserSemantic", "UserTypeGOOGLE", "CounterBuffer", "UniformId"}
_UNREAD |= {"AliasScopeINTEL", "NoAliasINTEL"}
"""Notes for tools, and hints that name ids which the IR does not keep."""


def literal(slot: Slot, operand: Any) -> Any:
    """An operand that is no id, as the IR holds it."""
    if slot.kind in ENUMS:
        return ENUMS[slot.kind].to_names(operand)
    return operand.bits if slot.kind == "LiteralContextDependentNumber" else operand


class Declarations:
    """Types and constants never change, so every unit lifted from a module shares these."""

    def __init__(self, sections: Sections, specialization: Specialization) -> None:
        self.sections = sections
        self.types: dict[int, Type] = {}
        self.constants: dict[int, Value] = {}
        self.addresses: dict[int, int] = {}
        """The positions of global variables and of the constants that depend on one."""
        self.defects: list[tuple[int | None, str]] = []
        self._forward: dict[int, t.Struct] = {}
        self._depth: dict[int, int] = {}
        self._unique: set[tuple[Any, ...]] = set()
        self._chosen = self._choose(specialization)
        for position in sections.sections["declarations"]:
            self._position = position
            try:
                self._declare(sections.records[position])
            except ModuleError as error:
                error.origin = position
                raise

    def decorations(self, target: Any) -> tuple[Decoration, ...]:
        """The decorations of an id, or of an id's member."""
        found = map(self._decoration, self.sections.decorations.get(target, ()))
        return tuple({each: None for each in found if each})

    def _decoration(self, position: int) -> Decoration | None:
        entry, _, _, operands, slots = self.sections.records[position]
        skip = 2 if entry.name.startswith("Member") else 1
        name, *values = map(literal, slots[skip:], operands[skip:])
        if name in _UNREAD:
            return None
        if not any(slot.is_id for slot in slots[skip:]):
            return (name, *values)
        number = self.constants.get(values[0])
        if name in _NUMBERS_BY_ID and isinstance(number, Constant) and type(number.type) is t.Int:
            return (_NUMBERS_BY_ID[name], number.data)
        raise UnsupportedError(
            f"the decoration {name} with these operands is not supported", position
        )

    def decoration(self, target: Any, name: str) -> Any:
        """The first operand of a decoration, or None."""
        return next((d[1] for d in self.decorations(target) if d[0] == name), None)

    def _specializable(self) -> dict[int, list[int | str]]:
        """The SpecId and the name of each specialization constant, as far as it has them."""
        records = self.sections.section("declarations")
        ids = [record.id for record in records if record.entry.name in _SPECIALIZABLE]
        keys = {id: (self.decoration(id, "SpecId"), self.sections.names.get(id)) for id in ids}
        return {id: [key for key in keys[id] if key is not None] for id in ids}

    def specializable_types(self) -> dict[int | str, Type]:
        listed = self._specializable().items()
        return {key: self.constants[id].type for id, keys in listed for key in keys}

    def describe_specializable(self) -> list[str]:
        listed = self._specializable().items()
        return [" ".join(map(str, [*keys, f"({self.constants[id].type})"])) for id, keys in listed]

    def _choose(self, specialization: Specialization) -> dict[int, Any]:
        ids: dict[int | str, list[int]] = {}
        for id, keys in self._specializable().items():
            for key in keys:
                ids.setdefault(key, []).append(id)
        for key in specialization:
            if key not in ids:
                known = ", ".join(map(repr, ids)) or "none"
                raise ArgumentError(f"no specialization constant {key!r}; the module has {known}")
        return {id: (key, value) for key, value in specialization.items() for id in ids[key]}

    def _declare(self, record: Record) -> None:
        op, id = record.entry.name, record.id
        if op == "ExtInst" and self.sections.prefix(record) is None:
            return None
        if op in ALIAS_DECLARATIONS:
            self.constants[id] = Undef(
                t.i32
            )  # It stands in until the hints that name it are dropped.
            return None
        if op == "TypeForwardPointer":
            return self._declare_forward(*record.operands)
        uses = [o for slot, o in zip(record.slots, record.operands, strict=True) if slot.is_id]
        self._depth[id] = 1 + max((self._depth.get(use, 0) for use in uses), default=0)
        if self._depth[id] > limits.NESTING:
            raise UnsupportedError(f"Op{op} is nested deeper than the limit of {limits.NESTING}")
        if op in traits.TYPE_DECLARATIONS:
            self.types[id] = self._type(record)
        elif op == "Variable" or any(use in self.addresses for use in uses):
            self._check_address(record, uses)
            self.addresses[id] = self._position
        elif op in _CONSTANTS:
            self.constants[id] = self._constant(record)
        elif op in traits.CONSTANT_DECLARATIONS:
            raise UnsupportedError(f"Op{op} is not supported")
        else:
            raise VerifyError(f"Op{op} is outside any function")
        return None

    def type(self, id: int) -> Type:
        if id not in self.types:
            raise VerifyError(f"expected a type declared earlier, got {self.sections.describe(id)}")
        return self.types[id]

    def _value(self, id: int) -> Value:
        if id not in self.constants:
            got = self.sections.describe(id)
            raise VerifyError(f"expected a constant declared earlier, got {got}")
        return self.constants[id]

    def _operands(self, record: Record, resolve: Callable[[int], Any]) -> list[Any]:
        pairs = zip(record.slots, record.operands, strict=True)
        return [resolve(o) if slot.is_id else literal(slot, o) for slot, o in pairs]

    def _check_address(self, record: Record, uses: list[int]) -> None:
        op = record.entry.name
        if op not in ("Variable", "SpecConstantOp", "ConstantComposite", "SpecConstantComposite"):
            raise VerifyError(f"Op{op} is outside any function")
        if op == "Variable" and literal(record.slots[0], record.operands[0]) == "Function":
            raise VerifyError("OpVariable with storage class Function is outside any function")
        self.type(record.type)
        for use in uses:
            if use not in self.addresses:
                self._value(use)

    # Types

    def _declare_forward(self, id: int, storage: int) -> None:
        def definition(id: int, op: str) -> Record:
            position = self.sections.definitions.get(id)
            if position is None or self.sections.records[position].entry.name != op:
                got = self.sections.describe(id)
                raise VerifyError(f"OpTypeForwardPointer needs a pointer to a struct, got {got}")
            return self.sections.records[position]

        declared, pointee = definition(id, "TypePointer").operands
        if declared != storage:
            raise VerifyError("OpTypeForwardPointer and its OpTypePointer differ in storage class")
        if pointee not in self.types:
            definition(pointee, "TypeStruct")
            self._forward.setdefault(pointee, t.Struct((), forward=True))
        target = self._forward.get(pointee) or self.types[pointee]
        self.types[id] = t.Pointer(ENUMS["StorageClass"].by_number[storage].name, target)

    def _type(self, record: Record) -> Type:
        op, id = record.entry.name, record.id
        if id in self.types:
            return self.types[id]
        if op not in ("TypeStruct", "TypeArray", "TypeRuntimeArray", "TypePointer"):
            if (op, *record.operands) in self._unique:
                self._tolerate(f"Op{op} repeats an earlier type")
            self._unique.add((op, *record.operands))
        operands = self._operands(record, lambda id: self.constants.get(id) or self.type(id))
        match op, operands:
            case "TypeVoid", []:
                return t.void
            case "TypeBool", []:
                return t.boolean
            case "TypeInt", [width, 0 | 1 as signed] if 0 < width <= 64:
                if signed and self.sections.memory_model == "OpenCL":
                    self._tolerate("OpTypeInt is signed, and OpenCL's integers are signless")
                return t.Int(width)
            case "TypeFloat", [16 | 32 | 64 as width]:
                return t.Float(width)
            case "TypeVector", [t.Bool() | t.Int() | t.Float() as element, 1]:
                self._tolerate("a vector has one component")
                return element
            case "TypeVector", [t.Bool() | t.Int() | t.Float() as element, n] if 2 <= n <= 64:
                return t.Vector(element, n)
            case "TypeMatrix", [t.Vector(t.Float()) as column, 2 | 3 | 4 as count]:
                return t.Matrix(column, count)
            case "TypeArray", [part, Constant(type=t.Int()) as n] if _is_data(part) and n.data:
                return t.Array(part, n.data, self.decoration(id, "ArrayStride"))
            case "TypeRuntimeArray", [part] if _is_data(part):
                return t.Array(part, None, self.decoration(id, "ArrayStride"))
            case "TypeStruct", members if all(map(_is_data, members)):
                return self._struct(id, tuple(members))
            case "TypePointer", [storage, Type() as pointee]:
                return t.Pointer(storage, pointee)
            case "TypeFunction", [Type() as result, *rest] if all(map(_is_data, rest)):
                return t.FunctionType(result, tuple(rest))
            case "TypeImage", [
                t.Void() | t.Int() | t.Float(),
                _,
                0 | 1 | 2,
                0 | 1,
                0 | 1,
                0 | 1 | 2,
                *_,
            ]:
                return t.Opaque(op, tuple(operands))
            case "TypeSampledImage", [t.Opaque("TypeImage") as image]:
                return t.sampled(image)
            case _ if op not in _TYPE_NEEDS:
                return t.Opaque(op, tuple(operands))
        got = ", ".join(str(o.data if isinstance(o, Constant) else o) for o in operands)
        raise VerifyError(f"Op{op} needs {_TYPE_NEEDS[op]}; it has {got}")

    def _struct(self, id: int, members: tuple[Type, ...]) -> t.Struct:
        struct = self._forward.get(id) or t.Struct(())
        names = self.sections.names
        struct.members, struct.name = members, names.get(id, "")
        struct.decorations = self.decorations(id)
        for index in range(len(members)):
            if (id, index) in names:
                struct.member_names[index] = names[id, index]
            if decorations := self.decorations((id, index)):
                struct.member_decorations[index] = decorations
        return struct

    def _tolerate(self, defect: str) -> None:
        self.defects.append((self._position, defect))

    # Constants

    def _constant(self, record: Record) -> Value:
        op, type = record.entry.name, self.type(record.type)
        value = _CONSTANTS[op](type, *self._operands(record, self._value))
        if value is None:
            raise VerifyError(f"the operands of Op{op} do not make a constant of type {type}")
        if SURPLUS in record.slots:
            self._tolerate(f"Op{op} has a surplus word")
        if op == "ConstantSampler" and not _is_as_written(value, record):
            self._tolerate(
                "a literal sampler lacks a mode, or repeats without normalized coordinates"
            )
        if record.id not in self._chosen:
            return value
        key, number = self._chosen[record.id]
        try:
            return to_constant(type, number)
        except ArgumentError as error:
            raise ArgumentError(f"specialization constant {key!r} {error}") from None


def _is_data(type: Any) -> bool:
    return isinstance(type, Type) and not isinstance(type, t.Void | t.FunctionType)


def _has_null(type: Type) -> bool:
    return type is not t.sampler and t.image_type(type) is None and not t.is_sampled_image(type)


def _number(type: Type, bits: int) -> Value | None:
    return Constant(type, bits % (1 << type.bits)) if type.bits and type.lanes == 1 else None


def as_null_pointer(value: Value, wanted: Type | None) -> Value:
    """At -O0, clang 22 starts a pointer with the integer zero."""
    is_zero = isinstance(value.type, t.Int) and value == null(value.type)
    return null(wanted) if is_zero and isinstance(wanted, t.Pointer) else value


def _composite(type: Type, *parts: Value) -> Value | None:
    if len(parts) == 1 and parts[0].type is type:
        return parts[0]  # It was a vector of one component.
    parts = tuple(as_null_pointer(part, type.member(index)) for index, part in enumerate(parts))
    fits = all(type.member(index) is part.type for index, part in enumerate(parts))
    is_composite = isinstance(type, t.Vector | t.Matrix | t.Array | t.Struct)
    if not is_composite or not fits or type.member(len(parts)):
        return None
    return Constant(type, tuple(null(p.type) if isinstance(p, Undef) else p for p in parts))


def _sampler(type: Type, addressing: str, normalized: int, filter: str) -> Value | None:
    if type is not t.sampler or normalized > 1:
        return None
    addressing = addressing if addressing in ENUMS["SamplerAddressingMode"].by_name else "None"
    filter = filter if filter in ENUMS["SamplerFilterMode"].by_name else "Nearest"
    return Constant(type, Sampler.from_spirv(addressing, normalized, filter))


def _is_as_written(sampler: Value, record: Record) -> bool:
    assert isinstance(sampler, Constant)
    return bool(sampler.data.spirv == tuple(map(literal, record.slots, record.operands)))


def _operation(type: Type, opcode: int, *operands: Any) -> Value:
    op = CORE.by_number[opcode].name
    check_types(op, type, operands)
    result = simplify(op, type, [null(o.type) if isinstance(o, Undef) else o for o in operands])
    if result is None and _converts_null(op, operands):
        return null(type)
    if result is None:
        raise UnsupportedError(f"OpSpecConstantOp cannot compute Op{op} of these operands")
    return result


def _converts_null(op: str, operands: tuple[Any, ...]) -> bool:
    """A null pointer to local or private memory need not be the number zero."""
    source = operands[0].type
    if not isinstance(source, t.Pointer) or operands[0] != null(source):
        return False
    is_zero = op == "ConvertPtrToU" and source.storage not in ("Workgroup", "Function")
    return is_zero or op in traits.POINTER_CASTS


_TYPE_NEEDS = {
    "TypeInt": "a Width of up to 64 and a Signedness of 0 or 1",
    "TypeFloat": "a Width of 16, 32 or 64, in the IEEE 754 encoding",
    "TypeVector": "a scalar Component Type and a Component Count of 2, 3, 4, 8 or 16",
    "TypeMatrix": "2 to 4 columns that are vectors of floats",
    "TypeArray": "an Element Type that is not void and a constant integer Length above zero",
    "TypeRuntimeArray": "an Element Type that is not void",
    "TypeStruct": "member types that are not void",
    "TypePointer": "a type to point to",
    "TypeFunction": "a Return Type, and parameter types that are not void",
    "TypeImage": "a void or scalar Sampled Type, Depth and Sampled to 2, Arrayed and MS to 1",
    "TypeSampledImage": "an image type",
}
_SIMPLE_CONSTANTS: dict[str, Callable[..., Value | None]] = {
    "Constant": _number,
    "ConstantTrue": lambda type: constant(type, True) if type is t.boolean else None,
    "ConstantFalse": lambda type: constant(type, False) if type is t.boolean else None,
    "ConstantComposite": _composite,
}
_CONSTANTS: dict[str, Callable[..., Value | None]] = {
    **_SIMPLE_CONSTANTS,
    **{f"Spec{op}": make for op, make in _SIMPLE_CONSTANTS.items()},
    "SpecConstantOp": _operation,
    "ConstantNull": lambda type, *_: null(type) if _is_data(type) and _has_null(type) else None,
    "ConstantSampler": _sampler,
    **{op: lambda type: Undef(type) if _is_data(type) else None for op in UNDEFINED},
}
