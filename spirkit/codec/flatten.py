"""From the IR to a listing: number every value, and declare what the functions use."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from spirkit.codec.listing import Listing, Number, Record
from spirkit.grammar import CORE, ENUMS, INSTRUCTIONS, SET_OF_PREFIX, Slot, named_slots, traits
from spirkit.grammar.tables import slot
from spirkit.ir import types as t
from spirkit.ir.flow import reverse_postorder
from spirkit.ir.unit import EntryPoint, Unit, callees_first, imported_symbol, storage_of
from spirkit.ir.values import Block, Constant, Function, Instruction, Node, Undef, constant

_SECTIONS = (
    "capabilities",
    "imports",
    "entries",
    "modes",
    "sources",
    "names",
    "annotations",
    "globals",
    "code",
)
_EXTENDED_SLOTS = (slot("IdRef", "Set"), slot("LiteralExtInstInteger", "Instruction"))
_OPCODE_SLOT = slot("LiteralSpecConstantOpInteger", "Opcode")


def flatten(unit: Unit) -> Listing:
    return _Flattener(unit).listing()


class _Flattener:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.ids: dict[Any, int] = {}
        self.sections: dict[str, list[Record]] = {name: [] for name in _SECTIONS}
        self.open_structs = 0
        self.forward_pointers: list[t.Pointer] = []
        self.source_lines: dict[int, str] = {}
        """By position in the section of code."""

    def listing(self) -> Listing:
        unit = self.unit
        for capability in unit.capabilities:
            self.emit("capabilities", "Capability", [capability])
        for extension in unit.extensions:
            self.emit("capabilities", "Extension", [extension])
        self.emit("entries", "MemoryModel", [unit.addressing, unit.memory_model])
        if unit.language:
            self.emit("sources", "Source", unit.language)
        for value in unit.global_values():
            self.instruction("globals", value)
        for function in sorted(unit.functions, key=lambda function: bool(function.blocks)):
            if not self.as_extended(function):
                self.function(function)
        for entry in unit.entry_points:
            self.entry_point(entry)
        records = [record for section in self.sections.values() for record in section]
        first = len(records) - len(self.sections["code"])
        lines = {first + index: line for index, line in self.source_lines.items()}
        return Listing(unit.version, 0, len(self.ids) + 1, records, source_lines=lines)

    def record(self, op: str, operands: Sequence[Any], type: Any, result: Any) -> Record:
        entry = INSTRUCTIONS[op]
        if all(isinstance(operand, Node | Constant) for operand in operands):
            slots, words = _id_slots(op, len(operands)), [self.id(o) for o in operands]
        else:
            slots = named_slots(entry, operands)
            width = (type if op == "Constant" else getattr(operands[0], "type", t.void)).bits
            words = [self.word(s.kind, o, width) for s, o in zip(slots, operands, strict=True)]
        type_id = self.id(type) if entry.has_type or op in traits.EXTENDED else 0
        result_id = self.number(result) if entry.has_result or op in traits.EXTENDED else 0
        return Record(entry, type_id, result_id, words, tuple(slots))

    def emit(
        self, section: str, op: str, operands: Sequence[Any], type: Any = None, result: Any = None
    ) -> None:
        self.sections[section].append(self.record(op, operands, type, result))

    def word(self, kind: str, operand: Any, width: int) -> Any:
        if kind.startswith("Id"):
            return self.id(operand)
        if kind == "LiteralContextDependentNumber":
            return Number(operand, (width + 31) // 32)
        return ENUMS[kind].to_number(operand) if kind in ENUMS else operand

    def number(self, thing: Any) -> int:
        return self.ids.setdefault(thing, len(self.ids) + 1)

    def id(self, thing: Any) -> int:
        """The id of a value or type. Types and constants are declared when first met."""
        if thing not in self.ids:
            if isinstance(thing, t.Type):
                self.declare_type(thing)
            elif isinstance(thing, Constant):
                self.emit("globals", *_constant_form(thing), thing.type, thing)
            elif isinstance(thing, Undef):
                self.emit("globals", "Undef", [], thing.type, thing)
        return self.number(thing)

    def declare_type(self, type: t.Type) -> None:
        target = type.pointee if isinstance(type, t.Pointer) else None
        if isinstance(target, t.Struct) and target.forward and target not in self.ids:
            assert isinstance(type, t.Pointer)
            self.number(type)
            self.emit("globals", "TypeForwardPointer", [type, type.storage])
            self.forward_pointers.append(type)
        else:
            self.open_structs += isinstance(type, t.Struct)
            self.emit("globals", *_type_form(type), result=type)
            self.open_structs -= isinstance(type, t.Struct)
            self.annotate_type(type)
        if self.forward_pointers and not self.open_structs:
            self.open_structs += 1
            while self.forward_pointers:
                pointer = self.forward_pointers.pop()
                self.emit("globals", *_type_form(pointer), result=pointer)
            self.open_structs -= 1

    def annotate_type(self, type: t.Type) -> None:
        if isinstance(type, t.Array) and type.stride:
            self.emit("annotations", "Decorate", [type, "ArrayStride", type.stride])
        elif isinstance(type, t.Struct):
            self.annotate(type)
            for index, name in type.member_names.items():
                self.emit("names", "MemberName", [type, index, name])
            for index, decorations in type.member_decorations.items():
                for decoration in decorations:
                    self.emit("annotations", "MemberDecorate", [type, index, *decoration])

    def annotate(self, node: Node | t.Struct) -> None:
        if node.name:
            self.emit("names", "Name", [node, node.name])
        for decoration in node.decorations:
            self.emit("annotations", "Decorate", [node, *decoration])

    def as_extended(self, function: Function) -> tuple[str, int] | None:
        return None if function.blocks else self.unit.provided.get(imported_symbol(function))

    def extended_set(self, name: str) -> int:
        if name not in self.ids:
            self.emit("imports", "ExtInstImport", [name], result=name)
        return self.ids[name]

    def instruction(self, section: str, instruction: Instruction) -> None:
        if instruction.op == "FunctionCall" and (form := self.as_extended(instruction.operands[0])):
            self.extended_set(form[0])
            self.emit(
                section,
                "ExtInst",
                [*form, *instruction.operands[1:]],
                instruction.type,
                instruction,
            )
            return
        record = self.record(instruction.op, instruction.operands, instruction.type, instruction)
        prefix, extended, _ = instruction.op.partition(".")
        if extended:
            set_id = self.extended_set(SET_OF_PREFIX[prefix])
            record = _wrapped(record, "ExtInst", _EXTENDED_SLOTS, set_id)
        elif section == "globals" and instruction.op == "CompositeConstruct":
            record = record._replace(entry=CORE.by_name["SpecConstantComposite"])
        elif section == "globals" and instruction.op != "Variable":
            record = _wrapped(record, "SpecConstantOp", (_OPCODE_SLOT,))
        self.sections[section].append(record)
        if record.id:
            self.annotate(instruction)

    def function(self, function: Function) -> None:
        self.emit(
            "code", "Function", [function.control, function.signature], function.type, function
        )
        self.annotate(function)
        for parameter in function.parameters:
            self.emit("code", "FunctionParameter", [], parameter.type, parameter)
            self.annotate(parameter)
        ordered: dict[Block, None] = dict.fromkeys(reverse_postorder(function) + function.blocks)
        for block in ordered:
            self.emit("code", "Label", [], result=block)
            variables = function.variables if block is function.blocks[0] else []
            for instruction in (*variables, *block.phis, *block.body):
                if self.unit.source_lines and instruction.origin is not None:
                    position = len(self.sections["code"])
                    self.source_lines[position] = self.unit.source_lines[instruction.origin]
                self.instruction("code", instruction)
        self.emit("code", "FunctionEnd", [])

    def entry_point(self, entry: EntryPoint) -> None:
        interface = [
            variable
            for variable in self.unit.global_variables(callees_first(entry.function))
            if self.unit.version >= (1, 4) or storage_of(variable.type) in ("Input", "Output")
        ]
        self.emit("entries", "EntryPoint", [entry.model, entry.function, entry.name, *interface])
        for mode, operands in entry.modes.items():
            op = "ExecutionModeId" if mode.endswith("Id") else "ExecutionMode"
            self.emit("modes", op, [entry.function, mode, *operands])


@cache
def _id_slots(op: str, count: int) -> list[Slot]:
    return named_slots(INSTRUCTIONS[op], [None] * count)


def _wrapped(record: Record, op: str, slots: tuple[Any, ...], *leading: int) -> Record:
    """An instruction written as the operands of another."""
    operands = [*leading, record.entry.number, *record.operands]
    return Record(CORE.by_name[op], record.type, record.id, operands, slots + record.slots)


def _type_form(type: t.Type) -> tuple[str, Sequence[Any]]:
    match type:
        case t.Int(width):
            return "TypeInt", [width, 0]
        case t.Float(width):
            return "TypeFloat", [width]
        case t.Vector(part, count) | t.Matrix(part, count):
            return f"Type{type.__class__.__name__}", [part, count]
        case t.Array(element, None):
            return "TypeRuntimeArray", [element]
        case t.Array(element, int(count)):
            return "TypeArray", [element, constant(t.i32 if count < 2**31 else t.i64, count)]
        case t.Pointer(storage, pointee):
            return "TypePointer", [storage, pointee]
        case t.Struct():
            return "TypeStruct", type.members
        case t.FunctionType():
            return "TypeFunction", type.children
        case t.Opaque(op, operands):
            return op, operands
    return "TypeBool" if type is t.boolean else "TypeVoid", []


def _constant_form(value: Constant) -> tuple[str, Sequence[Any]]:
    if value.data is None:
        return "ConstantNull", []
    if value.type is t.boolean:
        return "ConstantTrue" if value.data else "ConstantFalse", []
    if value.type is t.sampler:
        return "ConstantSampler", value.data.spirv
    if isinstance(value.data, tuple):
        return "ConstantComposite", value.data
    return "Constant", [value.data]
