"""Keeps what was worked out for a kernel's latest launch, for both faces.

Launches repeat, mostly with only other numbers and buffers.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import pyopencl as cl

from spirkit.runtime.images.storage import StoredImage
from spirkit.runtime.launching.choice import Binders

_Prepared = TypeVar("_Prepared")


class _Kept(NamedTuple):
    place: object
    opaque: list[tuple[int, Callable[[], Any]]]
    """The position of each image and sampler, with a getter that keeps no image alive."""
    apart: tuple[int, ...] | None
    """The arguments that the binder takes to be apart, if other buffers could change that."""
    prepared: Any


class LatestLaunch(Generic[_Prepared]):
    """A launch's `place` is its device or queue with its sizes, in any form that cannot change."""

    def __init__(self, binders: Binders) -> None:
        self._positions, self._aliasing = [*binders.images, *binders.samplers], binders.aliasing
        self._kept: _Kept | None = None

    def recall(self, place: object, values: Sequence[Any]) -> _Prepared | None:
        """What was kept, if this launch has the same place, images, samplers and aliasing."""
        kept = self._kept
        if kept is None or place != kept.place:
            return None
        for index, earlier in kept.opaque:
            if values[index] is not earlier() or values[index] is None:
                return None
        if kept.apart is not None and kept.apart != self._aliasing.apart(values):
            return None
        prepared: _Prepared = kept.prepared
        return prepared

    def keep(self, place: object, values: Sequence[Any], prepared: _Prepared) -> None:
        """Nothing is kept for one of the driver's images, which cannot be referred to weakly."""
        if not any(isinstance(values[index], cl.Image) for index in self._positions):
            opaque = [(index, _getter(values[index])) for index in self._positions]
            apart = self._aliasing.apart(values) if self._aliasing.depends_on_pointers else None
            self._kept = _Kept(place, opaque, apart, prepared)


def _getter(given: Any) -> Callable[[], Any]:
    return weakref.ref(given) if isinstance(given, StoredImage) else lambda: given
