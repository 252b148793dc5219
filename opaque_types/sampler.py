"""Sampler state, as Python, as SPIR-V operands and as OpenCL C's packed integer."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

from opaque_types.errors import Error

# SPIR-V and the OpenCL API both number the modes in this order.
ADDRESSING_MODES = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
FILTER_MODES = ("nearest", "linear")

_REPEATING = ("repeat", "mirrored_repeat")
_SPIRV_ADDRESSING = ("None", "ClampToEdge", "Clamp", "Repeat", "RepeatMirrored")
_WORDS: dict[str, tuple[str, Any]] = {
    "normalized": ("normalized", True),
    "unnormalized": ("normalized", False),
    **{mode: ("addressing", mode) for mode in ADDRESSING_MODES},
    **{mode: ("filter", mode) for mode in FILTER_MODES},
    **{f"mip_{mode}": ("mip_filter", mode) for mode in FILTER_MODES},
}
_LIMIT = re.compile(r"(lod_min|lod_max) *= *([-+]?(?:inf|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))")


@dataclass(frozen=True)
class Sampler:
    """How an image is read: the units of a coordinate, what lies outside, and the filter."""

    normalized: bool = False
    addressing: str = "clamp_to_edge"
    filter: str = "nearest"
    mip_filter: str = "nearest"
    lod_min: float = 0.0
    lod_max: float = math.inf
    """These three choose among a mipmap's levels. No literal has them, and no packed form."""

    def __post_init__(self) -> None:
        choices = {
            "normalized": (False, True),
            "addressing": ADDRESSING_MODES,
            "filter": FILTER_MODES,
            "mip_filter": FILTER_MODES,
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
        low, high = self.lod_min, self.lod_max
        if not (isinstance(low, Real) and isinstance(high, Real) and low <= high):
            raise Error(
                f"a sampler's lod_min and lod_max are rising numbers, not {low!r}, {high!r}"
            )
        for field, kind in (("normalized", bool), ("lod_min", float), ("lod_max", float)):
            object.__setattr__(self, field, kind(getattr(self, field)))

    @property
    def within_a_level(self) -> Sampler:
        """The one of `SAMPLERS` that reads a single level as this does."""
        return Sampler(self.normalized, self.addressing, self.filter)

    @property
    def packed(self) -> int:
        """The state as the OR of OpenCL C's CLK_* constants."""
        addressing = ADDRESSING_MODES.index(self.addressing)
        return self.normalized | addressing << 1 | 0x10 << FILTER_MODES.index(self.filter)

    @staticmethod
    def from_modes(normalized: bool, addressing: str, *others: Any) -> Sampler:
        """As the constructor, but it also takes the modes that OpenCL leaves undefined together."""
        if addressing in _REPEATING and not normalized:
            return UnnormalizedRepeat(False, "clamp_to_edge", *others)
        return Sampler(normalized, addressing, *others)

    @staticmethod
    def from_packed(packed: int) -> Sampler:
        """Bits that name no mode give `none` and `nearest`, as a missing flag does to drivers."""
        addressing = dict(enumerate(ADDRESSING_MODES)).get(packed >> 1 & 7, "none")
        filter = "linear" if packed >> 4 == 2 else "nearest"
        return Sampler.from_modes(bool(packed & 1), addressing, filter)

    @property
    def spirv(self) -> tuple[str, int, str]:
        """The operands of OpConstantSampler."""
        addressing = _SPIRV_ADDRESSING[ADDRESSING_MODES.index(self.addressing)]
        return addressing, int(self.normalized), self.filter.capitalize()

    @staticmethod
    def from_spirv(addressing: str, normalized: int, filter: str) -> Sampler:
        mode = ADDRESSING_MODES[_SPIRV_ADDRESSING.index(addressing)]
        return Sampler.from_modes(normalized != 0, mode, filter.lower())

    @classmethod
    def parse(cls, text: str) -> Sampler:
        """Read what `str` writes, in any order: `normalized,repeat,linear,mip_linear,lod_max=3`."""
        state: dict[str, Any] = {}
        for word in (part.strip().lower() for part in text.split(",")):
            field, value = _WORDS.get(word, ("", None))
            if limit := _LIMIT.fullmatch(word):
                field, value = limit[1], float(limit[2])
            if not field or state.setdefault(field, value) != value:
                raise Error(
                    f"{text!r} is not a sampler: it takes at most one of each kind of "
                    f"{', '.join(_WORDS)}, lod_min=NUMBER, lod_max=NUMBER"
                )
        return cls(**state)

    def __str__(self) -> str:
        words = [*["normalized"] * self.normalized, self.addressing, self.filter]
        words += ["mip_linear"] * (self.mip_filter == "linear")
        words += [f"lod_min={self.lod_min}"] * (self.lod_min != 0)
        words += [f"lod_max={self.lod_max}"] * (self.lod_max != math.inf)
        return ",".join(words)


class UnnormalizedRepeat(Sampler):
    """It was asked to repeat without normalized coordinates, which is undefined. So it clamps."""


SAMPLERS = tuple(
    Sampler(normalized, addressing, filter)
    for filter in FILTER_MODES
    for normalized in (False, True)
    for addressing in ADDRESSING_MODES
    if normalized or addressing not in _REPEATING
)
