"""What a kernel takes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from spirkit.ir.types import Int, Opaque, Pointer, Struct, Type
from spirkit.ir.unit import EntryPoint
from spirkit.ir.values import Parameter

_WRAPPER = "spirkit.wrapper"
_SIGNLESS = {"char": "i8", "short": "i16", "int": "i32", "long": "i64"}
_INTEGER = re.compile(rf"\b({'|'.join(_SIGNLESS)})(\d*)\b")


@dataclass(frozen=True)
class Argument:
    name: str
    """`arg0`, `arg1` and so on where the module has no name."""
    type: str
    """As the source declares it. If the module does not say, it is SPIR-V's, and `uint` is `int`."""
    access: str | None
    """`read_only`, `write_only` or `read_write`, for images, pipes and pointers."""
    ir_type: Type = field(repr=False, compare=False)
    provenance: Literal["declared", "erased", "assembled"] = field(
        default="assembled", repr=False, compare=False
    )
    """A compiler may have erased signs, and the type behind a pointer."""
    base_type: str = field(default="", repr=False, compare=False)
    """The declared type without its address space, and with typedefs resolved if that is possible."""
    is_const: bool = field(default=False, repr=False, compare=False)
    """Whether the source declares it as a pointer to `const`."""

    @property
    def shown_type(self) -> str:
        if self.provenance != "erased":
            return self.type
        plain = re.sub(r" char\*$", " void*", self.type)
        return _INTEGER.sub(lambda m: _SIGNLESS[m[1]] + (m[2] and f"x{m[2]}"), plain)

    @property
    def qualified_type(self) -> str:
        has_access = isinstance(self.ir_type, Opaque) and self.access
        return f"{self.access} {self.type}" if has_access else self.shown_type

    def __str__(self) -> str:
        return f"{self.qualified_type} {self.name}"


@dataclass(frozen=True)
class Signature:
    """Also a sequence of its arguments."""

    name: str
    arguments: tuple[Argument, ...]
    local_size: tuple[int, ...] | None = None
    """The work-group size, where the kernel requires one."""
    sized: tuple[int, ...] = field(default=(), repr=False)
    """The positions of the buffers whose length the kernel asks for."""

    def __iter__(self) -> Iterator[Argument]:
        return iter(self.arguments)

    def __len__(self) -> int:
        return len(self.arguments)

    def __getitem__(self, index: int) -> Argument:
        return self.arguments[index]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.arguments))})"


def by_value_parameter(type: Type, name: str) -> Parameter:
    """Drivers take no array by value, so it goes as a struct's only member, unseen by users."""
    parameter = Parameter(Pointer("Function", Struct((type,), _WRAPPER)), name)
    parameter.decorations = (("FuncParamAttr", "ByVal"),)
    return parameter


def signature(entry: EntryPoint) -> Signature:
    parameters = entry.function.parameters
    count = len(parameters) - len(entry.sized) - entry.hidden
    arguments = (_argument(*each) for each in enumerate(parameters[:count]))
    return Signature(entry.name, tuple(arguments), entry.modes.get("LocalSize"), entry.sized)


def _argument(index: int, parameter: Parameter) -> Argument:
    name, type = parameter.name or f"arg{index}", parameter.type
    if isinstance(type, Opaque) and type.meaning:
        return Argument(name, type.meaning.name, getattr(type.meaning, "access", None), type)
    if isinstance(type, Pointer) and parameter.by_value:
        is_wrapped = getattr(type.pointee, "name", "") == _WRAPPER
        held = type.pointee.children[0] if is_wrapped else type.pointee
        return Argument(name, str(held), None, held)
    if isinstance(type, Pointer):
        constant = ("FuncParamAttr", "NoWrite") in parameter.decorations
        access = "read_only" if constant or type.storage == "UniformConstant" else "read_write"
        return Argument(name, str(type), access, type)
    for extension, sign in (("Sext", ""), ("Zext", "u")):
        if ("FuncParamAttr", extension) in parameter.decorations and isinstance(type, Int):
            return Argument(name, f"{sign}{type}", None, type, "declared")
    return Argument(name, str(type), None, type)
