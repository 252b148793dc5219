"""What the rules for instructions write with: named results, and calls of built-in functions."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from spirkit.backends.llvm.file import SPACES, File, identifier
from spirkit.ir import types as t
from spirkit.ir.llvm_names import ACCESS_SUFFIXES
from spirkit.ir.types import Type
from spirkit.ir.values import Constant, Node, Value, constant

_UNSIGNED = {t.i8: "h", t.i16: "t", t.i32: "j", t.i64: "m"}
_SIGNED = {t.i8: "c", t.i16: "s", t.i32: "i", t.i64: "l"}
_OTHERS = {t.f16: "Dh", t.f32: "f", t.f64: "d", t.void: "v"}


class Operand(NamedTuple):
    """A value in the output. The last two fields matter only to mangling."""

    type: Type
    text: str
    is_signed: bool = False
    qualifiers: str = ""
    """Of what a pointer points to: `K` for const."""

    @property
    def signed(self) -> Operand:
        return self._replace(is_signed=True)

    def pointing_to(self, pointee: Type, qualifiers: str = "") -> Operand:
        return self._replace(type=self.type.with_children((pointee,)), qualifiers=qualifiers)


Rule = Callable[..., Operand]
"""Takes the scope, the instruction and its operands, and returns the result."""


class Scope:
    def __init__(self, file: File) -> None:
        self.file = file
        self.lines: list[str] = []
        self.operands: dict[Value, Operand] = {}
        self.wanted_name = ""
        self._numbers = count()

    def fresh(self, name: str) -> str:
        return "%" + identifier(f"{name or 'v'}.{next(self._numbers)}")

    def name(self, node: Node) -> Operand:
        return self.operands.setdefault(node, Operand(node.type, self.fresh(node.name)))

    def operand(self, value: Value) -> Operand:
        if value in self.operands:
            return self.operands[value]
        if isinstance(value, Constant) and value.type is t.sampler and not self.file.spir_1_2:
            return self.call(
                "__translate_sampler_initializer", t.sampler, self.number(t.i32, value.data.packed)
            )
        return Operand(value.type, self.file.constant(value))

    def number(self, type: Type, number: float) -> Operand:
        return self.operand(constant(type, number))

    def typed(self, *operands: Operand) -> str:
        return ", ".join(f"{self.file.type(each.type)} {each.text}" for each in operands)

    def emit(self, type: Type, text: str) -> Operand:
        result = Operand(type, "" if type is t.void else self.fresh(self.wanted_name))
        self.lines.append(f"  {result.text}{' = ' * bool(result.text)}{text}")
        return result

    def binary(self, op: str, x: Operand, y: Operand) -> Operand:
        type = x.type.with_scalar(t.boolean) if "cmp" in op else x.type
        return self.emit(type, f"{op} {self.typed(x)}, {y.text}")

    def convert(self, op: str, x: Operand, type: Type) -> Operand:
        if self.file.type(x.type) == self.file.type(type):
            return Operand(type, x.text)
        return self.emit(type, f"{op} {self.typed(x)} to {self.file.type(type)}")

    def resize(self, x: Operand, type: Type, signed: bool = False) -> Operand:
        return self.convert(
            "trunc" if type.bits < x.type.bits else "sext" if signed else "zext", x, type
        )

    def lane(self, x: Operand, index: int) -> Operand:
        return (
            self.emit(x.type.scalar, f"extractelement {self.typed(x)}, i32 {index}")
            if x.type.lanes > 1
            else x
        )

    def vector(self, lanes: list[Operand]) -> Operand:
        whole = Operand(t.vector(lanes[0].type, len(lanes)), "poison")
        for index, lane in enumerate(lanes):
            whole = (
                self.emit(whole.type, f"insertelement {self.typed(whole, lane)}, i32 {index}")
                if lanes[1:]
                else lane
            )
        return whole

    def call(
        self, symbol: str, type: Type, *arguments: Operand, attributes: str = "nounwind"
    ) -> Operand:
        convention = "" if symbol.startswith("llvm.") else "spir_func "
        head = f"{convention}{self.file.type(type)} @{symbol}"
        parameters = ", ".join(self.file.type(each.type) for each in arguments)
        self.file.declarations[symbol] = f"declare {head}({parameters}) {attributes}"
        return self.emit(type, f"call {head}({self.typed(*arguments)})")

    def intrinsic(
        self, name: str, type: Type, *arguments: Operand, overloads: tuple[Type, ...] = ()
    ) -> Operand:
        suffixes = (
            f"{f'v{each.lanes}' * (each.lanes > 1)}{'if'[t.is_float(each)]}{each.bits}"
            for each in overloads or (type,)
        )
        return self.call(".".join(["llvm", name, *suffixes]), type, *arguments)

    def builtin(self, name: str, type: Type, *arguments: Operand, is_pure: bool = False) -> Operand:
        attributes = "nounwind willreturn memory(none)" if is_pure else "convergent nounwind"
        return self.call(self.mangle(name, arguments), type, *arguments, attributes=attributes)

    def mangle(self, name: str, arguments: tuple[Operand, ...]) -> str:
        """As clang does. A compound type that was met before is referred to by its place."""
        seen: list[str] = []

        def remembered(whole: str, shortened: str) -> str:
            if whole in seen:
                return f"S{seen.index(whole) - 1 if seen.index(whole) else ''}_"
            seen.append(whole)
            return shortened

        def code(type: Type, of: Operand, shorten: Callable[[str, str], str]) -> str:
            def plain(inner: Type) -> str:
                return code(inner, of, lambda whole, _: whole)

            if isinstance(type, t.Pointer):
                prefix = f"U3AS{SPACES[type.storage]}" * bool(SPACES[type.storage]) + of.qualifiers
                inner = code(type.pointee, of, shorten)
                inner = shorten(prefix + plain(type.pointee), prefix + inner) if prefix else inner
                return shorten(f"P{prefix}{plain(type.pointee)}", f"P{inner}")
            if isinstance(type, t.Vector):
                return shorten(*[f"Dv{type.count}_{plain(type.element)}"] * 2)
            if isinstance(type, t.Opaque):
                return shorten(*[self._opaque_code(type)] * 2)
            return (_OTHERS | (_SIGNED if of.is_signed else _UNSIGNED)).get(type, "h")

        return f"_Z{len(name)}{name}" + (
            "".join(code(each.type, each, remembered) for each in arguments) or "v"
        )

    def _opaque_code(self, type: t.Opaque) -> str:
        name, image = getattr(type.meaning, "name", "").removesuffix("_t"), t.image_type(type)
        if image:
            name = (
                name.replace("_", "")
                if self.file.spir_1_2
                else name + ACCESS_SUFFIXES[image.access]
            )
        return f"{len(name) + 4}ocl_{name}"
