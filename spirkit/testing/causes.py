"""Says where a failure comes from: by its pattern, and by taking a plugin's hooks away in turn."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from opaque_types import SAMPLERS
from spirkit.errors import UnsupportedError
from spirkit.strategies import registry
from spirkit.strategies.faults import is_plugins, location
from spirkit.strategies.strategy import Strategy
from spirkit.testing.trial import Comparison, Trial

_ALWAYS_SUSPECT = ("passes", "patterns")
_LAYOUT = ("locate", "slice_size", "capacity", "planes")
"""They go with `offset`. Kernel and host share them, so they cannot be taken away."""


def pattern(trial: Trial, found: Comparison, tile: Sequence[int]) -> str:
    """What the wrong results have in common."""
    wrong = found.coordinates[found.wrong_rows()]
    if found.sampler:
        return _of_sampling(trial, found, wrong)
    if wrong.dtype.kind == "f" or not wrong.size:
        return ""
    for axis, (name, extent) in enumerate(zip("xyz", tile, strict=False)):
        places, size = wrong[:, axis], found.coordinates[:, axis].max() + 1
        if len(set(places % extent)) == 1 and size >= 2 * extent > 2:
            return f"it is wrong only where {name} % {extent} is {places[0] % extent}"
        if places.min() >= extent > 1:
            return f"it is right while {name} is below {places.min()}"
    return ""


def _of_sampling(trial: Trial, found: Comparison, wrong: np.ndarray[Any, Any]) -> str:
    sampler, count = found.sampler, trial.type.dimensions
    assert sampler
    sizes = np.array(trial.sizes[:count])
    texels = wrong[:, :count] * (sizes if sampler.normalized and wrong.dtype.kind == "f" else 1)
    edge = 0.5 * (sampler.filter == "linear")
    is_outside = ((texels < edge) | (texels >= sizes - edge)).any(axis=-1).all()
    others = (
        each for each in SAMPLERS if not (each.filter == "linear" and trial.format.type.integer)
    )
    alike = (
        each
        for each in others
        if not trial.reads("", each, found.coordinates, found.actual).wrong_rows().size
    )
    notes = ["it is wrong only at the border and beyond"] * bool(is_outside)
    if other := next((each for each in alike if each.addressing != "none"), None):
        notes.append(f"it reads as the sampler {other} would")
    return ", and ".join(notes)


class _Hook(NamedTuple):
    """One that the plugin defines."""

    part: str | None
    """The strategy's attribute that has it, or None for the strategy itself."""
    name: str
    owner: type

    def __str__(self) -> str:
        defined = vars(self.owner)[self.name]
        return location(defined) if callable(defined) else location(self.owner, self.name)


def _defined(strategy: Strategy, names: Sequence[str]) -> Iterator[_Hook]:
    for name in names:
        for part in (None, "images", "samplers"):
            kinds = type(getattr(strategy, part) if part else strategy).__mro__
            owner = next((each for each in kinds if name in vars(each)), object)
            if is_plugins(owner.__module__):
                yield _Hook(part, name, owner)


def replaced(
    strategy: Strategy, part: str | None, name: str, method: Callable[..., Any]
) -> Strategy:
    """A copy in which the strategy, or that attribute of it, has this method."""
    other = copy.copy(strategy)
    changed = copy.copy(getattr(strategy, part)) if part else other
    setattr(changed, name, MethodType(method, changed))
    if part:
        setattr(other, part, changed)
    return other


def by_elimination(
    strategy: Strategy, names: Sequence[str], passes: Callable[[Strategy], bool]
) -> str:
    for hook in _defined(
        strategy, [*(each for each in names if each != "offset"), *_ALWAYS_SUSPECT]
    ):
        with suppress(UnsupportedError):
            inherited = next(
                vars(c)[hook.name] for c in hook.owner.__mro__[1:] if hook.name in vars(c)
            )
            if passes(replaced(strategy, hook.part, hook.name, inherited)):
                return f"it passes without {hook}"
    if is_plugins(type(strategy).__module__) and not passes(registry.find("buffer")):
        return "the built-in 'buffer' fails it too, so the fault is the driver's or spirkit's"
    return ""


def suspects(strategy: Strategy, names: Sequence[str]) -> str:
    hooks = _defined(strategy, [*names, *_LAYOUT * ("offset" in names), *_ALWAYS_SUSPECT])
    listed = ", ".join(map(str, hooks))
    return listed and f"it depends on {listed}"
