"""A sampler as the bits of an integer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from opaque_types import ADDRESSING_MODES, FILTER_MODES, Sampler
from spirkit.errors import Error
from spirkit.ir.expr import Expr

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


def Bit(position: int) -> Bits:
    return Bits(position, 1)


class PackedSampler:
    """One table drives the device code and the host side. The default is OpenCL C's encoding."""

    fields: ClassVar[Mapping[str, Bits]] = {
        "normalized": Bit(0),
        "addressing": Bits(1, 3),
        "filter": Bits(4, 2, {"nearest": 1, "linear": 2}),
    }

    def __init__(self) -> None:
        owner = f"{type(self).__name__}.fields"
        if self.fields.keys() != _CHOICES.keys():
            raise Error(f"{owner} needs exactly {', '.join(_CHOICES)}")
        taken = 0
        for name, (low, width, given) in self.fields.items():
            mask = (1 << width) - 1 << low
            if mask & taken or mask >> 32:
                raise Error(f"{owner}[{name!r}] overlaps another field or lies outside 32 bits")
            taken |= mask
            codes = {self._code(name, c) for c in _CHOICES[name] if given is None or c in given}
            if len(codes) < len(_CHOICES[name]) or any(code >> width for code in codes):
                listed = ", ".join(map(repr, _CHOICES[name]))
                raise Error(
                    f"{owner}[{name!r}] needs a code of its own that fits for each of {listed}"
                )

    def _code(self, field: str, choice: Any) -> int:
        codes = self.fields[field].codes
        return codes[choice] if codes else _CHOICES[field].index(choice)

    def pack(self, state: Sampler) -> int:
        fields = self.fields.items()
        return sum(self._code(name, getattr(state, name)) << bits.low for name, bits in fields)

    def test(self, packed: Expr, field: str, choice: Any) -> Expr:
        """Whether a sampler on the device has this choice in this field."""
        low, width, _ = self.fields[field]
        return packed.unsigned >> low & (1 << width) - 1 == self._code(field, choice)
