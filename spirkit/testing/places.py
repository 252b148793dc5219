"""Checks a layout's places on the host, for every kind of image and texel. It builds nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import dropwhile
from typing import NamedTuple, NoReturn, Self

from opaque_types import FORMATS, IMAGE_TYPES, Sampler
from spirkit.errors import ArgumentError, UnsupportedError
from spirkit.strategies.faults import fault, naming_plugins_lines
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.layouts.flaws import OVERLAP, Size, find_flaw, smallest
from spirkit.strategies.layouts.layout import Sizes
from spirkit.strategies.strategy import Strategy
from spirkit.testing import grids, screening, sizes
from spirkit.testing.cases import COMMON, Case
from spirkit.testing.refusals import Refusals
from spirkit.testing.report import LayoutFailure, described

_ERROR = "error"


class _Found(NamedTuple):
    kind: str
    failure: LayoutFailure


def layout_failures(strategy: Strategy, refusals: Refusals) -> list[LayoutFailure]:
    """The smallest image with each kind of flaw, until one has an overlap."""
    images = strategy.images
    if not isinstance(images, BufferImages):
        return []
    found: dict[str, LayoutFailure] = {}
    for axes in (2, 3, 1):
        # By default, sound slices make a sound image, and a single row has no layout.
        is_open = axes == 2 or bool(found) or images.overrides("locate", "capacity")
        with_places = is_open and images.has_own_places
        if OVERLAP in found or not (with_places or images.overrides("room")):
            continue
        if first := _first_flaw(images, refusals, axes, with_places):
            found.setdefault(*first)
    return [found[kind] for kind in sorted(found, key=lambda kind: kind != OVERLAP)]


def _first_flaw(
    images: BufferImages, refusals: Refusals, axes: int, with_places: bool
) -> _Found | None:
    """An overlap, if an image with this many axes has one."""
    is_uniform = _ignores_texels(images, axes)
    alike: dict[object, list[Case]] = {}
    for case in _cases(axes):
        texel = case.format.type.dtype.itemsize, case.format.elements
        alike.setdefault(is_uniform or texel, []).append(case)
    groups = [_Group(images, refusals, cases) for cases in alike.values()]
    suspects = [(suspect, group) for group in groups for suspect in group.suspects(with_places)]
    other = None
    for suspect, group in sorted(suspects, key=lambda pair: pair[0].rank):
        if other and not suspect.may_overlap:
            break
        found = group.confirmed(suspect.size, only=OVERLAP if other else None)
        if found and found.kind in (OVERLAP, _ERROR):
            return found
        other = other or found
    return other


class _Group:
    """Cases that have the same places."""

    def __init__(self, images: BufferImages, refusals: Refusals, cases: list[Case]) -> None:
        self.images, self.refusals, self.cases = images, refusals, cases
        self.tile = sizes.periods(images, cases[0].format, IMAGE_TYPES[cases[0].type].axes)

    def suspects(self, with_places: bool) -> Iterator[screening.Suspect]:
        texel = Sizes.of((), self.cases[0].format)
        for grid in grids.grids(self.tile):
            yield from screening.suspects(self.images, texel, grid, with_places)

    def confirmed(self, size: Size, only: str | None) -> _Found | None:
        """The flaw at this size, at the smallest that has its kind and is not refused."""
        self.cases = [*dropwhile(self.refusals.in_kernels, self.cases)]
        start: Size | None = size
        if self.cases and math.prod(size) > grids.MOST_TEXELS:  # It is too large to upload.
            start = self._shrunk(self.cases[0], size, only, lambda _: None)
        for case in self.cases:
            if start and not self.refusals.reason(case, start):
                least = self._shrunk(case, start, only, partial(self.refusals.reason, case))
                return self._flaw(case, least) if least else None
        return None

    def _shrunk(
        self, case: Case, size: Size, only: str | None, refusal: Callable[[Size], str | None]
    ) -> Size | None:
        def kind_at(size: Size) -> str | None:
            found = self._flaw(case, size)
            return found.kind if found else None

        kind = kind_at(size)
        if kind is None or only not in (None, kind):
            return None
        return smallest(size, lambda less: kind_at(less) == kind and not refusal(less))

    def _flaw(self, case: Case, size: Size) -> _Found | None:
        try:
            with naming_plugins_lines():
                whole = Sizes.of(size, case.format)
                flaw = find_flaw(self.images, whole, grids.sample(size, self.tile))
        except (UnsupportedError, ArgumentError):
            return None
        except Exception as error:  # A strategy is somebody else's code.
            return _Found(_ERROR, LayoutFailure(case, size, described(error)))
        if flaw is None:
            return None
        return _Found(flaw.kind, LayoutFailure(case, size, str(fault(flaw.hook, flaw.message))))


def _cases(axes: int) -> list[Case]:
    """Each type and format, the commonest first."""
    types = sorted(IMAGE_TYPES.items(), key=lambda item: item[1].arrayed)
    return [
        Case(name, format, Sampler())
        for name, type in types
        for format in dict.fromkeys([COMMON, *FORMATS])
        if type.axes == axes and not type.multisampled
        if type.depth == (format.channel_order == "DEPTH")
    ]


class _Untouchable:
    """Stands for a number that a layout cannot use without raising an error."""

    def __mul__(self, other: object) -> Self:
        return self if other is self else NotImplemented  # `Sizes.texel_size` does this itself.

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError

    def __bool__(self) -> NoReturn:
        raise TypeError


def _ignores_texels(images: BufferImages, axes: int) -> bool:
    """Whether one size of texel can stand for all."""
    number = _Untouchable()
    unknown = Sizes([sizes.LARGEST_TILE] * axes, number, number)
    with suppress(Exception):
        images.locate(unknown, [1] * axes) + images.capacity(unknown)
        return not images.overrides("room")
    return False
