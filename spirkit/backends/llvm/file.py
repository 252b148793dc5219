"""What stands around the functions: types, constants, global variables, declarations, metadata."""

from __future__ import annotations

import re
import struct
from collections.abc import Collection

from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir import types as t
from spirkit.ir.layout import layout
from spirkit.ir.llvm_names import target_type
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Node, Undef, Value

_HEAD = """target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spir64-unknown-unknown\""""
SPACES = {
    "Function": 0,
    "Input": 0,
    "CrossWorkgroup": 1,
    "UniformConstant": 2,
    "Workgroup": 3,
    "Generic": 4,
}
LITERAL = "\0"
"""The name of a struct that LLVM has to see without one. No module can have it."""
_BRACKETS: dict[object, str] = {t.Vector: "<{}>", t.Array: "[{}]", t.Struct: "{{ {} }}"}
_SPIR_SPACES = {"TypeImage": 1, "TypePipe": 1}


def quoted(text: str) -> str:
    """A name or a string. What a module calls things is data, and never becomes code."""
    data = text.encode("utf-8", "surrogateescape")
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:02X}" for b in data)
        + '"'
    )


def identifier(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII) else quoted(name)


def cast(source: t.Type, target: t.Type) -> str:
    """The instruction that keeps the bits of a pointer."""
    if isinstance(source, t.Pointer) and isinstance(target, t.Pointer):
        return "bitcast" if SPACES[source.storage] == SPACES[target.storage] else "addrspacecast"
    return "ptrtoint" if isinstance(source, t.Pointer) else "inttoptr"


