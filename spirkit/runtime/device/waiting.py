"""Waits for a queue without the deadlock of waiting for an event that the user has yet to set."""

from __future__ import annotations

import time
from collections.abc import Sequence

import pyopencl as cl

from spirkit.plan.tuning import TRIALS

_LONGEST_PAUSE = 0.001


def catch_up(queue: cl.CommandQueue, events: Sequence[cl.Event], patience: float) -> bool:
    """Waits for the commands that the launch waits for, unless those wait for the user."""
    marker, began = cl.enqueue_marker(queue, [*events] or None), time.monotonic()
    queue.flush()
    clock, processor = began, time.process_time()
    while marker.command_execution_status > cl.command_execution_status.COMPLETE:
        time.sleep(min(time.monotonic() - began, _LONGEST_PAUSE))
        if (now := time.monotonic()) - clock > TRIALS.look:
            if time.process_time() - processor < TRIALS.least_work or now - began > patience:
                return False
            clock, processor = now, time.process_time()
    return bool(marker.command_execution_status == cl.command_execution_status.COMPLETE)
