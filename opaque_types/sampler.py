"""Sampler state, as Python, as SPIR-V operands and as OpenCL C's packed integer."""

from __future__ import annotations

from dataclasses import dataclass

from opaque_types.errors import Error

# SPIR-V and the OpenCL API both number the modes in this order.
ADDRESSING_MODES = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
FILTER_MODES = ("nearest", "linear")

_REPEATING = ("repeat", "mirrored_repeat")
_SPIRV_ADDRESSING = ("None", "ClampToEdge", "Clamp", "Repeat", "RepeatMirrored")


@dataclass(frozen=True)
class Sampler:
    """How an image is read: the units of a coordinate, what lies outside, and the filter."""

    normalized: bool = False
    addressing: str = "clamp_to_edge"
    filter: str = "nearest"

    def __post_init__(self) -> None:
        choices = {
            "normalized": (False, True),
            "addressing": ADDRESSING_MODES,
            "filter": FILTER_MODES,
        }
        for field, allowed in choices.items():
            if (given := getattr(self, field)) not in allowed:
                listed = ", ".join(map(repr, allowed))
                raise Error(f"a sampler's {field} is one of {listed}, not {given!r}")
        if self.addressing in _REPEATING and not self.normalized:
            raise Error(
                f"addressing {self.addressing!r} needs normalized coordinates: "
                "set normalized=True, or use 'clamp_to_edge'"
            )
        object.__setattr__(self, "normalized", bool(self.normalized))

    @property
    def packed(self) -> int:
        """The state as the OR of OpenCL C's CLK_* constants."""
        addressing = ADDRESSING_MODES.index(self.addressing)
        return self.normalized | addressing << 1 | 0x10 << FILTER_MODES.index(self.filter)

    @classmethod
    def from_packed(cls, packed: int) -> Sampler:
        for sampler in SAMPLERS:
            if sampler.packed == packed:
                return sampler
        raise Error(f"{packed:#x} is not a valid combination of CLK_* sampler constants")

    @property
    def spirv(self) -> tuple[str, int, str]:
        """The operands of OpConstantSampler."""
        addressing = _SPIRV_ADDRESSING[ADDRESSING_MODES.index(self.addressing)]
        return addressing, int(self.normalized), self.filter.capitalize()

    @classmethod
    def from_spirv(cls, addressing: str, normalized: int, filter: str) -> Sampler:
        mode = ADDRESSING_MODES[_SPIRV_ADDRESSING.index(addressing)]
        return cls(normalized != 0, mode, filter.lower())

    @classmethod
    def parse(cls, text: str) -> Sampler:
        """Read what `str` writes, in any order: `normalized,repeat,linear`."""
        fields = {"normalized": "normalized", "unnormalized": "normalized"}
        fields |= dict.fromkeys(ADDRESSING_MODES, "addressing") | dict.fromkeys(
            FILTER_MODES, "filter"
        )
        state: dict[str, str] = {}
        for word in (part.strip().lower() for part in text.split(",")):
            if word not in fields or state.setdefault(fields[word], word) != word:
                raise Error(
                    f"{text!r} is not a sampler: it takes at most one of each kind of {', '.join(fields)}"
                )
        return cls(state.pop("normalized", None) == "normalized", **state)

    def __str__(self) -> str:
        return f"{'normalized,' * self.normalized}{self.addressing},{self.filter}"


SAMPLERS = tuple(
    Sampler(normalized, addressing, filter)
    for filter in FILTER_MODES
    for normalized in (False, True)
    for addressing in ADDRESSING_MODES
    if normalized or addressing not in _REPEATING
)
