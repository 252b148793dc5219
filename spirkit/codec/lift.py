"""From a listing to the IR. Each unit is fresh, and holds only what its kernels reach."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from operator import call
from typing import Any

from spirkit.codec.declarations import UNDEFINED, Declarations, literal
from spirkit.codec.listing import Record
from spirkit.codec.sections import Sections
from spirkit.errors import UnsupportedError, VerifyError
from spirkit.grammar import CORE, EXTENDED, SET_OF_PREFIX, Slot, traits
from spirkit.ir.types import FunctionType, Int, Vector, void
from spirkit.ir.unit import EntryPoint, Language, Unit
from spirkit.ir.values import (
    Block,
    Constant,
    Function,
    Instruction,
    Node,
    Parameter,
    Undef,
)

_LABEL_SLOTS = {"Target Label", "True Label", "False Label", "Default", "Label", "Parent"}
_LABEL_SLOTS |= {"Merge Block", "Continue Target"}
_FUNCTION_SLOTS = {"Function", "Invoke"}
_SIZE_MODES = {"LocalSizeId", "LocalSizeHintId", "SubgroupsPerWorkgroupId"}
_OPENCL_LANGUAGES = ("OpenCL_C", "OpenCL_CPP", "CPP_for_OpenCL")
"""No driver reads meaning into another, and Intel's crashes on some."""
_IGNORED = {"Line", "NoLine", "Nop"}
_OUTSIDE_FUNCTIONS = (
    "Type",
    "Constant",
    "SpecConstant",
    "Decorat",
    "Member",
    "Source",
    "Execution",
)


_SPECIAL = {
    "ExtInst",
    "FunctionParameter",
    "Label",
    *UNDEFINED,
    "Variable",
    "Phi",
    *_IGNORED,
    *traits.TERMINATORS,
}
_ORDINARY = {
    op for op in CORE.by_name if op not in _SPECIAL and not op.startswith(_OUTSIDE_FUNCTIONS)
}


def lift(declarations: Declarations, kernels: Iterable[str] | None = None) -> Unit:
    """These entry points with what they reach; by default, the whole module."""
    lifter = _Lifter(declarations)
    sections = declarations.sections
    for name in sections.entry_points if kernels is None else kernels:
        lifter.unit.entry_points.append(lifter.entry_point(name))
    if kernels is None:
        for id in sections.functions:
            lifter.functions[id]
        variables = (lifter.values[id] for id in declarations.addresses)
        lifter.unit.exported_variables = [v for v in variables if is_exported(v)]
    while lifter.waiting:
        lifter.fill(*lifter.waiting.pop())
    return lifter.unit


def lift_signature(declarations: Declarations, kernel: str) -> EntryPoint:
    """An entry point whose function has parameters but no body."""
    return _Lifter(declarations).entry_point(kernel)


def is_exported(node: Node) -> bool:
    linkage = node.decoration("LinkageAttributes")
    return linkage is not None and linkage[1] != "Import"


def _language(sections: Sections) -> Language | None:
    """Linked modules may state several. The most capable serves them all."""
    stated = (
        Language(literal(record.slots[0], record.operands[0]), record.operands[1])
        for record in sections.stated_sources
    )
    known = (language for language in stated if language.name in _OPENCL_LANGUAGES)
    return max(known, key=lambda language: (language.is_opencl_2, language), default=None)


class _OnDemand(dict[Any, Any]):
    def __init__(self, make: Callable[[Any], Any]) -> None:
        self.make = make

    def __missing__(self, key: Any) -> Any:
        self[key] = self.make(key)
        return self[key]


