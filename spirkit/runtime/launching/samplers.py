"""Samplers between the driver's objects and the states that spirkit specialises on."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple
from typing import NamedTuple

import pyopencl as cl

from opaque_types import Sampler
from spirkit.errors import UnsupportedError
from spirkit.runtime.device.targets import has_mipmaps

_COMPLETE = cl.command_execution_status.COMPLETE


class _Orphans(NamedTuple):
    launches: Iterable[cl.Event]
    samplers: list[cl.Sampler]


_orphans: deque[_Orphans] = deque()
"""An event's callback cannot hold them: PyOpenCL starts a thread for each, which can abort an exit."""


class DriverSamplers:
    """The driver's samplers that one binder passes.

    PoCL frees a released sampler that a waiting launch has yet to read. So where a launch is still
    waiting when these go, they are kept until a later launch finds that it has ended.
    """

    def __init__(self, context: cl.Context) -> None:
        self.context = context
        self.made: list[cl.Sampler] = []
        self._launches: deque[cl.Event] = deque()

    def make(self, state: Sampler) -> cl.Sampler:
        chooses_levels = astuple(state) != astuple(state.within_a_level)
        if chooses_levels and all(map(has_mipmaps, self.context.devices)):
            raise UnsupportedError(
                f"spirkit cannot give the driver the sampler {state}: use the strategy 'buffer'"
            )
        addressing = getattr(cl.addressing_mode, state.addressing.upper())
        filter = getattr(cl.filter_mode, state.filter.upper())
        self.made.append(cl.Sampler(self.context, state.normalized, addressing, filter))
        return self.made[-1]

    def note_launch(self, event: cl.Event) -> None:
        self._launches.append(event)
        while self._launches and not _is_waiting(self._launches[0]):
            self._launches.popleft()
        _release_orphans()

    def __del__(self) -> None:
        if self._launches and not sys.is_finalizing():
            _orphans.append(_Orphans(self._launches, self.made))
            _release_orphans()


def _release_orphans() -> None:
    """Lets go of the samplers, and so of the contexts, whose launches have all ended."""
    for _ in range(len(_orphans)):
        with suppress(IndexError):  # Another thread took the last.
            each = _orphans.popleft()
            if any(map(_is_waiting, each.launches)):
                _orphans.append(each)


def _is_waiting(event: cl.Event) -> bool:
    return bool(event.command_execution_status > _COMPLETE)
