"""Functions and their control flow: one statement for each instruction, and `goto` between blocks."""

from __future__ import annotations

from typing import Any

from spirkit.backends import builtins
from spirkit.backends.opencl_c import arithmetic, atomics, groups, images, library, memory
from spirkit.backends.opencl_c.file import File
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope
from spirkit.errors import ModuleError, UnsupportedError
from spirkit.grammar import spelling
from spirkit.ir.types import reachable_types, void
from spirkit.ir.unit import EntryPoint, storage_of
from spirkit.ir.values import Block, Constant, Function, Instruction, Parameter, Undef
from spirkit.ir.work_items import PER_AXIS

_HINTED_TYPES = ("char", "short", "int", "long", "float", "float", "float")
_IN_OPENCL_1 = {
    "GlobalLinearId": "((get_global_id(2) - get_global_offset(2)) * get_global_size(1)"
    " + get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0) - get_global_offset(0)",
    "LocalInvocationIndex": "(get_local_id(2) * get_local_size(1) + get_local_id(1)) "
    "* get_local_size(0) + get_local_id(0)",
    "WorkDim": "get_work_dim()",
}
_ENQUEUED_SIZE_IN_OPENCL_1 = """#if __OPENCL_C_VERSION__ < 200
#define get_enqueued_local_size get_local_size
#endif"""
"""There, all work-groups have one size."""


def _call(scope: Scope, call: Instruction, callee: Operand, *arguments: Operand) -> str:
    if not call.operands[0].blocks:
        return library.call_import(scope, call, *arguments)
    pairs = zip(call.operands[0].parameters, arguments, strict=True)
    return f"{callee}({', '.join(f'*{given}' if p.by_value else str(given) for p, given in pairs)})"


_RULES: dict[str, Rule] = {
    **arithmetic.RULES,
    **library.RULES,
    **memory.RULES,
    **atomics.RULES,
    **groups.RULES,
    **images.RULES,
    "FunctionCall": _call,
}


def write_function(file: File, function: Function, entry: EntryPoint | None) -> str:
    writer = _FunctionWriter(file, function)
    declare = writer.kernel_parameter if entry else writer.parameter
    parameters = ", ".join(map(declare, function.parameters)) or "void"
    if entry:
        head = "".join(_attributes(entry)) + f"kernel void {file.symbols[entry.name]}"
    else:
        head = f"static {file.type(function.type)} {file.globals[function]}"
    writer.declare_storage()
    for block, following in zip(function.blocks, [*function.blocks[1:], None], strict=True):
        writer.block(block, following)
    return "\n".join([f"{head}({parameters})", "{", *writer.used_lines(), "}"])


def _attributes(entry: EntryPoint) -> list[str]:
    found = [
        f"{name}({', '.join(map(str, entry.modes[mode]))})"
        for mode, name in builtins.SIZE_ATTRIBUTES.items()
        if mode in entry.modes
    ]
    lanes, kind = divmod(entry.modes.get("VecTypeHint", (0,))[0], 1 << 16)
    if lanes in (2, 3, 4, 8, 16) and kind < len(_HINTED_TYPES):
        found.append(f"vec_type_hint({_HINTED_TYPES[kind]}{lanes})")
    return [f"__attribute__(({attribute}))\n" for attribute in found]


