"""Functions: their signatures, kernels' metadata, and control flow."""

from __future__ import annotations

from typing import Any

from spirkit.backends import builtins
from spirkit.backends.llvm import instructions, library
from spirkit.backends.llvm.file import SPACES, File, quoted
from spirkit.backends.llvm.scope import Operand, Rule, Scope
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling
from spirkit.ir import types as t
from spirkit.ir.signature import signature
from spirkit.ir.unit import EntryPoint
from spirkit.ir.values import Block, Constant, Function, Instruction, Parameter, Value
from spirkit.ir.work_items import PER_AXIS


def _parameter(file: File, parameter: Parameter, text: str) -> str:
    attributes = [f"byval({file.type(parameter.type.children[0])})"] if parameter.by_value else []
    if (
        file.type(parameter.type).startswith("ptr")
        and ("FuncParamAttr", "NoAlias") in parameter.decorations
    ):
        attributes.append("noalias")
    return " ".join([file.type(parameter.type), *attributes, text]).rstrip()


def _call(scope: Scope, call: Instruction, callee: Operand, *arguments: Operand) -> Operand:
    file, function = scope.file, call.operands[0]
    head = f"spir_func {file.type(call.type)} {callee.text}"
    if not function.blocks:
        listed = ", ".join(_parameter(file, each, "") for each in function.parameters)
        file.declarations.setdefault(callee.text[1:], f"declare {head}({listed}) convergent")
    pairs = zip(function.parameters, arguments, strict=True)
    return scope.emit(
        call.type,
        f"call {head}({', '.join(_parameter(file, p, given.text) for p, given in pairs)})",
    )


_RULES: dict[str, Rule] = {**instructions.RULES, **library.RULES, "FunctionCall": _call}


def write_function(file: File, function: Function, entry: EntryPoint | None) -> str:
    writer = _FunctionWriter(file, function)
    parameters = ", ".join(
        _parameter(file, each, writer.name(each).text) for each in function.parameters
    )
    convention = "spir_kernel" if entry else "internal spir_func"
    head = f"define {convention} {file.type(function.type)} {file.globals[function]}"
    tail = ["convergent nounwind", *(_kernel_metadata(file, entry) if entry else ())]
    return "\n".join([f"{head}({parameters}) {' '.join(tail)} {{", *writer.body(), "}"])


def _kernel_metadata(file: File, entry: EntryPoint) -> list[str]:
    def spelled(type: t.Type, prefix: str = "") -> str:
        if isinstance(type, t.Opaque) and type.meaning:
            return prefix + type.meaning.name
        return f"{spelled(type.pointee)}*" if isinstance(type, t.Pointer) else str(type)

    def strings(texts: Any) -> str:
        return ", ".join(f"!{quoted(text)}" for text in texts)

    arguments, parameters = signature(entry), entry.function.parameters
    types = [p.type.children[0] if p.by_value else p.type for p in parameters]
    spaces = (
        SPACES[each.storage]
        if isinstance(each, t.Pointer)
        else int(hasattr(getattr(each, "meaning", None), "access"))
        for each in types
    )
    qualifiers = {("FuncParamAttr", "NoAlias"): "restrict", ("FuncParamAttr", "NoWrite"): "const"}
    lists = {
        "kernel_arg_addr_space": ", ".join(f"i32 {space}" for space in spaces),
        "kernel_arg_access_qual": strings(
            getattr(getattr(each, "meaning", None), "access", "none") for each in types
        ),
        "kernel_arg_type": strings(map(spelled, types)),
        "kernel_arg_base_type": strings(spelled(each, "opencl." * file.spir_1_2) for each in types),
        "kernel_arg_type_qual": strings(
            " ".join(q for d, q in qualifiers.items() if d in p.decorations and not p.by_value)
            for p in parameters
        ),
        "kernel_arg_name": strings(
            [*(each.name for each in arguments), *(p.name for p in parameters[len(arguments) :])]
        ),
        **{
            name: ", ".join(f"i32 {n}" for n in entry.modes[mode])
            for mode, name in builtins.SIZE_ATTRIBUTES.items()
            if mode in entry.modes
        },
    }
    if file.spir_1_2:
        nodes = (
            file.node(", ".join(filter(None, [strings([name]), text])))
            for name, text in lists.items()
        )
        file.kernels.append(file.node(", ".join([f"ptr {file.globals[entry.function]}", *nodes])))
    return [f"!{name} {file.node(text)}" for name, text in lists.items()]


