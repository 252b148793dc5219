"""Chooses the trials of a case, and finds the smallest image that shows a failure."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from opaque_types import IMAGE_TYPES
from spirkit.errors import UnsupportedError
from spirkit.module import Module
from spirkit.runtime.pyopencl.program import Program
from spirkit.strategies.layouts.flaws import Size
from spirkit.strategies.strategy import Strategy
from spirkit.testing import causes, kernels, sizes
from spirkit.testing.cases import Case
from spirkit.testing.refusals import Refusals
from spirkit.testing.report import Failure, Refusal, described
from spirkit.testing.trial import Comparison, Trial

Step = Callable[[Trial], Iterator[Comparison]]
_CHEAP = 8192
"""In texels. A larger image is tried once for each size of texel, and not for each format."""
_MOST_SHRUNK, _MOST_DIAGNOSED = 10, 2
"""Each takes more launches, or more builds."""


class _Wrong(NamedTuple):
    failure: Failure
    hooks: tuple[str, ...] = ()


class Checker:
    def __init__(self, context: cl.Context, strategy: Strategy, route: str) -> None:
        self.queue = cl.CommandQueue(context)
        self.strategy, self.route = strategy, route
        self.program, self.tile = cache(self._program), cache(partial(sizes.tile, strategy.images))
        self.refusals = Refusals(strategy)
        self._seen: set[object] = set()
        self._failures = 0
        self._causes: dict[str, str] = {}
        """By operation."""

    def _program(self, module: Module, specialize: bool, may_widen: bool) -> Program:
        strategy = self.strategy
        if not may_widen:
            strategy = causes.replaced(strategy, None, "lanes", lambda *_: 1)
        return Program(
            self.queue.context, module, strategy, self.route, specialize=specialize, check=False
        ).build()

    def check(self, case: Case) -> Failure | Refusal | None:
        tile = self.tile(case.format, IMAGE_TYPES[case.type].axes)
        for number, (step, size) in enumerate(self._trials(case, tile)):
            try:
                if wrong := self._run(case, step, size):
                    return self._explained(wrong, step, tile)
            except UnsupportedError as refusal:
                # A later trial may only be too large for the driver's images.
                return None if number else Refusal(str(refusal))
        return None

    def _is_new(self, *traits: object) -> bool:
        is_new = not self._seen.issuperset(traits)
        self._seen.update(traits)
        return is_new

    def _trials(self, case: Case, tile: Size) -> Iterator[tuple[Step, Size]]:
        """Several tiles are tried with each format and each sampler, but not with each pair."""
        size, kind = (
            sizes.several(tile),
            (case.type, case.specialized, case.mipmapped, case.may_widen),
        )
        format = case.format if math.prod(size) <= _CHEAP else case.format.texel_size
        if not self._is_new((kind, format), (kind, case.sampler)):
            size = sizes.SMALL[: len(tile)]
        if case.mipmapped:
            yield Trial.levels, size
            return
        yield Trial.probe, size
        # These do not depend on the sampler. Specialised, each is a build, so few cases have them.
        is_plain = case.type == "image2d_t" and case.specialized and case.may_widen
        if case.sampler == kernels.LITERAL or is_plain:
            yield Trial.update, size
        if case.specialized and self._is_new(("regions", len(tile))):
            yield Trial.regions, size
        if is_plain:
            yield Trial.shift, (max(size[0], 53), size[1])
            if self._is_new(("stretched", case.format.texel_size > 4)):
                yield from ((Trial.shift, each) for each in sizes.stretched(tile))

    def _run(self, case: Case, step: Step, size: Size) -> _Wrong | None:
        try:
            module = kernels.probes(case.type, case.format.type.integer, case.mipmapped)
            program = self.program(module, case.specialized, case.may_widen)
            trial = Trial(self.queue, program, self.strategy, case, size)
            for found in step(trial):
                if (wrong := found.wrong_rows()).size:
                    row = wrong[np.abs(found.coordinates[wrong]).sum(axis=-1).argmin()]
                    shown = (found.coordinates, found.expected, found.actual)
                    at, expected, actual = (tuple(each[row].tolist()) for each in shown)
                    pattern = causes.pattern(trial, found, self.tile(case.format, len(size)))
                    failure = Failure(case, size, found.operation, at, expected, actual, pattern)
                    return _Wrong(failure, found.hooks)
        except UnsupportedError:
            raise
        except Exception as error:  # A strategy is somebody else's code.
            if reason := self.refusals.reason(case, size):
                raise UnsupportedError(reason) from error
            return _Wrong(Failure(case, size, described(error)))
        return None

    def _explained(self, wrong: _Wrong, step: Step, tile: Size) -> Failure:
        case, size = wrong.failure.case, wrong.failure.size
        pattern = wrong.failure.cause
        self._failures += 1
        if self._failures <= _MOST_SHRUNK:
            smaller = (self._run(case, step, each) for each in sizes.smaller_than(size, tile))
            wrong = next(filter(None, smaller), wrong)
        failure, hooks = wrong

        def passes(other: Strategy) -> bool:
            return not Checker(self.queue.context, other, self.route)._run(case, step, size)

        if hooks and failure.operation not in self._causes:
            may_build = len(self._causes) < _MOST_DIAGNOSED
            found = may_build and causes.by_elimination(self.strategy, hooks, passes)
            self._causes[failure.operation] = found or causes.suspects(self.strategy, hooks)
        lines = [pattern, self._causes.get(failure.operation, "")]
        return replace(failure, cause="\n".join(filter(None, lines)))