class _FunctionWriter(Scope):
    """Blocks come after their dominators, so a value is declared where it is defined."""

    def __init__(self, file: File, function: Function) -> None:
        super().__init__(file)
        self.function = function
        self.labels = {block: self.names.fresh(block.name, "block") for block in function.blocks}
        self.unused_labels = {f"{label}:;" for label in self.labels.values()}

    def used_lines(self) -> list[str]:
        return [line for line in self.lines if line not in self.unused_labels]

    def kernel_parameter(self, parameter: Parameter) -> str:
        """OpenCL C lets no kernel take a pointer to a generic pointer, and 1.2 none to any pointer.

        Nor does that take one in a struct, so there the kernel declares an integer of its size.
        """
        if not any(map(storage_of, reachable_types(*parameter.type.children))):
            return self.parameter(parameter)
        untyped, type = self.names.fresh(parameter.name, "untyped"), self.file.type(parameter.type)
        if parameter.by_value:
            self.define(parameter, f"({type})&{untyped}")
            return (
                f"{self.file.type(self.file.without_pointers(*parameter.type.children))} {untyped}"
            )
        self.line(f"{self.parameter(parameter)} = ({type}){untyped};")
        return f"void {self.file.space(str(storage_of(parameter.type)))}* {untyped}"

    def parameter(self, parameter: Parameter) -> str:
        if parameter.by_value:
            return f"{self.file.stored(parameter.type.children[0])} {self.name_storage(parameter)}"
        unique = storage_of(parameter.type) and (
            ("FuncParamAttr", "NoAlias") in parameter.decorations
            or ("Restrict",) in parameter.decorations
        )
        return (
            f"{self.file.type(parameter.type)}{'restrict' if unique else ''} {self.name(parameter)}"
        )

    def declare_storage(self) -> None:
        for variable in self.file.unit.global_variables([self.function]):
            if builtin := variable.decoration("BuiltIn"):
                held = self.file.type(variable.type.children[0])
                self.line(
                    f"{held} {self.name_storage(variable)} = {self.builtin(builtin[0], held)};"
                )
            elif storage_of(variable.type) == "Workgroup":
                self.line(f"{self.file.declare(variable, self.file.variable_names[variable])};")
        for variable in self.function.variables:
            self.line(f"{self.file.declare(variable, self.name_storage(variable))};")
        for phi in (phi for block in self.function.blocks for phi in block.phis):
            self.line(f"{self.file.type(phi.type)} {self.name(phi)};")

    def builtin(self, name: str, type: str) -> str:
        if name in _IN_OPENCL_1:
            return _IN_OPENCL_1[name]
        if name in PER_AXIS:
            function = PER_AXIS[name]
            if name == "EnqueuedWorkgroupSize":
                self.file.declarations[function] = _ENQUEUED_SIZE_IN_OPENCL_1
            return f"({type})({', '.join(f'{function}({axis})' for axis in range(3))})"
        if name not in builtins.WHOLE:
            raise UnsupportedError(f"OpenCL C has no built-in variable {name}")
        self.file.use_sub_groups()
        return f"{builtins.WHOLE[name]}()"

    def block(self, block: Block, following: Block | None) -> None:
        self.lines.append(f"{self.labels[block]}:;")
        for instruction in block.body[:-1]:
            try:
                self.statement(instruction)
            except ModuleError as error:
                error.origin = instruction.origin
                raise
        self.leave(block, block.body[-1], following)

    def statement(self, instruction: Instruction) -> None:
        if instruction.op not in _RULES:
            raise UnsupportedError(f"spirkit cannot write {spelling(instruction.op)} in OpenCL C")
        expression = _RULES[instruction.op](
            self, instruction, *map(self.operand, instruction.operands)
        )
        if expression is not None and instruction.type is void:
            self.line(f"{expression};")
        elif expression is not None:
            self.define(instruction, expression)

    def leave(self, block: Block, last: Instruction, following: Block | None) -> None:
        operands: tuple[Any, ...] = last.operands or (None,)
        first, *rest = operands
        if last.op == "Branch":
            self.edge(block, first, following)
        elif last.op == "BranchConditional":
            taken, other = rest[1::-1] if rest[0] is following else rest[:2]
            self.line(f"if ({'!' * (taken is not rest[0])}{self.text(first)}) {{")
            self.edge(block, taken, None, "    ")
            self.line("}")
            self.edge(block, other, following)
        elif last.op == "Switch":
            self.line(f"switch ({self.text(first)}) {{")
            for number, target in zip(rest[1::2], rest[2::2], strict=True):
                self.line(
                    f"case {self.text(Constant(first.type, number % (1 << first.type.bits)))}: {{"
                )
                self.edge(block, target, None, "    ")
                self.line("}")
            self.line("}")
            self.edge(block, rest[0], following)
        elif self.function.type is void:
            self.line("return;")
        else:  # What OpUnreachable does is undefined, so it may as well return.
            self.line(f"return {self.text(first or Undef(self.function.type))};")

    def edge(self, source: Block, target: Block, following: Block | None, indent: str = "") -> None:
        """Phis take their values all at once, so one that another reads is saved first."""
        values = {
            phi: next(v for v, parent in phi.incoming if parent is source) for phi in target.phis
        }
        moves = {phi: self.text(value) for phi, value in values.items() if value is not phi}
        for phi in moves:
            if values[phi] in moves:
                saved = self.names.fresh("saved")
                self.line(f"{indent}{self.file.type(phi.type)} {saved} = {moves[phi]};")
                moves[phi] = saved
        for phi, text in moves.items():
            self.line(f"{indent}{self.text(phi)} = {text};")
        if target is not following:
            self.unused_labels.discard(f"{self.labels[target]}:;")
            self.line(f"{indent}goto {self.labels[target]};")
