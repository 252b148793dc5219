"""Applies a type converter and its patterns to a unit.

Patterns deal with the instructions that compute. Those that only move values about are dealt
with here, once: parameters, calls, returns, phis, selects, variables and composites.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from spirkit.conversion.type_converter import TypeConverter
from spirkit.errors import UnsupportedError
from spirkit.grammar import spelling
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, Node, Parameter, Undef, Value
from spirkit.passes.rewrite import rewrite_function

Parts = Sequence[Expr]
Pattern = Callable[[Builder, Instruction, list[Any]], Parts | None]
"""Takes an instruction and its operands, each value as its parts. Returns the result's parts,
or None to decline."""
Receiver = Callable[[Builder, Parameter], tuple[list[Parameter], Parts] | None]
"""Says which parameters replace one of a kernel's, and how they make its parts."""

_MOVES = {"Load", "Store", "CopyMemory", "CopyObject", "CopyLogical", "ReturnValue"}
_MOVES |= {"CompositeConstruct", "CompositeExtract", "CompositeInsert"}


def convert(
    unit: Unit,
    converter: TypeConverter,
    patterns: Mapping[str, Pattern],
    owner: str,
    receive: Receiver = lambda b, parameter: None,
) -> None:
    """`owner` is whose patterns they are, for the message when one is missing."""
    _Conversion(unit, converter, patterns, owner, receive).run()


class _Conversion:
    def __init__(
        self,
        unit: Unit,
        converter: TypeConverter,
        patterns: Mapping[str, Pattern],
        owner: str,
        receive: Receiver,
    ) -> None:
        self.unit, self.converter, self.patterns = unit, converter, patterns
        self.owner, self.receive = owner, receive
        self.converted: dict[Value, tuple[Value, ...]] = {}
        self.prologue: set[Instruction] = set()
        """What `receive` emitted for the current function, which is converted already."""

    def run(self) -> None:
        for value in self.unit.global_values():
            self.convert_storage(value)
        for function in list(self.unit.functions):
            function.type = self.converter.packed(function.type)
            self.convert_function(function)

    def values(self, value: Value) -> tuple[Value, ...]:
        if isinstance(value, Constant | Undef):
            return self.converter.constant(value)
        return self.converted.get(value, (value,))

    def record(self, old: Node, parts: Sequence[Value]) -> None:
        expected, got = self.converter.parts(old.type), tuple(part.type for part in parts)
        if got != expected:
            raise UnsupportedError(f"{self.owner} made {got} of a {old.type}, not {expected}")
        self.converted[old] = tuple(parts)

    def convert_storage(self, old: Instruction) -> Instruction:
        """A variable, or a constant that depends on one."""
        if not self.converter.changes(old.type) and not self.converted.keys() & old.operands:
            return old
        operands = [
            self.converter.packed_constant(o) if isinstance(o, Constant | Undef) else o
            for o in old.operands
        ]
        operands = [self.converted.get(operand, [operand])[0] for operand in operands]
        new = old.copy(operands, self.converter.packed(old.type))
        self.converted[old] = (new,)
        return new

    def convert_function(self, function: Function) -> None:
        function.variables = [self.convert_storage(variable) for variable in function.variables]
        self.convert_parameters(function)
        phis = []
        for block in function.blocks:
            old_phis, block.phis = block.phis, []
            for phi in old_phis:
                if self.converter.changes(phi.type):
                    types = self.converter.parts(phi.type)
                    self.record(phi, [block.append(phi.copy((), type)) for type in types])
                    phis.append(phi)
                block.append(phi)
        rewrite_function(self.unit, function, self.rule)
        for phi in phis:
            for index, part in enumerate(self.converted[phi]):
                assert isinstance(part, Instruction)
                part.set_incoming((self.values(v)[index], parent) for v, parent in phi.incoming)
        for phi in phis:
            phi.detach()
        for block in function.blocks:
            block.phis = [phi for phi in block.phis if phi.block]

    def convert_parameters(self, function: Function) -> None:
        is_kernel = any(entry.function is function for entry in self.unit.entry_points)
        old_parameters, function.parameters = function.parameters, []
        b = Builder(self.unit, function)
        prologue = function.blocks.pop()
        for old in old_parameters:
            if is_kernel and (received := self.receive(b, old)):
                parameters, parts = received
                values = [part.value for part in parts]
            elif self.converter.changes(old.type):
                parameters = [Parameter(type, old.name) for type in self.converter.parts(old.type)]
                values = list(parameters)
                if old.by_value:
                    parameters[0].decorations = old.decorations
            else:
                parameters, values = [old], [old]
            function.parameters += parameters
            self.record(old, values)
        if prologue.body:
            b.jump(function.blocks[0])
            function.blocks.insert(0, prologue)
        self.prologue = set(prologue.body)

    def rule(self, b: Builder, old: Instruction) -> Expr | None:
        changes = self.converter.changes
        values = [o for o in old.operands if isinstance(o, Value) and not isinstance(o, Function)]
        affected = changes(old.type) or any(changes(value.type) for value in values)
        if old in self.prologue or not (affected or old.op in self.patterns):
            return None
        operands = [[*map(b, self.values(o))] if isinstance(o, Value) else o for o in old.operands]
        parts = self.patterns[old.op](b, old, operands) if old.op in self.patterns else None
        if parts is None and not affected:
            return None
        if parts is None:
            parts = self.move(b, old, operands)
        if old.type is void:
            return b.undef(void)
        self.record(old, [part.value for part in parts])
        # Users find the parts through the old value, so it stays their operand until their turn.
        return b(old) if changes(old.type) else parts[0]

    def move(self, b: Builder, old: Instruction, operands: list[Any]) -> Parts:
        if old.op == "Select":
            (condition,), chosen, other = operands
            return [
                b.op("Select", x.type, condition, x, y) for x, y in zip(chosen, other, strict=True)
            ]
        if old.op == "FunctionCall":
            self.check_callee(old)
            values = [old.operands[0], *(part.value for parts in operands[1:] for part in parts)]
        else:
            self.check_movable(old)
            pairs = zip(old.operands, operands, strict=True)
            values = [self.pack(b, o, parts) if isinstance(o, Value) else o for o, parts in pairs]
        result = b(b.place(old.copy(values, self.converter.packed(old.type))))
        count = len(self.converter.parts(old.type))
        return [result] if count == 1 else [result[index] for index in range(count)]

    def check_callee(self, call: Instruction) -> None:
        """What is imported was compiled elsewhere, for the types as they were."""
        callee, *arguments = call.operands
        if not callee.blocks:
            symbol = callee.decoration("LinkageAttributes")[0]
            type = next(v.type for v in (*arguments, call) if self.converter.changes(v.type))
            raise UnsupportedError(f"{self.owner} cannot pass {type} to the import {symbol!r}")

    def check_movable(self, old: Instruction) -> None:
        for value in (old, *old.operands):
            converted = isinstance(value, Value) and self.converter.rule(value.type) is not None
            if converted and old.op not in _MOVES:
                raise UnsupportedError(
                    f"{self.owner} cannot lower {spelling(old.op)} of {value.type}"
                )

    def pack(self, b: Builder, old: Value, parts: Parts) -> Value:
        if len(parts) == 1:
            return parts[0].value
        return b.op("CompositeConstruct", self.converter.packed(old.type), *parts).value