class _FunctionWriter(Scope):
    def __init__(self, file: File, function: Function) -> None:
        super().__init__(file)
        self.function = function
        self.labels = {block: self.fresh(block.name or "block") for block in function.blocks}

    def body(self) -> list[str]:
        """Phis are written last, since they can name values from further down."""
        blocks = {}
        for phi in (phi for block in self.function.blocks for phi in block.phis):
            self.name(phi)
        self.declare_storage()
        for block in self.function.blocks:
            for instruction in block.body[:-1]:
                self.statement(instruction)
            self.leave(block.body[-1])
            blocks[block], self.lines = self.lines, []
        return [
            line
            for block, lines in blocks.items()
            for line in (f"{self.labels[block][1:]}:", *map(self.phi, block.phis), *lines)
        ]

    def declare_storage(self) -> None:
        """A built-in variable is copied into a private one."""
        inputs = [
            each
            for each in self.file.unit.global_variables([self.function])
            if each.decoration("BuiltIn")
        ]
        for variable in (*inputs, *self.function.variables):
            held, self.wanted_name = variable.type.children[0], variable.name
            slot = self.emit(
                variable.type,
                f"alloca {self.file.type(held)}, align {self.file.alignment(held, variable)}",
            )
            self.operands[variable] = slot
        for variable in (*inputs, *self.function.variables):
            self.wanted_name, builtin = "", variable.decoration("BuiltIn")
            initial = (
                [self.builtin_value(builtin[0], variable.type.children[0])]
                if builtin
                else map(self.operand, variable.operands[1:])
            )
            for value in initial:
                self.emit(t.void, f"store {self.typed(value, self.operands[variable])}")

    def builtin_value(self, name: str, type: t.Type) -> Operand:
        if name in PER_AXIS:
            axes = (self.number(t.i32, axis) for axis in range(3))
            return self.vector(
                [self.builtin(PER_AXIS[name], type.scalar, axis, is_pure=True) for axis in axes]
            )
        return self.builtin(builtins.WHOLE[name], type, is_pure=True)

    def statement(self, instruction: Instruction) -> None:
        if instruction.op not in _RULES:
            raise UnsupportedError(
                f"spirkit cannot write {spelling(instruction.op)} in LLVM IR", instruction.origin
            )
        self.wanted_name = ""
        is_pair = instruction.op == "SampledImage"
        operands = [
            self.operand(o) if isinstance(o, Value) and not is_pair else o
            for o in instruction.operands
        ]
        self.wanted_name = instruction.name
        self.operands[instruction] = Operand(
            *_RULES[instruction.op](self, instruction, *operands)[:2]
        )

    def phi(self, phi: Instruction) -> str:
        """LLVM wants a value for each edge, where SPIR-V has one for each parent."""
        edges = (
            f"[ {self.operand(value).text}, {self.labels[parent]} ]"
            for value, parent in phi.incoming
            for target in parent.body[-1].operands
            if target is phi.block
        )
        return f"  {self.operands[phi].text} = phi {self.file.type(phi.type)} {', '.join(edges)}"

    def leave(self, last: Instruction) -> None:
        def text(operand: Any) -> str:
            if isinstance(operand, int):
                operand = Constant(
                    last.operands[0].type, operand % (1 << last.operands[0].type.bits)
                )
            return (
                f"label {self.labels[operand]}"
                if isinstance(operand, Block)
                else self.typed(self.operand(operand))
            )

        if last.op == "Switch":
            selector, default, *cases = map(text, last.operands)
            listed = "".join(
                f"    {number}, {label}\n"
                for number, label in zip(cases[::2], cases[1::2], strict=True)
            )
            self.emit(t.void, f"switch {selector}, {default} [\n{listed}  ]")
        else:
            word = {"Return": "ret void", "ReturnValue": "ret", "Unreachable": "unreachable"}.get(
                last.op, "br"
            )
            self.emit(t.void, f"{word} {', '.join(map(text, last.operands[:3]))}".rstrip())
