"""Puts a program in this process's place, with the layer on."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from spirkit.base.text import printable
from spirkit.layer import environment

_NOT_FOUND, _NOT_RUNNABLE = 127, 126
"""As a shell reports them."""


def replace_process(command: Sequence[str], wishes: environment.Wishes) -> NoReturn:
    given = environment.without_pip_runtime()
    variables = given | environment.variables(given, wishes)
    if not wishes.check:
        sys.exit(_run(command, variables))
    from spirkit.layer import watching

    findings = variables[environment.FINDINGS] = watching.new_file()
    if sys.platform == "win32":
        sys.exit(watching.status_with(findings, _run(command, variables)))
    watching.watch_a_child(findings)
    sys.exit(_run(command, variables))


def _run(command: Sequence[str], variables: dict[str, str]) -> int:
    """Only Windows, which cannot replace a process, returns from a program that has started."""
    try:
        if sys.platform == "win32":
            import subprocess

            signal.signal(signal.SIGINT, lambda *_: None)  # The console tells the program too.
            status = subprocess.call(command, env=variables, close_fds=False)
            return status - (status >> 31 << 32)  # `sys.exit` takes those 32 bits as signed.
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(command[0], [*command], variables)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        print(printable(f"Error: cannot run {command[0]!r}: {cause}"), file=sys.stderr)
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
