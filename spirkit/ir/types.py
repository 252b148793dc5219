"""Types. They belong to no module and are interned, so equal types are one object.

Integers are signless: the instruction, not the type, says how the bits are read.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, SupportsIndex, cast
from weakref import WeakValueDictionary

import opaque_types
from spirkit.errors import VerifyError

Decoration = tuple[Any, ...]
"""A decoration's name, then its operands."""

ADDRESS_SPACES = {
    "CrossWorkgroup": "global",
    "UniformConstant": "constant",
    "Workgroup": "local",
    "Function": "private",
    "Generic": "generic",
}
VECTOR_LENGTHS = (2, 3, 4, 8, 16)


class _Interned(type):
    _instances: ClassVar[WeakValueDictionary[Any, Any]] = WeakValueDictionary()
    _lock = threading.Lock()

    def __call__(cls, *arguments: Any) -> Any:
        known = _Interned._instances
        instance = known.get((cls, *arguments))
        if instance is None:
            fresh = super().__call__(*arguments)
            with _Interned._lock:
                instance = known.setdefault((cls, *vars(fresh).values()), fresh)
        return instance


class Type:
    @property
    def scalar(self) -> Type:
        """A vector's component type; any other type is its own."""
        return self

    @property
    def lanes(self) -> int:
        return 1

    @property
    def bits(self) -> int:
        """The width of a number, or of a vector's component; zero for other types."""
        return 0

    @property
    def children(self) -> tuple[Type, ...]:
        """The types that this one is directly made of."""
        return ()

    def with_children(self, children: tuple[Type, ...]) -> Type:
        return self

    def with_scalar(self, scalar: Type) -> Type:
        """The same number of lanes of another type."""
        return vector(scalar, self.lanes)

    def member(self, index: int) -> Type | None:
        """The type of a composite's part, or None if it has no such part."""
        return None

    def __repr__(self) -> str:
        return str(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A type that is interned has to be so in the process that unpickles it, too."""
        if not isinstance(type(self), _Interned):
            return super().__reduce_ex__(protocol)
        return type(self), tuple(getattr(self, each.name) for each in fields(cast(Any, self)))


@dataclass(frozen=True, eq=False, repr=False)
class Void(Type, metaclass=_Interned):
    def __str__(self) -> str:
        return "void"


@dataclass(frozen=True, eq=False, repr=False)
class Label(Type, metaclass=_Interned):
    def __str__(self) -> str:
        return "label"


@dataclass(frozen=True, eq=False, repr=False)
class Bool(Type, metaclass=_Interned):
    def __str__(self) -> str:
        return "bool"


@dataclass(frozen=True, eq=False, repr=False)
class Int(Type, metaclass=_Interned):
    width: int

    @property
    def bits(self) -> int:
        return self.width

    def __str__(self) -> str:
        return {8: "char", 16: "short", 32: "int", 64: "long"}.get(self.width, f"i{self.width}")


@dataclass(frozen=True, eq=False, repr=False)
class Float(Type, metaclass=_Interned):
    width: int

    @property
    def bits(self) -> int:
        return self.width

    def __str__(self) -> str:
        return {16: "half", 32: "float", 64: "double"}[self.width]


@dataclass(frozen=True, eq=False, repr=False)
class Vector(Type, metaclass=_Interned):
    element: Type
    count: int

    @property
    def scalar(self) -> Type:
        return self.element

    @property
    def lanes(self) -> int:
        return self.count

    @property
    def bits(self) -> int:
        return self.element.bits

    @property
    def children(self) -> tuple[Type, ...]:
        return (self.element,)

    def with_children(self, children: tuple[Type, ...]) -> Type:
        return Vector(children[0], self.count)

    def member(self, index: int) -> Type | None:
        return self.element if index < self.count else None

    def __str__(self) -> str:
        return f"{self.element}{self.count}"


@dataclass(frozen=True, eq=False, repr=False)
class Matrix(Type, metaclass=_Interned):
    column: Type
    count: int

    @property
    def children(self) -> tuple[Type, ...]:
        return (self.column,)

    def with_children(self, children: tuple[Type, ...]) -> Type:
        return Matrix(children[0], self.count)

    def member(self, index: int) -> Type | None:
        return self.column if index < self.count else None

    def __str__(self) -> str:
        return f"{self.column.scalar}{self.count}x{self.column.lanes}"


@dataclass(frozen=True, eq=False, repr=False)
class Array(Type, metaclass=_Interned):
    element: Type
    count: int | None
    """None for a run-time array."""
    stride: int | None = None

    @property
    def children(self) -> tuple[Type, ...]:
        return (self.element,)

    def with_children(self, children: tuple[Type, ...]) -> Type:
        return Array(children[0], self.count, self.stride)

    def member(self, index: int) -> Type | None:
        return self.element if self.count is None or index < self.count else None

    def __str__(self) -> str:
        return f"{self.element}[{self.count or ''}]"


@dataclass(eq=False, repr=False)
class Struct(Type):
    """The one nominal type: two structs with equal members are still two types."""

    members: tuple[Type, ...]
    name: str = ""
    decorations: tuple[Decoration, ...] = ()
    member_names: dict[int, str] = field(default_factory=dict)
    member_decorations: dict[int, tuple[Decoration, ...]] = field(default_factory=dict)
    forward: bool = False
    """Whether a pointer to it is used before its definition, as in a struct that holds one."""

    @property
    def packed(self) -> bool:
        return ("CPacked",) in self.decorations

    @property
    def children(self) -> tuple[Type, ...]:
        return self.members

    def with_children(self, children: tuple[Type, ...]) -> Type:
        return self if children == self.members else replace(self, members=children)

    def member(self, index: int) -> Type | None:
        return self.members[index] if index < len(self.members) else None

    def __str__(self) -> str:
        if self.name:
            return f"struct {self.name.removeprefix('struct.')}"
        # One level is enough to recognise it, and a struct may hold a pointer to itself.
        shown = ("..." if m.scalar.children else str(m) for m in self.members[:8])
        return f"struct {{{', '.join(shown)}{', ...' * (len(self.members) > 8)}}}"


@dataclass(frozen=True, eq=False, repr=False)
class Pointer(Type, metaclass=_Interned):
    storage: str
    pointee: Type

    @property
    def children(self) -> tuple[Type, ...]:
        return (self.pointee,)

    def with_children(self, children: tuple[Type, ...]) -> Type:
        return Pointer(self.storage, children[0])

    def __str__(self) -> str:
        return f"{ADDRESS_SPACES.get(self.storage, self.storage)} {self.pointee}*"


@dataclass(frozen=True, eq=False, repr=False)
class FunctionType(Type, metaclass=_Interned):
    result: Type
    parameters: tuple[Type, ...]

    @property
    def children(self) -> tuple[Type, ...]:
        return (self.result, *self.parameters)

    def __str__(self) -> str:
        return f"{self.result}({', '.join(map(str, self.parameters))})"


@dataclass(frozen=True, eq=False, repr=False)
class Opaque(Type, metaclass=_Interned):
    """Any other type, kept as the instruction that declares it."""

    op: str
    operands: tuple[Any, ...] = ()

    @cached_property
    def meaning(self) -> opaque_types.OpaqueType | None:
        """What this type is in OpenCL, if it is anything."""
        operands = self.operands[1:] if self.op == "TypeImage" else self.operands
        form = (o.meaning if isinstance(o, Opaque) else o for o in operands)
        return opaque_types.from_spirv((self.op, *form))

    @property
    def children(self) -> tuple[Type, ...]:
        return tuple(operand for operand in self.operands if isinstance(operand, Type))

    def __str__(self) -> str:
        if self.meaning is None:
            return f"Op{self.op}"
        access = getattr(self.meaning, "access", None)
        return f"{access} {self.meaning.name}" if access else self.meaning.name


void, label, boolean = Void(), Label(), Bool()
i8, i16, i32, i64 = Int(8), Int(16), Int(32), Int(64)
f16, f32, f64 = Float(16), Float(32), Float(64)


def vector(element: Type, count: int) -> Type:
    """`count` lanes of `element`. One lane is the scalar itself."""
    return element if count == 1 else Vector(element, count)


def pointer(pointee: Type, space: str = "global") -> Pointer:
    """A pointer into an address space, named as in OpenCL C or as a SPIR-V storage class."""
    storage = {name: storage for storage, name in ADDRESS_SPACES.items()}.get(space, space)
    return Pointer(storage, pointee)


def opaque(name: str | opaque_types.OpaqueType, access: str = "read_only") -> Opaque:
    """An opaque type by its OpenCL C name: `opaque("image2d_t", "write_only")`."""
    meaning = opaque_types.from_name(name, access) if isinstance(name, str) else name
    op, *operands = meaning.spirv
    if op == "TypeSampledImage":
        return sampled(opaque(operands[0]))
    return Opaque(op, (void, *operands) if op == "TypeImage" else tuple(operands))


def sampled(image: Type) -> Opaque:
    return Opaque("TypeSampledImage", (image,))


sampler = opaque("sampler_t")


def image_type(type: Type) -> opaque_types.ImageType | None:
    """What kind of image `type` is, or None if it is not one."""
    meaning = type.meaning if isinstance(type, Opaque) else None
    return meaning if isinstance(meaning, opaque_types.ImageType) else None


def image_kind(type: Type) -> opaque_types.ImageType:
    """Of an image or a sampled image."""
    kind = image_type(type.children[0] if is_sampled_image(type) else type)
    if kind is None:
        raise VerifyError(f"expected an image, got {type}")
    return kind


def is_sampled_image(type: Type) -> bool:
    return isinstance(type, Opaque) and type.op == "TypeSampledImage"


def is_int(type: Type) -> bool:
    return isinstance(type.scalar, Int)


def is_float(type: Type) -> bool:
    return isinstance(type.scalar, Float)


def is_bool(type: Type) -> bool:
    return type.scalar is boolean


def reachable_types(*roots: Type, through_pointers: bool = True) -> list[Type]:
    """The given types and all that they are made of, each once."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for type in found:
        for child in type.children if through_pointers or not isinstance(type, Pointer) else ():
            if child not in seen:
                seen.add(child)
                found.append(child)
    return found
