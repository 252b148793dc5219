"""Which combinations of image type, format and sampler are checked."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from opaque_types import FORMATS, IMAGE_TYPES, SAMPLERS, Format, Sampler
from spirkit.errors import ArgumentError

Trait = Callable[["Case"], Hashable]
COMMON = Format("RGBA", "FLOAT")
"""Every driver has it, so no strategy passes by refusing the others."""
_BYTES = Format("R", "UNORM_INT8")
_BETWEEN_LEVELS = (
    Sampler(True, "repeat", "linear", "linear"),
    Sampler(True, "clamp", "nearest", "nearest"),
    Sampler(True, "clamp_to_edge", "nearest", "linear", 0.75, 2.25),
)


@dataclass(frozen=True)
class Case:
    type: str
    format: Format
    sampler: Sampler
    specialized: bool = True
    """Otherwise the format and the sampler are run-time values."""
    mipmapped: bool = False
    may_widen: bool = True
    """If not, the kernels stay narrow, and take a third of the time to build."""

    def __post_init__(self) -> None:
        if self.mipmapped and not self.sampler.normalized:
            raise ArgumentError("OpenCL defines a mipmap's reads only for a normalized sampler")

    def __str__(self) -> str:
        binding = "specialised" if self.specialized else "at run time"
        return f"{'mipmapped ' * self.mipmapped}{self.type} of {self.format} with sampler {self.sampler}, {binding}"


_WIDE = [Case("image2d_t", each, Sampler(filter="linear")) for each in (_BYTES, COMMON)]


def _combinations() -> list[Case]:
    return [
        Case(name, format, sampler, specialized=False)
        for name, type in IMAGE_TYPES.items()
        for format in FORMATS
        for sampler in SAMPLERS
        if not type.multisampled
        and type.depth == (format.channel_order == "DEPTH")
        and not (format.type.integer and sampler.filter == "linear")
        and (type.dim != "Buffer" or sampler == SAMPLERS[0])  # It is never sampled.
    ]


def _covering(traits: Sequence[Trait]) -> list[Case]:
    """Few cases, among which each trait takes each of its values."""
    pool = _combinations()
    random.Random(0).shuffle(pool)
    seen: list[set[Hashable]] = [set() for _ in traits]
    chosen = []
    for wanted in range(len(traits), 0, -1):
        for case in pool:
            if (
                sum(trait(case) not in values for trait, values in zip(traits, seen, strict=True))
                >= wanted
            ):
                chosen.append(case)
                for trait, values in zip(traits, seen, strict=True):
                    values.add(trait(case))
    return chosen


def _specialized(cases: list[Case]) -> list[Case]:
    return [replace(case, specialized=True) for case in cases]


def _mipmapped(types: Sequence[str], formats: Sequence[Format]) -> list[Case]:
    return [
        Case(name, format, sampler, specialized=False, mipmapped=True)
        for name in types
        for format in formats
        for sampler in _BETWEEN_LEVELS
        if IMAGE_TYPES[name].depth == (format.channel_order == "DEPTH")
        and not (format.type.integer and "linear" in (sampler.filter, sampler.mip_filter))
    ]


def all_cases() -> list[Case]:
    """Every combination at run time. Each specialised case is a build, so those cover in pairs."""
    pairs: list[Trait] = [lambda case: case.format, lambda case: (case.type, case.sampler)]
    types = [
        name for name, type in IMAGE_TYPES.items() if not type.multisampled and type.dim != "Buffer"
    ]
    built = _specialized(_covering(pairs) + _mipmapped(types, [COMMON])[::2])
    return [*dict.fromkeys([*_combinations(), *_mipmapped(types, FORMATS), *built, *_WIDE])]


def default_cases() -> list[Case]:
    plain = [c for c in _combinations() if c.type == "image2d_t"]
    orders, types = ("R", "RGBA"), ("FLOAT", "UNORM_INT8")
    usual = [
        c for c in plain if c.format.channel_order in orders and c.format.channel_type in types
    ]
    formats = {case.format: case for case in random.Random(0).sample(plain, len(plain))}
    singles: list[Trait] = [
        lambda case: case.type,
        lambda case: case.sampler,
        lambda case: case.format.channel_order,
        lambda case: case.format.channel_type,
    ]
    common = [
        Case(c.type, COMMON, c.sampler) for c in _covering(singles[:1]) if "depth" not in c.type
    ]
    with_levels = _mipmapped(
        ["image2d_t", "image3d_t"], [COMMON, _BYTES, Format("RGB", "HALF_FLOAT")]
    )
    narrow = [*usual, *formats.values(), *with_levels, *common, *_specialized(_covering(singles))]
    return [*dict.fromkeys(replace(each, may_widen=False) for each in narrow), *_WIDE]