class _Lifter:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self.sections = sections = declarations.sections
        self.records = sections.records
        self.unit = Unit(
            sections.listing.version,
            sections.addressing,
            sections.memory_model,
            sections.listing.generator,
            list(sections.capabilities),
            list(sections.extensions),
            language=_language(sections),
        )
        self.values = _OnDemand(self.global_value)
        self.functions = _OnDemand(self.declare_function)
        self.labels: dict[int, Block] = {}
        self.waiting: list[tuple[Function, range]] = []
        self.readers = _OnDemand(lambda slots: [*map(self.reader, slots)])

    def annotate(self, node: Any, id: int, position: int) -> Any:
        node.origin = position
        node.name = self.sections.names.get(id, "")
        if id in self.sections.decorations:
            node.decorations = self.declarations.decorations(id)
        return node

    def reader(self, slot: Slot) -> Callable[[Any], Any]:
        if not slot.is_id:
            return int if slot.kind == "LiteralInteger" else cache(partial(literal, slot))
        if slot.name in _LABEL_SLOTS:
            return self.labels.__getitem__
        return (self.functions if slot.name in _FUNCTION_SLOTS else self.values).__getitem__

    def operands(self, position: int, skip: int = 0) -> tuple[Any, ...]:
        entry, _, _, operands, slots = self.records[position]
        try:
            if skip:
                return tuple(map(call, self.readers[slots[skip:]], operands[skip:]))
            return tuple(map(call, self.readers[slots], operands))
        except KeyError as error:
            (id,) = error.args
            name = next(s.name for s, o in zip(slots, operands, strict=True) if s.is_id and o == id)
            wanted = "a value of this function or a global one"
            wanted = "a block of this function" if name in _LABEL_SLOTS else wanted
            wanted = "a function" if name in _FUNCTION_SLOTS else wanted
            got = self.sections.describe(id)
            raise VerifyError(
                f"Op{entry.name} needs {wanted} as {name}, got {got}", position
            ) from None

    def result_type(self, position: int) -> Any:
        record = self.records[position]
        if record.type in self.declarations.types:
            return self.declarations.types[record.type]
        got = self.sections.describe(record.type)
        raise VerifyError(f"Op{record.entry.name} needs a type as Result Type, got {got}", position)

    def entry_point(self, name: str) -> EntryPoint:
        record = self.records[self.sections.entry_points[name]]
        id = record.operands[1]
        entry = EntryPoint(name, self.functions[id], literal(record.slots[0], record.operands[0]))
        for position in self.sections.modes.get(id, ()):
            mode, *operands = self.operands(position, skip=1)
            if mode in _SIZE_MODES and all(
                isinstance(o, Constant) and isinstance(o.type, Int) for o in operands
            ):
                mode, operands = mode.removesuffix("Id"), [o.data for o in operands]
            entry.modes[mode] = tuple(operands)
        if entry.model != "Kernel":
            self.complete_shader(entry)
        return entry

    def complete_shader(self, entry: EntryPoint) -> None:
        declarations = self.declarations
        for id, value in declarations.constants.items():
            is_size = (
                id in self.sections.decorations
                and declarations.decoration(id, "BuiltIn") == "WorkgroupSize"
            )
            if is_size and isinstance(value, Constant) and value.type is Vector(Int(32), 3):
                entry.modes["LocalSize"] = tuple(lane.data for lane in value.data)
        if len(self.sections.entry_points) == 1:
            entry.declared = [self.values[id] for id in declarations.addresses]

    def global_value(self, id: int) -> Any:
        if id in self.declarations.constants:
            return self.declarations.constants[id]
        position = self.declarations.addresses[id]
        record = self.records[position]
        op, operands = record.entry.name, list(self.operands(position))
        if op == "SpecConstantOp":
            op = CORE.by_number[operands.pop(0)].name
        elif op != "Variable":
            op = "CompositeConstruct"
        value = self.annotate(Instruction(op, self.result_type(position), operands), id, position)
        if builtin := value.decoration("BuiltIn"):
            self.unit.builtins.setdefault(builtin[0], value)
        return value

    def declare_function(self, id: int) -> Function:
        span = self.sections.functions[id]
        record = self.records[span.start]
        function: Function = self.annotate(Function(self.result_type(span.start)), id, span.start)
        function.control = literal(record.slots[0], record.operands[0])
        for position in span[1:]:
            entry, _, parameter_id, _, _ = self.records[position]
            if entry.name == "FunctionParameter":
                parameter = Parameter(self.result_type(position))
                function.parameters.append(self.annotate(parameter, parameter_id, position))
            elif entry.name not in _IGNORED:
                break
        declared = self.declarations.types.get(record.operands[1])
        if declared is not function.signature:
            got = declared if isinstance(declared, FunctionType) else "no function type"
            message = f"OpFunction's result and parameters make {function.signature}, but its"
            raise VerifyError(f"{message} Function Type is {got}", span.start)
        self.unit.functions.append(function)
        self.waiting.append((function, span))
        return function

    def op_of(self, record: Record, position: int) -> str | None:
        """An OpExtInst's name in the IR, or None if it does not affect what the code does."""
        prefix = self.sections.prefix(record)
        if prefix is not None and prefix not in SET_OF_PREFIX:
            raise UnsupportedError(f"the instruction set {prefix!r} is not supported", position)
        table = prefix and EXTENDED[SET_OF_PREFIX[prefix]]
        return f"{prefix}.{table.by_number[record.operands[1]].name}" if table else None

    def fill(self, function: Function, span: range) -> None:
        """Create every result first: an operand may be defined further down."""
        local: dict[int, Any] = {}
        created: list[tuple[Instruction, int]] = []
        parameters = iter(function.parameters)
        block = None
        self.labels.clear()
        types, names = self.declarations.types, self.sections.names
        decorated = self.sections.decorations
        for position in span[1:]:
            record = self.records[position]
            entry, type, id, _, _ = record
            op: str | None = entry.name
            if block and op in _ORDINARY:  # Most instructions take this short way.
                result = (types.get(type) or self.result_type(position)) if entry.has_type else void
                instruction = local[id] = Instruction(entry.name, result, (), names.get(id, ""))
                instruction.block, instruction.origin = block, position
                if id in decorated:
                    self.annotate(instruction, id, position)
                block.body.append(instruction)
                created.append((instruction, position))
                continue
            op = self.op_of(record, position) if op == "ExtInst" else entry.name
            if op is None or op in _IGNORED:
                continue
            if op == "FunctionParameter" and not function.blocks:
                local[id] = next(parameters)
            elif op == "Label" and block is None:
                block = self.labels[id] = self.annotate(Block(), id, position)
                function.blocks.append(block)
            elif op == "Label":
                raise VerifyError("a block ends without a branch or a return", position - 1)
            elif block is None or op.startswith(_OUTSIDE_FUNCTIONS) or op == "FunctionParameter":
                where = "inside a block" if block else "outside any block"
                raise VerifyError(f"Op{entry.name} is out of place {where}", position)
            elif op in UNDEFINED:
                local[id] = Undef(self.result_type(position))
            else:
                instruction = Instruction(
                    op, self.result_type(position) if entry.has_type else void
                )
                local[id] = self.annotate(instruction, id, position)
                created.append((instruction, position))
                self.place(instruction, block, function)
                block = None if op in traits.TERMINATORS else block
        if block is not None:
            raise VerifyError("a block ends without a branch or a return", span[-1])

        local.pop(0, None)
        self.values.update(local)
        for instruction, position in created:
            instruction.set_operands(
                self.operands(position, 2 if instruction.op in traits.EXTENDED else 0)
            )
        for id in local:
            del self.values[id]

    def place(self, instruction: Instruction, block: Block, function: Function) -> None:
        if instruction.op == "Variable":
            if block is not function.blocks[0] or block.body:
                self.unit.defects.append(
                    (instruction.origin, "OpVariable is not first in its function")
                )
            function.variables.append(instruction)
        elif instruction.op == "Phi" and block.body:
            raise VerifyError("OpPhi follows another kind of instruction", instruction.origin)
        else:
            block.append(instruction)
