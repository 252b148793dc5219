"""Which combinations of image type, format and sampler are checked."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from opaque_types import FORMATS, IMAGE_TYPES, SAMPLERS, Format, Sampler

Trait = Callable[["Case"], Hashable]


@dataclass(frozen=True)
class Case:
    type: str
    format: Format
    sampler: Sampler
    specialized: bool = True
    """Otherwise the format and the sampler are run-time values."""

    def __str__(self) -> str:
        binding = "specialised" if self.specialized else "at run time"
        return f"{self.type} of {self.format} with sampler {self.sampler}, {binding}"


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


def all_cases() -> list[Case]:
    """Every combination at run time. Each specialised case is a build, so those cover in pairs."""
    pairs: list[Trait] = [lambda case: case.format, lambda case: (case.type, case.sampler)]
    return _combinations() + _specialized(_covering(pairs))


def default_cases() -> list[Case]:
    plain = [c for c in _combinations() if c.type == "image2d_t"]
    usual = [
        c
        for c in plain
        if c.format.channel_order in ("R", "RGBA") and c.format.channel_type == "FLOAT"
    ]
    formats = {case.format: case for case in random.Random(0).sample(plain, len(plain))}
    singles: list[Trait] = [
        lambda case: case.type,
        lambda case: case.sampler,
        lambda case: case.format.channel_order,
        lambda case: case.format.channel_type,
    ]
    # Every driver has this format, so no strategy passes by refusing the others.
    common = [
        Case(c.type, Format("RGBA", "FLOAT"), c.sampler)
        for c in _covering(singles[:1])
        if "depth" not in c.type
    ]
    return [*dict.fromkeys([*usual, *formats.values(), *common, *_specialized(_covering(singles))])]
