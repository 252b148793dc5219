"""The reports of checked launches, from their buffers to an error."""

from __future__ import annotations

import threading
import warnings
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from spirkit.base.text import printable
from spirkit.engine.findings import Wordings
from spirkit.errors import CheckError, UncheckedWarning


class _Report(NamedTuple):
    wordings: Wordings
    words: NDArray[np.int64]
    read: cl.Event
    """The copy into `words`, which follows the launch."""


class _Unread(threading.local):
    def __init__(self) -> None:
        self.reports: list[_Report] = []


_unread = _Unread()
_said: set[str] = set()


def remark(text: str) -> None:
    """Once in a process."""
    if text not in _said:
        _said.add(text)
        warnings.warn(printable(text), UncheckedWarning, stacklevel=2)


def read_after(
    launch: cl.Event, queue: cl.CommandQueue, report: cl.Buffer, wordings: Wordings
) -> None:
    words = np.zeros(report.size // 8, np.int64)
    read = cl.enqueue_copy(queue, words, report, wait_for=[launch], is_blocking=False)
    _unread.reports.append(_Report(wordings, words, read))


def raise_findings(waits: bool) -> None:
    """Those of this thread's launches. A report that is not awaited stays for the next call."""
    if waits and _unread.reports:
        _unread.reports[-1].read.wait()
    complete = cl.command_execution_status.COMPLETE
    ended = [each for each in _unread.reports if each.read.command_execution_status <= complete]
    _unread.reports = [each for each in _unread.reports if not any(each is e for e in ended)]
    found = [pair for each in ended for pair in each.wordings.found_in(each.words.tolist())]
    if any(is_mistake for _, is_mistake in found):
        texts = (text for text, _ in sorted(found, key=lambda pair: not pair[1]))
        raise CheckError(printable("\n".join(texts)))
    for text, _ in found:
        remark(text)