class File:
    def __init__(self, unit: Unit, spir_1_2: bool, own_types: Collection[str]) -> None:
        self.unit, self.spir_1_2 = unit, spir_1_2
        self.own_types: dict[t.Type, str] = {
            t.pointer(t.opaque(f"struct {tag}")): tag for tag in own_types
        }
        """A vendor's handles, each with its name."""
        self.structs: dict[t.Type, tuple[str, str]] = {}
        self.declarations: dict[str, str] = {}
        self.metadata: dict[str, int] = {}
        self.kernels: list[str] = []
        # A kernel keeps its name unless LLVM or OpenCL may have a use for it.
        self.symbols = {
            entry.name: f"kernel.{entry.name}"
            if re.match(r"$|llvm\.|_|printf$|kernel\.|internal\.", entry.name)
            else entry.name
            for entry in unit.entry_points
        }
        nodes: list[Node] = [*unit.functions, *unit.global_variables()]
        self.globals = {
            node: "@" + identifier(f"internal.{node.name}.{index}")
            for index, node in enumerate(nodes)
        }
        self.globals |= {
            e.function: "@" + identifier(self.symbols[e.name]) for e in unit.entry_points
        }
        imports = (f for f in unit.functions if not f.blocks)
        self.globals |= {
            f: "@" + identifier((f.decoration("LinkageAttributes") or ("",))[0]) for f in imports
        }

    def around(self, bodies: list[str]) -> str:
        variables = [
            self._variable(v) for v in self.unit.global_variables() if not v.decoration("BuiltIn")
        ]
        version = self.node("i32 1, i32 2" if self.spir_1_2 else "i32 3, i32 0")
        named = [f"!opencl.{kind}.version = !{{{version}}}" for kind in ("ocl", "spir")]
        named += [f"!opencl.kernels = !{{{', '.join(self.kernels)}}}"] * self.spir_1_2
        if not any("ContractionOff" in entry.modes for entry in self.unit.entry_points):
            named.append("!opencl.enable.FP_CONTRACT = !{}")
        parts = [
            [f"{name} = type {body}" for name, body in self.structs.values()],
            variables,
            *([body] for body in bodies),
            list(self.declarations.values()),
            named + [f"!{number} = !{{{text}}}" for text, number in self.metadata.items()],
        ]
        return "\n\n".join([_HEAD, *("\n".join(part) for part in parts if part)]) + "\n"

    def node(self, text: str) -> str:
        return f"!{self.metadata.setdefault(text, len(self.metadata))}"

    def _variable(self, variable: Instruction) -> str:
        held, storage = variable.type.children[0], str(storage_of(variable.type))
        blank = "undef" if storage == "Workgroup" else "zeroinitializer"
        initial = self.constant(variable.operands[1]) if variable.operands[1:] else blank
        kind = "constant" if storage == "UniformConstant" else "global"
        place = f"internal addrspace({SPACES[storage]}) {kind}"
        return f"{self.globals[variable]} = {place} {self.type(held)} {initial}, align {self.alignment(held, variable)}"

    def alignment(self, type: t.Type, node: Node | None = None) -> int:
        is_opaque = any(
            isinstance(each, t.Opaque) for each in t.reachable_types(type, through_pointers=False)
        )
        asked = (node and node.decoration("Alignment")) or (1,)
        return int(max(8 if is_opaque else layout(type).alignment, *asked))

    def type(self, type: t.Type) -> str:
        match type:
            case t.Bool():
                return "i1"
            case t.Int(width):
                return f"i{width}"
            case t.Vector(element, count):
                return f"<{count} x {self.type(element)}>"
            case t.Array(element, int(count)):
                return f"[{count} x {self.type(element)}]"
            case t.Pointer() if type in self.own_types:
                return f"target({quoted(self.own_types[type])})"
            case t.Pointer(storage) if storage in SPACES:
                return f"ptr addrspace({SPACES[storage]})" if SPACES[storage] else "ptr"
            case t.Struct() if type.name == LITERAL:
                return f"{{ {', '.join(map(self.type, type.members))} }}"
            case t.Struct():
                if type not in self.structs:
                    body = f"{{ {', '.join(map(self.type, type.members))} }}"
                    name = "%" + identifier(f"{type.name or 'struct'}.{len(self.structs)}")
                    self.structs[type] = name, f"<{body}>" if type.packed else body
                return self.structs[type][0]
            case t.Opaque() if type.meaning:
                return self._spir_opaque(type) if self.spir_1_2 else self._opaque(type)
            case t.Void() | t.Float():
                return str(type)
        raise UnsupportedError(f"spirkit cannot write the type {type} in LLVM IR")

    def _opaque(self, type: t.Opaque) -> str:
        if type.op == "TypeOpaque":
            return "i8"  # It is only ever pointed to.
        return target_type(type)

    def _spir_opaque(self, type: t.Opaque) -> str:
        return (
            "i32" if type is t.sampler else "ptr addrspace(1)" if type.op in _SPIR_SPACES else "ptr"
        )

    def constant(self, value: Value) -> str:
        type = value.type
        if isinstance(value, Undef):
            return "undef"
        if isinstance(value, Node) and value in self.globals:
            return self.globals[value]
        if isinstance(value, Instruction):
            return self._address(value)
        assert isinstance(value, Constant)
        if value.data is None:
            return "null" if self.type(type).startswith("ptr") else "zeroinitializer"
        if isinstance(value.data, tuple):
            return self._composite(type, value.data)
        if type is t.sampler:
            return str(value.data.packed)
        if type is t.f32:  # As the double with the same value. Widening the bits keeps a NaN's.
            is_special = value.data >> 23 & 0xFF == 0xFF
            wide = value.data >> 31 << 63 | 0x7FF << 52 | (value.data & 0x7FFFFF) << 29
            return (
                f"0x{wide:016X}"
                if is_special
                else f"0x{struct.pack('>d', value.real).hex().upper()}"
            )
        if isinstance(type, t.Float):
            return f"0xH{value.data:04X}" if type is t.f16 else f"0x{value.data:016X}"
        return ("true" if value.data else "false") if type is t.boolean else str(value.signed)

    def typed(self, value: Value) -> str:
        return f"{self.type(value.type)} {self.constant(value)}"

    def _composite(self, type: t.Type, parts: tuple[Value, ...]) -> str:
        text = _BRACKETS[type.__class__].format(", ".join(map(self.typed, parts)))
        return f"<{text}>" if getattr(type, "packed", False) else text

    def _address(self, value: Instruction) -> str:
        if value.op == "CompositeConstruct":
            return self._composite(value.type, value.operands)
        base, *indices = value.operands
        if value.op in traits.ACCESS_CHAINS:
            return f"getelementptr ({self.element_path(value, [self.typed(each) for each in (base, *indices)])})"
        return f"{cast(base.type, value.type)} ({self.typed(base)} to {self.type(value.type)})"

    def element_path(self, chain: Instruction, operands: list[str]) -> str:
        """The operands of `getelementptr`, from those of an access chain."""
        type, steps = (
            chain.operands[0].type.pointee,
            operands[: 1 + (chain.op in traits.STEPPING_CHAINS)],
        )
        path = [self.type(type), *steps, *["i32 0"] * (len(steps) == 1)]
        for index, text in list(zip(chain.operands, operands, strict=True))[len(steps) :]:
            path.append(f"i32 {index.data}" if isinstance(type, t.Struct) else text)
            type = type.children[index.data if isinstance(type, t.Struct) else 0]
        return ", ".join(path)
