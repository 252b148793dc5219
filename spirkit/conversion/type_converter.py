"""Says what each type becomes: any number of types, in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from spirkit.ir.types import Struct, Type, reachable_types
from spirkit.ir.values import Constant, Undef, Value, null


class TypeConverter:
    """`rule` gives a type's parts, or None to leave it. `literal` does so for a constant.

    Types that hold or point to a converted one follow. Where only one type can stand, as in an
    array, several parts are packed into a struct. `adjust` has the last word on a type that follows.
    """

    def __init__(
        self,
        rule: Callable[[Type], Sequence[Type] | None] = lambda _: None,
        literal: Callable[[Constant], Sequence[Value]] = lambda value: [value],
        adjust: Callable[[Type], Type] = lambda type: type,
    ) -> None:
        self.rule = rule
        self.literal = literal
        self.adjust = adjust
        self._parts: dict[Type, tuple[Type, ...]] = {}
        self._packed: dict[Type, Type] = {}

    def parts(self, type: Type) -> tuple[Type, ...]:
        if type not in self._parts:
            direct = self.rule(type)
            self._parts[type] = (
                (self.adjust(self._follow(type)),) if direct is None else tuple(direct)
            )
        return self._parts[type]

    def packed(self, type: Type) -> Type:
        if type not in self._packed:
            parts = self.parts(type)
            self._packed[type] = parts[0] if len(parts) == 1 else Struct(parts)
        return self._packed[type]

    def changes(self, type: Type) -> bool:
        return self.parts(type) != (type,)

    def _follow(self, type: Type) -> Type:
        if not (isinstance(type, Struct) and type.forward):
            return type.with_children(tuple(map(self.packed, type.children)))
        if all(self.rule(each) is None for each in reachable_types(type)):
            return type
        # It may hold a pointer to itself, so it has to exist before its members do.
        twin = replace(type)
        self._parts[type] = (twin,)
        twin.members = tuple(map(self.packed, type.members))
        return twin

    def constant(self, value: Constant | Undef) -> tuple[Value, ...]:
        parts = self.parts(value.type)
        if isinstance(value, Undef):
            return tuple(map(Undef, parts))
        if value.data is None:
            return tuple(map(null, parts))
        if self.rule(value.type) is not None:
            return tuple(self.literal(value))
        if not self.changes(value.type):
            return (value,)
        return (Constant(parts[0], tuple(map(self.packed_constant, value.data))),)

    def packed_constant(self, value: Constant | Undef) -> Value:
        parts = self.constant(value)
        return parts[0] if len(parts) == 1 else Constant(self.packed(value.type), parts)
