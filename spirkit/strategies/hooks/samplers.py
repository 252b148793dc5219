"""A sampler as the bits of an integer, or of a struct."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from opaque_types import ADDRESSING_MODES, FILTER_MODES, Sampler
from spirkit.errors import Error, VerifyError
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Struct, Type, i32, is_int
from spirkit.ir.values import Constant, constant
from spirkit.passes.globals import memory_image
from spirkit.strategies.faults import HasHooks, fault, naming_plugins_lines

_CHOICES: dict[str, Sequence[Any]] = {
    "normalized": (False, True),
    "addressing": ADDRESSING_MODES,
    "filter": FILTER_MODES,
}


class Bits(NamedTuple):
    """`width` bits from bit `low` up. `codes` numbers the choices; by default they count from 0."""

    low: int
    width: int
    codes: Mapping[Any, int] | None = None
    member: int = 0
    """The member that holds the bits, where the sampler is a struct or a vector."""


def Bit(position: int, member: int = 0) -> Bits:
    return Bits(position, 1, member=member)


class PackedSampler(HasHooks):
    """The encoding of a sampler, for the device and the host alike. The default is OpenCL C's."""

    type: ClassVar[Type] = i32
    """A sampler's type on the device: an integer, or a struct or a vector of numbers."""
    fields: ClassVar[Mapping[str, Bits]] = {
        "normalized": Bit(0),
        "addressing": Bits(1, 3),
        "filter": Bits(4, 2, {"nearest": 1, "linear": 2}),
    }

    def __init__(self) -> None:
        if not all(each.bits and each.lanes == 1 for each in self._members):
            message = f"a sampler is a number, or a struct or vector of numbers, not {self.type}"
            raise fault(self.__class__, message, "type")
        if self.fields.keys() != _CHOICES.keys():
            raise fault(self.__class__, f"`fields` needs exactly {', '.join(_CHOICES)}", "fields")
        taken = [0] * len(self._members)
        for name in self.fields:
            if problem := self._claim(name, taken):
                raise fault(self.__class__, f"fields[{name!r}] {problem}", name)

    def _claim(self, name: str, taken: list[int]) -> str | None:
        """Adds the field's bits to those that are taken, or says why it cannot be."""
        low, width, given, member = self.fields[name]
        if member not in range(len(taken)) or not is_int(self._members[member]):
            return f"needs member {member} of {self.type} to be an integer"
        mask = ((1 << width) - 1) << low
        bits = self._members[member].bits
        if mask & taken[member] or mask >> bits:
            return f"overlaps another field or lies outside {bits} bits"
        taken[member] |= mask
        codes = {self._code(name, c) for c in _CHOICES[name] if given is None or c in given}
        if len(codes) < len(_CHOICES[name]) or any(code >> width for code in codes):
            listed = ", ".join(map(repr, _CHOICES[name]))
            return f"needs a code of its own that fits for each of {listed}"
        return None

    @property
    def _members(self) -> Sequence[Type]:
        if isinstance(self.type, Struct):
            return self.type.members
        return [self.type.scalar] * self.type.lanes

    def _code(self, field: str, choice: Any) -> int:
        if choice not in _CHOICES.get(field, ()):
            listed = "; ".join(f"{name} is one of {choices}" for name, choices in _CHOICES.items())
            raise Error(f"no sampler has {field}={choice!r}: {listed}")
        codes = self.fields[field].codes
        return codes[choice] if codes else _CHOICES[field].index(choice)

    def pack(self, state: Sampler) -> Any:
        """The sampler as an integer, or as a list with a number for each member."""
        numbers = [0] * len(self._members)
        for name, bits in self.fields.items():
            numbers[bits.member] |= self._code(name, getattr(state, name)) << bits.low
        return numbers if self.type.children else numbers[0]

    def test(self, packed: Expr, field: str, choice: Any) -> Expr:
        """Whether a sampler on the device has this choice in this field."""
        code = self._code(field, choice)
        low, width, _, member = self.fields[field]
        word = packed[member] if self.type.children else packed
        mask = (1 << width) - 1
        return ((word.unsigned >> low) & mask) == code


@naming_plugins_lines()
def as_constant(samplers: PackedSampler, state: Sampler) -> Constant:
    type, packed = samplers.type, samplers.pack(state.within_a_level)
    try:
        if not isinstance(type, Struct):
            return constant(type, packed)
        return Constant(
            type, tuple(constant(*each) for each in zip(type.members, packed, strict=True))
        )
    except (VerifyError, TypeError, ValueError):
        raise fault(
            samplers.pack, f"it has to return the numbers of {type}, not {packed!r}"
        ) from None


def as_bytes(samplers: PackedSampler, state: Sampler) -> bytes:
    """The sampler as the bytes of a kernel's argument."""
    data = memory_image(as_constant(samplers, state), 64)
    return data.ljust(layout(samplers.type).size, b"\0")
