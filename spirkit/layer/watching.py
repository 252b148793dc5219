"""Turns the findings of a run into its exit status, whichever of its processes made them."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_PASSED_ON = {
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_FROM_THE_TERMINAL = 0x80
"""Linux's SI_KERNEL. Such a signal has reached the child as well."""


def watch_a_child() -> str:
    """Returns only in a new child, with the path of the file for the findings."""
    descriptor, path = tempfile.mkstemp(prefix="spirkit-findings-")
    os.close(descriptor)
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    mask, on_child = (
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited),
        signal.signal(signal.SIGCHLD, signal.SIG_DFL),
    )
    if not (child := os.fork()):
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return path
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        came = signal.sigwaitinfo(awaited)
        if came.si_signo != signal.SIGCHLD and came.si_code != _FROM_THE_TERMINAL:
            os.kill(child, came.si_signo)
    sys.exit(_status(os.waitstatus_to_exitcode(ended[1]), Path(path)))


def _status(status: int, findings: Path) -> int:
    """A signal that has ended the child ends this process too."""
    count = 0
    with suppress(OSError):
        count = len(findings.read_bytes().splitlines())
        findings.unlink()
    if count:
        print(f"spirkit: --check has found {count} mistake{'s' * (count > 1)}", file=sys.stderr)
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    return status or min(count, 1)
