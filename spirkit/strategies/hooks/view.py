"""The view of the IR that a plugin's own passes get."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

from spirkit.conversion.target import Target
from spirkit.errors import Error, ModuleError
from spirkit.grammar import ENUMS, INSTRUCTIONS, traits
from spirkit.ir import Builder, Expr, Type
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Value
from spirkit.passes.cleanup import cleanup
from spirkit.passes.expand import expand
from spirkit.passes.rewrite import rewrite
from spirkit.strategies.faults import check_keys, checked, fault
from spirkit.verifier import verify

POINTS = ("opaque", "lowered", "widened", "final")
"""Where in the pipeline a plugin's passes can run."""
_OFFERED = INSTRUCTIONS.keys() - traits.TERMINATORS - {"Phi", "Variable"}


class Operation(NamedTuple):
    name: str
    type: Type
    operands: list[Any]
    """Each operand is an `Expr` or a literal. A called function is its name."""
    decorations: dict[str, tuple[Any, ...]]


Rule = Callable[[Builder, Operation], Expr | None]


class Code:
    """Some kernels, and all that they call."""

    def __init__(self, unit: Unit, target: Target, owner: Callable[[Code], object]) -> None:
        self.target = target
        self._unit, self._owner = unit, owner

    def operations(self, *names: str) -> list[Operation]:
        """The operations with these names, or all of them. Only `rewrite` can compute with them."""
        check_keys(self._owner, names, _OFFERED, "an instruction that a pass can see")
        b, wanted = _Looking(self._unit, Function(), Block()), names or _OFFERED
        return [_seen(b, each) for each in self._unit.instructions() if each.op in wanted]

    def source_of(self, value: Expr) -> Operation | None:
        """The value's operation, or None for a constant, an argument, a variable or a phi."""
        made = value.value
        if isinstance(made, Instruction) and made.op in _OFFERED:
            return _seen(value.builder, made)
        return None

    def rewrite(self, rules: Mapping[str, Rule]) -> None:
        """A rule emits what replaces an operation and returns that, or returns None to keep it."""
        check_keys(self._owner, rules, _OFFERED, "an instruction that a pass can replace")

        def apply(b: Builder, old: Instruction) -> Expr | None:
            new = rules[old.op](b, _seen(b, old)) if old.op in rules else None
            return None if new is None else checked(rules[old.op], new, old.type)

        rewrite(self._unit, apply)

    def set_mode(self, name: str, *operands: int) -> None:
        """Gives every kernel an execution mode, such as `ContractionOff`."""
        check_keys(self._owner, [name], ENUMS["ExecutionMode"].by_name, "an execution mode")
        if len(operands) != (count := len(ENUMS["ExecutionMode"].by_name[name].slots)):
            raise Error(f"the execution mode {name} takes {count} operands")
        for entry in self._unit.entry_points:
            entry.modes[name] = operands


class _Looking(Builder):
    def place(self, instruction: Instruction) -> NoReturn:
        instruction.detach()
        raise Error("only a rule of `rewrite` can compute with an operation's operands")


def _seen(b: Builder, instruction: Instruction) -> Operation:
    def operand(each: Any) -> Any:
        if isinstance(each, Function):
            return each.name
        return b(each) if isinstance(each, Value) else each

    decorations = {name: tuple(values) for name, *values in instruction.decorations}
    return Operation(
        instruction.op, instruction.type, [*map(operand, instruction.operands)], decorations
    )


def run_pass(own: Callable[[Code], object], unit: Unit, target: Target) -> None:
    own(Code(unit, target, own))
    try:
        verify(unit)
    except ModuleError as error:
        raise fault(own, f"this pass left code that is not valid: {error}") from None
    expand(unit)
    cleanup(unit)
