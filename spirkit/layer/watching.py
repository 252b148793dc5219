"""Turns the findings of a run into its exit status, whichever of its processes made them."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_THE_TERMINAL = 0x80
"""Linux's SI_KERNEL. Such a signal has reached the child as well."""


def new_file() -> str:
    descriptor, path = tempfile.mkstemp(prefix="spirkit-findings-")
    os.close(descriptor)
    return path


def status_with(findings: str, status: int) -> int:
    count = 0
    with suppress(OSError):
        count = len(Path(findings).read_bytes().splitlines())
        Path(findings).unlink()
    if count:
        print(f"spirkit: --check has found {count} mistake{'s' * (count > 1)}", file=sys.stderr)
    return status or min(count, 1)


def watch_a_child(findings: str) -> None:
    """Returns only in a new child. A signal that has ended the child ends this process too."""
    awaited = {signal.SIGCHLD, *(signal.Signals[each] for each in _PASSED_ON)}
    mask, on_child = (
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited),
        signal.signal(signal.SIGCHLD, signal.SIG_DFL),
    )
    if not (child := os.fork()):
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        came = signal.sigwaitinfo(awaited)
        if came.si_signo != signal.SIGCHLD and came.si_code != _FROM_THE_TERMINAL:
            os.kill(child, came.si_signo)
    status = status_with(findings, os.waitstatus_to_exitcode(ended[1]))
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    sys.exit(status)
