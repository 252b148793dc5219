"""What a vendor's device does itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from spirkit.errors import Error, UnsupportedError
from spirkit.grammar import EXTENDED
from spirkit.ir import Builder, Expr, Type, void
from spirkit.ir.types import FunctionType
from spirkit.ir.values import Function
from spirkit.strategies.faults import checked


@dataclass(frozen=True)
class HardwareCall:
    """An imported function, or in SPIR-V an extended instruction. Call it with a builder first."""

    name: str
    result: Type
    parameters: Sequence[Type]
    model: Callable[..., Expr | None] | None = None
    """A function of a builder and the arguments, which stands in where a device lacks the call."""
    instruction: tuple[str, int] | None = None
    """The name of the vendor's instruction set, and the number in it."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z_]\w*", self.name, re.ASCII):
            raise Error(f"a hardware call is named as a function in C is, not {self.name!r}")
        if not all(isinstance(each, Type) for each in (self.result, *self.parameters)):
            raise Error(f"the result and the parameters of {self.name} have to be types")
        match self.instruction:
            case None:
                pass
            case (str(name), int(number)) if name not in EXTENDED and 0 <= number < 1 << 32:
                pass
            case _:
                raise Error(f"{self.name}'s instruction is the name of your own set, and a number")

    def __call__(self, b: Builder, *arguments: Any) -> Expr:
        if not isinstance(b, Builder):
            raise Error(f"{self.name} takes the builder first, and then its arguments")
        if len(arguments) != len(self.parameters):
            raise Error(f"{self.name} takes {len(self.parameters)} arguments, not {len(arguments)}")
        passed = map(b.coerce, arguments, self.parameters)
        if not b.unit.runs_models:
            return b.call(self._declaration(b), *passed)
        if self.model is None:
            raise UnsupportedError(
                f"the hardware call {self.name} has no model, and the strategy does not say that "
                "it suits this device"
            )
        result = self.model(b, *(each.signed for each in passed))
        if self.result is void:
            return b.undef(void)
        return checked(self.model, result, self.result).signed

    def _declaration(self, b: Builder) -> Function:
        function = b.unit.imported(self.name, self.result, self.parameters)
        if function.signature is not FunctionType(self.result, tuple(self.parameters)):
            raise Error(f"there is another {self.name} already, of type {function.signature}")
        b.unit.provided[self.name] = self.instruction
        return function
