"""The launches that may still be using an image."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from spirkit.errors import Error

_FEW = 16
_STATUS = cl.event_info.COMMAND_EXECUTION_STATUS


@dataclass(slots=True)
class Use:
    event: cl.Event
    queue: cl.CommandQueue
    kernel: str
    writes: bool


class PendingUses:
    def __init__(self) -> None:
        self._uses: list[Use] = []
        self._only_queue: cl.CommandQueue | None = None
        """The queue of every use, if they all have the same."""
        self._prune_at = _FEW
        self._failure: Use | None = None
        self._reported = False

    def before(self, queue: cl.CommandQueue, in_order: bool, writes: bool) -> list[cl.Event]:
        """What a launch has to wait for, beyond what its queue sees to."""
        if in_order and queue is self._only_queue:
            return []
        self._prune()
        earlier = [
            u for u in self._uses if (writes or u.writes) and (u.queue != queue or not in_order)
        ]
        for other in {use.queue for use in earlier}:
            other.flush()
        return [use.event for use in earlier]

    def add(self, event: cl.Event, queue: cl.CommandQueue, kernel: str, writes: bool) -> None:
        if len(self._uses) >= self._prune_at:
            self._prune()
        if queue is not self._only_queue:
            self._only_queue = None if self._uses else queue
        if writes and self._reported:
            self.forget_failure()
        self._uses.append(Use(event, queue, kernel, writes))

    def wait(self) -> None:
        for use in list(self._uses):
            with suppress(cl.Error):
                use.event.wait()
        self._prune()

    def check(self) -> None:
        """Raise if a use failed: once for a read, and for a write until the next one."""
        if failure := self._failure:
            self._reported = True
            if not failure.writes:
                self.forget_failure()
            raise Error(
                f"a launch of kernel {failure.kernel!r} that used this image failed with status "
                f"{failure.event.command_execution_status}, so its contents cannot be trusted"
            )

    def forget_failure(self) -> None:
        self._failure, self._reported = None, False

    def _prune(self) -> None:
        running: list[Use] = []
        for use in self._uses:
            is_behind = running and self._only_queue is not None  # Asking the driver takes time.
            status: Any = 1 if is_behind else use.event.get_info(_STATUS)
            if status > 0:
                running.append(use)
            elif status < 0 and not (self._failure and self._failure.writes):
                self._failure, self._reported = use, False
        self._uses = running
        self._prune_at = max(_FEW, 2 * len(running))
